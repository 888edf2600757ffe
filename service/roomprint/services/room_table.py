"""The estimates of all of an owner's rooms as arrays.

Rooms with equally many observations are fused in one array operation, and a room is fused again only after
its observations have changed.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from roomprint.array_types import Floats, Integers
from roomprint.cancellation import check_cancelled
from roomprint.errors import NotFoundError
from roomprint.estimation.change_detection import detect_any_change
from roomprint.estimation.dependence import detect_dependence
from roomprint.estimation.gaussian import GaussianLikelihood, compute_posterior
from roomprint.estimation.intervals import compute_intervals, compute_mid_interval
from roomprint.estimation.model import Model
from roomprint.estimation.observation_table import ObservationTable
from roomprint.estimation.parameterization import PARAMETER_COUNT, VOLUME
from roomprint.estimation.room_estimate import Period, fuse_latest_period, fuse_period
from roomprint.services.rooms import MAX_FUSED_COUNT, UNLIMITED_COUNT, read_latest_period
from roomprint.store.repository import Room, RoomKey, RoomRepository

MAX_READ_ROW_COUNT = 10_000  # observations that are read at once, which bounds the memory
MAX_GROUP_ROW_COUNT = 1000  # observations that are fused at once, so that the arrays stay in the CPU's cache


@dataclass(frozen=True)
class RoomTable:
    """One entry per room, equal to its `get_room_estimate`. The arrays are NaN where there is no estimate.

    Attributes:
        rooms: The rooms in the order of their ids, including those without observations.
        intervals: The result of `compute_intervals` with each room's known size, shape (rooms, 14, 3).
        rt60_mid_s: The interval of the mid-band RT60, shape (rooms, 3).
        acoustic_volume_m3: The volume's interval from the audio alone, shape (rooms, 3).
        sti: The interval of the STI, averaged over the positions, shape (rooms, 3).
        notice_codes: The codes of the estimate's notices and of those of its included observations.
        observation_counts: The number of observations in the latest period.
        changed_at: The time of the last change.
    """

    rooms: list[Room]
    intervals: Floats
    rt60_mid_s: Floats
    acoustic_volume_m3: Floats
    sti: Floats
    notice_codes: list[set[str]]
    observation_counts: list[int]
    changed_at: list[datetime | None]


class _Summary(NamedTuple):
    """What a room's observations determine, without the model's prior and the room's description."""

    fusion: Floats  # the fused likelihood's three fields and the measurement variance, (4, 14)
    sti: Floats  # (3,)
    notice_codes: frozenset[str]
    observation_count: int
    changed_at: datetime | None


_EMPTY_SUMMARY = _Summary(np.full((4, PARAMETER_COUNT), np.nan), np.full(3, np.nan), frozenset(), 0, None)

# Per repository and owner, the summaries of the last call by room id, creation time and revision.
_cache: WeakKeyDictionary[RoomRepository, dict[str, dict[tuple[str, datetime, int], _Summary]]] = (
    WeakKeyDictionary()
)


def _summarize_period(period: Period) -> list[_Summary]:
    """Summarize one room's period, or each room of a period with one leading axis."""
    fusion, count = period.fusion, period.table.ids.shape[-1]
    arrays = np.stack([*fusion.likelihood, fusion.measurement_variance], axis=-2).reshape(
        -1, 4, PARAMETER_COUNT
    )
    notice_rows = (
        np.where(fusion.is_outlier, np.array(None), period.table.notices).reshape(-1, count).tolist()
    )
    codes = [{notice.code for notices in row if notices for notice in notices} for row in notice_rows]
    for notice, applies in period.detect_notices().items():
        for index in np.flatnonzero(applies).tolist():
            codes[index].add(notice.code)
    return [
        _Summary(array.copy(), sti.copy(), frozenset(room_codes), count, period.changed_at)
        for array, sti, room_codes in zip(
            arrays, period.compute_sti_interval().reshape(-1, 3), codes, strict=True
        )
    ]


def _summarize_table(table: ObservationTable, row_counts: Integers) -> Iterator[tuple[int, _Summary]]:
    """Yield the index and the summary of each room that has rows in `table`."""
    first_rows = np.cumsum(row_counts) - row_counts
    for count in set(row_counts.tolist()) - {0}:
        same_count = np.flatnonzero(row_counts == count)
        group_size = max(MAX_GROUP_ROW_COUNT // count, 1)
        for start in range(0, len(same_count), group_size):
            check_cancelled()
            indices = same_count[start : start + group_size]
            group = table[first_rows[indices, None] + np.arange(count)]
            dependence = detect_dependence(group)
            summaries = _summarize_period(fuse_period(group, dependence=dependence))
            for offset in np.flatnonzero(detect_any_change(group, dependence)):
                [summaries[offset]] = _summarize_period(fuse_latest_period(group[offset]))
            yield from zip(indices.tolist(), summaries, strict=True)


def _summarize_rooms(
    repository: RoomRepository, owner: str, rooms: list[Room]
) -> Iterator[tuple[Room, _Summary]]:
    small_rooms = [room for room in rooms if 0 < room.observations < MAX_FUSED_COUNT]
    batch_indices = np.cumsum([room.observations for room in small_rooms]) // MAX_READ_ROW_COUNT
    for indices in np.split(np.arange(len(small_rooms)), np.flatnonzero(np.diff(batch_indices)) + 1):
        batch = [small_rooms[index] for index in indices.tolist()]
        table, row_counts = repository.read_room_observations(owner, [room.id for room in batch])
        yield from ((batch[index], summary) for index, summary in _summarize_table(table, row_counts))
    for room in rooms:
        if room.observations >= MAX_FUSED_COUNT:
            check_cancelled()
            with suppress(NotFoundError):  # deleted since the rooms were read
                period, is_truncated = read_latest_period(repository, RoomKey(owner, room.id))
                [summary] = _summarize_period(period)
                yield room, summary._replace(observation_count=room.observations) if is_truncated else summary


def _get_cache_key(room: Room) -> tuple[str, datetime, int]:
    return room.id, room.created_at, room.revision


def get_all_room_estimates(repository: RoomRepository, model: Model, owner: str) -> RoomTable:
    """Estimate every room of an owner as it is now.

    Args:
        repository: The store.
        model: Supplies the prior and the calibration.
        owner: The owner.

    Returns:
        The table.
    """
    rooms = repository.list_rooms(owner, "", UNLIMITED_COUNT)
    keys, cache = list(map(_get_cache_key, rooms)), _cache.setdefault(repository, {})
    known = cache.get(owner, {})
    stale_rooms = [room for room, key in zip(rooms, keys, strict=True) if key not in known]
    known = known | {
        _get_cache_key(room): each for room, each in _summarize_rooms(repository, owner, stale_rooms)
    }
    summaries = [known.get(key, _EMPTY_SUMMARY) for key in keys]
    cache[owner] = dict(zip(keys, summaries, strict=True))

    *likelihood, measurement_variance = np.reshape(
        [each.fusion for each in summaries], (-1, 4, PARAMETER_COUNT)
    ).swapaxes(0, 1)
    posterior, calibration = (
        compute_posterior(model.prior, GaussianLikelihood(*likelihood)),
        model.metadata.calibration,
    )
    intervals = compute_intervals(posterior, calibration, [room.size for room in rooms])
    intervals[np.isnan(posterior.mean[:, 0])] = np.nan
    return RoomTable(
        rooms=rooms,
        intervals=intervals,
        rt60_mid_s=compute_mid_interval(intervals, measurement_variance),
        acoustic_volume_m3=compute_intervals(posterior, calibration)[:, VOLUME],
        sti=np.reshape([each.sti for each in summaries], (-1, 3)),
        notice_codes=[set(each.notice_codes) for each in summaries],
        observation_counts=[each.observation_count for each in summaries],
        changed_at=[each.changed_at for each in summaries],
    )
