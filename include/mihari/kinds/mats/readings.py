"""One mat's readings to its daily use.

Use is measured from the last accepted level, so that a slow drain adds up however often it is
read. It is booked on the day of the reading that shows it, and a finished day never changes.

An interval with a refill hides its use. A day's `coverage` is therefore the share of a usual
day's use that its measured intervals span, by the mat's own pattern over the hours of the day.
"""

import numpy as np

from mihari.arrays import Floats, Ints, kernel

USE, COVERAGE, WEIGHT, OFF_SINCE, REFILL = range(5)

# A box is off when the mat reads at most this many times its error.
OFF_ERRORS = 3.0
# A change that is undone within this many seconds was a hand, not stock.
MOMENT = 900.0
# A longer interval is a gap, and its use is spread over all of it.
GAP = 36 * 3600.0

_HOUR = 3600.0
_PATTERN_MEMORY = 0.97


@kernel
def daily_use(times: Floats, weights: Floats, days: Ints, edges: Floats, error: float) -> Floats:
    """Rows USE to REFILL by days. `times` are sorted seconds, and `edges` those of midnights."""
    out = np.full((5, len(edges) - 1), np.nan)
    used_by_hour, hours_seen = np.zeros(24), np.zeros(24)
    pattern = np.full(24, 1 / 24)
    level = seen_at = off_since = np.nan
    # The level before a rise that no later reading has confirmed yet.
    before_rise = np.nan
    largest_drop = 0.0
    for i in range(len(times)):
        time, weight, day = times[i], weights[i], days[i]
        midnight = edges[day]
        if i == 0 or day != days[i - 1]:
            out[USE, day] = out[COVERAGE, day] = out[REFILL, day] = 0.0
            _refresh_pattern(pattern, used_by_hour, hours_seen)
            largest_drop *= _PATTERN_MEMORY
        if weight <= OFF_ERRORS * error:
            off_since = time if np.isnan(off_since) else off_since
            out[OFF_SINCE, day], out[WEIGHT, day] = off_since, max(weight, 0.0)
            continue
        out[OFF_SINCE, day] = off_since = np.nan
        if abs(weight - level) > error and _is_undone(times, weights, days, i, level, error):
            continue
        out[WEIGHT, day] = weight
        if _was_pressed(before_rise, level, weight, time - seen_at, largest_drop, error):
            if seen_at >= midnight:
                out[REFILL, day] -= level - before_rise
            level = before_rise
        before_rise = np.nan
        if np.isnan(level):
            level = weight
        elif weight > level + 2 * error:
            out[REFILL, day] += weight - level
            before_rise, level = level, weight
        else:
            drop = level - weight if weight < level - error else 0.0
            level -= drop
            begin, end = (seen_at - midnight) / _HOUR, (time - midnight) / _HOUR
            covered = _share(pattern, begin, end)
            if time - seen_at > GAP:
                today = _share(pattern, 0.0, end)
                drop, covered = drop * today / covered, today
            else:
                _learn_pattern(used_by_hour, hours_seen, pattern, begin, end, drop / covered)
            out[USE, day] += drop
            out[COVERAGE, day] += covered
            largest_drop = max(largest_drop, drop)
        seen_at = time
    return out


@kernel
def _is_undone(
    times: Floats, weights: Floats, days: Ints, i: int, level: float, error: float
) -> bool:
    """Whether the mat is back at `level` a moment after reading `i`, on the same day."""
    for later in range(i + 1, len(times)):
        if times[later] - times[i] > MOMENT or days[later] != days[i]:
            break
        if abs(weights[later] - level) <= error:
            return True
    return False


@kernel
def _was_pressed(
    before: float, peak: float, weight: float, elapsed: float, largest_drop: float, error: float
) -> bool:
    """Whether a rise seen in one reading only was a press, now that the next is back down.

    The other story is a refill that was all used up by the next reading. It stands unless the
    mat is just where it was, there was no time for that, or the mat is never drained so fast.
    """
    if not weight <= before + 2 * error:
        return False
    return weight >= before - 2 * error or elapsed <= MOMENT or peak - weight > 2 * largest_drop


@kernel
def _overlap(hour: int, begin: float, end: float) -> float:
    return min(end, hour + 1.0) - max(begin, float(hour))


@kernel
def _share(pattern: Floats, begin: float, end: float) -> float:
    """The share of a usual day's use between two times, in hours from a midnight."""
    share = 1e-9
    for hour in range(int(np.floor(begin)), int(np.ceil(end))):
        share += pattern[hour % 24] * _overlap(hour, begin, end)
    return share


@kernel
def _learn_pattern(
    used: Floats, seen: Floats, pattern: Floats, begin: float, end: float, daily_rate: float
) -> None:
    for hour in range(int(np.floor(begin)), int(np.ceil(end))):
        overlap = _overlap(hour, begin, end)
        used[hour % 24] += daily_rate * pattern[hour % 24] * overlap
        seen[hour % 24] += overlap


@kernel
def _refresh_pattern(pattern: Floats, used: Floats, seen: Floats) -> None:
    """Each hour's share of use so far, with a little of an even day so that none is zero."""
    if used.sum() > 0:
        even = used.sum() / seen.sum()
        pattern[:] = (used + 0.3 * even) / (seen + 0.3)
        pattern /= pattern.sum()
    used *= _PATTERN_MEMORY
    seen *= _PATTERN_MEMORY
