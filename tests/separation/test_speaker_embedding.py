import numpy as np
import pytest
from scipy import signal

from roomprint.separation.speaker_embedding import compute_embeddings, compute_mel_power
from support.audio import SAMPLE_RATE_HZ
from support.talkers import VOICES


def test_embeddings_are_closer_within_voice_than_across():
    halves = [half for voice in VOICES for half in np.split(voice, 2)]
    embeddings = compute_embeddings([compute_mel_power(half, SAMPLE_RATE_HZ) for half in halves])
    similarities = embeddings @ embeddings.T - np.eye(len(halves))
    assert similarities.argmax(axis=1).tolist() == [1, 0, 3, 2, 5, 4]


def test_embedding_ignores_level_and_sample_rate():
    resampled = 0.01 * signal.resample_poly(VOICES[0], 44_100, SAMPLE_RATE_HZ)
    first, second = compute_embeddings(
        [compute_mel_power(VOICES[0], SAMPLE_RATE_HZ), compute_mel_power(resampled, 44_100)]
    )
    assert first @ second == pytest.approx(1, abs=0.01)
