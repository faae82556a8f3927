"""Verdicts, scores and deliveries, and what all tables share. A change needs a migration."""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Connection,
    Date,
    DateTime,
    Double,
    Index,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    UnicodeText,
    func,
    select,
)

from mihari.store.types import CHARSET, Name

# The most that keeps every key within MySQL's 3,072 bytes, at four bytes a character.
MAX_SERIES_LENGTH = 512

metadata = MetaData()

# Keys start with the monitor and the day, so that a range of days lies together on disk.
_OPTIONS: dict[str, Any] = {"sqlite_with_rowid": False, **CHARSET}


def _period_of_a_series() -> list[Column[Any]]:
    return [
        Column("monitor", Name(64), nullable=False),
        Column("series", Name(MAX_SERIES_LENGTH), nullable=False),
        Column("time", Name(32), nullable=False),
        Column("day", Date, nullable=False),
    ]


verdicts = Table(
    "mihari_verdicts",
    metadata,
    *_period_of_a_series(),
    Column("score", Double),
    Column("threshold", Double),
    Column("alert", Boolean, nullable=False),
    Column("status", Name(32), nullable=False),
    Column("reason", Name(64)),
    Column("signal", Name(64)),
    Column("observed", Double),
    Column("expected", Double),
    Column("low", Double),
    Column("high", Double),
    Column("since", Name(32)),
    Column("summary", UnicodeText),
    Column("missing_families", Name(255)),
    Column("leads", Boolean, nullable=False),
    Column("stake", Double),
    Column("at_stake", UnicodeText),
    Column("detectors", UnicodeText),
    Column("cause", UnicodeText),
    Column("name", UnicodeText),
    PrimaryKeyConstraint("monitor", "day", "series", "time"),
    Index("mihari_verdicts_by_series", "monitor", "series", "time", unique=True),
    **_OPTIONS,
)

scores = Table(
    "mihari_scores",
    metadata,
    *_period_of_a_series(),
    Column("family", Name(32), nullable=False),
    Column("detector", Name(64), nullable=False),
    Column("score", Double),
    Column("flag", Boolean, nullable=False),
    PrimaryKeyConstraint("monitor", "day", "series", "time", "family", "detector"),
    **_OPTIONS,
)

deliveries = Table(
    "mihari_deliveries",
    metadata,
    Column("monitor", Name(64), nullable=False),
    Column("channel", Name(64), nullable=False),
    Column("id", Integer, nullable=False, autoincrement=False),
    Column("day", Date, nullable=False),
    Column("topic", Name(32), nullable=False),
    Column("subject", UnicodeText, nullable=False),
    Column("incident", Integer),
    Column("time", Name(32)),
    Column("reason", Name(64)),
    Column("loss", Double),
    Column("first", Name(32)),
    Column("last", Name(32)),
    Column("thread", Name(32)),
    Column("run", UnicodeText, nullable=False),
    Column("delivered_at", DateTime, nullable=False),
    PrimaryKeyConstraint("monitor", "channel", "id"),
    Index("mihari_deliveries_by_incident", "monitor", "incident"),
    **_OPTIONS,
)


def next_id(connection: Connection, table: Table, monitor: str) -> int:
    """Safe only under the lock that the table's writers share."""
    last = connection.scalar(select(func.max(table.c.id)).where(table.c.monitor == monitor))
    return int(last or 0) + 1
