"""Finds the times at which a room's reverberation changed.

For every boundary between two observations, the mean ln RT60 of a window after it is compared with that of
a window before it, at several window lengths. The variance of the difference is the larger of what the
likelihoods state and what the observations show, so that a few outliers are not a change.
"""

from functools import lru_cache

import numpy as np

from roomprint.array_types import Floats, Integers
from roomprint.estimation.dependence import Dependence
from roomprint.estimation.fusion import MAX_INFORMATIVE_VARIANCE, SINGLE_MEASUREMENT_VOTES
from roomprint.estimation.observation_table import ObservationTable
from roomprint.estimation.parameterization import DECAY

CHANGE_DISTANCE = 2.3  # root mean square over the bands, in standard deviations
MIN_PERIOD_VOTES = 3  # three speech recordings, or two measurements
MIN_WINDOW_LENGTH = 2
WINDOW_LENGTHS = (2, 3, 4, 6, 10, 20, 50, 150)
# Fraction of a method's shared variance that differs between two sessions, with the talker or the device.
SESSION_FRACTION = 0.2
WEIGHT_VARIANCE_OFFSET = 0.02  # evens out the weights, so that no single observation decides a window
# The differences between consecutive observations at this quantile bound their scatter from below. It
# keeps recordings of two rooms, mixed in random order, from being read as a series of changes.
SCATTER_QUANTILE = 0.7


@lru_cache(maxsize=32)
def _list_windows(count: int) -> tuple[Integers, Integers, Integers]:
    """List the start, boundary and stop index of every pair of adjacent windows."""
    boundaries = np.arange(MIN_WINDOW_LENGTH, count - MIN_WINDOW_LENGTH + 1)
    pairs = {
        (max(boundary - before, 0), boundary, min(boundary + after, count))
        for boundary in boundaries.tolist()
        for after in WINDOW_LENGTHS
        for before in (after, *((4 * after,) if boundary + after >= count else ()))
    }
    starts, boundaries, stops = np.array(sorted(pairs)).T
    return starts, boundaries, stops


def _accumulate_rows(values: Floats) -> Floats:
    return np.concatenate([np.zeros_like(values[..., :1, :]), values.cumsum(axis=-2)], axis=-2)


def _compute_variance_inflation(dependence: Dependence, is_original: Floats) -> Floats:
    """Compute the factor by which repeated positions raise the variance of each difference."""
    count = is_original.shape[-1]
    starts, boundaries, stops = _list_windows(count)
    repeated = dependence.is_same_position * (is_original * dependence.position_fraction)[..., None]
    repeated *= is_original[..., None, :]
    repeated[..., range(count), range(count)] = is_original
    sums = np.zeros((*repeated.shape[:-2], count + 1, count + 1))
    repeated.cumsum(axis=-1).cumsum(axis=-2, out=sums[..., 1:, 1:])

    def sum_block(top: Integers, bottom: Integers, left: Integers, right: Integers) -> Floats:
        return (
            sums[..., bottom, right] - sums[..., top, right] - sums[..., bottom, left] + sums[..., top, left]
        )

    counts = _accumulate_rows(is_original[..., None])[..., 0]
    before_count = np.maximum(counts[..., boundaries] - counts[..., starts], 1)
    after_count = np.maximum(counts[..., stops] - counts[..., boundaries], 1)
    variance = (
        sum_block(starts, boundaries, starts, boundaries) / before_count**2
        + sum_block(boundaries, stops, boundaries, stops) / after_count**2
        - 2 * sum_block(starts, boundaries, boundaries, stops) / (before_count * after_count)
    )
    return np.maximum(variance / (1 / before_count + 1 / after_count), 1)


def _compute_scatter_variance(mean: Floats, is_informative: Floats) -> Floats:
    steps = np.abs(np.diff(mean, axis=-2)) * is_informative[..., 1:, :] * is_informative[..., :-1, :]
    rank = int(SCATTER_QUANTILE * (steps.shape[-2] - 1))
    return (np.sort(steps, axis=-2)[..., rank : rank + 1, :] / 2) ** 2


def _score_windows(table: ObservationTable, dependence: Dependence) -> Floats:
    """Score each pair of windows: 0 if the difference is not significant, else how sharp the step is."""
    starts, boundaries, stops = _list_windows(table.ids.shape[-1])
    mean, independent, shared = (field[..., DECAY] for field in table.likelihood)
    is_informative = np.where(independent + shared < MAX_INFORMATIVE_VARIANCE, 1.0, 0.0)
    is_original = np.where(np.tril(dependence.is_copy, -1).any(axis=-1), 0.0, 1.0)
    is_measurement = dependence.is_measurement[..., None]
    votes = is_original[..., None] * np.where(is_measurement, SINGLE_MEASUREMENT_VOTES, 1) * is_informative
    weights = is_original[..., None] * is_informative / (independent + shared + WEIGHT_VARIANCE_OFFSET)
    independent = np.maximum(independent, _compute_scatter_variance(mean, is_informative))
    squares, amplitudes = weights**2, weights * np.sqrt(shared)
    linear_terms = [weights * mean, amplitudes * ~is_measurement, amplitudes * is_measurement]
    quadratic_terms = [squares, squares * mean, squares * mean**2, squares * independent]
    sums = _accumulate_rows(np.stack([votes, weights, *linear_terms, *quadratic_terms]))

    def summarize_window(start: Integers, stop: Integers) -> tuple[Floats, ...]:
        window = sums.take(stop, axis=-2) - sums.take(start, axis=-2)
        total_weight = np.maximum(window[1], 1e-3)
        linear = window[2:5] / total_weight
        square, first_moment, second_moment, stated_variance = window[5:] / total_weight**2
        center = linear[0]
        residual = second_moment - 2 * center * first_moment + center**2 * square
        return window[0], center, linear[1:], stated_variance, residual / np.maximum(1 - square, 0.5)

    votes_before, mean_before, shared_before, stated_before, observed_before = summarize_window(
        starts, boundaries
    )
    votes_after, mean_after, shared_after, stated_after, observed_after = summarize_window(boundaries, stops)
    stated = (stated_before + stated_after) * _compute_variance_inflation(dependence, is_original)[..., None]
    independent = np.maximum(stated, observed_before + observed_after) + 1e-9
    variance = independent + compute_shared_difference_variance(shared_before, shared_after, SESSION_FRACTION)
    is_compared = np.minimum(votes_before, votes_after) >= MIN_PERIOD_VOTES
    squared_difference = is_compared * (mean_after - mean_before) ** 2
    band_counts = np.maximum(is_compared.sum(axis=-1), 2)
    is_significant = (squared_difference / variance).sum(axis=-1) > band_counts * CHANGE_DISTANCE**2
    # A period starts neither with a copy nor between two observations with the same time.
    can_start = is_original[..., 1:] * (table.recorded_at[..., 1:] != table.recorded_at[..., :-1])
    return (
        is_significant * can_start[..., boundaries - 1] * (squared_difference / (stated + 1e-9)).sum(axis=-1)
    )


def compute_shared_difference_variance(first: Floats, second: Floats, session_fraction: float) -> Floats:
    """Compute what remains of the shared errors in the difference between two estimates of one room.

    Args:
        first: Standard deviation of the first estimate's shared error per method, shape (2, ...).
        second: The same for the second estimate.
        session_fraction: Fraction of a method's shared variance that is not common to both.

    Returns:
        The variance, shape (...).
    """
    return ((first - second) ** 2 + 2 * session_fraction * first * second).sum(axis=0)


def detect_any_change(table: ObservationTable, dependence: Dependence) -> Floats:
    """Test whether rooms have changed.

    Args:
        table: Observations in order of time, with any leading axes.
        dependence: Their relations.

    Returns:
        A positive score for each room that has changed and 0 for the others, shape (...).
    """
    if table.ids.shape[-1] < 2 * MIN_WINDOW_LENGTH:
        return np.zeros(table.ids.shape[:-1])
    return _score_windows(table, dependence).max(axis=-1)


def find_last_change(table: ObservationTable, dependence: Dependence) -> int:
    """Find the start of a room's latest period.

    Args:
        table: One room's observations in order of time.
        dependence: Their relations.

    Returns:
        The index of the first observation after the last change, or 0 if there is no change.
    """
    start = 0
    while (count := len(table) - start) >= 2 * MIN_WINDOW_LENGTH:
        scores = _score_windows(table[start:], dependence[start:])
        if not scores.any():
            break
        start += int(_list_windows(count)[1][scores.argmax()])
    return start
