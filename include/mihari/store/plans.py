"""Store each budget's pace and each mat's stock by day, and read them back."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any, Generic

import pandas as pd
from sqlalchemy import ColumnElement, Connection, Table, case, func, select

from mihari.core.days import DayRange
from mihari.core.groups import WHOLE, belongs_to
from mihari.planning.pacing import Pace
from mihari.planning.plans import STATUSES, Row, most_pressing_first
from mihari.planning.stock import Cover
from mihari.store import schema
from mihari.store.database import ResultsDatabase
from mihari.store.frames import insert_frame, rows_of

_TABLES: dict[type, Table] = {Pace: schema.pacing, Cover: schema.stock}


def replace_plan(
    database: ResultsDatabase,
    monitor: str,
    row: type[Pace | Cover],
    days: DayRange,
    frames: Iterable[pd.DataFrame],
) -> int:
    """Swap a monitor's paces or covers for `days`, all or nothing. Return how many there are."""
    table = _TABLES[row]
    written = 0
    with database.writing(f"plans of {monitor}") as connection:
        connection.execute(table.delete().where(rows_of(table, monitor, days)))
        for frame in frames:
            insert_frame(connection, table, monitor, frame)
            written += len(frame)
    return written


@dataclass(frozen=True)
class PlanTable(Generic[Row]):
    """Reads one monitor's paces or covers."""

    connection: Connection
    monitor: str
    row: type[Row]

    def latest_day(self, within: DayRange | None = None) -> date | None:
        table = self._table
        query = select(func.max(table.c.day)).where(rows_of(table, self.monitor, within))
        day: date | None = self.connection.scalar(query)
        return day

    def on(self, day: date, statuses: Collection[str], total: str = WHOLE) -> list[Row]:
        """Read a day's rows of some statuses that count in a total, the most pressing first."""
        rows = self._read(self._on(day), self._table.c.status.in_(statuses))
        return most_pressing_first(one for one in rows if belongs_to(one.groups, total))

    def page(self, day: date, size: int, offset: int = 0, text: str = "") -> list[Row]:
        """Read some of a day's rows, by status and then by budget or by cover."""
        column = self._table.c
        ranks = {status: rank for rank, status in enumerate(STATUSES[self.row])}
        order: list[Any] = [case(ranks, value=column.status)]
        if self.row is Pace:
            order += [column.budget.desc()]
        else:
            order += [column.cover_days.is_(None), column.cover_days]
        query = self._select(self._on(day), self._named(text)).order_by(*order, column.series)
        found = self.connection.execute(query.limit(size).offset(offset))
        return list(map(self.row._make, found))

    def counts(self, day: date, text: str = "") -> dict[str, int]:
        """Count a day's rows by status."""
        status = self._table.c.status
        query = select(status, func.count()).where(self._on(day), self._named(text))
        return dict(self.connection.execute(query.group_by(status)).tuples().all())

    def _read(self, *where: ColumnElement[bool]) -> list[Row]:
        return list(map(self.row._make, self.connection.execute(self._select(*where))))

    def _select(self, *where: ColumnElement[bool]) -> Any:
        return select(*(self._table.c[name] for name in self.row._fields)).where(*where)

    def _on(self, day: date) -> ColumnElement[bool]:
        return rows_of(self._table, self.monitor, DayRange(day, day))

    def _named(self, text: str) -> ColumnElement[bool]:
        """Select the rows that have a text in their name, key or groups."""
        column = self._table.c
        name, key, groups = (
            one.icontains(text, autoescape=True)
            for one in (column.name, column.series, column.groups)
        )
        return name | key | groups if text else column.name.is_not(None)

    @property
    def _table(self) -> Table:
        return _TABLES[self.row]
