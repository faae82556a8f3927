"""Finds the days on which a series keeps departing from its weekday pattern.

Paydays and month ends do, and so does a weekday whose schedule has changed, until the pattern has
caught up. As on a holiday, anything from a usual day to the recurring one is then expected.
"""

from functools import lru_cache

import numpy as np

from mihari.core.arrays import Bools, Floats, Ints, marked_cells
from mihari.core.kernels import across_series, kernel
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
        return np.zeros_like(scale)
    is_count = signal.spec.is_count
    rate = np.empty((len(scale), len(periods) + _AROUND + 1), order="F")
    rate[:, len(periods) :] = np.nan
    np.divide(signal.net_of(offset), scale, out=rate[:, : len(periods)])
    level = trailing_quantile(rate, 0.5, 2 * _AROUND + 1, _AROUND + 1)
    gaps = _gaps(rate, level, scale, signal.unit, is_count)
    typical = trailing_quantile(np.abs(gaps), 0.5, _NOISE_DAYS, 0)
    found = _departures(
        deviations=_in_deviations(gaps, typical, signal.unit, is_count),
        rate=rate,
        level=level,
        season=scale / signal.exposure if is_count else offset,
        occasions=_occasions(periods),
        is_count=is_count,
    )
    if signal.spec.pauses:
        found[marked_cells(_days_off(signal))] = -1.0
    return found


@across_series
def _gaps(rate: Floats, level: Floats, scale: Floats, unit: Floats, is_count: bool) -> Floats:
    """Set each rate against its level. Counts are compared on the scale of roots."""
    gaps = np.empty(level.shape)
    for t in range(len(gaps)):
        for row in range(level.shape[1]):
            roots = np.sqrt(rate[t, row]) - np.sqrt(level[t, row])
            size = np.sqrt(scale[t, row] / unit[t, row])
            gaps[t, row] = roots * size if is_count else rate[t, row] - level[t, row]
    return gaps


@across_series
def _in_deviations(gaps: Floats, typical: Floats, unit: Floats, is_count: bool) -> Floats:
    """Divide gaps by their noise, in place. The root of a count has a noise of a half at least."""
    for t in range(len(gaps)):
        for row in range(gaps.shape[1]):
            gaps[t, row] /= np.maximum(1.48 * typical[t, row], 0.5 if is_count else unit[t, row])
    return gaps


def _days_off(signal: Signal) -> Bools:
    """Mark the weekdays that were empty in the last three weeks, while the rest were not."""
    counts = signal.amount / signal.unit
    running = trailing_means(counts, 6, 0)[1] >= _LEAST_COUNTS
    votes = ((counts == 0) & running, ~np.isnan(counts))
    off, known = (np.zeros_like(counts, np.uint8) for _ in votes)
    for back in (7, 14, 21):
        off[:, back:] += votes[0][:, :-back]
        known[:, back:] += votes[1][:, :-back]
    # A new series has only two weeks behind it.
    return np.asarray((off >= 2) & (off == known))


@lru_cache(maxsize=8)
def _occasions(periods: Periods) -> Ints:
    """List each day's earlier occasions as (days, occasions, schedules), with -1 for none.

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
    positions: Ints = (np.stack(schedules, axis=2) - days[0]).astype(np.int64)
    return np.maximum(positions, -1)


@across_series
def _departures(
    deviations: Floats, rate: Floats, level: Floats, season: Floats, occasions: Ints, is_count: bool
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
            if u >= 0 and sign * deviations[u, row] > _CLEAR:
                # The weekday pattern has since learned a part of a weekly departure.
                then = season[u if schedule == 0 else t, row]
                now = season[t, row]
                if is_count:
                    size = rate[u, row] / level[u, row] if level[u, row] > 0 else np.nan
                    seen[n] = size * then / now - 1
                else:
                    seen[n] = rate[u, row] - level[u, row] + then - now
                n += 1
        departure = _MARGIN * np.median(seen[:n])
        if sign * departure > abs(found[t, row]):
            found[t, row] = max(departure, -1.0) if is_count else departure
    return found


@kernel
def _candidates(deviations: Floats, occasions: Ints) -> list[tuple[int, int, int]]:
    """List each day, schedule and row with two clear occasions or more. Few have that."""
    # The spare last day stands for an occasion that there is not.
    clear = np.zeros((len(deviations) + 1, deviations.shape[1]), np.uint8)
    for t in range(len(deviations)):
        for row in range(deviations.shape[1]):
            clear[t, row] = abs(deviations[t, row]) > _CLEAR
    count = np.empty(deviations.shape[1], np.uint8)
    found = []
    for t, schedule in np.ndindex(occasions.shape[:2]):
        first, second, third, fourth = occasions[t, schedule]
        if max(first, second) >= 0:
            for row in range(len(count)):
                count[row] = clear[first, row] + clear[second, row]
                count[row] += clear[third, row] + clear[fourth, row]
            for chosen in np.flatnonzero(count >= 2):
                found.append((t, schedule, int(chosen)))
    return found


@kernel
def _direction(deviations: Floats, row: int, occasions: Ints, t: int, schedule: int) -> int:
    """Tell whether a schedule's occasions rose (1), fell (-1) or did neither (0)."""
    rises = falls = gross = 0
    for i in range(_OCCASIONS):
        u = occasions[t, schedule, i]
        z = deviations[u, row] if u >= 0 else 0.0
        rises += z > _CLEAR
        falls += z < -_CLEAR
        if i < 2 and schedule > 0:
            gross += int(z > _GROSS) - int(z < -_GROSS)
    return int(rises >= 3 or gross == 2) - int(falls >= 3 or gross == -2)
