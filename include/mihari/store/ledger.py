"""Store a monitor's labels or feedback. An entry is retracted, never deleted.

Labels that are kept in a warehouse's table have a copy here, under negative ids.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Any

import pandas as pd
from sqlalchemy import Connection, Table, select

from mihari.errors import MihariError
from mihari.store.database import ResultsDatabase
from mihari.store.frames import read_frame
from mihari.store.schema import next_id
from mihari.store.types import stored_time


@dataclass(frozen=True)
class Ledger:
    database: ResultsDatabase
    table: Table
    monitor: str

    def entries(self, series: str | None = None) -> pd.DataFrame:
        """Read the entries, retracted ones too, in the order in which they took effect."""
        column = self.table.c
        query = select(*(one for one in column if one.name != "monitor"))
        query = query.where(column.monitor == self.monitor).order_by(column.effective, column.id)
        if series is not None:
            query = query.where(column.series == series)
        with self.database.reading() as connection:
            return read_frame(connection, query)

    def add(
        self, rows: Sequence[dict[str, Any]], now: datetime, unless_same: Sequence[str] = ()
    ) -> list[int]:
        """Add all or none, and return their ids. Skip rows equal to an entry on `unless_same`."""
        with self.database.writing(f"{self.table.name} of {self.monitor}") as connection:
            if unless_same:
                known = self._known(connection, unless_same)
                rows = [row for row in rows if tuple(map(row.get, unless_same)) not in known]
            shared = {"monitor": self.monitor, "recorded_at": stored_time(now)}
            start = next_id(connection, self.table, self.monitor)
            numbered = [row | shared | {"id": number} for number, row in enumerate(rows, start)]
            if numbered:
                connection.execute(self.table.insert(), numbered)
        return list(range(start, start + len(rows)))

    def replace(self, row: dict[str, Any], now: datetime) -> int:
        """Add a label in place of its series' stored ones within its days. Return its id."""
        column = self.table.c
        covered = self.table.update().where(
            column.monitor == self.monitor,
            column.series == row["series"],
            column.id > 0,
            column.first >= row["first"],
            column.last <= row["last"],
            column.retracted_at.is_(None),
        )
        with self.database.writing(f"{self.table.name} of {self.monitor}") as connection:
            number = next_id(connection, self.table, self.monitor)
            own = {"monitor": self.monitor, "id": number, "recorded_at": stored_time(now)}
            connection.execute(covered.values(_retraction(row["author"], now, row["effective"])))
            connection.execute(self.table.insert(), row | own)
        return number

    def mirror(self, rows: Sequence[dict[str, Any]]) -> None:
        """Replace the copies of entries that are kept elsewhere. They precede the stored ones."""
        column = self.table.c
        numbered = [
            row
            | {
                "monitor": self.monitor,
                "id": number,
                "recorded_at": datetime.combine(row["effective"], time()),
            }
            for number, row in enumerate(rows, -len(rows))
        ]
        with self.database.writing(f"{self.table.name} of {self.monitor}") as connection:
            connection.execute(
                self.table.delete().where(column.monitor == self.monitor, column.id < 0)
            )
            if numbered:
                connection.execute(self.table.insert(), numbered)

    def retract(self, number: int, author: str, now: datetime, effective: date) -> None:
        """Retract an entry from the day `effective`. A repeat keeps the first retraction."""
        column = self.table.c
        this = (column.monitor == self.monitor) & (column.id == number)
        retraction = _retraction(author, now, effective)
        with self.database.writing(f"{self.table.name} of {self.monitor}") as connection:
            if not 0 < number < 2**31 or not connection.scalar(select(column.id).where(this)):
                what = self.table.name.removeprefix("mihari_")
                raise MihariError(
                    f"{self.monitor}: its {what} list has no id {number}; take one from that list"
                )
            connection.execute(
                self.table.update().where(this, column.retracted_at.is_(None)).values(retraction)
            )

    def _known(self, connection: Connection, names: Sequence[str]) -> set[tuple[Any, ...]]:
        query = select(*(self.table.c[name] for name in names))
        stored = query.where(self.table.c.monitor == self.monitor, self.table.c.id > 0)
        return set(map(tuple, connection.execute(stored)))


def _retraction(author: str, now: datetime, effective: date) -> dict[str, Any]:
    return {"retracted_by": author, "retracted_at": stored_time(now), "retracted_from": effective}


def in_effect(entries: pd.DataFrame, by: date | None) -> pd.DataFrame:
    """Select the entries that counted on the day `by`, or without one, all not retracted."""
    day = by or date.max
    ends = entries["retracted_from"]
    active = pd.Series([end is None or end > day for end in ends], entries.index, bool)
    return entries[active & (entries["effective"] <= day)]
