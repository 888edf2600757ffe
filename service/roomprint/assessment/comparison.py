"""Tests whether the RT60 of two rooms, or of one room before and after a change, differs."""

from dataclasses import dataclass

import numpy as np

from roomprint.acoustics.bands import MID_BANDS
from roomprint.array_types import Floats
from roomprint.errors import InputError
from roomprint.estimation.change_detection import compute_shared_difference_variance
from roomprint.estimation.results import INTERVAL_Z_SCORES, Z_90, Estimate, Quantity, build_quantity
from roomprint.estimation.room_estimate import FusedEstimate

PAIRED_SESSION_FRACTION = 0.05  # of the shared variance remains with one device and the same positions
SENSITIVITY_ERROR = 0.15  # standard deviation of an estimated log ratio, as a fraction of it


@dataclass(frozen=True)
class Change:
    """The change of one RT60.

    Attributes:
        ratio: The second RT60 over the first.
        is_real: Whether the 90% interval of `ratio` excludes 1.
    """

    ratio: Quantity
    is_real: bool


@dataclass(frozen=True)
class Comparison:
    """The change of RT60 between two estimates.

    Attributes:
        bands_hz: Center frequencies of the octave bands.
        rt60: The change per band.
        rt60_mid: The change of the mean of 500 Hz and 1 kHz.
    """

    bands_hz: list[int]
    rt60: list[Change]
    rt60_mid: Change


def _get_log_rt60(estimate: Estimate) -> tuple[Floats, Floats]:
    """Return the mean and the standard deviation of ln RT60 in each band and then at mid frequencies."""
    value, low, high = np.log([[q.value, q.low, q.high] for q in (*estimate.rt60_s, estimate.rt60_mid_s)]).T
    return value, (high - low) / (2 * Z_90)


def _compute_paired_deviation(first: FusedEstimate, second: FusedEstimate) -> Floats:
    shared_variance = compute_shared_difference_variance(
        first.fusion.method_deviations, second.fusion.method_deviations, PAIRED_SESSION_FRACTION
    )
    deviation = np.sqrt(first.fusion.repeat_variance + second.fusion.repeat_variance + shared_variance)
    return np.append(deviation, deviation[MID_BANDS].mean())


def compare(first: Estimate, second: Estimate, *, paired: bool = False) -> Comparison:
    """Compare the RT60 of two estimates.

    Args:
        first: The reference, such as the room before a treatment.
        second: The other estimate.
        paired: Whether both were recorded with one device from the same positions. Their shared error
            then cancels. Otherwise the two errors are taken as independent.

    Returns:
        The ratio of the second RT60 to the first, per band and at mid frequencies.

    Raises:
        InputError: If an argument is not a result of `estimate`.
    """
    for parameter, value in {"first": first, "second": second}.items():
        if not isinstance(value, FusedEstimate if paired else Estimate):
            raise InputError(
                f"{parameter} must be a result of roomprint.estimate, got {type(value).__name__}."
            )
    (first_mean, first_deviation), (second_mean, second_deviation) = map(_get_log_rt60, (first, second))
    log_ratio, deviation = second_mean - first_mean, np.hypot(first_deviation, second_deviation)
    if paired and isinstance(first, FusedEstimate) and isinstance(second, FusedEstimate):
        paired_deviation = np.hypot(_compute_paired_deviation(first, second), SENSITIVITY_ERROR * log_ratio)
        deviation = np.minimum(deviation, paired_deviation)
    ratios = map(build_quantity, np.exp(log_ratio[:, None] + deviation[:, None] * INTERVAL_Z_SCORES))
    *per_band, mid = (Change(ratio, not ratio.low <= 1 <= ratio.high) for ratio in ratios)
    return Comparison(first.bands_hz, per_band, mid)
