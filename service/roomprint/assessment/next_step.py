"""The one thing that a user should do next, as a code and as text."""

from typing import NamedTuple

from roomprint.assessment.enums import Action
from roomprint.assessment.measurement_planning import MeasurementPlan
from roomprint.assessment.treatment import Treatment


class NextStep(NamedTuple):
    """An action and its instruction."""

    action: Action
    text: str


CHECK_SIZE = NextStep(
    Action.CHECK_SIZE, "Check the room's size first: the limits and the treatment areas depend on it."
)
CHECK_RECORDINGS = NextStep(
    Action.CHECK_RECORDINGS, "The recordings disagree. Remove those that were made in another room."
)
REMOVE_ABSORPTION = NextStep(Action.REMOVE_ABSORPTION, "Remove absorption, or cover some with hard surfaces.")
REDUCE_NOISE = NextStep(
    Action.REDUCE_NOISE, "Reduce the background noise at its source: ventilation, equipment or traffic."
)
MEASURE_NOISE = NextStep(
    Action.MEASURE_NOISE,
    "The recordings are noisy. Measure the unoccupied room with a sound level meter, and give the level "
    "as background_noise_dba.",
)

_INSTRUCTIONS = {
    Action.RECORD_SPEECH: "add ten seconds of speech from each of {} new positions",
    Action.RECORD_CLAPS: "record a few loud claps or a balloon burst at each of {} new positions",
    Action.RECORD_SWEEPS: "play the test sweep over a loudspeaker and record it at each of {} new positions",
}
_MARGINAL = (
    "The room is so close to a limit that more recordings are unlikely to settle the verdict. "
    "Order a measurement to ISO 3382, or move the room clear of the limit. "
)


def advise_treatment(treatment: Treatment) -> NextStep:
    """Describe the best treatment option.

    Args:
        treatment: The planned treatment.

    Returns:
        The step.
    """
    option = treatment.options[0]
    sentences = [f"Add absorption: {option.summary}."]
    if not option.meets_target:
        sentences.append("That comes closest, but leaves a band outside its limits: consult an acoustician.")
    elif not option.fits:
        sentences.append("That is more than the surfaces hold, so suspend part of it as baffles.")
    if not treatment.is_size_known:
        sentences.append("Give the room's dimensions for the area in m².")
    return NextStep(Action.ADD_ABSORPTION, " ".join(sentences))


def advise_marginal_room(treatment: Treatment | None) -> NextStep:
    """Describe what to do if no measurement is likely to settle the verdict.

    Args:
        treatment: The planned treatment, or None if the lower limit is the nearer one.

    Returns:
        The step.
    """
    action, text = advise_treatment(treatment) if treatment else REMOVE_ABSORPTION
    return NextStep(action, _MARGINAL + text)


def advise_measurement(plan: MeasurementPlan) -> NextStep:
    """Describe a measurement and its chance of settling the verdict.

    Args:
        plan: The measurement.

    Returns:
        The step. Its action is `GIVE_DIMENSIONS` whenever they are needed, because they come first.
    """
    clauses = ["give the room's dimensions"] if plan.needs_dimensions else []
    if plan.recording_count:
        clauses.append(_INSTRUCTIONS[plan.action].format(plan.recording_count))
    instruction, chance = ", then ".join(clauses), min(round(10 * plan.probability), 9)
    return NextStep(
        Action.GIVE_DIMENSIONS if plan.needs_dimensions else plan.action,
        f"{instruction.capitalize()}. That settles the verdict about {chance} times in 10.",
    )
