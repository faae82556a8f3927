"""Every table of the results store. A change here needs a migration."""

from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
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
from sqlalchemy.dialects.mysql import LONGTEXT

from mihari.core.groups import is_total
from mihari.incidents.alert import Alert
from mihari.store.types import CHARSET, Name

# The most that keeps every key within MySQL's 3,072 bytes, at four bytes a character.
MAX_SERIES_LENGTH = 512

# The quantities that have plain columns in the verdicts, each with an `expected_` one beside it.
FIGURES = (
    "impressions",
    "clicks",
    "cost",
    "conversions",
    "conversion_value",
    "ctr",
    "cpc",
    "conversion_rate",
    "cpa",
    "roas",
    "order_value",
)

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


def _verdict_table(name: str, *own: Column[Any]) -> Table:
    return Table(
        name,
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
        Column("total_stake", Double),
        Column("severity", Name(32)),
        Column("incident", Integer),
        Column("series_id", Name(MAX_SERIES_LENGTH)),
        Column("groups", UnicodeText),
        Column("season", Double),
        Column("baseline", Double),
        Column("recovery", Double),
        Column("held", Name(32)),
        *(Column(prefix + figure, Double) for figure in FIGURES for prefix in ("", "expected_")),
        Column("why", UnicodeText),
        Column("segment", UnicodeText),
        *own,
        PrimaryKeyConstraint("monitor", "day", "series", "time"),
        Index(f"{name}_by_series", "monitor", "series", "time", unique=True),
        **_OPTIONS,
    )


verdicts = _verdict_table("mihari_verdicts")
totals = _verdict_table("mihari_totals", Column("drivers", UnicodeText))


def verdict_table(series: str) -> Table:
    """Return the table that holds the verdicts of a series or of a total."""
    return totals if is_total(series) else verdicts


# How many detectors a monitor can ever have. Each has a column for its score, and a bit of `flags`.
SCORE_SLOTS = 30
detector_slots = Table(
    "mihari_detector_slots",
    metadata,
    Column("monitor", Name(64), primary_key=True),
    Column("slot", Integer, primary_key=True, autoincrement=False),
    Column("family", Name(32), nullable=False),
    Column("detector", Name(64), nullable=False),
    **CHARSET,
)

packed_scores = Table(
    "mihari_packed_scores",
    metadata,
    *_period_of_a_series(),
    Column("flags", Integer, nullable=False),
    *(Column(f"score_{slot}", Double) for slot in range(SCORE_SLOTS)),
    PrimaryKeyConstraint("monitor", "day", "series", "time"),
    **_OPTIONS,
)

# A view of those two, and so not among the tables of `metadata`.
scores = Table(
    "mihari_scores",
    MetaData(),
    *_period_of_a_series(),
    Column("family", Name(32), nullable=False),
    Column("detector", Name(64), nullable=False),
    Column("score", Double),
    Column("flag", Boolean, nullable=False),
    PrimaryKeyConstraint("monitor", "day", "series", "time", "family", "detector"),
)

causes = Table(
    "mihari_causes",
    metadata,
    *_period_of_a_series(),
    Column("number", Integer, nullable=False, autoincrement=False),
    Column("split", Name(32), nullable=False),
    Column("name", UnicodeText),
    Column("label", UnicodeText),
    Column("quantity", Name(64)),
    Column("observed", Double),
    Column("expected", Double),
    Column("effect", Double),
    PrimaryKeyConstraint("monitor", "day", "series", "time", "number"),
    **CHARSET,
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
    Column("severity", Name(32)),
    Column("groups", UnicodeText),
    Column("ending", Name(32)),
    Column("level_signal", Name(64)),
    Column("level_before", Double),
    Column("level_after", Double),
    Column("closed_by", UnicodeText),
    Index("mihari_incidents_by_series", "monitor", "series", "last_day"),
    Index("mihari_incidents_by_state", "monitor", "state", "ended_day"),
    **CHARSET,
)

running_alerts = Table(
    "mihari_running_alerts",
    metadata,
    *(
        Column(name, totals.c[name].type, nullable=totals.c[name].nullable)
        for name in ("monitor", *Alert._fields)
    ),
    PrimaryKeyConstraint("monitor", "day", "series", "time"),
    **CHARSET,
)

overtaken = Table(
    "mihari_overtaken",
    metadata,
    Column("monitor", Name(64), primary_key=True),
    Column("day", Date, primary_key=True),
    Column("series", Name(MAX_SERIES_LENGTH), primary_key=True),
    Column("reason", Name(64), primary_key=True),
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
    Column("group", UnicodeText),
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


bands = Table(
    "mihari_bands",
    metadata,
    Column("monitor", Name(64), nullable=False),
    Column("series", Name(MAX_SERIES_LENGTH), nullable=False),
    Column("time", Name(32), nullable=False),
    Column("day", Date, nullable=False),
    Column("signals", Name(255), nullable=False),
    Column("figures", UnicodeText, nullable=False),
    PrimaryKeyConstraint("monitor", "day", "series", "time"),
    sqlite_with_rowid=False,
    **CHARSET,
)

day_counts = Table(
    "mihari_days",
    metadata,
    Column("monitor", Name(64), primary_key=True),
    Column("day", Date, primary_key=True),
    Column("verdicts", Integer, nullable=False),
    Column("with_data", Integer, nullable=False),
    Column("judged", Integer, nullable=False),
    Column("alerts", Integer, nullable=False),
    Column("missing_families", Name(255)),
    Column("run", UnicodeText),
    Column("ongoing", Integer),
    Column("total_findings", Integer),
    **CHARSET,
)

drills = Table(
    "mihari_drills",
    metadata,
    Column("monitor", Name(64), primary_key=True),
    Column("drilled_at", DateTime, nullable=False),
    Column("summary", UnicodeText, nullable=False),
    **CHARSET,
)

# MySQL's plain text ends at 64 kB.
_LONG_TEXT = UnicodeText().with_variant(LONGTEXT(), "mysql", "mariadb")
models = Table(
    "mihari_models",
    metadata,
    Column("monitor", Name(64), primary_key=True),
    Column("name", Name(64), primary_key=True),
    Column("boundary", Date, primary_key=True),
    Column("version", Name(64), primary_key=True),
    Column("family", Name(32), nullable=False),
    Column("trained_from", Date),
    Column("trained_to", Date),
    Column("rows", Integer, nullable=False),
    Column("parameters", _LONG_TEXT, nullable=False),
    Column("metrics", _LONG_TEXT, nullable=False),
    Column("status", Name(32), nullable=False),
    Column("note", UnicodeText, nullable=False),
    Column("checksum", Name(64), nullable=False),
    Column("libraries", UnicodeText, nullable=False),
    Column("fitted_at", DateTime, nullable=False),
    **CHARSET,
)

publications = Table(
    "mihari_publications",
    metadata,
    Column("monitor", Name(64), primary_key=True),
    Column("day", Date, primary_key=True),
    Column("serial", Integer, nullable=False),
    Column("incomplete", Boolean, nullable=False),
    Column("published_on", Date),
    Column("judged_on", Date),
    Column("owed_serial", Integer),
    Column("overdue", Boolean, nullable=False),
    Column("fingerprint", Name(64)),
    **CHARSET,
)

cursors = Table(
    "mihari_cursors",
    metadata,
    Column("monitor", Name(64), primary_key=True),
    Column("reader", Name(64), primary_key=True),
    Column("serial", Integer, nullable=False),
    **CHARSET,
)

retries = Table(
    "mihari_retries",
    metadata,
    Column("monitor", Name(64), primary_key=True),
    Column("channel", Name(64), primary_key=True),
    Column("key", Name(64), primary_key=True),
    Column("recipient", UnicodeText),
    Column("content", _LONG_TEXT, nullable=False),
    Column("queued_at", DateTime, nullable=False),
    **CHARSET,
)


def _plan_table(name: str, *own: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        Column("monitor", Name(64), nullable=False),
        Column("series", Name(MAX_SERIES_LENGTH), nullable=False),
        Column("day", Date, nullable=False),
        Column("name", UnicodeText, nullable=False),
        Column("groups", UnicodeText),
        Column("status", Name(32), nullable=False),
        *own,
        PrimaryKeyConstraint("monitor", "day", "series"),
        **_OPTIONS,
    )


pacing = _plan_table(
    "mihari_pacing",
    Column("budget", Double, nullable=False),
    Column("spent", Double, nullable=False),
    Column("unknown_days", Integer, nullable=False),
    *(Column(name, Double) for name in ("projected", "low", "high")),
    Column("runs_out", Date),
    *(Column(name, Double) for name in ("expected_daily", "needed_daily")),
)

stock = _plan_table(
    "mihari_stock",
    Column("reason", Name(32)),
    Column("stock", Double),
    Column("tare_known", Boolean, nullable=False),
    *(Column(name, Double) for name in ("value", "daily_use", "cover_days")),
    Column("last_used", Date),
    Column("idle_days", Integer, nullable=False),
    *(Column(name, Date) for name in ("last_refill", "next_refill")),
    *(Column(name, Double) for name in ("usual_refill", "usual_trough")),
)


def _ledger_table(name: str, *own: Column[Any]) -> Table:
    return Table(
        name,
        metadata,
        Column("monitor", Name(64), primary_key=True),
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("series", Name(MAX_SERIES_LENGTH), nullable=False),
        *own,
        Column("author", UnicodeText, nullable=False),
        Column("effective", Date, nullable=False),
        Column("recorded_at", DateTime, nullable=False),
        Column("retracted_by", UnicodeText),
        Column("retracted_at", DateTime),
        Column("retracted_from", Date),
        Index(f"{name}_by_series", "monitor", "series"),
        **CHARSET,
    )


labels = _ledger_table(
    "mihari_labels",
    Column("first", Date, nullable=False),
    Column("last", Date, nullable=False),
    Column("label", Name(32), nullable=False),
    Column("note", UnicodeText, nullable=False),
)

feedback = _ledger_table("mihari_feedback", Column("choice", Name(32), nullable=False))


def next_id(connection: Connection, table: Table, monitor: str) -> int:
    """Return a monitor's next id in a table. Hold the lock that the table's writers share."""
    last = connection.scalar(select(func.max(table.c.id)).where(table.c.monitor == monitor))
    return max(int(last or 0), 0) + 1


# The reasons that a series has when it has no rows while others do, and the verdicts that say so.
ABSENCES = ("stopped", "offline")
HAS_NO_ROWS = verdicts.c.reason.in_(ABSENCES) | (verdicts.c.status == "stopped")


def has_finding(table: Table) -> ColumnElement[bool]:
    """Select the verdicts that alert, or carry on a costly move that did."""
    return table.c.alert | (table.c.status == "ongoing")
