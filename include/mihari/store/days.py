"""A tally of each published day, so that a year's calendar need not read a year's verdicts."""

from datetime import date
from typing import NamedTuple

from sqlalchemy import (
    Column,
    Connection,
    Date,
    Integer,
    Table,
    UnicodeText,
    case,
    func,
    select,
)

from mihari.days import DayRange
from mihari.store.frames import rows_of
from mihari.store.tables import metadata, verdicts
from mihari.store.types import CHARSET, Name

tallies = Table(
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
    **CHARSET,
)


class Tally(NamedTuple):
    day: date
    verdicts: int
    with_data: int
    judged: int
    alerts: int
    missing_families: str | None
    # The run that last published the day.
    run: str | None


def tally_days(connection: Connection, monitor: str, days: DayRange, run: str | None) -> None:
    """Call in the transaction that wrote the days' verdicts."""
    column = verdicts.c
    counted = {
        "with_data": column.status != "no_data",
        "judged": column.status.in_(("ok", "alert")),
        "alerts": column.alert,
    }
    query = select(
        column.day,
        func.count().label("verdicts"),
        *(func.count(case((holds, 1))).label(name) for name, holds in counted.items()),
        func.max(column.missing_families).label("missing_families"),
    )
    found = connection.execute(query.where(rows_of(verdicts, monitor, days)).group_by(column.day))
    shared = {"monitor": monitor, "run": run}
    rows = [row._asdict() | shared for row in found]
    connection.execute(tallies.delete().where(rows_of(tallies, monitor, days)))
    if rows:
        connection.execute(tallies.insert(), rows)


def tallies_of(connection: Connection, monitor: str) -> dict[date, Tally]:
    """Oldest first."""
    query = select(*(tallies.c[name] for name in Tally._fields)).where(tallies.c.monitor == monitor)
    return {row.day: Tally(*row) for row in connection.execute(query.order_by(tallies.c.day))}
