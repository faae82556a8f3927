"""Turns one mat's readings into its days. A finished day never depends on later readings."""

from typing import NamedTuple

import numpy as np

from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.kernels import kernel
from mihari.kinds.mats.changes import OFF_ERRORS, at_rest, level_changes
from mihari.kinds.mats.coverage import use_by_day
from mihari.kinds.mats.scale_faults import find_glitches, find_zeroings

# Readings are grouped into spans of this many seconds.
_INSTANT = 2.0


class Readings(NamedTuple):
    """Holds readings in order of time. Times are seconds, weights grams, and days positions."""

    times: Floats
    weights: Floats
    days: Ints

    def at(self, places: Ints) -> "Readings":
        return Readings(self.times[places], self.weights[places], self.days[places])


class MatDays(NamedTuple):
    use: Floats
    # The share of a usual day's use that was measured. It is above 1 after a short silence.
    coverage: Floats
    # The part of the coverage whose use may have happened on earlier days.
    carried: Floats
    refill: Floats
    # The next three describe the day's end, and are NaN on a day without readings. So is the
    # weight on a scale that has been zeroed under load.
    weight: Floats
    # If the box is off: since when, and what the mat last read with it on. If it is on, `held` is
    # the load that the scale took for zero on this day.
    off_since: Floats
    held: Floats
    # Days by hours since midnight.
    use_by_hour: Floats


class Stock(NamedTuple):
    """Says what each reading shows of the stock."""

    # In grams, and the time since which it came about. NaN for a reading that is passed over.
    change: Floats
    since: Floats
    off: Bools
    # Whether the scale's zero has shifted, and the load that it took for zero at this reading.
    shifted: Bools
    tare: Floats


@kernel
def follow_stock(readings: Readings, error: float) -> Stock:
    """Find the changes of stock in readings, without hands, glitches and a shifted zero."""
    times, weights, days = readings
    rest = at_rest(times, weights, days, error)
    shifted = np.zeros(len(times), np.bool_)
    tare = np.zeros(len(times))
    shifted[rest], tare[rest] = find_zeroings(weights[rest], days[rest], error)
    off = (weights <= OFF_ERRORS * error) & ~shifted
    loads = weights + np.cumsum(tare)
    on = np.flatnonzero(rest & ~off)
    on = on[~find_glitches(loads[on], days[on], error)]
    change, since = np.full((2, len(times)), np.nan)
    change[on], since[on] = level_changes(times[on], loads[on], days[on], error)
    return Stock(change, since, off, shifted, tare)


@kernel
def mat_days(readings: Readings, edges: Floats, error: float) -> MatDays:
    """Total readings, one per instant, by day. `edges` are all the days' midnights, in seconds."""
    times, weights, days = readings
    change, since, off, shifted, tare = follow_stock(readings, error)
    rose = change > 0
    measured = change <= 0
    use, coverage, carried, use_by_hour = use_by_day(
        since[measured], times[measured], -change[measured], days[measured], edges
    )
    refill = np.bincount(days[rose], change[rose], len(use)).astype(np.float64)
    shown = rose | measured | off
    true_weights = np.where(shifted, np.nan, weights)
    ends = _day_ends(times[shown], true_weights[shown], days[shown], off[shown], len(use))
    for i in np.flatnonzero(shifted & (tare > 0)):
        if np.isnan(ends[1, days[i]]):
            ends[2, days[i]] = tare[i]
    return MatDays(use, coverage, carried, refill, ends[0], ends[1], ends[2], use_by_hour)


def one_per_instant(readings: Readings) -> Readings:
    """Keep the median distinct weight. Of two, the heavier: a false rise can be taken back."""
    if not _shares_an_instant(readings.times):
        return readings
    instants = readings.times // _INSTANT
    _, distinct = np.unique(
        np.column_stack([instants, readings.weights]), return_index=True, axis=0
    )
    _, first, count = np.unique(instants[distinct], return_index=True, return_counts=True)
    return readings.at(distinct[first + count // 2])


def single_readings(times: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Apply `one_per_instant` to times and weights alone."""
    if not _shares_an_instant(times):
        return times, weights
    return one_per_instant(Readings(times, weights, np.zeros(len(times), np.int64)))[:2]


@kernel
def _shares_an_instant(times: Floats) -> bool:
    for i in range(1, len(times)):
        if times[i] - times[i - 1] < _INSTANT and times[i] // _INSTANT == times[i - 1] // _INSTANT:
            return True
    return False


@kernel
def _day_ends(times: Floats, weights: Floats, days: Ints, off: Bools, length: int) -> Floats:
    """Find weight, off_since and held at each day's end, as (3, days)."""
    ends = np.full((3, length), np.nan)
    off_since = held = np.nan
    for i in range(len(times)):
        if not off[i]:
            off_since = held = np.nan
        elif np.isnan(off_since):
            off_since = times[i]
            held = weights[i - 1] if i else np.nan
        ends[0, days[i]] = np.maximum(weights[i], 0)
        ends[1, days[i]] = off_since
        ends[2, days[i]] = held
    return ends
