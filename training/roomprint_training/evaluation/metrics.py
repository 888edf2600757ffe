"""Errors and coverage of the estimates that the service would give, and of trivial baselines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from roomprint.acoustics.bands import MID_BANDS
from roomprint.array_types import Floats
from roomprint.estimation.calibration import Calibration, CombinedWindows
from roomprint.estimation.dependence import assume_independence
from roomprint.estimation.fusion import fuse_observations
from roomprint.estimation.gaussian import DiagonalGaussian, compute_posterior
from roomprint.estimation.intervals import compute_intervals
from roomprint.estimation.results import Z_90
from roomprint_training.evaluation.predictions import ConditionPredictions

RECORDING_COUNTS = (1, 2, 5, 10, 20)
MIN_REGRESSION_ROOM_COUNT = 3

Index = slice | int


def average_by_site(values: Floats, sites: NDArray[np.str_]) -> float:
    """Average values within each site, then over the sites.

    Args:
        values: (rooms, ...), NaN where unknown.
        sites: Each room's site, (rooms,).

    Returns:
        The mean, or NaN if no value is known.
    """
    by_site = (values[sites == site] for site in np.unique(sites))
    means = [np.nanmean(site_values) for site_values in by_site if np.isfinite(site_values).any()]
    return float(np.mean(means)) if means else np.nan


@dataclass(frozen=True)
class Scores:
    """Intervals and their ground truth. Each method takes an index into the values, and averages by site."""

    intervals: Floats  # (rooms, groups, values, 3): median, low and high; NaN where rejected
    truth: Floats  # (rooms, groups or 1, values), NaN where unknown
    sites: NDArray[np.str_]  # (rooms,)

    @property
    def errors(self) -> Floats:
        """The median minus the ground truth, (rooms, groups, values)."""
        return self.intervals[..., 0] - self.truth

    def compute_error(self, index: Index) -> float:
        """Return the mean absolute error."""
        return average_by_site(np.abs(self.errors[..., index]), self.sites)

    def compute_bias(self, index: Index) -> float:
        """Return the mean signed error."""
        return average_by_site(self.errors[..., index], self.sites)

    def compute_coverage(self, index: Index) -> float:
        """Return the fraction of intervals that contain the ground truth."""
        is_covered = (self.intervals[..., 1] <= self.truth) & (self.truth <= self.intervals[..., 2])
        return average_by_site(np.where(np.isnan(self.errors), np.nan, is_covered)[..., index], self.sites)

    def compute_half_width(self, index: Index) -> float:
        """Return half of the mean interval width."""
        return average_by_site(
            (self.intervals[..., index, 2] - self.intervals[..., index, 1]) / 2, self.sites
        )

    def compute_constant_error(self, index: Index) -> float:
        """Return the mean absolute error of the other sites' median."""
        truth, errors = self.truth[..., index], np.full(self.truth[..., index].shape, np.nan)
        for site in np.unique(self.sites):
            if np.isfinite(others := truth[self.sites != site]).any(axis=(0, 1)).all():
                errors[self.sites == site] = truth[self.sites == site] - np.nanmedian(others, axis=(0, 1))
        return average_by_site(np.abs(errors), self.sites)

    def compute_rt60_regression_error(self, index: int) -> float:
        """Return the mean absolute error of a line in the estimated ln RT60, fitted on the other sites."""
        log_rt60 = self.intervals[..., MID_BANDS, 0].mean(axis=-1)
        truth = np.broadcast_to(self.truth[..., index], log_rt60.shape)
        is_known, errors = np.isfinite(log_rt60 + truth), np.full(log_rt60.shape, np.nan)
        for site in np.unique(self.sites[is_known.any(axis=1)]):
            is_held_out = self.sites == site
            is_fitted = is_known & ~is_held_out[:, None]
            if is_fitted.any(axis=1).sum() >= MIN_REGRESSION_ROOM_COUNT:
                line = np.polynomial.Polynomial.fit(log_rt60[is_fitted], truth[is_fitted], 1)
                errors[is_held_out] = line(log_rt60[is_held_out]) - truth[is_held_out]
        return average_by_site(np.abs(errors), self.sites)


@dataclass(frozen=True)
class EvaluationResult:
    """One condition's scores."""

    predictions: ConditionPredictions
    room_scores: dict[int, Scores]  # the logarithms of the 14 room parameters, by number of fused recordings
    position_scores: Scores  # the 10 position parameters of single recordings, in natural units


def _score_positions(predictions: ConditionPredictions, calibrations: Sequence[Calibration]) -> Scores:
    means, variances, truth = np.moveaxis(predictions.positions, -2, 0)
    intervals = []
    for calibration, *position in zip(calibrations, means, variances, strict=True):
        mean, variance = calibration.position.calibrate_posterior(DiagonalGaussian(*position))
        intervals.append(mean[..., None] + Z_90 * np.sqrt(variance)[..., None] * [0, -1, 1])
    return Scores(np.array(intervals), truth, predictions.sites)


def _score_rooms(
    predictions: ConditionPredictions,
    prior: DiagonalGaussian,
    calibrations: Sequence[Calibration],
    fused_count: int,
) -> Scores:
    tables = []
    for room, is_same_position in enumerate(predictions.compare_positions(fused_count)):
        members = np.arange(len(is_same_position) * fused_count).reshape(-1, fused_count)
        combined = CombinedWindows(*(part[room, members] for part in predictions.combined))
        dependence = replace(assume_independence(members.shape), is_same_position=is_same_position)
        fusion = fuse_observations(calibrations[room].calibrate_likelihood(combined), dependence)
        table = compute_intervals(compute_posterior(prior, fusion.likelihood), calibrations[room])
        table[~predictions.is_accepted[room, members].any(axis=-1)] = np.nan
        tables.append(table)
    return Scores(np.log(tables), np.log(predictions.parameters[:, None]), predictions.sites)


def evaluate_condition(
    predictions: ConditionPredictions, prior: DiagonalGaussian, calibrations: Sequence[Calibration]
) -> EvaluationResult:
    """Calibrate and fuse one condition's predictions as the service does.

    Args:
        predictions: The uncalibrated predictions.
        prior: The model's prior.
        calibrations: For each room, a calibration that was fitted without its site.

    Returns:
        The scores from disjoint groups of recordings, for each of `RECORDING_COUNTS` that is available.
    """
    counts = [count for count in RECORDING_COUNTS if count <= predictions.table.shape[1]]
    room_scores = {count: _score_rooms(predictions, prior, calibrations, count) for count in counts}
    return EvaluationResult(predictions, room_scores, _score_positions(predictions, calibrations))
