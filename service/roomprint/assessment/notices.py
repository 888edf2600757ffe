"""The notices of an assessment."""

from collections import defaultdict
from collections.abc import Sequence

from roomprint.assessment.enums import Verdict
from roomprint.assessment.intelligibility import MIN_GOOD_STI, PositionIntelligibility
from roomprint.assessment.requirements import Requirements
from roomprint.assessment.treatment import join_phrases
from roomprint.estimation.results import Quantity
from roomprint.estimation.room_estimate import FusedEstimate
from roomprint.notices import Notice

MAX_LISTED_LABELS = 5
SIZE_MISMATCH_CODE = "size_mismatch"
MISSING_OCCUPANTS = Notice(
    "occupants", "The target is for the room in use. If it was recorded empty, give the number of occupants."
)


def build_size_mismatch_notice(volume_m3: float, acoustic_volume_m3: Quantity) -> Notice:
    """Describe a given size that contradicts the recordings.

    Args:
        volume_m3: The given volume.
        acoustic_volume_m3: The volume estimated from the audio alone.

    Returns:
        The notice.
    """
    return Notice(
        SIZE_MISMATCH_CODE,
        f"The given size is {volume_m3:,.0f} m³, but the recordings sound like {acoustic_volume_m3.low:,.0f} "
        f"to {acoustic_volume_m3.high:,.0f} m³. Check that it is this room's, and in meters, not feet.",
    )


def build_standard_notices(requirements: Requirements, volume_m3: float) -> list[Notice]:
    """Check the conditions under which the standard's RT60 limits apply.

    Args:
        requirements: The standard and the occupants.
        volume_m3: The median volume.

    Returns:
        A notice for each condition that is not met. There are none with custom limits.
    """
    if requirements.rt60_limits_s:
        return []
    notices, standard = [], requirements.standard
    min_m3, max_m3 = standard.volume_range_m3
    if not min_m3 <= volume_m3 <= max_m3:
        message = (
            f"The standard sets no target for {volume_m3:,.0f} m³, so its target for "
            f"{min_m3 if volume_m3 < min_m3 else max_m3:,g} m³ is used."
        )
        notices.append(Notice("outside_standard", message))
    if standard.is_for_occupied_room and not requirements.occupants:
        notices.append(MISSING_OCCUPANTS)
    return notices


def build_intelligibility_notices(positions: Sequence[PositionIntelligibility]) -> list[Notice]:
    """Name the positions where speech is hard to follow.

    Args:
        positions: The rated positions.

    Returns:
        One notice if any position fails.
    """
    labels = [
        f'"{position.label}"' if position.label else "the unlabeled positions"
        for position in positions
        if position.verdict is Verdict.FAIL
    ]
    message = f"The speech transmission index is below {MIN_GOOD_STI} at {join_phrases(labels)}."
    return [Notice("low_intelligibility", message)] if labels else []


def _format_subset(labels: Sequence[str | None], total_count: int) -> str:
    if total_count == 1:
        return ""
    is_listed = len(labels) < total_count and len(labels) <= MAX_LISTED_LABELS and all(labels)
    names = f" ({', '.join(map(str, labels))})" if is_listed else ""
    return f"{len(labels)} of {total_count} recordings{names}: "


def summarize_estimate_notices(estimate: FusedEstimate) -> list[Notice]:
    """Collect the notices of an estimate and of the recordings that count.

    Args:
        estimate: The room.

    Returns:
        One notice per code. One that comes from recordings says how many, and which, have it.
    """
    # An estimate from files repeats each recording's notices, which are replaced by their summary.
    recording_codes = {notice.code for recording in estimate.recordings for notice in recording.notices}
    summary = [notice for notice in estimate.notices if notice.code not in recording_codes]
    counted = [recording for recording in estimate.recordings if not recording.is_outlier]
    messages, labels = {}, defaultdict(list)
    for recording in counted:
        for notice in recording.notices:
            messages[notice.code] = notice.message
            labels[notice.code].append(recording.label)
    return summary + [
        Notice(code, _format_subset(labels[code], len(counted)) + message)
        for code, message in messages.items()
    ]
