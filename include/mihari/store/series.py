"""Read the results one series at a time, and find a series by name."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, NamedTuple

import pandas as pd
from sqlalchemy import ColumnElement, Connection, Table, case, func, null, select

from mihari.core.days import DayRange
from mihari.core.groups import WHOLE, belongs_to
from mihari.incidents.alert import Alert, Driver, instant, read_drivers
from mihari.store.frames import read_frame
from mihari.store.schema import has_finding, scores, totals, verdict_table, verdicts
from mihari.store.search import mentions, words_of

_OF_ONE_PERIOD = ("status", "summary", "severity", "cost", "conversions", "conversion_value")


class Verdict(NamedTuple):
    """One period's verdict. Each field is the column of that name."""

    time: str
    day: date
    name: str | None
    score: float | None
    threshold: float | None
    alert: bool
    status: str
    reason: str | None
    signal: str | None
    observed: float | None
    expected: float | None
    low: float | None
    high: float | None
    since: str | None
    summary: str | None
    cause: str | None
    missing_families: str | None
    severity: str | None
    leads: bool
    total_stake: float | None
    at_stake: str | None
    detectors: str | None
    series_id: str | None
    groups: str | None
    # Only a total has these.
    drivers: str | None

    @property
    def has_finding(self) -> bool:
        return self.alert or self.status == "ongoing"

    @property
    def is_within_band(self) -> bool:
        """Whether its own figure is an ordinary one, as that of a longer finding can be."""
        if self.observed is None or self.low is None:
            return False
        return self.low <= self.observed and (self.high is None or self.observed <= self.high)

    @property
    def named_drivers(self) -> list[Driver]:
        return read_drivers(self.drivers)


class DetectorScore(NamedTuple):
    family: str
    detector: str
    score: float | None
    flag: bool


class SeriesSummary(NamedTuple):
    """A series or a total on one day. Its score is the highest of the day's periods."""

    series: str
    name: str | None
    score: float | None
    alerts: int
    ongoing: int
    judged: int
    # These stand for the day only if it has one period, no judged period, or one finding.
    status: str
    summary: str | None
    severity: str | None
    cost: float | None
    conversions: float | None
    conversion_value: float | None


@dataclass(frozen=True)
class SeriesResults:
    connection: Connection
    monitor: str
    series: str

    def last_day(self) -> date | None:
        time = self.connection.scalar(select(func.max(self._table.c.time)).where(self._own))
        return date.fromisoformat(time[:10]) if time else None

    def verdicts(self, days: DayRange) -> list[Verdict]:
        """Read the series' verdicts, oldest first."""
        columns = (self._table.c.get(name, null()) for name in Verdict._fields)
        query = select(*columns).where(self._within(days))
        found = [Verdict(*row) for row in self.connection.execute(query)]
        return sorted(found, key=lambda verdict: instant(verdict.time))

    def frame(self, days: DayRange) -> pd.DataFrame:
        """Read every column of the series' verdicts, oldest first."""
        columns = (column for column in self._table.c if column.name != "monitor")
        frame = read_frame(self.connection, select(*columns).where(self._within(days)))
        return frame.sort_values("time", key=lambda times: times.map(instant), ignore_index=True)

    def member_findings(self, verdict: Verdict) -> Iterator[Alert]:
        """Yield the findings of a total's series in one of its periods, the costliest first."""
        column = verdicts.c
        query = select(*(column.get(name, null()) for name in Alert._fields))
        query = query.where(column.monitor == self.monitor, column.day == verdict.day)
        query = query.where(column.time == verdict.time, has_finding(verdicts))
        query = query.order_by(func.coalesce(column.total_stake, 0).desc(), column.series)
        found = map(Alert._make, self.connection.execute(query).all())
        return (one for one in found if belongs_to(one.groups, self.series))

    def scores(self, verdict: Verdict) -> list[DetectorScore]:
        key = {"series": self.series, "day": verdict.day, "time": verdict.time}
        query = select(*(scores.c[name] for name in DetectorScore._fields))
        found = self.connection.execute(query.filter_by(monitor=self.monitor, **key))
        return sorted(DetectorScore(*row) for row in found)

    def _within(self, days: DayRange) -> ColumnElement[bool]:
        # By time, not day, so that the index of series serves.
        time = self._table.c.time
        return self._own & (time >= str(days.first)) & (time < str(days.last + timedelta(1)))

    @property
    def _table(self) -> Table:
        return verdict_table(self.series)

    @property
    def _own(self) -> ColumnElement[bool]:
        return (self._table.c.monitor == self.monitor) & (self._table.c.series == self.series)


@dataclass(frozen=True)
class SeriesSearch:
    """A search by key, name, id or group among the series that have a verdict on one day."""

    connection: Connection
    monitor: str
    day: date
    text: str = ""
    # Whether to search the totals instead.
    of_totals: bool = False

    def count(self) -> int:
        query = select(func.count(self._column.series.distinct())).where(*self._conditions())
        return self.connection.scalar(query) or 0

    def find(self, limit: int, offset: int = 0) -> list[SeriesSummary]:
        """Return a page of the matches: the whole monitor, findings by stake, then by score."""
        column = self._column
        score = func.max(column.score)
        alerts = func.count(case((column.alert, 1)))
        ongoing = func.count(case((column.status == "ongoing", 1)))
        query = select(
            column.series,
            func.max(column.name),
            score,
            alerts,
            ongoing,
            func.count(case((column.status == "ok", 1))),
            *(func.max(column[name]) for name in _OF_ONE_PERIOD),
        )
        query = query.where(*self._conditions()).group_by(column.series)
        query = query.order_by(
            column.series != WHOLE,
            alerts + ongoing == 0,
            func.coalesce(func.max(column.total_stake), 0).desc(),
            alerts.desc(),
            score.is_(None),
            score.desc(),
            column.series,
        )
        rows = self.connection.execute(query.limit(limit).offset(offset))
        return [SeriesSummary(*row) for row in rows]

    @property
    def _column(self) -> Any:
        return (totals if self.of_totals else verdicts).c

    def _conditions(self) -> list[ColumnElement[bool]]:
        column = self._column
        searched = [column[name] for name in ("series", "name", "series_id", "groups")]
        words = (mentions(searched, word) for word in words_of(self.text))
        return [column.monitor == self.monitor, column.day == self.day, *words]
