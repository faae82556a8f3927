"""Learns from a mat's own history when it is refilled, and what it weighs when empty.

Some stock comes on a schedule, and some when it gets low. Both habits are described here, and
`stock.py` asks whether the stock will last until either brings more.
"""

from typing import NamedTuple

import numpy as np

from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.kernels import kernel

_HISTORY_DAYS = 140
# The habit is that of so many latest refills, and takes at least so many.
_REFILLS = 8
LEAST_REFILLS = 2
# A weekday is a refill day if it was one in this share of the last weeks, and at least so often.
_WEEKS = 8
_SHARE_OF_WEEKS = 0.7
_LEAST_WEEKS = 3
# There is a weekly schedule if this share of those weeks' refills came on such days.
_ON_SCHEDULE = 0.85
# There is a fixed interval if the latest, at least so many, are within this share of their median.
_LEAST_INTERVALS = 4
_INTERVAL_SLACK = 0.1


class Habits(NamedTuple):
    """Describes each mat as of each day to be judged, as (mats, days). Weights are in grams."""

    refills: Floats
    days_since_refill: Floats
    usual_refill: Floats
    # The weight at the end of the day before a refill.
    usual_trough: Floats
    lowest_trough: Floats
    # Days until the next refill, where they come on a schedule.
    due_in: Floats
    # The lowest weight, if the mat has stalled at it before two refills.
    tare: Floats


def learn_habits(
    weight: Floats, refill: Floats, stalled: Bools, noise: Floats, start: int
) -> Habits:
    """Describe the refills up to each day from `start` on. Arrays are (mats, periods).

    `refill` is zero for what is too small to count. `stalled` marks the days without use on which
    some was surely due. `noise` has the most by which each mat's readings of one weight differ.
    """
    return Habits(*_habits(weight, refill, stalled, noise, start))


@kernel
def _habits(weight: Floats, refill: Floats, stalled: Bools, noise: Floats, start: int) -> Floats:
    found = np.full((7, len(weight), weight.shape[1] - start), np.nan)
    for row in range(len(weight)):
        every = np.flatnonzero(refill[row, 1:] > 0) + 1
        for t in range(start, weight.shape[1]):
            days = every[(every <= t) & (every > t - _HISTORY_DAYS)]
            own = found[:, row, t - start]
            own[0] = len(days)
            if not len(days):
                continue
            troughs = weight[row][days - 1]
            own[1] = t - days[-1]
            own[2] = np.median(refill[row][days[-_REFILLS:]])
            own[3] = np.nanmedian(troughs[-_REFILLS:])
            own[4] = np.nanmin(troughs[-_REFILLS:])
            own[5] = _next_weekday(days, t)
            if np.isnan(own[5]):
                own[5] = _next_interval(days, t)
            lowest = np.nanmin(weight[row, max(t - _HISTORY_DAYS, 0) : t + 1])
            if (stalled[row][days - 1] & (troughs <= lowest + noise[row])).sum() >= 2:
                own[6] = lowest
    return found


@kernel
def _next_weekday(days: Ints, today: int) -> float:
    """Count the days to the next refill day of the week, or give NaN if there are no such days."""
    counts = np.zeros(7)
    for day in days[days > today - 7 * _WEEKS]:
        counts[(day - today - 1) % 7] += 1
    weeks = min((today - days[0] + 1) / 7, _WEEKS)
    kept = counts >= max(_SHARE_OF_WEEKS * weeks, _LEAST_WEEKS)
    if not kept.any() or counts[kept].sum() < _ON_SCHEDULE * counts.sum():
        return np.nan
    return float(np.argmax(kept) + 1)


@kernel
def _next_interval(days: Ints, today: int) -> float:
    """Count the days to the end of a fixed interval, or give NaN if there is none or it is over."""
    if len(days) <= _LEAST_INTERVALS:
        return np.nan
    latest = days[-_REFILLS:]
    intervals = latest[1:] - latest[:-1]
    usual = np.median(intervals)
    due_in = np.round(days[-1] + usual - today)
    steady = np.abs(intervals - usual).max() <= _INTERVAL_SLACK * usual
    return float(due_in) if steady and due_in >= 1 else np.nan
