import numpy as np
import pytest
from scipy import signal

import roomprint
from roomprint.estimation.far_end import select_local_windows
from roomprint.estimation.gaussian import GaussianLikelihood
from support.audio import SAMPLE_RATE_HZ, load_example, make_decaying_noise

DEVIATION = 0.08


def make_windows(offsets):
    """Windows of a room with ln RT60 = 0, whose errors have the standard deviation that they state."""
    errors = DEVIATION * np.random.default_rng(0).standard_normal(len(offsets))
    mean = np.tile((offsets + errors)[:, None], 14)
    return GaussianLikelihood(mean, np.full_like(mean, DEVIATION**2), np.full_like(mean, DEVIATION**2))


def test_select_local_windows_does_not_bias_ordinary_recording():
    windows = make_windows(np.zeros(1000))
    selection = select_local_windows(windows)
    assert not selection.has_far_end
    assert windows.mean[selection.is_local].mean() == pytest.approx(windows.mean.mean(), abs=0.01)


@pytest.mark.parametrize("far_end_fraction", [0.2, 0.5, 0.8])
def test_select_local_windows_removes_far_end(far_end_fraction):
    is_far_end = np.arange(100) < 100 * far_end_fraction
    windows = make_windows(0.7 * is_far_end)
    selection = select_local_windows(windows)
    assert selection.has_far_end
    assert not selection.is_local[is_far_end].any()
    assert abs(windows.mean[selection.is_local].mean()) < 0.04


def test_select_local_windows_ignores_rare_short_windows():
    selection = select_local_windows(make_windows(-1.0 * (np.arange(100) < 4)))
    assert selection.is_local.mean() > 0.9


def apply_room(dry, rt60_s, seed):
    rir = make_decaying_noise(rt60_s, rt60_s, seed=seed)
    rir[0] = np.linalg.norm(rir)
    wet = signal.fftconvolve(dry, rir)[: len(dry)]
    return wet / wet.std()


@pytest.mark.parametrize(("turn_s", "turn_count"), [(10, 4), (5, 2)])
def test_estimate_of_meeting_covers_local_rt60(turn_s, turn_count):
    dry = np.resize(load_example("dry.opus")[:, 0], (turn_count, turn_s * SAMPLE_RATE_HZ))
    turns = [apply_room(turn, 1.0, 1) if index % 2 else turn / turn.std() for index, turn in enumerate(dry)]
    meeting = apply_room(np.concatenate(turns), 0.35, 2)
    meeting += 0.01 * np.random.default_rng(0).standard_normal(len(meeting))
    actual = roomprint.estimate((meeting, SAMPLE_RATE_HZ))
    assert actual.rt60_mid_s.low < 0.35 < actual.rt60_mid_s.high
    assert "far_end" in [notice.code for notice in actual.notices]
