"""The decision rules: from intervals and limits to verdicts."""

from collections.abc import Iterable
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from roomprint.acoustics.formulas import compute_sabine_absorption_area_m2, compute_sabine_rt60_s
from roomprint.array_types import Floats
from roomprint.assessment.enums import Verdict
from roomprint.assessment.requirements import Requirements
from roomprint.assessment.room_batch import RoomBatch
from roomprint.estimation.results import Z_90

DECISION_PROBABILITY = 0.95  # a 90% interval leaves this much on one side
VERDICTS_BY_SEVERITY = (Verdict.PASS, Verdict.UNCERTAIN, Verdict.FAIL)
VOLUME_QUANTILE_COUNT = 32
CHUNK_ROOM_COUNT = 256  # keeps the arrays over volume quantiles in the CPU cache

METERS_PER_FOOT = 0.3048
MISMATCH_Z_SCORE = 2.8  # exceeded by 1 in 200 correct volumes
FEET_Z_SCORE = 1.5  # suffices if the dimensions describe a plausible room when read as feet
MIN_HEIGHT_FT = 7

_NORMAL = NormalDist()
_VOLUME_Z_SCORES = np.array(
    [_NORMAL.inv_cdf((index + 0.5) / VOLUME_QUANTILE_COUNT) for index in range(VOLUME_QUANTILE_COUNT)]
)
# A table of the normal CDF, because importing scipy.special would slow the CLI's start.
_CDF_Z_SCORES = np.linspace(-5, 5, 401)
_CDF_VALUES = np.array([_NORMAL.cdf(z_score) for z_score in _CDF_Z_SCORES])


def compute_log_deviation(intervals: Floats) -> Floats:
    """Compute the standard deviation of a log-normal quantity's logarithm.

    Args:
        intervals: Median and 90% bounds, shape (..., 3).

    Returns:
        Shape (...).
    """
    return np.log(intervals[..., 2] / intervals[..., 1]) / (2 * Z_90)


def _integrate_over_volume(rooms: RoomBatch, z_scores: Floats) -> Floats:
    volume_m3 = rooms.volume_m3[:, :1] * np.exp(compute_log_deviation(rooms.volume_m3)[:, None] * z_scores)
    limits_s, volume_m3 = rooms.compute_limits_s(volume_m3), volume_m3[..., None, None]
    with np.errstate(divide="ignore"):
        if rooms.occupants.any():  # converts the limits to those of the room as it was recorded
            required_m2 = compute_sabine_absorption_area_m2(volume_m3, limits_s)
            unoccupied_m2 = np.maximum(required_m2 - rooms.compute_occupant_absorption_m2()[:, None], 0)
            limits_s = compute_sabine_rt60_s(volume_m3, unoccupied_m2)
        log_ratios = np.log(limits_s / rooms.rt60_s[:, None, None, :, 0])
    deviation = np.maximum(compute_log_deviation(rooms.rt60_s), 1e-9)[:, None, None]
    probabilities = np.interp(log_ratios / deviation, _CDF_Z_SCORES, _CDF_VALUES).mean(axis=1)
    probabilities[:, 1] = 1 - probabilities[:, 1]
    return probabilities


def compute_violation_probabilities(rooms: RoomBatch) -> Floats:
    """Compute the probability that each band violates each limit.

    The RT60 and the volume, which moves the limits, are independent and log-normal.

    Args:
        rooms: The rooms.

    Returns:
        Shape (rooms, 2, bands): below the lower limit, and above the upper limit.
    """
    probabilities = np.empty((len(rooms.rt60_s), 2, rooms.rt60_s.shape[1]))
    for mask, z_scores in ((rooms.is_size_known, np.zeros(1)), (~rooms.is_size_known, _VOLUME_Z_SCORES)):
        indices = np.flatnonzero(mask)
        for start in range(0, len(indices), CHUNK_ROOM_COUNT):
            chunk = indices[start : start + CHUNK_ROOM_COUNT]
            probabilities[chunk] = _integrate_over_volume(rooms.select_rooms(chunk), z_scores)
    return probabilities


def classify_probabilities(probabilities: Floats) -> NDArray[np.intp]:
    """Apply the decision rule.

    Args:
        probabilities: Probabilities of a violation, of any shape.

    Returns:
        Indices into `VERDICTS_BY_SEVERITY`, of the same shape.
    """
    return np.digitize(probabilities, [1 - DECISION_PROBABILITY, DECISION_PROBABILITY])


def judge_noise(requirements: Requirements) -> Verdict | None:
    """Compare the measured background noise with the standard's limit.

    Args:
        requirements: The level and the standard.

    Returns:
        None if there is no level or no limit.
    """
    level_dba, limit_dba = requirements.background_noise_dba, requirements.standard.max_noise_dba
    if level_dba is None or limit_dba is None:
        return None
    return Verdict.PASS if level_dba <= limit_dba else Verdict.FAIL


def combine_verdicts(verdicts: Iterable[Verdict | None]) -> Verdict:
    """Select the most severe verdict.

    Args:
        verdicts: One per criterion. None, for a criterion that was not judged, is skipped.

    Returns:
        The room's verdict.
    """
    return max(filter(None, verdicts), key=VERDICTS_BY_SEVERITY.index)


def detect_size_mismatch(rooms: RoomBatch, acoustic_volume_m3: Floats) -> NDArray[np.bool_]:
    """Find the rooms whose given size contradicts their recordings.

    Args:
        rooms: The rooms.
        acoustic_volume_m3: The volume estimated from the audio alone, shape (rooms, 3).

    Returns:
        A mask, shape (rooms,).
    """
    deviation = np.maximum(compute_log_deviation(acoustic_volume_m3), 1e-9)
    z_scores = np.log(rooms.volume_m3[:, 0] / acoustic_volume_m3[:, 0]) / deviation
    z_scores_as_feet = z_scores + 3 * np.log(METERS_PER_FOOT) / deviation
    is_in_feet = (rooms.dimensions_m[:, 2] >= MIN_HEIGHT_FT) & (np.abs(z_scores_as_feet) < z_scores)
    return rooms.is_size_known & (np.abs(z_scores) > np.where(is_in_feet, FEET_Z_SCORE, MISMATCH_Z_SCORE))
