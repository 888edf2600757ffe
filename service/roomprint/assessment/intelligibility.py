"""Speech intelligibility per position in the room."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from roomprint.assessment.enums import Rating, Verdict
from roomprint.estimation.gaussian import DiagonalGaussian
from roomprint.estimation.results import Quantity, build_position
from roomprint.estimation.room_estimate import Recording

RATING_THRESHOLDS = (0.3, 0.45, 0.6, 0.75)  # the STI scale of IEC 60268-16
MIN_GOOD_STI = 0.6


@dataclass(frozen=True)
class PositionIntelligibility:
    """The speech transmission index at one position.

    Attributes:
        label: The position. None stands for all recordings without a label.
        observations: The number of recordings.
        sti: From reverberation alone.
        sti_with_noise: With the noise in the recordings, if known.
        rating: Of the median of `sti_with_noise` if known, else of `sti`.
        verdict: The same index against `MIN_GOOD_STI`. It is not part of the room's verdict.
    """

    label: str | None
    observations: int
    sti: Quantity
    sti_with_noise: Quantity | None
    rating: Rating
    verdict: Verdict


def _average_positions(positions: list[DiagonalGaussian]) -> DiagonalGaussian:
    """Weights by precision. Errors at one position repeat, so the standard deviations are averaged too."""
    mean, variance = (np.array(part, float) for part in zip(*positions, strict=True))
    weights = np.where(np.isnan(mean + variance), 0, 1 / np.maximum(variance, 1e-12))
    with np.errstate(invalid="ignore"):
        weights /= weights.sum(axis=0)  # NaN where no recording has the value
    deviation = (weights * np.sqrt(np.nan_to_num(variance))).sum(axis=0)
    return DiagonalGaussian((weights * np.nan_to_num(mean)).sum(axis=0), deviation**2)


def assess_positions(recordings: Iterable[Recording]) -> list[PositionIntelligibility]:
    """Rate the intelligibility at each labeled position.

    Args:
        recordings: The recordings that count. Those without a position estimate are skipped.

    Returns:
        One entry per label, the least intelligible first.
    """
    by_label = defaultdict(list)
    for recording in recordings:
        if recording.position is not None:
            by_label[recording.label or None].append(recording.position)
    results = []
    for label, positions in by_label.items():
        position = build_position(_average_positions(positions))
        if position.sti is None:
            continue
        sti = position.sti_with_noise or position.sti
        rating = list(Rating)[bisect_right(RATING_THRESHOLDS, sti.value)]
        verdict = Verdict.PASS if sti.low >= MIN_GOOD_STI else Verdict.UNCERTAIN
        if sti.high < MIN_GOOD_STI:
            verdict = Verdict.FAIL
        results.append(
            PositionIntelligibility(
                label, len(positions), position.sti, position.sti_with_noise, rating, verdict
            )
        )
    return sorted(results, key=lambda result: (result.sti_with_noise or result.sti).value)
