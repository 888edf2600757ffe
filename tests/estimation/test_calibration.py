import numpy as np
import pytest
from pydantic import ValidationError

from roomprint.estimation.calibration import (
    Calibration,
    PositionCalibration,
    combine_positions,
    combine_windows,
)
from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood
from roomprint.estimation.position import STI, STI_WITH_NOISE


def make_combined_windows(is_processed, mean=1.0):
    """Equal windows with an independent variance of 0.01 and a shared variance of 0.04."""
    windows = GaussianLikelihood(*(np.full((len(is_processed), 14), value) for value in (mean, 0.01, 0.04)))
    return combine_windows(windows, is_processed)


def make_calibration(**values):
    return Calibration(**{name: [value] * 14 for name, value in values.items()})


def test_calibration_rejects_unknown_key():
    with pytest.raises(ValidationError, match="independent_scale"):
        Calibration.model_validate({"independent_scale": [2.0] * 14})


def test_calibrate_likelihood_keeps_position_share_of_independent_variance():
    actual = make_calibration(position_share=0.25).calibrate_likelihood(make_combined_windows([False] * 100))
    assert actual.independent_variance == pytest.approx(0.01 * (0.25 + 0.75 / 100))


def test_calibrate_likelihood_applies_slope_bias_scales_and_floor():
    calibration = make_calibration(slope=1.1, bias=0.3, own_scale=2, shared_scale=0.5, floor=0.2)
    actual = calibration.calibrate_likelihood(make_combined_windows([False]))
    assert [part[0] for part in actual] == pytest.approx([0.8, 0.04, 0.05])


@pytest.mark.parametrize(("mean", "expected"), [(-1, -1), (1, 1.2)])
def test_calibrate_likelihood_applies_upper_slope_to_positive_mean(mean, expected):
    actual = make_calibration(upper_slope=0.2).calibrate_likelihood(make_combined_windows([False], mean))
    assert actual.mean == pytest.approx(expected)


@pytest.mark.parametrize(("rt60_s", "expected"), [(1, 0.04), (3, 0.13)])
def test_calibrate_likelihood_adds_long_floor_to_long_decays(rt60_s, expected):
    combined = make_combined_windows([False], np.log(rt60_s))
    actual = make_calibration(long_floor=0.3).calibrate_likelihood(combined)
    assert actual.shared_variance == pytest.approx(expected)


@pytest.mark.parametrize(("rt60_s", "expected"), [(1, 0), (3, 0.05)])
def test_calibrate_likelihood_applies_long_uncertainty_slope_to_long_decays(rt60_s, expected):
    combined = make_combined_windows([False], np.log(rt60_s))
    actual = make_calibration(long_uncertainty_slope=0.5).calibrate_likelihood(combined)
    assert actual.mean - combined.mean == pytest.approx(expected)


def test_calibrate_likelihood_applies_variance_slope_to_window_variance():
    actual = make_calibration(variance_slope=2).calibrate_likelihood(make_combined_windows([False] * 4))
    assert actual.mean == pytest.approx(1 + 2 * (0.01 + 0.04))


def test_calibrate_likelihood_corrects_processed_fraction():
    calibration = make_calibration(processed_bias=0.2, processed_floor=0.4)
    actual = calibration.calibrate_likelihood(make_combined_windows([True, False, False, False]))
    assert (actual.mean[0], actual.shared_variance[0]) == pytest.approx((0.95, 0.08))


def make_position(mean, variance):
    return DiagonalGaussian(np.full(10, float(mean)), np.full(10, float(variance)))


def test_combine_positions_keeps_single_window():
    np.testing.assert_allclose(combine_positions([make_position(3, 2)]), make_position(3, 2))


def test_combine_positions_weights_by_precision():
    assert combine_positions([make_position(0, 1), make_position(1, 3)]).mean == pytest.approx(0.25)


def test_combine_positions_keeps_correlated_error():
    assert combine_positions([make_position(3, 2)] * 1000).variance == pytest.approx(1, rel=0.01)


def test_combine_positions_spans_two_talker_positions():
    actual = combine_positions([make_position(-5, 1), make_position(5, 1)])
    assert np.sqrt(actual.variance) == pytest.approx(5, rel=0.05)


def test_calibrate_posterior_keeps_sti_with_noise_under_sti():
    position = make_position(1.1, 1)
    position.mean[STI] = 0.8
    assert PositionCalibration().calibrate_posterior(position).mean[STI_WITH_NOISE] == 0.8


def test_calibrate_likelihood_applies_uncertainty_slope_to_window_deviation():
    actual = make_calibration(uncertainty_slope=0.5).calibrate_likelihood(make_combined_windows([False] * 4))
    assert actual.mean == pytest.approx(1.05)
