"""Use cases of stored rooms: their description, estimate, history and comparison."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from roomprint.assessment.comparison import Comparison, compare
from roomprint.assessment.requirements import Requirements, validate_occupancy
from roomprint.cancellation import check_cancelled
from roomprint.errors import InputError, NotFoundError, PreconditionError
from roomprint.estimation.change_detection import find_last_change
from roomprint.estimation.dependence import detect_dependence
from roomprint.estimation.model import Model
from roomprint.estimation.observation import ObservationKind
from roomprint.estimation.observation_table import ObservationTable
from roomprint.estimation.results import KnownSize
from roomprint.estimation.room_estimate import (
    FusedEstimate,
    Period,
    build_fused_estimate,
    fuse_latest_period,
    fuse_period,
)
from roomprint.store.repository import ALL_TIME, Room, RoomKey, RoomRepository, TimeRange

# Only this many of the newest observations of each kind are fused, which bounds the time of an estimate.
# More would not narrow it: their independent error is then under a tenth of the shared one.
MAX_FUSED_COUNT = 300
UNLIMITED_COUNT = 2**62

NO_OBSERVATIONS_MESSAGE = "The room has no observations. Upload a recording first."


class Preconditions(NamedTuple):
    """The values of the `If-Match` and `If-None-Match` headers: `*`, or a list of entity tags."""

    if_match: str | None = None
    if_none_match: str | None = None

    def validate_room(self, room: Room, exists: bool = True) -> None:
        """Evaluate the conditions as RFC 9110 does.

        Args:
            room: The room before the change.
            exists: False if the request is about to create it.

        Raises:
            PreconditionError: If a condition does not hold.
        """

        def matches_room(header: str) -> bool:
            return exists and not {"*", room.etag}.isdisjoint(tag.strip() for tag in header.split(","))

        if self.if_match is not None and not matches_room(self.if_match):
            raise PreconditionError(
                "If-Match does not match the room's etag: it was changed or deleted since it was read. "
                "Read it again, and repeat the change."
            )
        if self.if_none_match is not None and matches_room(self.if_none_match):
            raise PreconditionError("If-None-Match matches: the room already exists. Choose another id.")


@dataclass(frozen=True)
class HistoryPeriod:
    """A period between two changes. The HTTP schema of the same name documents the fields."""

    start: datetime
    end: datetime
    estimate: FusedEstimate
    change: Comparison | None


def _apply_changes(room: Room, changes: Mapping[str, Any]) -> Room:
    values = dict(changes)
    size_values = {name: values.pop(name) for name in vars(room.size) if name in values}
    if size_values:  # a new size replaces the stored one in either form, and null clears only its own
        values["size"] = (
            KnownSize(**size_values) if any(size_values.values()) else replace(room.size, **size_values)
        )
    updated = replace(room, **values)
    Requirements(None, updated.occupants or 0, updated.background_noise_dba, updated.rt60_limits_s)
    validate_occupancy(updated.occupants, updated.size)
    return updated


def update_room(
    repository: RoomRepository,
    key: RoomKey,
    changes: Mapping[str, Any],
    preconditions: Preconditions,
    *,
    create: bool,
) -> Room:
    """Change fields of a room's description. If the result is invalid, nothing changes.

    Args:
        repository: The store.
        key: The room.
        changes: New values by field name. None clears a field, and omitted fields stay.
        preconditions: Conditions on the room before the change.
        create: Whether to create a missing room.

    Returns:
        The updated room.
    """

    def update_description(room: Room, exists: bool) -> Room:
        preconditions.validate_room(room, exists)
        return _apply_changes(room, changes)

    return repository.update_room(key, update_description, create=create)


def read_latest_period(
    repository: RoomRepository, key: RoomKey, time_range: TimeRange = ALL_TIME
) -> tuple[Period, bool]:
    """Fuse a room's observations since its last change.

    Args:
        repository: The store.
        key: The room.
        time_range: Only these observations are considered.

    Returns:
        The period, and whether it has older observations than those that were fused.

    Raises:
        NotFoundError: If there are no observations.
    """
    table = repository.read_newest_observations(key, MAX_FUSED_COUNT, time_range)
    if not len(table):
        raise NotFoundError(
            NO_OBSERVATIONS_MESSAGE
            if time_range == ALL_TIME
            else "The room has no observations between since and until. Widen the range."
        )
    period = fuse_latest_period(table)
    is_truncated = any(
        (period.table.kinds == kind.value).sum() == MAX_FUSED_COUNT for kind in ObservationKind
    )
    # The change, if any, then happened at an unknown time before the oldest observation that was read.
    return (replace(period, changed_at=None) if is_truncated else period), is_truncated


def get_room_estimate(
    repository: RoomRepository, model: Model, key: RoomKey, time_range: TimeRange = ALL_TIME
) -> tuple[Room, FusedEstimate]:
    """Estimate a room as it is now, or as it was at the end of a range of time.

    Args:
        repository: The store.
        model: Supplies the prior and the calibration.
        key: The room.
        time_range: Only these observations are considered.

    Returns:
        The room, and the estimate from the observations since its last change.

    Raises:
        InputError: If the range is reversed.
    """
    since, until = time_range
    if since and until and since > until:
        raise InputError(f"since={since.isoformat()} is after until={until.isoformat()}. Swap them.")
    room = repository.get_room(key)
    period, is_truncated = read_latest_period(repository, key, time_range)
    count = None
    if is_truncated:
        count = (
            room.observations if time_range == ALL_TIME else repository.count_observations(key, time_range)
        )
    return room, build_fused_estimate(period, model, room.size, count)


def _select_newest(table: ObservationTable) -> ObservationTable:
    indices = [np.flatnonzero(table.kinds == kind.value)[-MAX_FUSED_COUNT:] for kind in ObservationKind]
    return table[np.sort(np.concatenate(indices))]


def _iter_periods_backward(table: ObservationTable) -> Iterator[tuple[int, int]]:
    """Yield each period's start and stop index. Overlapping windows keep the time linear."""
    period_stop = window_stop = len(table)
    while window_stop > 0:
        check_cancelled()
        window_start = max(window_stop - MAX_FUSED_COUNT, 0)
        window = table[window_start:window_stop]
        offset = find_last_change(window, detect_dependence(window))
        if offset or not window_start:
            yield window_start + offset, period_stop
            period_stop = window_stop = window_start + offset
        else:
            window_stop -= MAX_FUSED_COUNT * 3 // 4


def get_room_history(
    repository: RoomRepository, model: Model, key: RoomKey
) -> tuple[Room, list[HistoryPeriod]]:
    """Split all of a room's observations at its changes.

    Args:
        repository: The store.
        model: Supplies the prior and the calibration.
        key: The room.

    Returns:
        The room and its periods, oldest first. A room without observations has none.
    """
    room, table = repository.get_room(key), repository.read_newest_observations(key, UNLIMITED_COUNT)
    periods: list[HistoryPeriod] = []
    for start, stop in reversed(list(_iter_periods_backward(table))):
        start_time, end_time = table.recorded_at[start], table.recorded_at[stop - 1]
        period = fuse_period(_select_newest(table[start:stop]), start_time if start else None)
        estimate = build_fused_estimate(period, model, room.size, stop - start)
        change = compare(periods[-1].estimate, estimate, paired=True) if periods else None
        periods.append(HistoryPeriod(start_time, end_time, estimate, change))
    return room, periods


def compare_rooms(
    repository: RoomRepository, model: Model, key: RoomKey, other_id: str, *, paired: bool
) -> Comparison:
    """Compare two of an owner's rooms as they are now.

    Args:
        repository: The store.
        model: Supplies the prior and the calibration.
        key: The reference room.
        other_id: The other room.
        paired: Whether both were recorded with one device from the same positions.

    Returns:
        The other room's RT60 over the reference's.

    Raises:
        NotFoundError: If a room does not exist or has no observations.
    """
    _, first = get_room_estimate(repository, model, key)
    try:
        _, second = get_room_estimate(repository, model, key._replace(room_id=other_id))
    except NotFoundError as error:
        raise NotFoundError(f"other: {error}") from None
    return compare(first, second, paired=paired)
