"""The content of the RT60 chart, which the HTML report and the Matplotlib figure both draw."""

from typing import NamedTuple

from roomprint.assessment.compliance import Assessment
from roomprint.estimation.results import Estimate, Quantity

RECORDED_COLOR, OCCUPIED_COLOR, TARGET_COLOR = "#17507d", "#a8500a", "#1f7044"


class Series(NamedTuple):
    """One line of the chart."""

    label: str
    color: str
    marker: str  # `o`, `s` or `D`, as in Matplotlib, so that the lines differ in monochrome print
    rt60_s: list[Quantity]


def describe_occupancy(assessment: Assessment | None) -> str:
    """Name the state of the room to which an assessment's RT60 values refer.

    Args:
        assessment: The assessment, if there is one.

    Returns:
        Such as `with 25 occupants` or `as recorded`.
    """
    count = assessment.occupants if assessment else 0
    return f"with {count} occupant{'s' * (count > 1)}" if count else "as recorded"


def build_series(estimate: Estimate, assessment: Assessment | None) -> list[Series]:
    """Select the lines: the room as recorded, with its occupants, and with the best treatment.

    Args:
        estimate: The room.
        assessment: Its assessment, if there is one.

    Returns:
        One to three series.
    """
    if not assessment:
        return [Series("As recorded", RECORDED_COLOR, "o", estimate.rt60_s)]
    occupancy, is_occupied = describe_occupancy(assessment), bool(assessment.occupants)
    series = [
        Series("Empty, as recorded" if is_occupied else "As recorded", RECORDED_COLOR, "o", estimate.rt60_s)
    ]
    if is_occupied:
        occupied_s = [band.rt60_s for band in assessment.bands]
        series.append(Series(occupancy.capitalize(), OCCUPIED_COLOR, "s", occupied_s))
    if assessment.treatment:
        label = f"Treated, {occupancy}" if is_occupied else "Treated"
        series.append(Series(label, TARGET_COLOR, "D", assessment.treatment.options[0].rt60_s))
    return series
