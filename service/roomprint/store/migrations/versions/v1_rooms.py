"""Rooms and observations."""

import sqlalchemy as sa
from alembic import op

revision = "1"
down_revision = None


def upgrade() -> None:
    """Create format 1."""
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.create_table(
        "rooms",
        sa.Column("number", serial, primary_key=True),
        sa.Column("owner", sa.String(64), nullable=False),
        sa.Column("id", sa.String(128), nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("name", sa.String(200)),
        sa.Column("use", sa.String(32)),
        sa.Column("dimensions_m", sa.JSON),
        sa.Column("volume_m3", sa.Double),
        sa.UniqueConstraint("owner", "id", name="one_room_per_id"),
    )
    op.create_table(
        "observations",
        sa.Column("number", serial, primary_key=True),
        sa.Column("room", serial, sa.ForeignKey("rooms.number", ondelete="CASCADE"), nullable=False),
        sa.Column("id", sa.String(32), nullable=False),
        sa.Column("created_at", sa.DateTime, nullable=False),
        sa.Column("duration_s", sa.Double, nullable=False),
        sa.Column("model", sa.String(64), nullable=False),
        sa.Column("notices", sa.JSON, nullable=False),
        sa.Column("evidence", sa.LargeBinary, nullable=False),
        sa.UniqueConstraint("room", "id", name="one_observation_per_audio"),
    )
    op.create_index("observations_in_order", "observations", ["room", "number"])
