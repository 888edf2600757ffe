import numpy as np
import pytest

from roomprint.estimation.echo_features import LAG_STEP
from roomprint.estimation.features import FEATURE_SETS, compute_echo_features, compute_paper_features

# Exported models depend on these values: a checksum with random weights and the standard deviation.
GOLDEN_VALUES = {
    ("paper", "sc"): (-0.9379, 0.573),
    ("paper", "ic"): (-0.4863, 0.6993),
    ("decay", "maps"): (-0.5206, 0.697),
    ("echo", "maps"): (-0.5206, 0.697),
    ("echo", "lags"): (-0.2587, 0.6568),
    ("echo", "modes"): (-0.266, 0.5062),
    ("echo", "coherence"): (-1.6134, 0.9943),
}


def make_bursts():
    rng, time = np.random.default_rng(0), np.arange(48_000)
    source = rng.standard_normal(len(time)) * np.exp(-(time % 5000) / 800)
    channels = [source + 0.5 * np.roll(source, 160), 0.7 * np.roll(source, 3) + 0.3 * np.roll(source, 400)]
    return (np.array(channels) + 1e-3 * rng.standard_normal((2, len(time))))[None].astype(np.float32)


def compute_checksums(values):
    weights = np.random.default_rng(1).standard_normal(values.shape)
    return float((weights * values).sum() / values.size**0.5), float(values.std())


@pytest.mark.parametrize(("feature_set", "name"), GOLDEN_VALUES)
def test_features_match_golden_values(feature_set, name):
    actual = compute_checksums(FEATURE_SETS[feature_set](make_bursts())[name])
    assert actual == pytest.approx(GOLDEN_VALUES[feature_set, name], abs=2e-3)


@pytest.mark.parametrize("feature_set", FEATURE_SETS)
def test_features_ignore_gain_and_dc_offset(feature_set):
    expected, actual = (
        FEATURE_SETS[feature_set](audio) for audio in (make_bursts(), 0.01 * make_bursts() + 0.02)
    )
    for name in expected:
        assert np.abs(actual[name] - expected[name]).mean() < 1e-3


def test_paper_features_give_level_and_phase_difference():
    source = np.random.default_rng(0).standard_normal(16_000).astype(np.float32)
    ild, cosine, sine = np.split(
        np.median(compute_paper_features(np.array([[source, np.roll(source, 2) / 2]]))["ic"][0], -1), 3
    )
    phase = 2 * np.pi * np.arange(769) * 2 / 1536
    assert np.array([ild, cosine, sine]) == pytest.approx(
        np.array([[np.log(2)] * 769, np.cos(phase), np.sin(phase)]), abs=0.02
    )


@pytest.mark.parametrize("delay", [80, 320, 600])
def test_echo_features_peak_at_reflection_delay(delay):
    source = np.random.default_rng(2).standard_normal(48_000).astype(np.float32)
    mono = source + 0.4 * np.roll(source, delay)
    level_envelopes = compute_echo_features(np.array([[mono, mono]]))["lags"][0, 1:4]
    assert level_envelopes.argmax(axis=1).tolist() == [delay // LAG_STEP] * 3
