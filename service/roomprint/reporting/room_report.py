"""One room's report: a single HTML document without scripts or external resources."""

from datetime import UTC, datetime
from importlib.metadata import version

import jinja2

from roomprint.assessment.compliance import DISCLAIMER, Assessment
from roomprint.assessment.intelligibility import MIN_GOOD_STI, assess_positions
from roomprint.assessment.notices import summarize_estimate_notices
from roomprint.estimation.room_estimate import FusedEstimate
from roomprint.reporting.chart import TARGET_COLOR, build_series, describe_occupancy

CONTENT_SECURITY_POLICY = "default-src 'none'; style-src 'unsafe-inline'"
MAX_LISTED_RECORDINGS = 50
TICK_STEPS_S = (0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 20, 50)
MAX_TICK_COUNT = 7

_environment = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _compute_ticks_s(maximum_s: float) -> list[float]:
    step_s = next((step for step in TICK_STEPS_S if maximum_s < step * MAX_TICK_COUNT), maximum_s)
    return [step_s * index for index in range(int(maximum_s / step_s) + 2)]


def render_room_report(name: str, estimate: FusedEstimate, assessment: Assessment | None) -> str:
    """Render the report. All text is HTML-escaped.

    Args:
        name: The room's name.
        estimate: The room.
        assessment: Its assessment, or None for a report without a verdict.

    Returns:
        The HTML document.
    """
    series = build_series(estimate, assessment)
    limits_s = [band.max_s or 0 for band in assessment.bands] if assessment else []
    counted = [recording for recording in estimate.recordings if not recording.is_outlier]
    return _environment.get_template("room_report.html").render(
        name=name,
        estimate=estimate,
        assessment=assessment,
        occupancy=describe_occupancy(assessment),
        notices=assessment.notices if assessment else summarize_estimate_notices(estimate),
        positions=assessment.positions if assessment else assess_positions(counted),
        recordings=estimate.recordings[-MAX_LISTED_RECORDINGS:],
        recording_times=[recording.recorded_at for recording in counted if recording.recorded_at],
        model_versions=sorted({recording.model for recording in counted}),
        series=series,
        ticks_s=_compute_ticks_s(
            max([quantity.high for line in series for quantity in line.rt60_s] + limits_s)
        ),
        target_color=TARGET_COLOR,
        min_good_sti=MIN_GOOD_STI,
        created_at=datetime.now(UTC),
        version=version("roomprint"),
        disclaimer=DISCLAIMER,
        content_security_policy=CONTENT_SECURITY_POLICY,
    )
