"""Fits the calibration of the position parameters, each by itself."""

from collections.abc import Sequence

import numpy as np
from scipy import optimize

from roomprint.array_types import Floats
from roomprint.estimation.calibration import PositionCalibration
from roomprint.estimation.position import POSITION_PARAMETER_COUNT
from roomprint.estimation.results import Z_90
from roomprint_training.evaluation.objectives import Residuals, compute_interval_score, compute_site_weights
from roomprint_training.evaluation.predictions import ConditionPredictions

SLOPE_BOUNDS = (0.7, 1.3)  # keeps a few similar rooms from setting an arbitrary slope


def _fit_parameter(mean: Floats, variance: Floats, truth: Floats, weight: Floats) -> list[float]:
    """Return the slope, bias, scale and floor of one parameter, from arrays of (recordings,)."""
    # Half of a typical error is taken as common to all recordings, so that no few of them dominate.
    precision = weight / (variance + np.median(variance))
    center, true_center = (np.average(values, weights=precision) for values in (mean, truth))
    covariance = np.vdot(precision * (mean - center), truth - true_center)
    slope = np.clip(covariance / (np.vdot(precision, (mean - center) ** 2) + 1e-12), *SLOPE_BOUNDS)
    bias = slope * center - true_center
    error, unit = slope * mean - bias - truth, np.sqrt(np.median(variance))

    def compute_loss(values: Floats) -> float:
        half_width = Z_90 * np.sqrt(values[0] ** 2 * variance + (values[1] * unit) ** 2)
        return compute_interval_score(Residuals(error / unit, half_width / unit, weight / weight.sum()))

    result = optimize.minimize(
        compute_loss, [1, 0.5], method="Nelder-Mead", options={"xatol": 0.01, "fatol": 1e-3}
    )
    scale, floor = np.abs(result.x)
    return [round(float(value), 5) for value in (slope, bias, scale, floor * unit)]


def fit_position_calibration(predictions: Sequence[ConditionPredictions]) -> PositionCalibration:
    """Fit a weighted least-squares line, then the widths with the lowest interval score.

    Args:
        predictions: The predictions of each condition. Each condition and each site counts once.

    Returns:
        The calibration, with the defaults for a parameter that has no labeled prediction.
    """
    rows = np.concatenate([part.positions.reshape(-1, 3, POSITION_PARAMETER_COUNT) for part in predictions])
    recording_counts = [part.positions.shape[1] for part in predictions]
    site_weights = compute_site_weights(predictions[0].sites)
    weight = np.concatenate([np.repeat(site_weights / count, count) for count in recording_counts])
    fields = PositionCalibration().model_dump()
    for index, (mean, variance, truth) in enumerate(rows.T):
        if (is_known := np.isfinite(mean + truth)).any():
            values = _fit_parameter(mean[is_known], variance[is_known], truth[is_known], weight[is_known])
            for name, value in zip(("slope", "bias", "scale", "floor"), values, strict=True):
                fields[name][index] = value
    return PositionCalibration(**fields)
