import io

import numpy as np
import pytest
from scipy import signal

import roomprint
from roomprint.acoustics.sweep import synthesize_sweep
from roomprint.audio.decoding import AudioFile, read_samples
from roomprint.audio.resampling import resample_audio
from support.audio import SAMPLE_RATE_HZ, load_example
from support.measurements import make_rir, record_rir, record_sweep
from support.transcoding import mux_tracks

RIR = make_rir()
SWEEP = synthesize_sweep(SAMPLE_RATE_HZ)


def play_at_48_khz(drive=0.01, clock_hz=48_000):
    return resample_audio(np.tanh(drive * synthesize_sweep(48_000))[None], clock_hz, SAMPLE_RATE_HZ)[0]


def transcode(samples, container, codec):
    data = mux_tracks([samples[:, None]], container, codec)
    return read_samples(AudioFile(io.BytesIO(data), 60), SAMPLE_RATE_HZ)[0]


def add_speech(samples):
    return samples + 0.03 * np.resize(load_example("office-1.opus")[:, 0], len(samples))


RECORDINGS = {
    "late start": lambda: record_sweep(RIR, lead_s=47.3),
    "distortion": lambda: record_sweep(RIR, play_at_48_khz(drive=6)),
    "clock offset of 200 ppm": lambda: record_sweep(RIR, play_at_48_khz(clock_hz=48_010)),
    "noise": lambda: record_sweep(RIR, snr_db=15),
    "speech": lambda: add_speech(record_sweep(RIR)),
    "opus": lambda: transcode(record_sweep(RIR), "ogg", "libopus"),
    "aac": lambda: transcode(record_sweep(RIR), "mp4", "aac"),
    "looped": lambda: record_sweep(RIR, np.tile(SWEEP, 3)[: -8 * SAMPLE_RATE_HZ]),
    "recorder started late": lambda: record_sweep(RIR)[round(3.5 * SAMPLE_RATE_HZ) :],
}


@pytest.mark.parametrize("name", RECORDINGS)
def test_sweep_gives_metrics_of_impulse_response(name):
    expected = roomprint.analyze((record_rir(RIR), SAMPLE_RATE_HZ))
    actual = roomprint.analyze((RECORDINGS[name](), SAMPLE_RATE_HZ))
    assert actual.kind == "sweep"
    assert actual.t20_s[2:5] == pytest.approx(expected.t20_s[2:5], rel=0.04)
    assert actual.c50_db[2:5] == pytest.approx(expected.c50_db[2:5], abs=0.5)
    assert actual.sti == pytest.approx(expected.sti, abs=0.015)


@pytest.mark.parametrize("rate", [8000, 44_100])
def test_sweep_is_recognized_at_any_sample_rate(rate):
    result = roomprint.analyze((record_sweep(make_rir(rate=rate), rate=rate), rate))
    assert result.t20_s[3:5] == pytest.approx([0.8, 0.8], rel=0.08)


def test_sweep_omits_octaves_whose_decay_was_not_recorded():
    samples = record_sweep(make_rir(2.0), lead_s=0)[: 8 * SAMPLE_RATE_HZ]  # 0.7 s after the 4 kHz octave
    result = roomprint.analyze((samples, SAMPLE_RATE_HZ))
    assert result.t20_s[4:] == [pytest.approx(2.0, rel=0.05), None]


def test_sweep_omits_octave_that_loudspeaker_did_not_excite():
    played = signal.sosfilt(signal.butter(8, 350, "high", fs=SAMPLE_RATE_HZ, output="sos"), SWEEP)
    result = roomprint.analyze((record_sweep(RIR, played, snr_db=100), SAMPLE_RATE_HZ))
    assert result.t20_s[0] is None
    assert result.t20_s[3] == pytest.approx(0.8, rel=0.08)


def test_analyze_rejects_another_sweep():
    with pytest.raises(roomprint.InputError):
        roomprint.analyze((record_sweep(RIR, SWEEP[::-1]), SAMPLE_RATE_HZ))


@pytest.mark.parametrize("rate", [100, 44_100.5, "fast", None])
def test_generate_sweep_rejects_invalid_rate(rate):
    with pytest.raises(roomprint.InputError, match="sample_rate_hz"):
        roomprint.generate_sweep(rate)
