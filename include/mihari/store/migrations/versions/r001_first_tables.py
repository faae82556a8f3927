"""Verdicts, scores, bands, tallies of days, and deliveries."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from mihari.store.types import Name

revision = "001"
down_revision = None

_OPTIONS: dict[str, Any] = {
    "sqlite_with_rowid": False,
    "mysql_charset": "utf8mb4",
    "mariadb_charset": "utf8mb4",
}


def upgrade() -> None:
    op.create_table(
        "mihari_verdicts",
        *_period_of_a_series(),
        sa.Column("score", sa.Double),
        sa.Column("threshold", sa.Double),
        sa.Column("alert", sa.Boolean, nullable=False),
        sa.Column("status", Name(32), nullable=False),
        sa.Column("reason", Name(64)),
        sa.Column("signal", Name(64)),
        sa.Column("observed", sa.Double),
        sa.Column("expected", sa.Double),
        sa.Column("low", sa.Double),
        sa.Column("high", sa.Double),
        sa.Column("since", Name(32)),
        sa.Column("summary", sa.UnicodeText),
        sa.Column("missing_families", Name(255)),
        sa.Column("leads", sa.Boolean, nullable=False),
        sa.Column("stake", sa.Double),
        sa.Column("at_stake", sa.UnicodeText),
        sa.Column("detectors", sa.UnicodeText),
        sa.Column("cause", sa.UnicodeText),
        sa.Column("name", sa.UnicodeText),
        sa.PrimaryKeyConstraint("monitor", "day", "series", "time"),
        sa.Index("mihari_verdicts_by_series", "monitor", "series", "time", unique=True),
        **_OPTIONS,
    )
    op.create_table(
        "mihari_scores",
        *_period_of_a_series(),
        sa.Column("family", Name(32), nullable=False),
        sa.Column("detector", Name(64), nullable=False),
        sa.Column("score", sa.Double),
        sa.Column("flag", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("monitor", "day", "series", "time", "family", "detector"),
        **_OPTIONS,
    )
    op.create_table(
        "mihari_bands",
        *_period_of_a_series(),
        sa.Column("signals", Name(255), nullable=False),
        sa.Column("figures", sa.UnicodeText, nullable=False),
        sa.PrimaryKeyConstraint("monitor", "day", "series", "time"),
        **_OPTIONS,
    )
    op.create_table(
        "mihari_days",
        sa.Column("monitor", Name(64), primary_key=True),
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("verdicts", sa.Integer, nullable=False),
        sa.Column("with_data", sa.Integer, nullable=False),
        sa.Column("judged", sa.Integer, nullable=False),
        sa.Column("alerts", sa.Integer, nullable=False),
        sa.Column("missing_families", Name(255)),
        sa.Column("run", sa.UnicodeText),
        **_OPTIONS,
    )
    op.create_table(
        "mihari_deliveries",
        sa.Column("monitor", Name(64), nullable=False),
        sa.Column("channel", Name(64), nullable=False),
        sa.Column("id", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("topic", Name(32), nullable=False),
        sa.Column("subject", sa.UnicodeText, nullable=False),
        sa.Column("incident", sa.Integer),
        sa.Column("time", Name(32)),
        sa.Column("reason", Name(64)),
        sa.Column("loss", sa.Double),
        sa.Column("first", Name(32)),
        sa.Column("last", Name(32)),
        sa.Column("thread", Name(32)),
        sa.Column("run", sa.UnicodeText, nullable=False),
        sa.Column("delivered_at", sa.DateTime, nullable=False),
        sa.PrimaryKeyConstraint("monitor", "channel", "id"),
        sa.Index("mihari_deliveries_by_incident", "monitor", "incident"),
        **_OPTIONS,
    )


def _period_of_a_series() -> list[sa.Column[Any]]:
    return [
        sa.Column("monitor", Name(64), nullable=False),
        sa.Column("series", Name(512), nullable=False),
        sa.Column("time", Name(32), nullable=False),
        sa.Column("day", sa.Date, nullable=False),
    ]
