"""Incidents, acknowledgements, silences, and the news that channels are owed."""

from typing import Any

import sqlalchemy as sa
from alembic import op

from mihari.store.types import Name

revision = "003"
down_revision = "002"

_OPTIONS: dict[str, Any] = {"mysql_charset": "utf8mb4", "mariadb_charset": "utf8mb4"}


def upgrade() -> None:
    op.create_table(
        "mihari_incidents",
        *_numbered(),
        sa.Column("series", Name(512), nullable=False),
        sa.Column("state", Name(32), nullable=False),
        sa.Column("merged_into", sa.Integer),
        sa.Column("first", Name(32), nullable=False),
        sa.Column("last", Name(32), nullable=False),
        sa.Column("ended", Name(32)),
        sa.Column("first_day", sa.Date, nullable=False),
        sa.Column("last_day", sa.Date, nullable=False),
        sa.Column("ended_day", sa.Date),
        sa.Column("since", Name(32), nullable=False),
        sa.Column("alerts", sa.Integer, nullable=False),
        sa.Column("leads", sa.Boolean, nullable=False),
        sa.Column("worsened", sa.Boolean, nullable=False),
        sa.Column("name", sa.UnicodeText, nullable=False),
        sa.Column("reason", Name(64)),
        sa.Column("signal", Name(64)),
        sa.Column("score", sa.Double),
        sa.Column("summary", sa.UnicodeText),
        sa.Column("stake", sa.Double),
        sa.Column("at_stake", sa.UnicodeText),
        sa.Column("detectors", sa.UnicodeText),
        sa.Column("cause", sa.UnicodeText),
        sa.Index("mihari_incidents_by_series", "monitor", "series", "last_day"),
        sa.Index("mihari_incidents_by_state", "monitor", "state", "ended_day"),
        **_OPTIONS,
    )
    op.create_table(
        "mihari_running_alerts",
        sa.Column("monitor", Name(64), nullable=False),
        sa.Column("series", Name(512), nullable=False),
        sa.Column("time", Name(32), nullable=False),
        sa.Column("day", sa.Date, nullable=False),
        sa.Column("leads", sa.Boolean, nullable=False),
        *(sa.Column(name, Name(64)) for name in ("reason", "signal")),
        sa.Column("since", Name(32)),
        *(sa.Column(name, sa.Double) for name in ("score", "observed", "expected", "stake")),
        *(
            sa.Column(name, sa.UnicodeText)
            for name in ("name", "summary", "at_stake", "detectors", "cause")
        ),
        sa.PrimaryKeyConstraint("monitor", "day", "series", "time"),
        **_OPTIONS,
    )
    op.create_table(
        "mihari_acknowledgements",
        *_numbered(),
        sa.Column("incident", sa.Integer, nullable=False),
        sa.Column("author", sa.UnicodeText, nullable=False),
        sa.Column("recorded_at", sa.DateTime, nullable=False),
        sa.Column("retracted_by", sa.UnicodeText),
        sa.Column("retracted_at", sa.DateTime),
        sa.Index("mihari_acknowledgements_by_incident", "monitor", "incident"),
        **_OPTIONS,
    )
    op.create_table(
        "mihari_silences",
        *_numbered(),
        sa.Column("series", Name(512), nullable=False),
        sa.Column("exact", sa.Boolean, nullable=False),
        sa.Column("first", sa.Date, nullable=False),
        sa.Column("last", sa.Date, nullable=False),
        sa.Column("reason", sa.UnicodeText, nullable=False),
        sa.Column("author", sa.UnicodeText, nullable=False),
        sa.Column("recorded_at", sa.DateTime, nullable=False),
        sa.Column("ended_by", sa.UnicodeText),
        sa.Column("ended_at", sa.DateTime),
        **_OPTIONS,
    )
    op.create_table(
        "mihari_news",
        sa.Column("monitor", Name(64), primary_key=True),
        sa.Column("channel", Name(64), primary_key=True),
        sa.Column("day", sa.Date, primary_key=True),
        sa.Column("topic", Name(32), primary_key=True),
        sa.Column("subject", Name(512), primary_key=True),
        sa.Column("time", Name(32), primary_key=True),
        sa.Column("state", Name(32), nullable=False),
        **_OPTIONS,
    )


def _numbered() -> list[sa.Column[Any]]:
    return [
        sa.Column("monitor", Name(64), primary_key=True),
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    ]
