"""Predicts which further measurement would settle an uncertain verdict.

This is a preposterior analysis. A measurement narrows the RT60's interval by a known amount and moves its
median by an unknown one. Its outcomes are sampled, and each is judged by the rule of the real verdict.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from roomprint.array_types import Floats
from roomprint.assessment.decision import (
    VERDICTS_BY_SEVERITY,
    classify_probabilities,
    compute_log_deviation,
    compute_violation_probabilities,
)
from roomprint.assessment.enums import Action, Verdict
from roomprint.assessment.room_batch import RoomBatch
from roomprint.estimation.gaussian import GaussianLikelihood
from roomprint.estimation.impulse import DECAY_ERROR_MODELS
from roomprint.estimation.observation import ObservationKind
from roomprint.estimation.parameterization import DECAY
from roomprint.estimation.results import Z_90

SUFFICIENT_PROBABILITY = 0.7  # of settling the verdict; the cheapest measurement that reaches it is advised
MIN_USEFUL_PROBABILITY = 0.35  # below it, the room is too close to a limit for any measurement here
PROBABILITY_TOLERANCE = 0.05  # a costlier measurement has to be better by this much
OUTCOME_COUNT = 200
BAND_CORRELATION = 0.5  # of the errors of ln RT60
SPEECH_RECORDING_COUNT, IMPULSE_RECORDING_COUNT = 4, 3

# The decay range per band that each kind typically reaches. Claps hardly excite the lowest two octaves.
TYPICAL_RANGES_DB = {
    ObservationKind.IMPULSE: np.array([12, 18, 30, 30, 30, 30]),
    ObservationKind.SWEEP: np.full(6, 45),
}
_ACTIONS = {ObservationKind.IMPULSE: Action.RECORD_CLAPS, ObservationKind.SWEEP: Action.RECORD_SWEEPS}


class MeasurementPlan(NamedTuple):
    """What to measure next."""

    action: Action  # `GIVE_DIMENSIONS` if no recording is needed
    recording_count: int
    needs_dimensions: bool
    probability: float  # that the verdict is then `pass` or `fail`


def _iterate_candidates(
    rt60_s: Floats, kinds: Sequence[ObservationKind], likelihood: GaussianLikelihood | None
) -> Iterator[tuple[Action, int, Floats]]:
    """Yields each action, its recording count and the standard deviation after it, cheapest first."""
    counts, deviation = Counter(kinds), np.maximum(compute_log_deviation(rt60_s), 1e-9)
    if likelihood is not None and set(counts) == {ObservationKind.SPEECH}:
        independent, shared = likelihood.independent_variance[DECAY], likelihood.shared_variance[DECAY]
        remaining = independent * len(kinds) / (len(kinds) + SPEECH_RECORDING_COUNT) + shared
        ratio = np.sqrt(remaining / (independent + shared))
        yield Action.RECORD_SPEECH, SPEECH_RECORDING_COUNT, deviation * ratio
    for count in (IMPULSE_RECORDING_COUNT, 2 * IMPULSE_RECORDING_COUNT):
        for kind, range_db in TYPICAL_RANGES_DB.items():
            independent, shared = DECAY_ERROR_MODELS[kind].compute_variances(rt60_s[:, 0], range_db)
            # Earlier recordings count for less where they repeated a position or did not excite the band.
            existing = np.minimum(counts[kind], independent / np.maximum(deviation**2 - shared, 1e-12))
            before, after = (n / (independent + n * shared) for n in (existing, existing + count))
            predicted = np.sqrt(np.maximum(1 / (deviation**-2 + after - before), shared))
            yield _ACTIONS[kind], count, np.minimum(predicted, deviation)


def _compute_settling_probability(room: RoomBatch, future_deviation: Floats) -> float:
    """Assumes that the volume is known afterwards: either it is given, or it does not move the limits."""
    z_scores = np.random.default_rng(0).standard_normal((OUTCOME_COUNT // 2, len(future_deviation) + 2))
    z_scores = np.concatenate([z_scores, -z_scores])
    band_z_scores = BAND_CORRELATION**0.5 * z_scores[:, 1:2] + (1 - BAND_CORRELATION) ** 0.5 * z_scores[:, 2:]
    shift = np.sqrt(np.maximum(compute_log_deviation(room.rt60_s) ** 2 - future_deviation**2, 0))
    medians_s = room.rt60_s[..., 0] * np.exp(shift * band_z_scores)
    volume_m3 = room.volume_m3[:, 0] * np.exp(compute_log_deviation(room.volume_m3) * z_scores[:, 0])
    outcomes = replace(
        room.select_rooms(np.zeros(OUTCOME_COUNT, np.intp)),
        rt60_s=medians_s[..., None] * np.exp(Z_90 * future_deviation[:, None] * [0, -1, 1]),
        volume_m3=np.repeat(volume_m3[:, None], 3, axis=1),
    )
    severities = classify_probabilities(compute_violation_probabilities(outcomes).max(axis=(1, 2)))
    return float(np.mean(severities != VERDICTS_BY_SEVERITY.index(Verdict.UNCERTAIN)))


def plan_measurement(
    room: RoomBatch, kinds: Sequence[ObservationKind], likelihood: GaussianLikelihood | None
) -> MeasurementPlan | None:
    """Select the cheapest measurement that is likely to settle the verdict.

    Args:
        room: A batch of one room, whose verdict is uncertain.
        kinds: The kinds of the recordings that count.
        likelihood: Their fused likelihood, if available.

    Returns:
        The plan, or None if no measurement is likely to settle the verdict.
    """
    rt60_s = room.rt60_s[0]
    limits_s = room.compute_limits_s(room.volume_m3)[0]
    needs_dimensions = bool(
        not room.is_size_known[0] and (room.occupants[0] or (limits_s != limits_s[0]).any())
    )
    candidates = [(Action.GIVE_DIMENSIONS, 0, compute_log_deviation(rt60_s))] if needs_dimensions else []
    plans = []
    for action, count, future_deviation in (*candidates, *_iterate_candidates(rt60_s, kinds, likelihood)):
        probability = _compute_settling_probability(room, future_deviation)
        plans.append(MeasurementPlan(action, count, needs_dimensions, probability))
        if probability >= SUFFICIENT_PROBABILITY:
            return plans[-1]
    best = max(plan.probability for plan in plans)
    threshold = max(best - PROBABILITY_TOLERANCE, MIN_USEFUL_PROBABILITY)
    return next((plan for plan in plans if plan.probability >= threshold), None)
