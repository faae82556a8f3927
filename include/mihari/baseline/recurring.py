"""Finds the days on which a series keeps departing from its weekday pattern.

Paydays and month ends do, and so does a weekday whose schedule has changed, until the pattern has
caught up. As on a holiday, anything from a usual day to the recurring one is then expected.
"""

from functools import lru_cache

import numpy as np

from mihari.core.arrays import Bools, Floats, Ints, divide, kernel
from mihari.core.periods import Periods
from mihari.core.rolling import trailing_means, trailing_quantile
from mihari.core.signals import Signal

# A departure recurs if it was seen, in standard deviations, on three of the last four occasions.
_OCCASIONS = 4
_CLEAR = 3.0
# On a day of the month, the last two are enough if both were this far out.
_GROSS = 6.0
# Occasions differ, so a departure may be this many times the typical one.
_MARGIN = 1.25
# Each day is compared with this many on either side, which are all past a week later.
_AROUND = 6
_NOISE_DAYS = 28
# With fewer counts a day, an empty day may be chance.
_LEAST_COUNTS = 3.0


def recurring_departures(signal: Signal, scale: Floats, offset: Floats, periods: Periods) -> Floats:
    """Estimate how far each period may depart from the usual, as (series, periods).

    For a count that is a share of the usual, and otherwise an amount. It is 0 where nothing recurs,
    and at hourly grain, whose history is too short.
    """
    if periods.grain == "hour":
        return np.zeros(scale.shape)
    rate = (signal.amount - offset) / scale
    padded = np.pad(rate, ((0, 0), (0, _AROUND + 1)), constant_values=np.nan)
    level = trailing_quantile(padded, 0.5, 2 * _AROUND + 1, _AROUND + 1)
    if signal.spec.is_count:
        # On the scale of roots, count noise has a standard deviation of a half.
        gaps = np.sqrt(signal.amount / signal.unit) - np.sqrt(level * scale / signal.unit)
        least_noise: Floats | float = 0.5
        sizes = divide(rate, level)
        season = scale / signal.exposure
    else:
        gaps = rate - level
        least_noise = signal.unit
        sizes = gaps
        season = offset
    noise = np.maximum(1.48 * trailing_quantile(np.abs(gaps), 0.5, _NOISE_DAYS, 0), least_noise)
    found = _departures(gaps / noise, sizes, season, _occasions(periods), signal.spec.is_count)
    return np.where(_days_off(signal), -1.0, found) if signal.spec.pauses else found


def _days_off(signal: Signal) -> Bools:
    """Mark the weekdays that were empty in the last three weeks, while the rest were not."""
    counts = signal.amount / signal.unit
    running = trailing_means(counts, 6, 0)[1] >= _LEAST_COUNTS
    votes = np.pad([(counts == 0) & running, ~np.isnan(counts)], ((0, 0), (0, 0), (21, 0)))
    off, known = votes[..., :-21].astype(np.uint8) + votes[..., 7:-14] + votes[..., 14:-7]
    # A new series has only two weeks behind it.
    return np.asarray((off >= 2) & (off == known))


@lru_cache(maxsize=8)
def _occasions(periods: Periods) -> Ints:
    """List each day's earlier occasions as (days, schedules, occasions), with -1 for none.

    The first schedule is the weekday. The others are a day of the month: counted from its start or
    its end, or moved off a weekend to the working day before or after.
    """
    days = periods.dates.astype("M8[D]")[:, None]
    back = np.arange(1, _OCCASIONS + 1)
    # Still before the first day when it is moved off a weekend.
    never = days[0] - 7

    def months_before(day: np.ndarray) -> np.ndarray:
        month = day.astype("M8[M]")
        same = (month - back) + (day - month)
        return np.asarray(np.where(same.astype("M8[M]") == month - back, same, never))

    next_month = days.astype("M8[M]") + 1
    schedules = [days - 7 * back, months_before(days), (next_month - back) + (days - next_month)]
    for shift in range(3):
        for due, roll in ((days + shift, "backward"), (days - shift, "forward")):
            moved = np.busday_offset(months_before(due), 0, roll)  # type: ignore[call-overload]
            paid = np.busday_offset(due, 0, roll)  # type: ignore[call-overload]
            schedules.append(np.where(paid == days, moved, never))
    positions: Ints = (np.stack(schedules, axis=1) - days[0]).astype(np.int64)
    return np.maximum(positions, -1)


@kernel
def _departures(
    deviations: Floats, sizes: Floats, season: Floats, occasions: Ints, is_count: bool
) -> Floats:
    """Find the largest departure that recurs on any of a day's schedules."""
    found = np.zeros(deviations.shape)
    seen = np.empty(_OCCASIONS)
    for t, schedule, row in _candidates(deviations, occasions):
        sign = _direction(deviations, row, occasions, t, schedule)
        if sign == 0:
            continue
        n = 0
        for u in occasions[t, schedule]:
            if u >= 0 and sign * deviations[row, u] > _CLEAR:
                # The weekday pattern has since learned a part of a weekly departure.
                then = season[row, u if schedule == 0 else t]
                now = season[row, t]
                size = sizes[row, u]
                seen[n] = size * then / now - 1 if is_count else size + then - now
                n += 1
        departure = _MARGIN * np.median(seen[:n])
        if sign * departure > abs(found[row, t]):
            found[row, t] = max(departure, -1.0) if is_count else departure
    return found


@kernel
def _candidates(deviations: Floats, occasions: Ints) -> list[tuple[int, int, int]]:
    """List each day, schedule and row with two clear occasions or more. Few have that."""
    # The spare last day stands for an occasion that there is not.
    clear = np.zeros((deviations.shape[1] + 1, len(deviations)), np.uint8)
    clear[:-1] = (np.abs(deviations) > _CLEAR).T
    found = []
    for t, schedule in np.ndindex(occasions.shape[:2]):
        first, second, third, fourth = occasions[t, schedule]
        if max(first, second) >= 0:
            count = clear[first] + clear[second] + clear[third] + clear[fourth]
            for row in range(len(count)):
                if count[row] >= 2:
                    found.append((t, schedule, row))
    return found


@kernel
def _direction(deviations: Floats, row: int, occasions: Ints, t: int, schedule: int) -> int:
    """Tell whether a schedule's occasions rose (1), fell (-1) or did neither (0)."""
    rises = falls = gross = 0
    for i in range(_OCCASIONS):
        u = occasions[t, schedule, i]
        z = deviations[row, u] if u >= 0 else 0.0
        rises += z > _CLEAR
        falls += z < -_CLEAR
        if i < 2 and schedule > 0:
            gross += int(z > _GROSS) - int(z < -_GROSS)
    return int(rises >= 3 or gross == 2) - int(falls >= 3 or gross == -2)
