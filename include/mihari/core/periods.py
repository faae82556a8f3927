"""Cuts a range of local days into days or hours: the time axis of every array."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.core.arrays import Ints
from mihari.core.days import DayRange, Grain


@dataclass(frozen=True)
class Periods:
    days: DayRange
    zone: ZoneInfo
    grain: Grain = "day"

    def __len__(self) -> int:
        return len(self.clock)

    @property
    def per_day(self) -> int:
        return 24 if self.grain == "hour" else 1

    @cached_property
    def edges(self) -> pd.DatetimeIndex:
        """List the instant at which each period starts, then the one at which the last ends."""
        start, end = self.days.instants(self.zone)
        if self.grain == "hour":
            # Some clocks change by half an hour. That hour is then as much longer.
            halves = pd.date_range(start, end, freq="30min")
            return halves[(halves.tz_convert(self.zone).minute == 0) | halves.isin([start, end])]
        return pd.DatetimeIndex([*(DayRange(d, d).instants(self.zone)[0] for d in self.days), end])

    @cached_property
    def clock(self) -> pd.DatetimeIndex:
        """List each period's start by the local wall clock. A day may have 23 or 25 hours."""
        if self.grain == "day":
            return pd.date_range(self.days.first, self.days.last)
        return self.edges[:-1].tz_convert(self.zone).tz_localize(None)

    @cached_property
    def dates(self) -> NDArray[np.object_]:
        return np.asarray(self.clock.date)

    @cached_property
    def labels(self) -> NDArray[np.object_]:
        """Write each period as ISO text. Hours carry their offset, except in UTC, to be unique."""
        if self.grain == "day":
            return np.array([day.isoformat() for day in self.days], dtype=object)
        starts = self.clock if self.zone.key == "UTC" else self.edges[:-1].tz_convert(self.zone)
        return np.array([start.isoformat() for start in starts], dtype=object)

    def first_of(self, day: date) -> int:
        """Find the position of the day's first period."""
        return int(np.searchsorted(self.dates, np.array([day], dtype=object))[0])

    def locate(self, times: "pd.Series[pd.Timestamp]") -> Ints:
        """Find the period of each time. Times without a zone are local days."""
        starts = self.clock if times.dt.tz is None else self.edges
        found = np.searchsorted(seconds(starts), seconds(pd.DatetimeIndex(times)), side="right")
        return found - 1

    def same_slot(self, cycle_days: int) -> Ints:
        """Find for each period the one at the same clock time a cycle earlier, or -1."""
        clock = self._clock_seconds
        wanted = clock - cycle_days * 86_400
        return np.where(wanted >= clock[0], np.searchsorted(clock, wanted), -1)

    @cached_property
    def _clock_seconds(self) -> NDArray[np.float64]:
        return seconds(self.clock)


def seconds(times: pd.DatetimeIndex) -> NDArray[np.float64]:
    """Convert times to seconds since 1970, whatever the resolution of the index."""
    elapsed = times.tz_localize(None) if times.tz is None else times.tz_convert(None)
    return np.asarray((elapsed.to_numpy() - np.datetime64(0, "s")) / np.timedelta64(1, "s"))
