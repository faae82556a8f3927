"""One mat's readings to its days. A finished day never depends on later readings."""

from typing import NamedTuple

import numpy as np

from mihari.arrays import Floats, Ints, run_lengths
from mihari.kinds.mats.changes import level_changes
from mihari.kinds.mats.coverage import use_by_day
from mihari.kinds.mats.handling import OFF_ERRORS, at_rest

# Readings are grouped into spans of this many seconds.
_INSTANT = 2.0


class Readings(NamedTuple):
    """In order of time. Times are seconds, and days are positions."""

    times: Floats
    weights: Floats
    days: Ints

    def at(self, places: Ints) -> "Readings":
        return Readings(self.times[places], self.weights[places], self.days[places])


class MatDays(NamedTuple):
    use: Floats
    # The share of a usual day's use that was measured. It is above 1 after a short silence.
    coverage: Floats
    refill: Floats
    # The rest describe the day's end, and are NaN on a day without readings.
    weight: Floats
    # If the box is off: since when, and what the mat last read with it on.
    off_since: Floats
    held: Floats


def mat_days(readings: Readings, edges: Floats, error: float) -> MatDays:
    """`edges` are the seconds of each midnight, the one after the last day included."""
    readings = _one_per_instant(readings)
    readings = readings.at(np.flatnonzero(at_rest(*readings, error)))
    off = readings.weights <= OFF_ERRORS * error
    on = readings.at(np.flatnonzero(~off))
    change, since = level_changes(*on, error)
    rose, measured = change > 0, change <= 0
    use, coverage = use_by_day(
        since[measured], on.times[measured], -change[measured], on.days[measured], edges
    )
    refill = np.bincount(on.days[rose], change[rose], len(use)).astype(float)
    shown = off.copy()
    shown[~off] = rose | measured
    ends = _day_ends(readings.at(np.flatnonzero(shown)), error, len(use))
    return MatDays(use, coverage, refill, *ends)


def _one_per_instant(readings: Readings) -> Readings:
    """The median of distinct weights. Of two, the heavier: a false rise can be taken back."""
    instants = readings.times // _INSTANT
    if np.diff(instants).all():
        return readings
    _, distinct = np.unique(
        np.column_stack([instants, readings.weights]), return_index=True, axis=0
    )
    _, first, count = np.unique(instants[distinct], return_index=True, return_counts=True)
    return readings.at(distinct[first + count // 2])


def _day_ends(readings: Readings, error: float, length: int) -> Floats:
    """Weight, off_since and held."""
    times, weights, days = readings
    ends = np.full((3, length), np.nan)
    last = np.flatnonzero(np.diff(days, append=length))
    ends[0, days[last]] = np.maximum(weights[last], 0)
    off_for = run_lengths(weights <= OFF_ERRORS * error)
    last = last[off_for[last] > 0]
    lifted = last - off_for[last] + 1
    ends[1, days[last]] = times[lifted]
    ends[2, days[last]] = np.where(lifted > 0, weights[lifted - 1], np.nan)
    return ends
