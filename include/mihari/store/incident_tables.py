"""The tables of incidents, silences and news. A change here needs a migration beside it."""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Date,
    DateTime,
    Double,
    Index,
    Integer,
    PrimaryKeyConstraint,
    Table,
    UnicodeText,
)

from mihari.incidents.alert import Alert
from mihari.store.tables import MAX_SERIES_LENGTH, metadata, verdicts
from mihari.store.types import CHARSET, Name


def _numbered() -> list[Column[Any]]:
    return [
        Column("monitor", Name(64), primary_key=True),
        Column("id", Integer, primary_key=True, autoincrement=False),
    ]


incidents = Table(
    "mihari_incidents",
    metadata,
    *_numbered(),
    Column("series", Name(MAX_SERIES_LENGTH), nullable=False),
    Column("state", Name(32), nullable=False),
    Column("merged_into", Integer),
    Column("first", Name(32), nullable=False),
    Column("last", Name(32), nullable=False),
    Column("ended", Name(32)),
    Column("first_day", Date, nullable=False),
    Column("last_day", Date, nullable=False),
    Column("ended_day", Date),
    Column("since", Name(32), nullable=False),
    Column("alerts", Integer, nullable=False),
    Column("leads", Boolean, nullable=False),
    Column("worsened", Boolean, nullable=False),
    Column("name", UnicodeText, nullable=False),
    Column("reason", Name(64)),
    Column("signal", Name(64)),
    Column("score", Double),
    Column("summary", UnicodeText),
    Column("stake", Double),
    Column("at_stake", UnicodeText),
    Column("detectors", UnicodeText),
    Column("cause", UnicodeText),
    Index("mihari_incidents_by_series", "monitor", "series", "last_day"),
    Index("mihari_incidents_by_state", "monitor", "state", "ended_day"),
    **CHARSET,
)

running_alerts = Table(
    "mihari_running_alerts",
    metadata,
    *(
        Column(name, verdicts.c[name].type, nullable=verdicts.c[name].nullable)
        for name in ("monitor", *Alert._fields)
    ),
    PrimaryKeyConstraint("monitor", "day", "series", "time"),
    **CHARSET,
)

acknowledgements = Table(
    "mihari_acknowledgements",
    metadata,
    *_numbered(),
    Column("incident", Integer, nullable=False),
    Column("author", UnicodeText, nullable=False),
    Column("recorded_at", DateTime, nullable=False),
    Column("retracted_by", UnicodeText),
    Column("retracted_at", DateTime),
    Index("mihari_acknowledgements_by_incident", "monitor", "incident"),
    **CHARSET,
)

silences = Table(
    "mihari_silences",
    metadata,
    *_numbered(),
    Column("series", Name(MAX_SERIES_LENGTH), nullable=False),
    Column("exact", Boolean, nullable=False),
    Column("first", Date, nullable=False),
    Column("last", Date, nullable=False),
    Column("reason", UnicodeText, nullable=False),
    Column("author", UnicodeText, nullable=False),
    Column("recorded_at", DateTime, nullable=False),
    Column("ended_by", UnicodeText),
    Column("ended_at", DateTime),
    **CHARSET,
)

news = Table(
    "mihari_news",
    metadata,
    Column("monitor", Name(64), primary_key=True),
    Column("channel", Name(64), primary_key=True),
    Column("day", Date, primary_key=True),
    Column("topic", Name(32), primary_key=True),
    Column("subject", Name(MAX_SERIES_LENGTH), primary_key=True),
    Column("time", Name(32), primary_key=True),
    Column("state", Name(32), nullable=False),
    **CHARSET,
)
