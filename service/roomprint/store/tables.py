"""The current schema. Every change to it needs a migration."""

from typing import Any

import sqlalchemy as sa

metadata = sa.MetaData()
_Serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")

MAX_ROOM_ID_LENGTH = 128
MAX_TEXT_LENGTH = 200  # of a room's name and an observation's label

rooms = sa.Table(
    "rooms",
    metadata,
    sa.Column("number", _Serial, primary_key=True),
    sa.Column("owner", sa.String(64), nullable=False),
    sa.Column("id", sa.String(MAX_ROOM_ID_LENGTH), nullable=False),
    sa.Column("created_at", sa.DateTime, nullable=False),  # UTC, like every time
    sa.Column("name", sa.String(MAX_TEXT_LENGTH)),
    sa.Column("use", sa.String(32)),
    sa.Column("dimensions_m", sa.JSON(none_as_null=True)),
    sa.Column("volume_m3", sa.Double),
    sa.Column("occupants", sa.Integer),
    sa.Column("background_noise_dba", sa.Double),
    sa.Column("rt60_limits_s", sa.JSON(none_as_null=True)),
    sa.Column("observation_count", sa.BigInteger, nullable=False),  # counting rows takes linear time
    sa.Column("revision", sa.BigInteger, nullable=False),  # rises with every write, for caches
    sa.UniqueConstraint("owner", "id", name="one_room_per_id"),
)


def _create_observation_columns() -> list[sa.Column[Any]]:
    return [
        sa.Column("room", _Serial, sa.ForeignKey("rooms.number", ondelete="CASCADE"), nullable=False),
        sa.Column("id", sa.String(32), nullable=False),  # from a hash of the decoded samples
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("duration_s", sa.Double, nullable=False),
        sa.Column("model", sa.String(64), nullable=False),
        sa.Column("notices", sa.JSON, nullable=False),
        # The calibrated likelihood, which needs no model to fuse: 3 x 14 little-endian doubles.
        sa.Column("evidence", sa.LargeBinary, nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("label", sa.String(MAX_TEXT_LENGTH)),
        sa.Column("recorded_at", sa.DateTime, nullable=False),
        sa.Column("position", sa.LargeBinary),  # means and variances: 2 x 10 little-endian doubles
        sa.Column("fingerprint", sa.LargeBinary),
    ]


observations = sa.Table(
    "observations",
    metadata,
    sa.Column("number", _Serial, primary_key=True),
    *_create_observation_columns(),
    sa.UniqueConstraint("room", "id", name="one_observation_per_audio"),
    sa.Index("observations_in_order", "room", "number"),
    sa.Index("observations_by_time", "room", "kind", "recorded_at", "number"),
)

# Observations whose deletion can still be undone.
deleted_observations = sa.Table(
    "deleted_observations",
    metadata,
    *_create_observation_columns(),
    sa.Column("deleted_at", sa.DateTime, nullable=False),
    sa.PrimaryKeyConstraint("room", "id"),
)
