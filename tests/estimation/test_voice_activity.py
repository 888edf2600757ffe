import numpy as np
import pytest
from scipy import signal

import roomprint
from roomprint.estimation.gaussian import DiagonalGaussian
from roomprint.estimation.model import SegmentPrediction
from roomprint.estimation.voice_activity import confirm_speech
from support.audio import SAMPLE_RATE_HZ, load_example, make_decaying_noise

SPEECH = load_example("classroom-1.opus")[:, 0]
TIME_S = np.arange(8 * SAMPLE_RATE_HZ) / SAMPLE_RATE_HZ


def make_notes():
    frequencies_hz = 147 * 2 ** (np.random.default_rng(0).integers(0, 20, 24)[(TIME_S * 3).astype(int)] / 12)
    tone = sum(np.sin(2 * np.pi * harmonic * frequencies_hz * TIME_S) / harmonic for harmonic in range(1, 10))
    return tone * np.exp(-9 * (TIME_S % (1 / 3)))


def make_typing():
    rng = np.random.default_rng(0)
    strokes = (rng.random(len(TIME_S)) < 6 / SAMPLE_RATE_HZ) * rng.uniform(0.3, 1, len(TIME_S))
    return signal.fftconvolve(strokes, make_decaying_noise(0.08, 0.08))[: len(TIME_S)]


NON_SPEECH = {
    "beeps": lambda: np.sin(2 * np.pi * 880 * TIME_S) * (TIME_S % 0.5 < 0.2),
    "notes": make_notes,
    "typing": make_typing,
}


def make_prediction(speech_logit, has_position=True):
    position = DiagonalGaussian(np.zeros(10), np.ones(10)) if has_position else None
    return SegmentPrediction(None, False, position, speech_logit)


def normalize_window(samples):
    window = samples[: 4 * SAMPLE_RATE_HZ]
    return (window / np.abs(window).max()).astype(np.float32)


def test_confirm_speech_accepts_reverberant_speech_with_doubtful_logit():
    assert confirm_speech(normalize_window(SPEECH), make_prediction(2))


@pytest.mark.parametrize("name", NON_SPEECH)
def test_confirm_speech_rejects_non_speech_with_doubtful_logit(name):
    assert not confirm_speech(normalize_window(NON_SPEECH[name]()), make_prediction(4))


@pytest.mark.parametrize("has_position", [True, False])
def test_confirm_speech_trusts_certain_logit_only_from_model_with_position(has_position):
    assert confirm_speech(normalize_window(make_typing()), make_prediction(10, has_position)) is has_position


@pytest.mark.parametrize("name", NON_SPEECH)
def test_estimate_rejects_non_speech(name):
    with pytest.raises(roomprint.InputError, match="No speech"):
        roomprint.estimate((NON_SPEECH[name](), SAMPLE_RATE_HZ), kind="speech")


@pytest.mark.parametrize("name", NON_SPEECH)
def test_estimate_ignores_non_speech_after_speech(name):
    tail = np.resize(NON_SPEECH[name](), 40 * SAMPLE_RATE_HZ)
    samples = np.concatenate([SPEECH, tail * SPEECH.std() / tail.std()])
    expected, actual = (roomprint.estimate((part, SAMPLE_RATE_HZ)) for part in (SPEECH, samples))
    assert actual.rt60_mid_s.value == pytest.approx(expected.rt60_mid_s.value, rel=0.1)
    assert actual.volume_m3.value == pytest.approx(expected.volume_m3.value, rel=0.3)
