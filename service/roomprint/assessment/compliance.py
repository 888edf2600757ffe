"""Judges one room's estimate against its requirements."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import compress

import numpy as np

from roomprint.acoustics.bands import BANDS_HZ
from roomprint.array_types import Floats
from roomprint.assessment import next_step
from roomprint.assessment.decision import (
    DECISION_PROBABILITY,
    VERDICTS_BY_SEVERITY,
    classify_probabilities,
    combine_verdicts,
    compute_violation_probabilities,
    detect_size_mismatch,
    judge_noise,
)
from roomprint.assessment.enums import Action, CriterionName, Use, Verdict
from roomprint.assessment.intelligibility import PositionIntelligibility, assess_positions
from roomprint.assessment.measurement_planning import plan_measurement
from roomprint.assessment.notices import (
    SIZE_MISMATCH_CODE,
    build_intelligibility_notices,
    build_size_mismatch_notice,
    build_standard_notices,
    summarize_estimate_notices,
)
from roomprint.assessment.requirements import Requirements, validate_occupancy
from roomprint.assessment.room_batch import RoomBatch, build_room_batch, propagate_interval
from roomprint.assessment.treatment import TREATMENT_PROBABILITY, Treatment, TreatmentPlanner, join_phrases
from roomprint.estimation.results import UNKNOWN_SIZE, Estimate, Quantity, build_quantity
from roomprint.estimation.room_estimate import FusedEstimate
from roomprint.notices import Notice

DISCLAIMER = "This is a screening, not a certified measurement to ISO 3382."
LIKELY_PROBABILITY = 0.7  # from which the summary of an uncertain verdict says "probably"


@dataclass(frozen=True)
class Band:
    """One octave band's result.

    Attributes:
        hz: Center frequency.
        rt60_s: With the assessment's `occupants`.
        min_s: Lower limit at the median volume, if there is one.
        max_s: Upper limit at the median volume, if the band is judged.
        verdict: None if the band is not judged.
    """

    hz: int
    rt60_s: Quantity
    min_s: float | None
    max_s: float | None
    verdict: Verdict | None


@dataclass(frozen=True)
class Criterion:
    """One aspect of the verdict.

    Attributes:
        name: The aspect.
        verdict: None if it was not judged.
        detail: The finding, or why there is none.
    """

    name: CriterionName
    verdict: Verdict | None
    detail: str


@dataclass(frozen=True)
class Assessment:
    """A room's compliance, and what to do about it.

    Attributes:
        use: None with custom limits alone.
        standard: The source of the limits.
        verdict: The most severe of the judged criteria's.
        summary: The findings, and what was not judged.
        next_step: The cheapest action that would settle or correct the verdict.
        next_action: The code of `next_step`.
        occupants: The number of people whose absorption is included in `bands` and `treatment`.
        criteria: What was and was not judged.
        bands: RT60 against the limits.
        positions: Intelligibility per labeled position, worst first.
        treatment: For a room that is probably above an upper limit, or marginal at one.
        notices: Those of the assessment, the estimate and the recordings that count.
        disclaimer: The status of the result.
    """

    use: Use | None
    standard: str
    verdict: Verdict
    summary: str
    next_step: str | None
    next_action: Action | None
    occupants: int
    criteria: list[Criterion]
    bands: list[Band]
    positions: list[PositionIntelligibility]
    treatment: Treatment | None
    notices: list[Notice]
    disclaimer: str = DISCLAIMER


def build_single_room_batch(estimate: Estimate, requirements: Requirements) -> RoomBatch:
    """Validate `requirements` against `estimate`, and return both as a batch of one room."""
    requirements.validate_target()
    size = estimate.size if isinstance(estimate, FusedEstimate) else UNKNOWN_SIZE
    validate_occupancy(requirements.occupants, size)
    validate_occupancy(requirements.applied_occupants, size, estimate.volume_m3.high)
    rt60_s = np.array([[astuple(band) for band in estimate.rt60_s]], float)
    return build_room_batch(rt60_s, np.array([astuple(estimate.volume_m3)], float), [size], [requirements])


def _format_bands(is_selected: Sequence[bool] | Floats) -> str:
    return f"{join_phrases([str(hz) for hz in compress(BANDS_HZ, is_selected)])} Hz"


def _judge_reverberation(probabilities: Floats) -> Criterion:
    worst = probabilities.max()
    verdict = VERDICTS_BY_SEVERITY[classify_probabilities(worst)]
    if verdict is Verdict.PASS:
        detail = "The RT60 is within the limits in every judged band."
    elif verdict is Verdict.FAIL:
        is_below, is_above = probabilities >= DECISION_PROBABILITY
        sides = (("above the upper", is_above), ("below the lower", is_below))
        findings = [f"{side} limit at {_format_bands(mask)}" for side, mask in sides if mask.any()]
        detail = f"The RT60 is {', and '.join(findings)}."
    else:
        tendencies = ("probably within the limits", "near a limit", "probably outside the limits")
        tendency = tendencies[np.digitize(worst, [1 - LIKELY_PROBABILITY, LIKELY_PROBABILITY])]
        bands = _format_bands(probabilities.max(axis=0) >= 1 - DECISION_PROBABILITY)
        detail = f"The RT60 is {tendency}; its interval includes a limit at {bands}."
    return Criterion(CriterionName.REVERBERATION, verdict, detail)


def _judge_background_noise(requirements: Requirements) -> Criterion:
    level_dba, limit_dba = requirements.background_noise_dba, requirements.standard.max_noise_dba
    if verdict := judge_noise(requirements):
        relation = "within" if verdict is Verdict.PASS else "above"
        detail = (
            f"The background noise of {level_dba:g} dB(A) is {relation} the limit of {limit_dba:g} dB(A)."
        )
    elif limit_dba is None:
        detail = "Background noise was not judged: roomprint has no limit in dB(A) for this target."
    else:
        detail = (
            f"Background noise (at most {limit_dba:g} dB(A)) was not judged: no measured level was given."
        )
    return Criterion(CriterionName.BACKGROUND_NOISE, verdict, detail)


def _build_bands(room: RoomBatch, probabilities: Floats) -> list[Band]:
    occupied_s = propagate_interval(room.build_scenarios().rt60_s) if room.occupants[0] else room.rt60_s
    limits_s = room.compute_limits_s(room.volume_m3[:, :1])[0, 0].round(3).T.tolist()
    severities = classify_probabilities(probabilities.max(axis=0))
    return [
        Band(hz, build_quantity(rt60_s), min_s or None, max_s, VERDICTS_BY_SEVERITY[severity])
        if max_s < np.inf
        else Band(hz, build_quantity(rt60_s), None, None, None)
        for hz, rt60_s, (min_s, max_s), severity in zip(
            BANDS_HZ, occupied_s[0], limits_s, severities, strict=True
        )
    ]


def assess_estimate(estimate: Estimate, requirements: Requirements) -> Assessment:
    """Judge a room, plan its treatment and select the next step.

    Args:
        estimate: The room. A `FusedEstimate` also supplies notices, positions and the known size.
        requirements: What it is judged against.

    Returns:
        The assessment.

    Raises:
        InputError: If there is no target, or the occupants cannot fit.
    """
    room = build_single_room_batch(estimate, requirements)
    recordings, notices, likelihood = [], [], None
    if isinstance(estimate, FusedEstimate):
        recordings = [recording for recording in estimate.recordings if not recording.is_outlier]
        likelihood, acoustic_volume_m3 = estimate.likelihood, estimate.acoustic_volume_m3
        if detect_size_mismatch(room, np.array([astuple(acoustic_volume_m3)]))[0]:
            notices.append(build_size_mismatch_notice(estimate.volume_m3.value, acoustic_volume_m3))
        notices += summarize_estimate_notices(estimate)
    positions = assess_positions(recordings)
    notices += build_standard_notices(requirements, estimate.volume_m3.value)
    notices += build_intelligibility_notices(positions)
    codes = {notice.code for notice in notices}

    below, above = probabilities = compute_violation_probabilities(room)[0]
    reverberation, noise = _judge_reverberation(probabilities), _judge_background_noise(requirements)
    treatment = TreatmentPlanner(room).plan_treatment() if above.max() > TREATMENT_PROBABILITY else None

    steps = [next_step.CHECK_SIZE] if SIZE_MISMATCH_CODE in codes else []
    if reverberation.verdict is Verdict.FAIL:
        steps.append(next_step.advise_treatment(treatment) if treatment else next_step.REMOVE_ABSORPTION)
    if noise.verdict is Verdict.FAIL:
        steps.append(next_step.REDUCE_NOISE)
    if reverberation.verdict is Verdict.UNCERTAIN:
        if "disagreement" in codes:
            steps.append(next_step.CHECK_RECORDINGS)
        elif plan := plan_measurement(room, [recording.kind for recording in recordings], likelihood):
            steps.append(next_step.advise_measurement(plan))
        else:
            if above.max() > below.max():
                treatment = treatment or TreatmentPlanner(room).plan_treatment()
            steps.append(next_step.advise_marginal_room(treatment))
    if "noisy" in codes and noise.verdict is None and requirements.standard.max_noise_dba:
        steps.append(next_step.MEASURE_NOISE)

    insulation = Criterion(
        CriterionName.SOUND_INSULATION, None, "Sound insulation cannot be judged from recordings in one room."
    )
    return Assessment(
        use=requirements.use,
        standard=requirements.standard_name,
        verdict=combine_verdicts([reverberation.verdict, noise.verdict]),
        summary=f"{reverberation.detail} {noise.detail if noise.verdict else 'Noise was not judged.'}",
        next_step=steps[0].text if SIZE_MISMATCH_CODE in codes else " ".join(s.text for s in steps) or None,
        next_action=steps[0].action if steps else None,
        occupants=requirements.applied_occupants,
        criteria=[reverberation, noise, insulation],
        bands=_build_bands(room, probabilities),
        positions=positions,
        treatment=treatment,
        notices=notices,
    )
