"""Turns one mat's readings into the running verdict and the findings of one day.

Both depend only on the readings and the baseline, never on the order in which readings came.
"""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from mihari.config.monitor import Monitor
from mihari.core.arrays import Floats
from mihari.core.days import DayRange
from mihari.incidents.alert import Alert
from mihari.incidents.intraday_alerts import IntradayResult, wall_clock
from mihari.intraday.buffer import ReadingBuffer
from mihari.intraday.events import HOUR, Seen, seen_on
from mihari.intraday.excess import DayForecast, between, excesses
from mihari.intraday.hourly_baselines import HourlyBaselines
from mihari.intraday.wording import Words
from mihari.kinds.mats.changes import MOMENT
from mihari.kinds.mats.emptying import is_last_draw
from mihari.kinds.mats.readings import single_readings

# A reading may be dated this many seconds ahead, since a mat's clock drifts.
CLOCK_DRIFT = 600


class Running(NamedTuple):
    """Holds a mat's verdict as at its latest reading."""

    # alert, ok, pending, lifted, removed, empty, no_baseline or no_data
    status: str
    # Grams: in the window of an excess, or else in the day so far.
    observed: float | None = None
    expected: float | None = None
    finding: Alert | None = None


def watched_days(now: datetime, zone: ZoneInfo) -> DayRange:
    """Return yesterday, for late readings, and today."""
    today = now.astimezone(zone).date()
    return DayRange(today - timedelta(1), today)


def days_read(watched: DayRange) -> DayRange:
    """Add the day before, for the level at which the first watched day began."""
    return DayRange(watched.first - timedelta(1), watched.last)


class Judge:
    """Judges the watched days. Without baselines, it can only tell that a box is off."""

    def __init__(self, monitor: Monitor, days: DayRange, baselines: HourlyBaselines | None) -> None:
        self.days = days
        self._each = [
            _DayJudge(monitor, day, baselines.forecasts(day) if baselines else {}) for day in days
        ]

    @property
    def mats_with_baselines(self) -> int:
        return len(self._each[-1].forecasts)

    def judge(
        self, series: str, times: Floats, weights: Floats, changed_from: float = -np.inf
    ) -> tuple[Running, list[IntradayResult]]:
        """Judge a mat's readings, which are in order and one per instant.

        Days that were over before `changed_from` are passed over, unless they are the latest.
        """
        running = Running("no_data")
        outcomes = []
        for day in self._each:
            start, end = day.span
            settled = end + 2 * MOMENT <= min(changed_from, times[-1])
            if times[-1] >= start and not settled and (found := day.judge(series, times, weights)):
                running = found[0]
                outcomes.append(found[1])
        return running, outcomes


@dataclass(frozen=True)
class _DayJudge:
    monitor: Monitor
    day: date
    forecasts: dict[str, DayForecast]

    @cached_property
    def span(self) -> tuple[float, float]:
        start, end = DayRange(self.day, self.day).instants(self.monitor.timezone)
        return start.timestamp(), end.timestamp()

    def judge(
        self, series: str, times: Floats, weights: Floats
    ) -> tuple[Running, IntradayResult] | None:
        """Judge the day, or return None if it has no readings."""
        error = float(self.monitor.mats.error_of(series))
        settle = 60.0 * self.monitor.intraday.settle_minutes
        grace = 60.0 * self.monitor.intraday.grace_minutes
        start, end = self.span
        seen = seen_on(times, weights, start, end, error, settle, grace)
        if not seen.latest >= start:
            return None
        words = Words(self.monitor, series, self.day)
        forecast = self.forecasts.get(series)
        busy_day = np.array(forecast.busiest[-1] if forecast else np.nan)
        tare = np.array(self.monitor.mats.mat(series).tare_g, float)
        ran_out = is_last_draw(seen.overdue[:, 2], busy_day, tare)
        removals = [words.removal(*spell) for spell in seen.overdue[~ran_out].tolist()]
        refuted = [] if removals else ["removed"]
        found = []
        expected = None
        if forecast:
            windows, near = excesses(seen.drops, forecast)
            known = np.full(len(weights), np.nan) if seen.zeroed else weights
            found = [self._excess(words, row, times, known) for row in windows.tolist()]
            refuted += [] if near or seen.in_doubt else ["excess"]
            expected = between(forecast.due, seen.measured_from, seen.measured_to)
        alerts = [*removals, *found]
        outcome = IntradayResult(
            series, self.day, alerts, refuted, seen.first, seen.latest, seen.drop_times
        )
        running = self._running(seen, removals, found, expected)
        if running.status == "removed" and (tare == 0 or ran_out[-1:].any()):
            running = running._replace(status="empty")
        return running, outcome

    def _excess(self, words: Words, row: list[float], times: Floats, weights: Floats) -> Alert:
        start, end = (round(self.span[0] + hours * HOUR, 3) for hours in row[:2])
        left = weights[np.searchsorted(times, end + 1e-3) - 1]
        grams, expected, score = row[2:]
        return words.excess(start, end, grams, expected, score, left)

    def _running(
        self, seen: Seen, removals: list[Alert], found: list[Alert], expected: float | None
    ) -> Running:
        if removals and removals[-1].time == wall_clock(seen.off_overdue, self.monitor.timezone):
            return Running("alert", finding=removals[-1])
        if found:
            return Running("alert", found[-1].observed, found[-1].expected, found[-1])
        if seen.off:
            status = "removed" if seen.off_overdue else "lifted"
        elif expected is None:
            status = "no_baseline"
        else:
            status = "pending" if seen.in_doubt else "ok"
        return Running(status, seen.used, expected)


def compile_kernels() -> None:
    """Run each kernel once, so that the first real reading does not wait for the compiler."""
    [mat] = ReadingBuffer().merged([("", 0.0, 900.0), ("", 3600.0, 800.0)])
    seen = seen_on(*single_readings(mat.times, mat.weights), 0.0, 86400.0, 1.0, 0.0, 60.0)
    hours = np.ones(24)
    excesses(seen.drops, DayForecast(hours, hours, hours, 1.0, 1.0, 1.0))
    between(hours, 0.0, 1.0)
