"""Books one mat's changes of level by the day.

An interval with a refill hides its use. A day's coverage is therefore the share of a usual day's
use that its measured intervals span, by the mat's own pattern over the hours of the day.
"""

import numpy as np

from mihari.core.arrays import Floats, Ints
from mihari.core.kernels import kernel

# A longer interval is a gap, and its use is spread over all of it.
GAP = 36 * 3600.0

_HOUR = 3600.0
_PATTERN_MEMORY = 0.97


@kernel
def use_by_day(
    since: Floats, times: Floats, drops: Floats, days: Ints, edges: Floats
) -> tuple[Floats, Floats, Floats, Floats]:
    """Total each day's use, coverage, coverage carried over from earlier days, and use by hour.

    Each interval, none with a refill, counts on its last day.
    """
    use, coverage, carried = np.zeros((3, len(edges) - 1))
    hours = np.zeros((len(edges) - 1, 24))
    used_by_hour, hours_seen = np.zeros((2, 24))
    pattern = np.full(24, 1 / 24)
    for i in range(len(times)):
        day = days[i]
        drop = drops[i]
        if i and day != days[i - 1]:
            _refresh_pattern(pattern, used_by_hour, hours_seen)
        begin = (since[i] - edges[day]) / _HOUR
        end = (times[i] - edges[day]) / _HOUR
        covered = _share(pattern, begin, end)
        if times[i] - since[i] > GAP:
            today = _share(pattern, 0.0, end)
            drop = drop * today / covered
            covered = today
            carried[day] += today
        else:
            carried[day] += _share(pattern, begin, 0.0) if begin < 0 else 0.0
            _learn_pattern(used_by_hour, hours_seen, pattern, begin, end, drop / covered)
        use[day] += drop
        coverage[day] += covered
        if drop > 0:
            _book_by_hour(hours[day], drop, max(begin, end - 24), end)
    return use, coverage, carried, hours


@kernel
def _book_by_hour(hours: Floats, drop: float, begin: float, end: float) -> None:
    for hour in range(int(np.floor(begin)), int(np.ceil(end))):
        hours[hour % 24] += drop * _overlap(hour, begin, end) / (end - begin)


@kernel
def _overlap(hour: int, begin: float, end: float) -> float:
    return min(end, hour + 1.0) - max(begin, float(hour))


@kernel
def _share(pattern: Floats, begin: float, end: float) -> float:
    """Sum the share of a usual day's use between two times, in hours from a midnight."""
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
    """Update each hour's share of use, with a little of an even day so that none is zero."""
    if used.sum() > 0:
        even = used.sum() / seen.sum()
        pattern[:] = (used + 0.3 * even) / (seen + 0.3)
        pattern /= pattern.sum()
    used *= _PATTERN_MEMORY
    seen *= _PATTERN_MEMORY
