"""A monitor's silences. One that is ended stays on record."""

from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

from sqlalchemy import Connection, func, select

from mihari.core.days import DayRange
from mihari.core.groups import is_total
from mihari.errors import MihariError
from mihari.incidents.silence import Silence
from mihari.store.database import ResultsDatabase
from mihari.store.schema import MAX_SERIES_LENGTH, next_id, silences, totals, verdicts
from mihari.store.series_names import read_series_names
from mihari.store.types import stored_time

_MOST_DAYS = 366
_LONGEST_TEXT = 500


class AddedSilence(NamedTuple):
    silence: Silence
    # The names of the current series that it covers.
    covered: list[str]
    replaced: list[Silence]


@dataclass(frozen=True)
class Silences:
    database: ResultsDatabase
    monitor: str

    def all(self) -> list[Silence]:
        """List the silences oldest first, with those that have ended or expired."""
        with self.database.reading() as connection:
            return self._read(connection)

    def add(
        self,
        series: str,
        days: DayRange,
        reason: str,
        author: str,
        now: datetime,
        *,
        exact: bool,
        group: str | None = None,
    ) -> int:
        """Add a silence and return its id. Unless `exact`, `series` is a pattern."""
        self._check(series, days, reason, author)
        with self.database.writing(self._lock) as connection:
            return self._insert(
                connection,
                days,
                now,
                series=series,
                exact=exact,
                group=group,
                reason=reason,
                author=author,
            )

    def add_typed(
        self,
        series: str,
        days: DayRange,
        *,
        reason: str,
        author: str,
        now: datetime,
        yesterday: date,
        exact: bool = False,
        group: str | None = None,
    ) -> AddedSilence:
        """Add a silence from what a person typed.

        A series' own key, name or id stays text even if it holds * or ?; anything else is a
        pattern. It replaces silences of the same series that start when it does. One that is under
        way counts as starting yesterday, and hands on its past days.
        """
        self._check(series, days, reason, author)
        with self.database.writing(self._lock) as connection:
            if len(keys := read_series_names(connection, self.monitor).keys_of(series)) == 1:
                series = keys[0]
                exact = True
            start = max(days.first, yesterday)
            replaced = [
                one
                for one in self._read(connection)
                if (one.series, one.exact, one.group, one.ended_at) == (series, exact, group, None)
                and max(one.first, yesterday) == start <= min(one.last, days.last)
            ]
            self._end(connection, [one.id for one in replaced], author, now)
            days = DayRange(min([days.first, *(one.first for one in replaced)]), days.last)
            self._insert(
                connection,
                days,
                now,
                series=series,
                exact=exact,
                group=group,
                reason=reason,
                author=author,
            )
            added = self._read(connection)[-1]
        covered = [
            name or key
            for key, (name, groups) in self._current_series().items()
            if added.covers(key, days.first, name, groups) and (exact or not is_total(key))
        ]
        return AddedSilence(added, sorted(covered), replaced)

    def end(self, number: int, author: str, now: datetime) -> None:
        """End a silence. A repeat keeps the first author."""
        this = (silences.c.monitor == self.monitor) & (silences.c.id == number)
        with self.database.writing(self._lock) as connection:
            if not 0 < number < 2**31 or not connection.scalar(select(silences.c.id).where(this)):
                raise MihariError(
                    f"{self.monitor} has no silence {number}; "
                    f"take an id from 'mihari silence list {self.monitor}'"
                )
            self._end(connection, [number], author, now)

    @property
    def _lock(self) -> str:
        return f"silences of {self.monitor}"

    def _read(self, connection: Connection) -> list[Silence]:
        columns = (column for column in silences.c if column.name != "monitor")
        query = select(*columns).where(silences.c.monitor == self.monitor).order_by(silences.c.id)
        return [Silence(**row._asdict()) for row in connection.execute(query)]

    def _insert(
        self, connection: Connection, days: DayRange, now: datetime, **columns: object
    ) -> int:
        number = next_id(connection, silences, self.monitor)
        row = silences.insert().values(
            monitor=self.monitor,
            id=number,
            first=days.first,
            last=days.last,
            recorded_at=stored_time(now),
            **columns,
        )
        connection.execute(row)
        return number

    def _end(self, connection: Connection, numbers: list[int], author: str, now: datetime) -> None:
        column = silences.c
        active = silences.update().where(
            column.monitor == self.monitor, column.id.in_(numbers), column.ended_at.is_(None)
        )
        connection.execute(active.values(ended_by=author, ended_at=stored_time(now)))

    def _current_series(self) -> dict[str, tuple[str | None, str | None]]:
        """Return the name and groups of each series and total of the latest day."""
        latest = (
            select(func.max(verdicts.c.day))
            .where(verdicts.c.monitor == self.monitor)
            .scalar_subquery()
        )
        queries = (
            select(table.c.series, table.c.name, table.c["groups"]).filter_by(
                monitor=self.monitor, day=latest
            )
            for table in (verdicts, totals)
        )
        with self.database.reading() as connection:
            return {
                key: (name, groups)
                for query in queries
                for key, name, groups in connection.execute(query)
            }

    def _check(self, series: str, days: DayRange, reason: str, author: str) -> None:
        place = f"{self.monitor}: a silence"
        if days.first > days.last:
            raise MihariError(f"{place} from {days.first} cannot end on {days.last}; end it later")
        if len(days) > _MOST_DAYS:
            raise MihariError(f"{place} lasts at most {_MOST_DAYS} days; end it sooner")
        for what, text, longest in (
            ("a series", series, MAX_SERIES_LENGTH),
            ("a reason", reason, _LONGEST_TEXT),
            ("an author", author, _LONGEST_TEXT),
        ):
            if not text.strip() or len(text) > longest or "\0" in text:
                raise MihariError(f"{place} needs {what}, as text of at most {longest} characters")
