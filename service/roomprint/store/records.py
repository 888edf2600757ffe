"""The stored entities, and their conversion from and to database rows."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from roomprint.array_types import Floats
from roomprint.estimation.gaussian import DiagonalGaussian, GaussianLikelihood
from roomprint.estimation.observation import Observation, ObservationKind
from roomprint.estimation.observation_table import UNKNOWN_POSITION, ObservationTable, to_object_array
from roomprint.estimation.parameterization import PARAMETER_COUNT
from roomprint.estimation.results import UNKNOWN_SIZE, KnownSize
from roomprint.notices import Notice
from roomprint.store.tables import observations

FLOAT_FORMAT = "<f8"
DESCRIPTION_COLUMNS = ("name", "use", "occupants", "background_noise_dba", "rt60_limits_s")  # and the size
LIKELIHOOD_SHAPE = (len(GaussianLikelihood._fields), PARAMETER_COUNT)
_PACKED_UNKNOWN_POSITION = UNKNOWN_POSITION.astype(FLOAT_FORMAT).tobytes()

# In the order of `ObservationTable`. Notices are read as text, because few distinct texts need parsing.
TABLE_COLUMNS = (
    *observations.c["id", "kind", "label", "recorded_at", "duration_s", "model"],
    sa.cast(observations.c.notices, sa.Text).label("notices"),
    *observations.c["fingerprint", "evidence", "position"],
)


class RoomKey(NamedTuple):
    """Identifies a room. Every query includes the owner, so no owner reaches another's rooms."""

    owner: str
    room_id: str


@dataclass(frozen=True)
class Room:
    """A stored room. The fields after `revision` are its description, which the owner sets."""

    id: str
    created_at: datetime
    observations: int
    revision: int
    name: str | None = None
    use: str | None = None
    size: KnownSize = UNKNOWN_SIZE
    occupants: int | None = None
    background_noise_dba: float | None = None
    rt60_limits_s: tuple[float, float] | None = None

    @property
    def etag(self) -> str:
        """HTTP entity tag of the description. It also differs after the room is deleted and created again."""
        text = json.dumps([self.created_at.isoformat(), serialize_description(self)])
        return f'"{hashlib.sha256(text.encode()).hexdigest()[:16]}"'


@dataclass(frozen=True)
class ObservationRecord:
    """A stored observation. `number` rises in the order of arrival."""

    number: int
    created_at: datetime
    recorded_at: datetime
    label: str | None
    observation: Observation


def to_stored_time(time: datetime) -> datetime:
    """Convert a time to the database's representation.

    Args:
        time: A time with an offset.

    Returns:
        The time in UTC, without an offset.
    """
    return time.astimezone(UTC).replace(tzinfo=None)


def serialize_description(room: Room) -> dict[str, Any]:
    """Convert a room's description to column values.

    Args:
        room: The room.

    Returns:
        The values by column name.
    """
    return {name: getattr(room, name) for name in DESCRIPTION_COLUMNS} | vars(room.size)


def serialize_observation(observation: Observation) -> dict[str, Any]:
    """Convert an observation to column values.

    Args:
        observation: The observation.

    Returns:
        The values by column name.
    """
    return {
        "id": observation.id,
        "kind": observation.kind.value,
        "duration_s": observation.duration_s,
        "model": observation.model,
        "notices": [vars(notice) for notice in observation.notices],
        "evidence": np.array(observation.likelihood, FLOAT_FORMAT).tobytes(),
        "position": observation.position and np.array(observation.position, FLOAT_FORMAT).tobytes(),
        "fingerprint": observation.fingerprint,
    }


def _unpack_arrays(packed: Sequence[bytes], shape: tuple[int, ...]) -> Floats:
    return np.frombuffer(b"".join(packed), FLOAT_FORMAT).reshape(-1, *shape)


@lru_cache(maxsize=1024)
def _parse_notices(text: str) -> tuple[Notice, ...]:
    return tuple(Notice(**notice) for notice in json.loads(text))


def parse_room(row: Sequence[Any]) -> Room:
    """Convert a row of `rooms`.

    Args:
        row: All columns.

    Returns:
        The room.
    """
    # Unpacking is several times faster than access by name, which matters for a survey.
    (
        _,
        _,
        room_id,
        created_at,
        name,
        use,
        dimensions_m,
        volume_m3,
        occupants,
        noise_dba,
        limits_s,
        *counters,
    ) = row
    return Room(
        id=room_id,
        created_at=created_at.replace(tzinfo=UTC),
        observations=counters[0],
        revision=counters[1],
        name=name,
        use=use,
        size=KnownSize(volume_m3, dimensions_m) if volume_m3 or dimensions_m else UNKNOWN_SIZE,
        occupants=occupants,
        background_noise_dba=noise_dba,
        rt60_limits_s=limits_s and tuple(limits_s),
    )


def parse_record(row: sa.Row[Any]) -> ObservationRecord:
    """Convert a row of `observations`.

    Args:
        row: All columns.

    Returns:
        The record.
    """
    observation = Observation(
        id=row.id,
        likelihood=GaussianLikelihood(*_unpack_arrays([row.evidence], LIKELIHOOD_SHAPE)[0]),
        duration_s=row.duration_s,
        model=row.model,
        notices=[Notice(**notice) for notice in row.notices],
        kind=ObservationKind(row.kind),
        position=row.position
        and DiagonalGaussian(*_unpack_arrays([row.position], UNKNOWN_POSITION.shape)[0]),
        fingerprint=row.fingerprint,
    )
    created_at, recorded_at = (time.replace(tzinfo=UTC) for time in (row.created_at, row.recorded_at))
    return ObservationRecord(row.number, created_at, recorded_at, row.label, observation)


def parse_table(rows: Sequence[Sequence[Any]]) -> ObservationTable:
    """Convert rows of `observations` to columns.

    Args:
        rows: Any number of rows that start with `TABLE_COLUMNS`.

    Returns:
        The table.
    """
    columns = list(zip(*rows, strict=True))[: len(TABLE_COLUMNS)] or [()] * len(TABLE_COLUMNS)
    ids, kinds, labels, times, durations_s, models, notices, fingerprints, likelihoods, positions = columns
    return ObservationTable(
        ids=to_object_array(ids),
        kinds=to_object_array(kinds),
        labels=to_object_array(labels),
        recorded_at=to_object_array([time.replace(tzinfo=UTC) for time in times]),
        durations_s=to_object_array(durations_s),
        models=to_object_array(models),
        notices=to_object_array(list(map(_parse_notices, notices))),
        fingerprints=to_object_array(fingerprints),
        likelihoods=_unpack_arrays(likelihoods, LIKELIHOOD_SHAPE),
        positions=_unpack_arrays(
            [each or _PACKED_UNKNOWN_POSITION for each in positions], UNKNOWN_POSITION.shape
        ),
    )
