"""Use cases of stored observations."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np

from roomprint.errors import InputError, NotFoundError
from roomprint.estimation import fusion_notices
from roomprint.estimation.fusion import OUTLIER_DISTANCE
from roomprint.estimation.model import Model
from roomprint.estimation.room_estimate import Period, fuse_latest_period
from roomprint.notices import Notice
from roomprint.services.estimation import RecordingEstimate, describe_observation
from roomprint.services.rooms import read_latest_period
from roomprint.store.repository import Insertion, ObservationRecord, RoomKey, RoomRepository

MAX_CLOCK_SKEW = timedelta(hours=24)
# An upload to a larger room is first compared with this many of the newest observations of each kind. Only
# if it does not clearly match them is the whole estimate computed.
SCREENING_COUNT = 32
SCREENING_DISTANCE = 0.7 * OUTLIER_DISTANCE
CHANGE_NOTICE_COUNT = 10  # uploads report a change until it has this many observations


@dataclass(frozen=True)
class StoredObservation(RecordingEstimate):
    """A stored observation with the estimate from it alone."""

    id: str
    created_at: datetime
    recorded_at: datetime
    label: str | None


def validate_recorded_at(recorded_at: datetime | None) -> datetime | None:
    """Keep a recording's time out of the future, where it would count as the newest indefinitely.

    Args:
        recorded_at: A time with an offset, or None.

    Returns:
        The time, or the present if it is up to `MAX_CLOCK_SKEW` ahead.

    Raises:
        InputError: If it is further ahead.
    """
    now = datetime.now(UTC)
    if recorded_at and recorded_at > now + MAX_CLOCK_SKEW:
        raise InputError(
            f"recorded_at={recorded_at.isoformat()} is more than {MAX_CLOCK_SKEW.days} day after now, "
            f"{now:%Y-%m-%dT%H:%M:%SZ}. Correct the device's clock, or omit recorded_at."
        )
    return recorded_at and min(recorded_at, now)


def describe_record(record: ObservationRecord, model: Model) -> StoredObservation:
    """Estimate a room from one stored observation.

    Args:
        record: The observation.
        model: Supplies the prior and the calibration.

    Returns:
        The estimate, with the record's own fields.
    """
    return StoredObservation(
        **vars(describe_observation(record.observation, model)),
        id=record.observation.id,
        created_at=record.created_at,
        recorded_at=record.recorded_at,
        label=record.label,
    )


def _find_index(period: Period, record: ObservationRecord) -> int | None:
    indices = np.flatnonzero(period.table.ids == record.observation.id)
    return int(indices[0]) if len(indices) else None


def _is_clear_match(period: Period, record: ObservationRecord) -> bool:
    index, fusion = _find_index(period, record), period.fusion
    is_unchanged = period.changed_at is None and not fusion.has_disagreement
    return is_unchanged and index is not None and bool(fusion.distances[index] < SCREENING_DISTANCE)


def _list_notices(period: Period, record: ObservationRecord) -> list[Notice]:
    if (index := _find_index(period, record)) is None:
        is_before_change = period.changed_at is not None and record.recorded_at < period.changed_at
        return [fusion_notices.BEFORE_CHANGE] * is_before_change
    fusion = period.fusion
    if fusion.is_outlier[index]:
        return [fusion_notices.OTHER_ROOM]
    conditions = {
        fusion_notices.ROOM_CHANGED: period.changed_at is not None
        and len(period.table) <= CHANGE_NOTICE_COUNT,
        fusion_notices.DISAGREEMENT: fusion.has_disagreement,
        fusion_notices.NEAR_DUPLICATE: fusion.copy_counts[index] > 1,
        fusion_notices.SAME_POSITION: fusion.position_counts[index] > fusion.copy_counts[index],
    }
    return [notice for notice, applies in conditions.items() if applies]


def list_upload_notices(repository: RoomRepository, key: RoomKey, insertion: Insertion) -> list[Notice]:
    """Report what the room's estimate does with an uploaded observation.

    Args:
        repository: The store.
        key: The room.
        insertion: The upload. A room's only observation has no such notices.

    Returns:
        The notices.
    """
    if insertion.observation_count > 2 * SCREENING_COUNT:
        table = repository.read_newest_observations(key, SCREENING_COUNT)
        if len(table) and _is_clear_match(period := fuse_latest_period(table), insertion.record):
            return _list_notices(period, insertion.record)
    try:
        return _list_notices(read_latest_period(repository, key)[0], insertion.record)
    except NotFoundError:  # deleted since the commit
        return []


def list_observations(
    repository: RoomRepository, model: Model, key: RoomKey, after: int, limit: int
) -> tuple[list[StoredObservation], str | None]:
    """Read one page of a room's observations.

    Args:
        repository: The store.
        model: Supplies the prior and the calibration.
        key: The room.
        after: The previous page's cursor, or 0.
        limit: Maximum number of observations.

    Returns:
        The observations in order of arrival, and the next page's cursor, if there is one.
    """
    repository.get_room(key)
    records = repository.list_observations(key, after, limit + 1)
    cursor = str(records[-2].number) if records[limit:] else None
    return [describe_record(record, model) for record in records[:limit]], cursor


def update_observation(
    repository: RoomRepository, key: RoomKey, observation_id: str, changes: Mapping[str, Any]
) -> ObservationRecord:
    """Correct an observation's label or time.

    Args:
        repository: The store.
        key: The room.
        observation_id: The observation.
        changes: New values of `label` and `recorded_at`. Omitted ones stay.

    Returns:
        The updated record.
    """
    values = dict(changes)
    if "recorded_at" in values:
        values["recorded_at"] = validate_recorded_at(values["recorded_at"])
    return repository.update_observation(key, observation_id, values)
