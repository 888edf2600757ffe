"""The losses that calibration minimizes, computed from cached predictions."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from roomprint.array_types import Floats
from roomprint.estimation.calibration import Calibration, CombinedWindows
from roomprint.estimation.dependence import SPEECH_POSITION_FRACTION
from roomprint.estimation.gaussian import (
    DiagonalGaussian,
    GaussianLikelihood,
    combine_likelihoods,
    compute_posterior,
)
from roomprint.estimation.intervals import compute_log_parameters
from roomprint.estimation.parameterization import PARAMETER_COUNT, to_log_parameters
from roomprint.estimation.results import Z_90
from roomprint_training.evaluation.predictions import ConditionPredictions

COVERAGE = 0.9
FUSED_COUNTS = (1, 5, 20)
MAX_GROUP_COUNT = 5  # per room, condition and fused count; more add time and little information
MISS_PENALTY = 2 / (1 - COVERAGE)
MEDIAN_WEIGHT = 4  # makes the median's error count about as much as the interval
# The interval score gives 90% on average. This penalty also lifts a condition or octave that falls short.
# The lowest octave gets a margin, because its error depends most on the voice and on the device.
MIN_OCTAVE_COVERAGES, UNDERCOVERAGE_WEIGHT = np.array([0.91, *[0.88] * 5]), 200
COVERAGE_SOFTNESS = 0.1  # of the half-width: the ramp that makes coverage differentiable


class Residuals(NamedTuple):
    """Errors of the log room parameters in one `FusedGroups`, (rooms, groups, values)."""

    error: Floats
    half_width: Floats
    weight: Floats  # sums to 1, and gives each site the same total; 0 where unknown or rejected


def compute_site_weights(sites: NDArray[np.str_]) -> Floats:
    """Weight rooms so that each site counts once.

    Args:
        sites: Each room's site, (rooms,).

    Returns:
        The reciprocal of the number of rooms at each room's site, (rooms,).
    """
    _, site_indices, room_counts = np.unique(sites, return_inverse=True, return_counts=True)
    return 1 / room_counts[site_indices]


class FusedGroups:
    """Disjoint groups of one condition's recordings, arranged so that a calibration is quick to score."""

    def __init__(self, predictions: ConditionPredictions, fused_count: int, indices: slice) -> None:
        truth = to_log_parameters(predictions.parameters)[:, None, indices]
        is_labeled = np.asarray(np.isfinite(truth).any(axis=(1, 2)))
        predictions, truth = predictions.select_rooms(is_labeled), truth[is_labeled]
        group_count = min(predictions.table.shape[1] // fused_count, MAX_GROUP_COUNT)
        shape, used = (len(truth), group_count, fused_count), slice(group_count * fused_count)
        self._combined = CombinedWindows(
            *(part[:, used].reshape(*shape, PARAMETER_COUNT).copy() for part in predictions.combined)
        )
        position_counts = predictions.compare_positions(fused_count)[:, :group_count].sum(-1, keepdims=True)
        self._repeat_counts = 1 + SPEECH_POSITION_FRACTION * (position_counts - 1)
        self._truth, self._indices = np.nan_to_num(truth), indices
        is_accepted = predictions.is_accepted[:, used].reshape(shape).any(axis=-1, keepdims=True)
        weight = is_accepted * np.isfinite(truth) * compute_site_weights(predictions.sites)[:, None, None]
        self.site_count = len(set(predictions.sites[weight.any(axis=(1, 2))]))
        self._weight = weight / (weight.sum() or 1)

    def compute_residuals(self, calibration: Calibration, prior: DiagonalGaussian) -> Residuals:
        """Calibrate and fuse each group.

        Args:
            calibration: The calibration to score.
            prior: The model's prior.

        Returns:
            The errors and half-widths of the selected room parameters.
        """
        # A fast form of `fuse_observations`, without the rejection of outliers.
        means, independent_variance, shared_variance = calibration.calibrate_likelihood(self._combined)
        likelihood = combine_likelihoods(
            GaussianLikelihood(means, self._repeat_counts * independent_variance, shared_variance)
        )
        mean, variance = compute_log_parameters(
            calibration.widen_posterior(compute_posterior(prior, likelihood))
        )
        half_width = Z_90 * np.sqrt(variance[..., self._indices]) * calibration.spread[self._indices]
        return Residuals(mean[..., self._indices] - self._truth, half_width, self._weight)


def build_groups(predictions: Sequence[ConditionPredictions], indices: slice) -> list[FusedGroups]:
    """Group each condition's recordings by each of `FUSED_COUNTS`.

    Args:
        predictions: The predictions of each condition.
        indices: The room parameters to score.

    Returns:
        The groupings that contain a labeled room and an accepted recording.
    """
    groups = (FusedGroups(part, count, indices) for part in predictions for count in FUSED_COUNTS)
    return [group for group in groups if group.site_count]


def compute_squared_error(residuals: Residuals) -> float:
    """Return the mean squared error, whose minimum has no bias, in units of (10%)^2."""
    return 100 * float(np.vdot(residuals.error**2, residuals.weight))


def compute_squared_bias(residuals: Residuals) -> float:
    """Return the square of the mean signed error, in units of (10%)^2."""
    return 100 * float(np.vdot(residuals.error, residuals.weight)) ** 2


def compute_absolute_error(residuals: Residuals) -> float:
    """Return the mean absolute error, whose minimum a few outliers do not move."""
    return float(np.vdot(np.abs(residuals.error), residuals.weight))


def compute_interval_score(residuals: Residuals) -> float:
    """Return the interval score (Gneiting and Raftery 2007) plus the median's error."""
    error, half_width = np.abs(residuals.error), residuals.half_width
    score = 2 * half_width + MISS_PENALTY * np.maximum(error - half_width, 0) + MEDIAN_WEIGHT * error
    return float(np.vdot(score, residuals.weight))


def compute_constrained_interval_score(residuals: Residuals) -> float:
    """Return the RT60's interval score plus a penalty for each octave whose coverage is too low."""
    error, half_width, weight = residuals
    is_missed = np.clip(0.5 + (np.abs(error) / half_width - 1) / (2 * COVERAGE_SOFTNESS), 0, 1)
    miss_fraction = (is_missed * weight).sum(axis=(0, 1)) / (weight.sum(axis=(0, 1)) + 1e-12)
    shortfall = np.maximum(miss_fraction - (1 - MIN_OCTAVE_COVERAGES), 0)
    return compute_interval_score(residuals) + UNDERCOVERAGE_WEIGHT * float(np.mean(shortfall**2))
