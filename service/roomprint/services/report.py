"""The use case that documents one room."""

from roomprint.assessment.compliance import assess_estimate
from roomprint.assessment.requirements import Requirements
from roomprint.estimation.room_estimate import FusedEstimate
from roomprint.reporting.room_report import render_room_report


def build_report(name: str, estimate: FusedEstimate, requirements: Requirements) -> str:
    """Assess a room, if it has a target, and render its report.

    Args:
        name: The room's name.
        estimate: The room.
        requirements: What it is judged against.

    Returns:
        A self-contained HTML document.
    """
    assessment = assess_estimate(estimate, requirements) if requirements.has_target else None
    return render_room_report(name, estimate, assessment)
