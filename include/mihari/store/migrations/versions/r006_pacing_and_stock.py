"""Each budget's pace and each mat's stock, by day."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from mihari.store.types import Name

revision = "006"
down_revision = "005"


def upgrade() -> None:
    _create_daily_table(
        "mihari_pacing",
        sa.Column("budget", sa.Double, nullable=False),
        sa.Column("spent", sa.Double, nullable=False),
        sa.Column("unknown_days", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("projected", "low", "high")),
        sa.Column("runs_out", sa.Date),
        *(sa.Column(name, sa.Double) for name in ("expected_daily", "needed_daily")),
    )
    _create_daily_table(
        "mihari_stock",
        sa.Column("reason", Name(32)),
        sa.Column("stock", sa.Double),
        sa.Column("tare_known", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Double) for name in ("value", "daily_use", "cover_days")),
        sa.Column("last_used", sa.Date),
        sa.Column("idle_days", sa.Integer, nullable=False),
        *(sa.Column(name, sa.Date) for name in ("last_refill", "next_refill")),
        *(sa.Column(name, sa.Double) for name in ("usual_refill", "usual_trough")),
    )


def _create_daily_table(name: str, *own: sa.Column[Any]) -> None:
    op.create_table(
        name,
        sa.Column("monitor", Name(64), nullable=False),
        sa.Column("series", Name(512), nullable=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("name", sa.UnicodeText, nullable=False),
        sa.Column("groups", sa.UnicodeText),
        sa.Column("status", Name(32), nullable=False),
        *own,
        sa.PrimaryKeyConstraint("monitor", "day", "series"),
        sqlite_with_rowid=False,
        mysql_charset="utf8mb4",
        mariadb_charset="utf8mb4",
    )
