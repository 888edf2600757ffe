import numpy as np
import pytest
import torch
from scipy import signal

import roomprint
from roomprint.separation import enhancement
from support.audio import SAMPLE_RATE_HZ
from support.talkers import VOICES, convolve_rir, separate_images, simulate_conversation, simulate_rir

RIR = simulate_rir(70, 0.15, 0.12)
EARLY = convolve_rir(VOICES[0], RIR[: np.abs(RIR[:, 0]).argmax() + SAMPLE_RATE_HZ // 20])[:, 0]
REVERBERANT = convolve_rir(VOICES[0], RIR)
RECORDING = REVERBERANT + 0.2 * REVERBERANT.std() * np.random.default_rng(0).standard_normal(
    REVERBERANT.shape
)


def compute_gain_db(actual, unprocessed, expected):
    return 10 * np.log10(np.sum((unprocessed - expected) ** 2) / np.sum((actual - expected) ** 2))


@pytest.mark.parametrize("sample_rate_hz", [8000, 16_000, 44_100])
def test_speech_output_removes_noise_and_late_reverberation(sample_rate_hz):
    recording, early = (
        signal.resample_poly(audio, sample_rate_hz, SAMPLE_RATE_HZ) for audio in (RECORDING, EARLY)
    )
    [actual] = roomprint.separate((recording, sample_rate_hz), output="speech").speech
    assert compute_gain_db(actual, recording[:, 0], early) > 5


@pytest.mark.parametrize("gains", [[1], [1, 1], [0, 1]], ids=["mono", "equal channels", "silent channel"])
def test_speech_output_accepts_one_signal(gains):
    [actual] = roomprint.separate((RECORDING[:, :1] * gains, SAMPLE_RATE_HZ), output="speech").speech
    assert compute_gain_db(actual, RECORDING[:, 0], EARLY) > 3


def test_speech_output_preserves_clean_speech():
    [actual] = roomprint.separate((VOICES[0], SAMPLE_RATE_HZ), output="speech").speech
    assert compute_gain_db(actual, 0, VOICES[0]) > 15


def test_speech_output_keeps_talkers_apart_across_chunks():
    turns = [(0, 130, 0, 5), (1, 50, 5, 11), (0, 130, 11, 16)]
    images = simulate_conversation(turns)
    actual = separate_images(images, output="speech")
    for track, image in zip(actual.speech, images, strict=True):
        assert compute_gain_db(track, 0, image[:, 0]) > 8
    assert actual.residual.var() < 0.2 * actual.speech.sum(axis=0).var()


def test_compute_inputs_is_equal_in_numpy_and_torch():
    spectra = np.random.default_rng(0).standard_normal((2, enhancement.BIN_COUNT, 60, 2)) @ [1, 1j]
    expected, _ = enhancement.compute_inputs(spectra)
    actual, _ = enhancement.compute_inputs(torch.tensor(spectra[None]))
    np.testing.assert_allclose(actual[0], expected, atol=1e-5)
