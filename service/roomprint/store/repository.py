"""The queries on rooms and observations.

Every write first locks the room's row, so the writes to one room are serialized on PostgreSQL too.
"""

import unicodedata
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from roomprint.array_types import Integers
from roomprint.errors import InputError, NotFoundError
from roomprint.estimation.observation import Observation, ObservationKind
from roomprint.estimation.observation_table import ObservationTable
from roomprint.store.group_commit import GroupCommitter
from roomprint.store.records import (
    TABLE_COLUMNS,
    ObservationRecord,
    Room,
    RoomKey,
    parse_record,
    parse_room,
    parse_table,
    serialize_description,
    serialize_observation,
    to_stored_time,
)
from roomprint.store.tables import MAX_ROOM_ID_LENGTH, deleted_observations, observations, rooms

__all__ = ["Insertion", "ObservationRecord", "Room", "RoomKey", "RoomRepository", "TimeRange"]

UNDO_DURATION = timedelta(hours=1)

NO_ROOM_MESSAGE = "There is no such room. Upload a recording to create it."
NO_OBSERVATION_MESSAGE = "The room has no such observation. List its observations for their ids."
NOT_RESTORABLE_MESSAGE = (
    "There is no such observation to restore. Only one that was deleted with undoable=true in the last hour "
    "can be restored."
)

# The frequent statements are built once, because building one takes longer than executing it.
_IS_ROOM = (rooms.c.owner == sa.bindparam("room_owner")) & (rooms.c.id == sa.bindparam("room_id"))
_IS_IN_ROOM = observations.c.room == sa.select(rooms.c.number).where(_IS_ROOM).scalar_subquery()
_IS_OBSERVATION = _IS_IN_ROOM & (observations.c.id == sa.bindparam("observation_id"))
_IS_IN_RANGE = observations.c.recorded_at.between(sa.bindparam("since"), sa.bindparam("until"))
_TIME_ORDER = observations.c.recorded_at, observations.c.number
_SELECT_ROOM = sa.select(rooms).where(_IS_ROOM)
_SELECT_OBSERVATION = sa.select(observations).where(_IS_OBSERVATION)
_SELECT_NEWEST = sa.union_all(
    *(
        sa.select(*TABLE_COLUMNS, observations.c.number)
        .where(_IS_IN_ROOM, observations.c.kind == kind.value, _IS_IN_RANGE)
        .order_by(*(column.desc() for column in _TIME_ORDER))
        .limit(sa.bindparam("limit"))
        .subquery()
        .select()
        for kind in ObservationKind
    )
).order_by("recorded_at", "number")
_UPDATE_COUNT = (
    sa.update(rooms)
    .where(_IS_ROOM)
    .values(
        observation_count=rooms.c.observation_count + sa.bindparam("increment"), revision=rooms.c.revision + 1
    )
    .returning(rooms.c.number, rooms.c.observation_count)
)


class TimeRange(NamedTuple):
    """Inclusive bounds of `recorded_at`. None is unbounded."""

    since: datetime | None = None
    until: datetime | None = None


ALL_TIME = TimeRange()


class Insertion(NamedTuple):
    """The result of adding an observation.

    Attributes:
        record: The stored observation.
        is_new: False if the room already held this audio.
        observation_count: The room's number of observations afterwards.
    """

    record: ObservationRecord
    is_new: bool
    observation_count: int


def _build_key_parameters(connection: sa.Connection, key: RoomKey, **more: object) -> dict[str, Any]:
    """Normalize the id to NFC, unless format 1 stored another room under exactly this id."""
    parameters = {"room_owner": key.owner, "room_id": key.room_id, **more}
    normalized = unicodedata.normalize("NFC", key.room_id)
    if normalized == key.room_id or connection.execute(_SELECT_ROOM, parameters).first():
        return parameters
    if len(normalized) > MAX_ROOM_ID_LENGTH:
        raise InputError(
            f"room_id must have at most {MAX_ROOM_ID_LENGTH} characters in NFC, got {len(normalized)}."
        )
    return parameters | {"room_id": normalized}


def _build_range_parameters(time_range: TimeRange) -> dict[str, datetime]:
    since, until = (time and to_stored_time(time) for time in time_range)
    return {"since": since or datetime.min, "until": until or datetime.max}


def _fetch_row(
    connection: sa.Connection, statement: sa.Executable, parameters: dict[str, Any], missing_message: str
) -> sa.Row[*tuple[Any, ...]]:
    if (row := connection.execute(statement, parameters).one_or_none()) is None:
        raise NotFoundError(missing_message)
    return row


def _update_count(
    connection: sa.Connection, parameters: dict[str, Any], increment: int
) -> sa.Row[*tuple[Any, ...]]:
    """Lock the room and change its observation count. Returns its `number` and `observation_count`."""
    return _fetch_row(connection, _UPDATE_COUNT, parameters | {"increment": increment}, NO_ROOM_MESSAGE)


def _take_deleted_observation(connection: sa.Connection, room_number: int, observation_id: str) -> Any:
    """Remove and return an observation's restorable copy, if any, and purge the expired ones."""
    table = deleted_observations
    connection.execute(
        sa.delete(table).where(table.c.deleted_at < to_stored_time(datetime.now(UTC) - UNDO_DURATION))
    )
    statement = sa.delete(table).where(table.c.room == room_number, table.c.id == observation_id)
    return connection.execute(statement.returning(*table.c[:-1])).one_or_none()


class RoomRepository:
    """Reads and writes rooms. A method raises `NotFoundError` if its room or observation does not exist."""

    def __init__(self, engine: sa.Engine) -> None:
        self._engine, self._committer = engine, GroupCommitter(engine)
        insert = sqlite.insert if engine.dialect.name == "sqlite" else postgresql.insert
        upsert = insert(rooms)
        self._upsert_room = upsert.on_conflict_do_update(
            index_elements=["owner", "id"],
            set_={
                "observation_count": rooms.c.observation_count + upsert.excluded.observation_count,
                "revision": rooms.c.revision + 1,
            },
        ).returning(rooms.c.number, rooms.c.observation_count)
        self._insert_observation = (
            insert(observations).on_conflict_do_nothing().returning(observations.c.number)
        )

    def ping(self) -> None:
        """Execute a trivial query."""
        with self._engine.connect() as connection:
            connection.execute(sa.select(rooms.c.number).limit(1)).all()

    def get_room(self, key: RoomKey) -> Room:
        """Read a room.

        Args:
            key: The room.

        Returns:
            Its description and observation count.
        """
        with self._engine.connect() as connection:
            return parse_room(
                _fetch_row(connection, _SELECT_ROOM, _build_key_parameters(connection, key), NO_ROOM_MESSAGE)
            )

    def list_rooms(self, owner: str, after: str, limit: int) -> list[Room]:
        """Read one page of rooms.

        Args:
            owner: Their owner.
            after: Exclusive lower bound of the ids.
            limit: Maximum number of rooms.

        Returns:
            The rooms in the order of their ids.
        """
        page = sa.select(rooms).where(rooms.c.owner == owner, rooms.c.id > after).order_by(rooms.c.id)
        with self._engine.connect() as connection:
            return list(map(parse_room, connection.execute(page.limit(limit)).all()))

    def update_room(self, key: RoomKey, update: Callable[[Room, bool], Room], *, create: bool) -> Room:
        """Change a room's description while its row is locked.

        Args:
            key: The room.
            update: Receives the room and whether it existed, and returns it with the new description. If
                it raises, nothing changes.
            create: Whether to create a missing room.

        Returns:
            The updated room.
        """
        now = datetime.now(UTC)
        with self._engine.begin() as connection:
            parameters = _build_key_parameters(connection, key)
            self._lock_room(connection, parameters, 0, now if create else None)
            room = parse_room(connection.execute(_SELECT_ROOM, parameters).one())
            values = serialize_description(update(room, room.created_at != now))
            statement = sa.update(rooms).where(_IS_ROOM).values(values).returning(rooms)
            return parse_room(connection.execute(statement, parameters).one())

    def delete_room(self, key: RoomKey, validate: Callable[[Room], None] = lambda room: None) -> None:
        """Delete a room with its observations.

        Args:
            key: The room.
            validate: Receives the room. If it raises, nothing changes.
        """
        statement = sa.delete(rooms).where(_IS_ROOM).returning(rooms)
        with self._engine.begin() as connection:
            validate(
                parse_room(
                    _fetch_row(connection, statement, _build_key_parameters(connection, key), NO_ROOM_MESSAGE)
                )
            )

    def submit_observation(
        self,
        key: RoomKey,
        observation: Observation,
        *,
        label: str | None = None,
        recorded_at: datetime | None = None,
        create_room: bool = True,
    ) -> Future[Insertion]:
        """Queue an observation for the next commit. Audio that the room already holds changes nothing.

        Args:
            key: The room.
            observation: The observation.
            label: Free text, such as the position.
            recorded_at: Time of the recording. The default is now.
            create_room: Whether to create a missing room.

        Returns:
            A future that completes once the observation is durable.
        """
        now = datetime.now(UTC)
        recorded_at = (recorded_at or now).astimezone(UTC)
        times = {"created_at": to_stored_time(now), "recorded_at": to_stored_time(recorded_at)}
        values = serialize_observation(observation) | times | {"label": label}

        def insert_observation(connection: sa.Connection) -> Insertion:
            parameters = _build_key_parameters(connection, key)
            room_number, count = self._lock_room(connection, parameters, 1, now if create_room else None)
            if (
                number := connection.scalar(self._insert_observation, values | {"room": room_number})
            ) is not None:
                return Insertion(ObservationRecord(number, now, recorded_at, label, observation), True, count)
            _update_count(connection, parameters, -1)
            row = connection.execute(
                _SELECT_OBSERVATION, parameters | {"observation_id": observation.id}
            ).one()
            return Insertion(parse_record(row), False, count - 1)

        return self._committer.submit(
            (key.owner, unicodedata.normalize("NFC", key.room_id)), insert_observation
        )

    def get_observation(self, key: RoomKey, observation_id: str) -> ObservationRecord:
        """Read an observation.

        Args:
            key: The room.
            observation_id: The observation.

        Returns:
            Its record.
        """
        with self._engine.connect() as connection:
            parameters = _build_key_parameters(connection, key, observation_id=observation_id)
            return parse_record(
                _fetch_row(connection, _SELECT_OBSERVATION, parameters, NO_OBSERVATION_MESSAGE)
            )

    def list_observations(self, key: RoomKey, after: int, limit: int) -> list[ObservationRecord]:
        """Read one page of observations. A missing room has none.

        Args:
            key: The room.
            after: Exclusive lower bound of `ObservationRecord.number`.
            limit: Maximum number of observations.

        Returns:
            The records in order of arrival.
        """
        page = sa.select(observations).where(_IS_IN_ROOM, observations.c.number > after)
        with self._engine.connect() as connection:
            rows = connection.execute(
                page.order_by(observations.c.number).limit(limit), _build_key_parameters(connection, key)
            )
            return list(map(parse_record, rows))

    def update_observation(
        self, key: RoomKey, observation_id: str, changes: dict[str, Any]
    ) -> ObservationRecord:
        """Change an observation's label or time.

        Args:
            key: The room.
            observation_id: The observation.
            changes: New values of `label` and `recorded_at`. Omitted ones stay.

        Returns:
            The updated record.
        """
        values = {"label": observations.c.label} | changes
        if "recorded_at" in changes:
            values["recorded_at"] = to_stored_time(changes["recorded_at"])
        statement = sa.update(observations).where(_IS_OBSERVATION).values(values).returning(observations)
        with self._engine.begin() as connection:
            parameters = _build_key_parameters(connection, key, observation_id=observation_id)
            _update_count(connection, parameters, 0)
            return parse_record(_fetch_row(connection, statement, parameters, NO_OBSERVATION_MESSAGE))

    def delete_observation(self, key: RoomKey, observation_id: str, *, undoable: bool = False) -> None:
        """Delete an observation.

        Args:
            key: The room.
            observation_id: The observation.
            undoable: Whether to keep a copy for `restore_observation`, for `UNDO_DURATION`.
        """
        statement = sa.delete(observations).where(_IS_OBSERVATION).returning(*observations.c[1:])
        with self._engine.begin() as connection:
            parameters = _build_key_parameters(connection, key, observation_id=observation_id)
            room_number, _ = _update_count(connection, parameters, -1)
            row = _fetch_row(connection, statement, parameters, NO_OBSERVATION_MESSAGE)
            _take_deleted_observation(connection, room_number, observation_id)
            if undoable:
                deleted_at = to_stored_time(datetime.now(UTC))
                connection.execute(
                    sa.insert(deleted_observations), row._asdict() | {"deleted_at": deleted_at}
                )

    def restore_observation(self, key: RoomKey, observation_id: str) -> ObservationRecord:
        """Undo an undoable deletion. If the room holds the observation, nothing changes.

        Args:
            key: The room.
            observation_id: The observation.

        Returns:
            Its record.
        """
        with self._engine.begin() as connection:
            parameters = _build_key_parameters(connection, key, observation_id=observation_id)
            room_number, _ = _update_count(connection, parameters, 0)
            row = _take_deleted_observation(connection, room_number, observation_id)
            if row and connection.scalar(self._insert_observation, row._asdict()) is not None:
                _update_count(connection, parameters, 1)
            return parse_record(
                _fetch_row(connection, _SELECT_OBSERVATION, parameters, NOT_RESTORABLE_MESSAGE)
            )

    def read_newest_observations(
        self, key: RoomKey, limit: int, time_range: TimeRange = ALL_TIME
    ) -> ObservationTable:
        """Read the newest observations of each kind. A missing room has none.

        Args:
            key: The room.
            limit: Maximum number of observations per kind.
            time_range: Bounds of `recorded_at`.

        Returns:
            The observations in order of time.
        """
        with self._engine.connect() as connection:
            parameters = _build_key_parameters(
                connection, key, limit=limit, **_build_range_parameters(time_range)
            )
            return parse_table(connection.execute(_SELECT_NEWEST, parameters).all())

    def count_observations(self, key: RoomKey, time_range: TimeRange) -> int:
        """Count a room's observations in a range of time.

        Args:
            key: The room.
            time_range: Bounds of `recorded_at`.

        Returns:
            The count.
        """
        has_any_kind = observations.c.kind.in_([kind.value for kind in ObservationKind])  # selects the index
        statement = sa.select(sa.func.count()).where(_IS_IN_ROOM, has_any_kind, _IS_IN_RANGE)
        with self._engine.connect() as connection:
            parameters = _build_key_parameters(connection, key, **_build_range_parameters(time_range))
            return int(connection.execute(statement, parameters).scalar_one())

    def read_room_observations(
        self, owner: str, room_ids: Sequence[str]
    ) -> tuple[ObservationTable, Integers]:
        """Read all observations of several rooms.

        Args:
            owner: The rooms' owner.
            room_ids: Their ids as stored, at most 30,000, which is SQLite's limit on parameters.

        Returns:
            The observations, by room and then in order of time, and each room's number of them.
        """
        statement = (
            sa.select(*TABLE_COLUMNS, rooms.c.id.label("room_id"))
            .join_from(rooms, observations)
            .where(rooms.c.owner == owner, rooms.c.id.in_(room_ids))
            .order_by(*_TIME_ORDER)
        )
        with self._engine.connect() as connection:
            rows = connection.execute(statement).all()
        index_by_id = {room_id: index for index, room_id in enumerate(room_ids)}
        room_indices = np.array([index_by_id[row[-1]] for row in rows], int)
        return parse_table(rows)[room_indices.argsort(kind="stable")], np.bincount(
            room_indices, minlength=len(room_ids)
        )

    def _lock_room(
        self,
        connection: sa.Connection,
        parameters: dict[str, Any],
        increment: int,
        created_at: datetime | None,
    ) -> sa.Row[*tuple[Any, ...]]:
        """Act as `_update_count`, but create a missing room if `created_at` is given."""
        if created_at is None:
            return _update_count(connection, parameters, increment)
        values = {
            "owner": parameters["room_owner"],
            "id": parameters["room_id"],
            "created_at": to_stored_time(created_at),
            "observation_count": increment,
            "revision": 0,
        }
        return connection.execute(self._upsert_room, values).one()
