"""Kinds, labels, times, positions and fingerprints of observations; requirements of rooms; undo.

It also recalibrates the observations of the model that 0.1.0 bundled, and normalizes room ids to NFC.
"""

import unicodedata

import numpy as np
import sqlalchemy as sa
from alembic import op

revision = "2"
down_revision = "1"

BATCH_SIZE = 5000
MAX_ROOM_ID_LENGTH = 128

# Fitted on 44 measured rooms at 36 sites. That model underestimated the size of real rooms, with too
# narrow an interval, and its ln RT60 grew with the logarithm of the duration.
RECALIBRATED_MODEL = "decay-a4e7360cfe"
MEAN, SHARED_VARIANCE, DECAY, SIZE = 0, 2, slice(0, 6), 13
SIZE_SLOPE, SIZE_OFFSET, SIZE_ERROR_FLOOR = 0.5011, 3.479, 0.6
DECAY_PER_LOG_DURATION, DURATION_RANGE_S = 0.035, (3, 12.3)


def _add_required_column(table: str, column: sa.Column[object]) -> None:
    """Add a column with its default for the existing rows. SQLite cannot drop that default."""
    op.add_column(table, column)
    if op.get_bind().dialect.name != "sqlite":
        op.alter_column(table, column.name, server_default=None)


def _extend_schema() -> None:
    op.add_column("rooms", sa.Column("occupants", sa.Integer))
    op.add_column("rooms", sa.Column("background_noise_dba", sa.Double))
    op.add_column("rooms", sa.Column("rt60_limits_s", sa.JSON))
    for name in ("observation_count", "revision"):
        _add_required_column("rooms", sa.Column(name, sa.BigInteger, nullable=False, server_default="0"))
    op.execute(
        "UPDATE rooms SET observation_count = (SELECT count(*) FROM observations WHERE room = rooms.number)"
    )

    _add_required_column(
        "observations", sa.Column("kind", sa.String(16), nullable=False, server_default="speech")
    )
    op.add_column("observations", sa.Column("label", sa.String(200)))
    _add_required_column(
        "observations", sa.Column("recorded_at", sa.DateTime, nullable=False, server_default="1970-01-01")
    )
    op.add_column("observations", sa.Column("position", sa.LargeBinary))
    op.add_column("observations", sa.Column("fingerprint", sa.LargeBinary))
    op.execute("UPDATE observations SET recorded_at = created_at")
    op.create_index("observations_by_time", "observations", ["room", "kind", "recorded_at", "number"])

    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "deleted_observations",
        sa.Column("room", serial, sa.ForeignKey("rooms.number", ondelete="CASCADE"), nullable=False),
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("duration_s", sa.Double, nullable=False),
        sa.Column("model", sa.String(64), nullable=False),
        sa.Column("notices", sa.JSON, nullable=False),
        sa.Column("evidence", sa.LargeBinary, nullable=False),
        sa.Column("kind", sa.String(16), nullable=False),
        sa.Column("label", sa.String(200)),
        sa.Column("recorded_at", sa.DateTime, nullable=False),
        sa.Column("position", sa.LargeBinary),
        sa.Column("fingerprint", sa.LargeBinary),
        sa.Column("deleted_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("room", "id"),
    )


def _recalibrate_observations(connection: sa.Connection) -> None:
    select = sa.text(
        "SELECT number, duration_s, evidence FROM observations WHERE model = :model AND number > :after "
        "ORDER BY number LIMIT :limit"
    ).bindparams(model=RECALIBRATED_MODEL, limit=BATCH_SIZE)
    update = sa.text("UPDATE observations SET evidence = :evidence WHERE number = :number")
    after = 0
    while rows := connection.execute(select, {"after": after}).all():
        numbers, durations_s, packed = zip(*rows, strict=True)
        likelihoods = np.frombuffer(b"".join(packed), "<f8").reshape(-1, 3, 14).copy()
        likelihoods[:, MEAN, SIZE] = SIZE_SLOPE * likelihoods[:, MEAN, SIZE] + SIZE_OFFSET
        likelihoods[:, SHARED_VARIANCE, SIZE] += SIZE_ERROR_FLOOR**2
        log_durations = np.log(np.clip(durations_s, *DURATION_RANGE_S) / DURATION_RANGE_S[0])
        likelihoods[:, MEAN, DECAY] -= DECAY_PER_LOG_DURATION * log_durations[:, None]
        pairs = zip(numbers, likelihoods, strict=True)
        connection.execute(update, [{"number": number, "evidence": row.tobytes()} for number, row in pairs])
        after = numbers[-1]


def _normalize_room_ids(connection: sa.Connection) -> None:
    """Rename each room to its id in NFC. If that id is taken, the room stays reachable by its exact id."""
    rows = connection.execute(sa.text("SELECT number, owner, id FROM rooms ORDER BY number")).all()
    taken = {(row.owner, row.id) for row in rows}
    for number, owner, room_id in rows:
        normalized = unicodedata.normalize("NFC", room_id)
        if (owner, normalized) not in taken and len(normalized) <= MAX_ROOM_ID_LENGTH:
            taken.add((owner, normalized))
            connection.execute(
                sa.text("UPDATE rooms SET id = :id WHERE number = :number"),
                {"id": normalized, "number": number},
            )


def upgrade() -> None:
    """Upgrade format 1 to format 2."""
    _extend_schema()
    _recalibrate_observations(op.get_bind())
    _normalize_room_ids(op.get_bind())
