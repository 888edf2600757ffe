import io
import json
import re

import numpy as np
import pytest
import soundfile as sf
from scipy import signal

import roomprint
from roomprint.acoustics.decay import measure_rt60_s
from roomprint.audio.wav import write_wav
from roomprint.rendering.scene import parse_scene
from support.audio import EXAMPLES, SAMPLE_RATE_HZ, make_decaying_noise
from support.factories import make_estimate

CLICK = (np.array([0.5]), SAMPLE_RATE_HZ)
FREE_FIELD = {"source_m": [0, 0, 0], "microphones_m": [[2, 0, 0]]}
TIME_S = np.arange(SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ


def test_auralize_matches_direct_convolution_for_long_audio():
    dry, rir = (
        make_decaying_noise(1e9, 20) / 200,
        np.stack([make_decaying_noise(0.5, 0.6, seed=k) for k in (1, 2)], 1) / 10,
    )
    wet, _ = roomprint.auralize((dry, SAMPLE_RATE_HZ), (rir, SAMPLE_RATE_HZ))
    np.testing.assert_allclose(wet, signal.fftconvolve(dry[:, None], rir), atol=1e-5)


def test_auralize_preserves_gain_and_delay_of_resampled_rir():
    wet, sample_rate_hz = roomprint.auralize(
        (0.5 * np.sin(2000 * TIME_S), SAMPLE_RATE_HZ), (0.5 * signal.unit_impulse(4800, 480), 48_000)
    )
    assert sample_rate_hz == SAMPLE_RATE_HZ
    np.testing.assert_allclose(
        wet[1000:9000, 0], 0.25 * np.sin(2000 * (TIME_S - 0.01))[1000:9000], atol=0.003
    )


def test_free_field_applies_fractional_delay_and_inverse_distance_gain():
    scene = roomprint.Scene(source_m=(0, 0, 0), microphones_m=[(2, 0, 0), (0, 3.37, 0), (0, 0, 50)])
    wet, _ = roomprint.auralize((np.sin(9000 * TIME_S), SAMPLE_RATE_HZ), scene)
    for channel, distance_m in enumerate((2, 3.37, 50)):
        expected = np.sin(9000 * (TIME_S - distance_m / 343)) / distance_m
        np.testing.assert_allclose(wet[4000:9000, channel], expected[4000:9000], atol=0.01 / distance_m)


def test_write_wav_attenuates_whole_signal_to_prevent_clipping():
    file, loud = io.BytesIO(), np.linspace(0, 4, 200_000, dtype=np.float32)[None]
    gain = write_wav(file, np.split(loud, 4, axis=1), SAMPLE_RATE_HZ)
    np.testing.assert_allclose(sf.read(io.BytesIO(file.getvalue()))[0], gain * loud[0], atol=1e-6)
    assert 0.9 < 4 * gain <= 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"source_m": [9, 1, 1]}, "outside"),
        ({"source_m": [3, 2, 1]}, "at least 0.05 m"),
        ({"room": {"dimensions_m": [150, 150, 90], "absorption": 0.01}}, "RT60 must be at most"),
        ({"room": {"dimensions_m": [5, 4, -3], "absorption": 0.2}}, "dimensions_m"),
        ({"microphone_m": []}, "microphone_m"),
    ],
)
def test_parse_scene_rejects_invalid_geometry(change, cause):
    scene = {
        "room": {"dimensions_m": [5, 4, 3], "absorption": 0.2},
        "source_m": [1, 1, 1],
        "microphones_m": [[3, 2, 1]],
    }
    with pytest.raises(roomprint.InputError, match=cause):
        parse_scene(json.dumps(scene | change))


@pytest.mark.parametrize(
    ("rt60_s", "volume_m3", "sample_rate_hz", "distance_m"),
    [
        ([0.25, 0.2, 0.16, 0.15, 0.15, 0.14], 30, 16_000, None),
        ([1.2, 0.8, 0.9, 0.7, 0.75, 0.5], 200, 48_000, 1.0),
        ([4.0, 3.5, 3.0, 2.8, 2.2, 1.5], 9000, 16_000, 15),
        ([0.9, 0.35, 0.45, 0.5, 0.9, 0.5], 100, 16_000, None),
    ],
)
def test_estimated_response_matches_estimated_rt60(rt60_s, volume_m3, sample_rate_hz, distance_m):
    rir = roomprint.estimated_response(make_estimate(rt60_s, volume_m3), sample_rate_hz, distance_m).samples
    np.testing.assert_allclose(measure_rt60_s(rir, sample_rate_hz), [rt60_s] * 2, rtol=0.05)
    assert roomprint.analyze((rir.T, sample_rate_hz)).t20_s == pytest.approx(rt60_s, rel=0.05)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_parse_scene_accepts_editor_encodings(encoding):
    assert parse_scene(json.dumps(FREE_FIELD).encode(encoding)) == roomprint.Scene(**FREE_FIELD)


@pytest.mark.parametrize(
    "document", ["", "{", "[1]", "null", "[" * 100_000, b"\xff\xff\x00", '{"self": 1}'], ids=len
)
def test_parse_scene_rejects_invalid_document(document):
    with pytest.raises(roomprint.InputError, match="scene"):
        parse_scene(document)


def test_scene_constructor_raises_input_error():
    with pytest.raises(roomprint.InputError, match="source_m"):
        roomprint.Scene(source_m=(0, 0), microphones_m=[(1, 0, 0)])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"estimate": "room.wav"}, "estimate: "),
        ({"rate_hz": 0}, "rate_hz"),
        ({"rate_hz": "fast"}, "rate_hz"),
        ({"distance_m": float("nan")}, "distance_m"),
        ({"distance_m": 0}, "distance_m"),
        ({"distance_m": 50}, "distance_m"),
        ({"dimensions_m": (5, 4)}, "dimensions_m"),
        ({"dimensions_m": (5, 4, -3)}, "dimension"),
        ({"treatment": "foam", "use": "classroom"}, "treatment"),
        ({"treatment": "ceiling"}, "use"),
        ({"use": "teaching", "occupants": -1}, "occupants"),
        ({"elevation_deg": 91}, "elevation_deg"),
        ({"format": "quad"}, "format"),
        ({"format": "binaural", "hrtf": "missing.sofa"}, "missing.sofa"),
        ({"format": "binaural", "hrtf": 5}, "hrtf"),
    ],
)
def test_estimated_response_raises_input_error(arguments, cause):
    with pytest.raises(roomprint.InputError, match=cause):
        roomprint.estimated_response(**{"estimate": make_estimate(1, 200), "rate_hz": 16_000} | arguments)


@pytest.mark.parametrize("sample_rate_hz", [8000, 22_050, 192_000])
def test_estimated_response_has_requested_rate_and_unit_gain(sample_rate_hz):
    response = roomprint.estimated_response(make_estimate(0.5, 60), sample_rate_hz)
    frequencies_hz = np.fft.rfftfreq(response.samples.shape[1], 1 / sample_rate_hz)
    power = np.abs(np.fft.rfft(response.samples)[:, (frequencies_hz > 350) & (frequencies_hz < 1400)]) ** 2
    assert response.rate_hz == sample_rate_hz
    assert 10 * np.log10(power.mean()) == pytest.approx(0, abs=1.5)


def test_auralize_accepts_estimated_response():
    estimate = make_estimate(0.3, 40)
    actual, _ = roomprint.auralize(CLICK, roomprint.estimated_response(estimate, SAMPLE_RATE_HZ, 1))
    np.testing.assert_allclose(actual, roomprint.auralize(CLICK, estimate, distance_m=1)[0], atol=1e-6)


@pytest.mark.parametrize(
    ("room", "options", "prefix"),
    [
        ("missing.wav", {}, "missing.wav: "),
        ((np.zeros(100), SAMPLE_RATE_HZ), {}, "room: The impulse response is silent"),
        ({"source_m": [0, 0, 0]}, {}, "room: "),
        (make_estimate(0.3, 40), {"distance_m": 90}, "distance_m must"),
        (make_estimate(0.3, 40), {"azimuth": 90}, "azimuth: "),
        (CLICK, {"format": "binaural"}, "format cannot apply"),
        (roomprint.Scene(**FREE_FIELD), {"treatment": "ceiling"}, "treatment cannot apply"),
    ],
)
def test_auralize_does_not_attribute_room_errors_to_dry_file(room, options, prefix):
    with pytest.raises(roomprint.InputError, match=f"^{re.escape(prefix)}"):
        roomprint.auralize(EXAMPLES / "dry.opus", room, **options)
