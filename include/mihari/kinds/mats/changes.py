"""One mat's readings, with its box on, to drops and refills.

Each change is measured from the last accepted level, so that a slow drain adds up however often
it is read. The level is itself a reading, and two readings of one weight may differ by twice the
mat's error. Only a larger difference is a change, so noise alone never makes one.
"""

import numpy as np

from mihari.arrays import Floats, Ints, kernel
from mihari.kinds.mats.handling import MOMENT, dip_ends, press_ends

_DAILY_MEMORY = 0.97


@kernel
def level_changes(
    times: Floats, weights: Floats, days: Ints, error: float
) -> tuple[Floats, Floats]:
    """For each reading, the change of level and the time since which it came about.

    Both are NaN for a reading that is passed over. The first has a change of zero since itself.
    """
    change, since = np.full((2, len(times)), np.nan)
    noise, level, largest_drop = 2 * error, np.nan, 0.0
    last = resume = 0
    for i in range(len(times)):
        if i == 0:
            level, change[0], since[0] = weights[0], 0.0, times[0]
            continue
        if i < resume:
            continue
        began, base = times[last], level
        if change[last] > 0 and _was_pressed(
            level - change[last], level, weights[i], times[i] - began, largest_drop, noise
        ):
            began, base = since[last], level - change[last]
        elif weights[i] > level + noise:
            resume = press_ends(times, weights, days, i, level + noise)
        elif weights[i] < level - noise:
            resume = dip_ends(times, weights, days, i, level + noise, noise)
        if i < resume:
            continue
        if base != level and days[last] == days[i]:
            change[last] = since[last] = np.nan
        level = weights[i] if abs(weights[i] - base) > noise else base
        change[i], since[i] = level - base, began
        largest_drop = max(largest_drop * _DAILY_MEMORY ** (days[i] - days[last]), -change[i])
        last = i
    return change, since


@kernel
def _was_pressed(
    before: float, peak: float, weight: float, elapsed: float, largest_drop: float, noise: float
) -> bool:
    """Whether a rise seen in one reading only was a press, now that the next is back down.

    The other story is a refill that was all used up by the next reading. It stands unless the
    mat is just where it was, there was no time for that, or the mat is never drained so fast.
    """
    if weight > before + noise:
        return False
    return weight >= before - noise or elapsed <= MOMENT or peak - weight > 2 * largest_drop
