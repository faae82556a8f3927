"""One series' history around a day: its verdicts, bands, incidents and activity."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from sqlalchemy import Connection

from mihari.config.monitor import Monitor
from mihari.core.days import DayRange
from mihari.core.groups import is_total
from mihari.incidents.alert import instant
from mihari.incidents.incident import Incident
from mihari.kinds.spec import kind_of, series_name
from mihari.store.activity import Entry, latest_entries
from mihari.store.bands import bands_of
from mihari.store.series import DetectorScore, SeriesResults, Verdict
from mihari.store.triage import IncidentFilter, ReviewedIncident, Triage

# The days that a history covers, and how many of them may follow the day that it is about.
_SPAN = {"day": 365, "hour": 56}
_AFTER = {"day": 91, "hour": 14}
_MOST_INCIDENTS = 200
_MOST_ENTRIES = 20
_NEARBY_PERIODS = 7


class Member(NamedTuple):
    """A series behind a total's finding."""

    series: str
    name: str
    # Its part of the total's stake, which is known for the costliest few.
    stake: float | None
    # Its own finding, if it has one.
    summary: str | None


class Figure(NamedTuple):
    """A signal in one period."""

    signal: str
    observed: float | None
    expected: float | None
    low: float | None
    high: float | None


@dataclass(frozen=True)
class SeriesHistory:
    connection: Connection
    monitor: Monitor
    series: str
    days: DayRange

    @classmethod
    def load(
        cls, connection: Connection, monitor: Monitor, series: str, about: date | None = None
    ) -> "SeriesHistory | None":
        """Load it around a day, by default the latest. None without a verdict or an incident."""
        last = SeriesResults(connection, monitor.name, series).last_day()
        if last is None:
            # A new mat can alert within its first day.
            found = Triage(connection, monitor.name).find(IncidentFilter("all", series=series), 1)
            if not found:
                return None
            last = found[0].incident.last_day
        if about and about < last:
            last = min(last, about + timedelta(_AFTER[monitor.grain]))
        days = DayRange(last - timedelta(_SPAN[monitor.grain] - 1), last)
        return cls(connection, monitor, series, days)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return self._results.verdicts(self.days)

    @property
    def name(self) -> str:
        return (self.verdicts and self.verdicts[-1].name) or series_name(self.monitor, self.series)

    @cached_property
    def frame(self) -> pd.DataFrame:
        """Every column of its verdicts."""
        return self._results.frame(self.days)

    @cached_property
    def bands(self) -> dict[str, pd.DataFrame]:
        return bands_of(self.connection, self.monitor.name, self.series, self.days)

    @cached_property
    def incidents(self) -> list[ReviewedIncident]:
        wanted = IncidentFilter("all", series=self.series)
        return Triage(self.connection, self.monitor.name).find(wanted, _MOST_INCIDENTS)

    @cached_property
    def entries(self) -> list[Entry]:
        return latest_entries(self.connection, self.monitor.name, _MOST_ENTRIES, self.series)

    def during(self, incident: Incident) -> list[Verdict]:
        first = instant(self.period_of(incident.first))
        last = instant(incident.last)
        return [one for one in self.verdicts if first <= instant(one.time) <= last]

    def headline(self, incident: Incident) -> Verdict | None:
        """Return the verdict that an incident takes its sentence from."""
        told = (one for one in reversed(self.during(incident)) if one.summary == incident.summary)
        return next(told, None)

    def behind(self, verdict: Verdict) -> list[Member]:
        """List the series behind a total's finding: its drivers, then others with that trouble."""
        if not (is_total(self.series) and verdict.has_finding):
            return []
        theme = kind_of(self.monitor.kind).theme
        alike = {
            one.series: Member(one.series, one.name or one.series, None, one.summary)
            for one in self._results.member_findings(verdict)
            if theme(one.reason) == theme(verdict.reason)
        }
        drivers = []
        for driver in verdict.named_drivers:
            own = alike.pop(driver.series, None)
            drivers.append(
                Member(driver.series, driver.name, driver.stake, own.summary if own else None)
            )
        return [*drivers, *alike.values()]

    def at(self, time: str) -> Verdict | None:
        """Return the verdict of a period. For a day of hours it is the last hour's."""
        period = self.period_of(time)
        return next((one for one in reversed(self.verdicts) if one.time.startswith(period)), None)

    def around(self, time: str) -> list[Verdict]:
        """List the few verdicts that are nearest to a period."""
        before = sum(one.time <= time for one in self.verdicts)
        end = max(before + _NEARBY_PERIODS // 2, _NEARBY_PERIODS)
        return self.verdicts[:end][-_NEARBY_PERIODS:]

    def figures(self, time: str) -> list[Figure]:
        """List each signal's value and band in a period, which need not have a verdict."""
        found = []
        for signal, band in self.bands.items():
            if time in band.index:
                values = band.loc[[time], list(Figure._fields[1:])].to_numpy(float)[0].tolist()
                found.append(Figure(signal, *(x if np.isfinite(x) else None for x in values)))
        return found

    def period_of(self, time: str) -> str:
        """Return a time's period. An intraday alert has the time of its reading."""
        return time[:10] if self.monitor.grain == "day" else time

    def scores(self, verdict: Verdict) -> dict[str, list[DetectorScore]]:
        """Group a verdict's scores by family. A family that failed or abstained has none."""
        found: dict[str, list[DetectorScore]] = {family: [] for family in self.monitor.families}
        for score in self._results.scores(verdict):
            found.setdefault(score.family, []).append(score)
        return found

    @property
    def _results(self) -> SeriesResults:
        return SeriesResults(self.connection, self.monitor.name, self.series)
