import io
import socket
import struct
import subprocess
import sys
import threading
from contextvars import copy_context

import numpy as np
import pytest

from roomprint.audio.decoding import AudioFile, read_samples, read_short_audio
from roomprint.audio.resampling import resample_audio
from roomprint.cancellation import JobCancelledError, cancellation_event
from roomprint.errors import InputError, LimitError
from support.audio import SAMPLE_RATE_HZ, encode_audio, encode_wav, load_example
from support.transcoding import mux_tracks

SPEECH = load_example("classroom-1.opus")[: 3 * SAMPLE_RATE_HZ]


def decode(data, max_duration_s=60):
    return read_samples(AudioFile(io.BytesIO(data), max_duration_s), SAMPLE_RATE_HZ).T


def set_wav_sizes(data, data_size):
    offset = data.index(b"data") + 4
    riff_size = struct.pack("<I", min(data_size + offset - 4, 0xFFFFFFFF))
    return data[:4] + riff_size + data[8:offset] + struct.pack("<I", data_size) + data[offset + 4 :]


def assert_same_audio(actual, expected):
    """Compare duration and level, which survive a lossy codec and its delay."""
    assert len(actual) == pytest.approx(len(expected), abs=0.2 * SAMPLE_RATE_HZ)
    assert np.linalg.norm(actual) == pytest.approx(np.linalg.norm(expected), rel=0.1)


@pytest.mark.parametrize(
    "options",
    [
        {"subtype": "PCM_U8"},
        {"subtype": "PCM_24", "format": "WAVEX"},
        {"subtype": "DOUBLE"},
        *({"format": name} for name in ("WAV", "RF64", "W64", "AIFF", "CAF", "FLAC")),
    ],
    ids=str,
)
def test_decode_returns_samples_of_lossless_file(options):
    np.testing.assert_allclose(decode(encode_wav(SPEECH, **options)), SPEECH, atol=0.01)


def test_decode_pcm16_equals_ffmpeg_bit_for_bit():
    samples = (np.tile(SPEECH, (2, 1)) * 32767).astype(np.int16)
    wav, flac = encode_wav(samples, 44_100), encode_wav(samples, 44_100, format="FLAC")
    np.testing.assert_array_equal(decode(wav), decode(flac))


def test_decode_pcm16_does_not_import_ffmpeg(tmp_path):
    (tmp_path / "a.wav").write_bytes(encode_wav(SPEECH))
    code = "import sys, roomprint.audio.decoding as d; d.read_audio_file('a.wav'); exit('av' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24", "FLOAT"])
@pytest.mark.parametrize("data_size", [0, 48_000, 0xFFFFFFFF])
def test_decode_reads_all_samples_despite_stale_wav_size(subtype, data_size):
    data = set_wav_sizes(encode_wav(SPEECH, subtype=subtype), data_size)
    np.testing.assert_allclose(decode(data), SPEECH, atol=1e-4)


def test_decode_reads_all_samples_despite_stale_rf64_size():
    data = bytearray(encode_wav(SPEECH, subtype="PCM_24", format="RF64"))
    struct.pack_into("<Q", data, data.index(b"ds64") + 16, 48_000)
    np.testing.assert_allclose(decode(data), SPEECH, atol=1e-4)


@pytest.mark.parametrize("subtype", ["PCM_16", "PCM_24"])
@pytest.mark.parametrize("trailer", [b"iXML" + struct.pack("<I", 900), b"ID3\x04"], ids=["chunk", "tag"])
def test_decode_ignores_metadata_after_wav_samples(subtype, trailer):
    assert len(decode(encode_wav(SPEECH, subtype=subtype) + trailer + b"x" * 900)) == len(SPEECH)


@pytest.mark.parametrize(
    "data",
    [
        encode_wav(SPEECH)[:-1001],
        encode_wav(SPEECH, format="FLAC")[:-1001],
        encode_audio(SPEECH, "mp3", "mp3") + b"APETAGEX" * 99,
    ],
    ids=["wav", "flac", "mp3"],
)
def test_decode_tolerates_truncated_file(data):
    assert len(decode(data)) == pytest.approx(len(SPEECH), abs=0.3 * SAMPLE_RATE_HZ)


def test_decode_supports_twelve_channels():
    samples = np.tile(SPEECH, 6)
    np.testing.assert_allclose(decode(encode_wav(samples, subtype="PCM_24")), samples, atol=1e-4)


@pytest.mark.parametrize(("container", "codec"), [("matroska", "flac"), ("mp4", "aac")])
@pytest.mark.parametrize("default_index", [0, 1])
def test_decode_selects_default_stream(container, codec, default_index):
    tracks = [SPEECH / 4, SPEECH]
    actual = decode(mux_tracks(tracks, container, codec, default_index=default_index))
    assert_same_audio(actual, tracks[default_index])


@pytest.mark.parametrize(
    ("container", "codec"),
    [("mxf", "pcm_s24le"), ("mpegts", "ac3"), ("mpegts", "aac"), ("vob", "mp2"), ("mov", "pcm_s16be")],
)
def test_decode_supports_camera_containers(container, codec):
    assert_same_audio(decode(mux_tracks([SPEECH], container, codec, video_codec="mpeg2video")), SPEECH)


@pytest.mark.parametrize(("container", "codec"), [("mp3", "mp3"), ("adts", "aac"), ("ogg", "libopus")])
def test_decode_continues_through_change_of_sample_rate(container, codec):
    data = b"".join(mux_tracks([SPEECH], container, codec, rate) for rate in (48_000, 24_000))
    assert_same_audio(decode(data), np.tile(SPEECH, (2, 1)))


def test_decode_continues_through_change_of_channel_count():
    data = b"".join(mux_tracks([track], "adts", "aac") for track in (SPEECH, SPEECH[:, :1]))
    assert decode(data).shape == pytest.approx((2 * len(SPEECH), 2), rel=0.05)


INVALID_FILES = {
    "empty": b"",
    "not audio": b"The minutes of the meeting.\n" * 50,
    "no samples": encode_wav(SPEECH)[:44],
    "NaN": encode_wav(np.where(SPEECH > 0.3, np.nan, SPEECH), subtype="FLOAT"),
    "RIFX": encode_wav(SPEECH, endian="BIG"),
    "cut off": encode_audio(SPEECH, "mp4", "aac")[:9000],
    "sample rate": encode_wav(SPEECH, 4000),
    "17 channels": encode_wav(np.tile(SPEECH[:, :1], 17)),
    "concatenated": 2 * encode_wav(SPEECH),
}


@pytest.mark.parametrize("cause", INVALID_FILES)
def test_decode_error_names_cause(cause):
    with pytest.raises(InputError, match=cause):
        decode(INVALID_FILES[cause])


@pytest.mark.parametrize("container", ["WAV", "FLAC"])
def test_audio_file_rejects_long_file_before_decoding(container):
    with pytest.raises(LimitError):
        AudioFile(io.BytesIO(encode_wav(SPEECH, format=container)), 2)


def test_decode_counts_duration_without_header():
    source = AudioFile(io.BytesIO(encode_audio(SPEECH, "webm", "libopus", options={"live": "1"})), 2)
    assert source.expected_duration_s is None
    with pytest.raises(LimitError):
        read_samples(source)


@pytest.mark.parametrize("container", ["ogg", "webm"])
def test_decode_accepts_short_file_with_late_timestamps(container):
    assert_same_audio(decode(mux_tracks([SPEECH], container, "libopus", start_s=10_000), 4), SPEECH)


def test_decode_accepts_adts_whose_bit_rate_overstates_duration():
    samples = np.pad(np.tile(SPEECH, (2, 1)), ((6 * SAMPLE_RATE_HZ, 0), (0, 0)))
    data = mux_tracks([samples], "adts", "aac")
    assert AudioFile(io.BytesIO(data), 1e6).expected_duration_s > 20
    assert_same_audio(decode(data, 13), samples)


def test_read_short_audio_returns_none_for_long_source():
    source = AudioFile(io.BytesIO(set_wav_sizes(encode_wav(SPEECH), 4000)), 60)
    assert read_short_audio(source, 2, SAMPLE_RATE_HZ) is None
    assert read_short_audio(source, 3, SAMPLE_RATE_HZ).shape == SPEECH.T.shape


def test_decode_stops_when_cancelled():
    event, context = threading.Event(), copy_context()
    event.set()
    context.run(cancellation_event.set, event)
    with pytest.raises(JobCancelledError):
        context.run(decode, encode_wav(SPEECH))


def test_decode_rejects_playlist_without_opening_references(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "private.wav").write_bytes(encode_wav(SPEECH))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/part.ts"
        hls = f"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\n{url}\n#EXT-X-ENDLIST\n"
        for playlist in (hls, "ffconcat version 1.0\nfile private.wav\n"):
            with pytest.raises(InputError):
                decode(playlist.encode())
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_resample_audio_preserves_tone():
    def make_tone(rate_hz):
        return np.sin(2000 * np.pi * np.arange(2 * rate_hz) / rate_hz)[None]

    actual = resample_audio(make_tone(44_100), 44_100, 16_000)
    np.testing.assert_allclose(actual[:, 50:-50], make_tone(16_000)[:, 50:-50], atol=1e-3)
