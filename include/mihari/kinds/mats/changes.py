"""Finds the drops and refills in one mat's readings, without those taken while a hand was at it.

Each change is measured from the last accepted level, so that a slow drain adds up however often
it is read. The level is itself a reading, and two readings of one weight may differ by twice the
mat's error. Only a larger difference is a change, so noise alone never makes one. Nothing here
looks past the end of a reading's own day, so a finished day never changes.
"""

import numpy as np

from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.kernels import kernel

# A box is off when the mat reads at most this many times its error. An empty load cell drifts.
OFF_ERRORS = 5.0
# A change that is undone within this many seconds was a hand, not stock.
MOMENT = 900.0
# Readings this close together can catch a box on its way on or off.
_HANDLING = 120.0
# Closer than this, even a steady fall is a hand letting go.
_LETTING_GO = 10.0
# The share of a mat's largest drop that is remembered a day later.
_DAILY_MEMORY = 0.97


@kernel
def at_rest(times: Floats, weights: Floats, days: Ints, error: float) -> Bools:
    """Mark all readings but those that differ from both neighbours, moments from the next.

    A steady drain does that too, and is kept. A day's last reading has nothing to confirm it, so a
    change that it shows waits for the next day if the mat is read that often.
    """
    rest = np.ones(len(times), np.bool_)
    for i in range(len(times)):
        step_in = weights[i] - weights[i - 1] if i else np.inf
        if weights[i] <= OFF_ERRORS * error or abs(step_in) <= 2 * error:
            continue
        if i + 1 == len(times) or days[i + 1] != days[i]:
            rest[i] = i == 0 or times[i] - times[i - 1] > _HANDLING
            continue
        step_out = weights[i + 1] - weights[i]
        wait = times[i + 1] - times[i]
        draining = step_in < 0 and step_out < 0 and weights[i + 1] > OFF_ERRORS * error
        rest[i] = abs(step_out) <= 2 * error or wait > (_LETTING_GO if draining else _HANDLING)
    return rest


@kernel
def press_ends(times: Floats, weights: Floats, days: Ints, i: int, ceiling: float) -> int:
    """Find the reading at which the rise at `i` is back under `ceiling`, or `i` if it lasts.

    On a mat that is read often, a rise in the last moment of a day waits for the next day.
    """
    later = i + 1
    while later < len(times) and days[later] == days[i]:
        if times[later] - times[i] > MOMENT:
            return i
        if weights[later] <= ceiling:
            return later
        later += 1
    return later if later > i + 1 else i


@kernel
def dip_ends(
    times: Floats, weights: Floats, days: Ints, i: int, ceiling: float, noise: float
) -> int:
    """Find the reading at which the drop at `i` is taken back, as by a tilted box, or else `i`.

    The next change must come within a moment, and be a rise that stays under `ceiling`.
    """
    for later in range(i + 1, len(times)):
        if times[later] - times[i] > MOMENT or days[later] != days[i]:
            break
        if abs(weights[later] - weights[i]) > noise:
            return later if weights[i] < weights[later] <= ceiling else i
    return i


@kernel
def level_changes(
    times: Floats, weights: Floats, days: Ints, error: float
) -> tuple[Floats, Floats]:
    """Find each reading's change of level in grams, and the time since which it came about.

    Both are NaN for a reading that is passed over. The first has a change of zero since itself.
    """
    change, since = np.full((2, len(times)), np.nan)
    noise = 2 * error
    level = np.nan
    largest_drop = 0.0
    last = resume = 0
    for i in range(len(times)):
        if i == 0:
            level = weights[0]
            change[0] = 0.0
            since[0] = times[0]
            continue
        if i < resume:
            continue
        began = times[last]
        base = level
        if change[last] > 0 and _was_pressed(
            level - change[last], level, weights[i], times[i] - began, largest_drop, noise
        ):
            began = since[last]
            base = level - change[last]
        elif weights[i] > level + noise:
            resume = press_ends(times, weights, days, i, level + noise)
        elif weights[i] < level - noise:
            resume = dip_ends(times, weights, days, i, level + noise, noise)
        if i < resume:
            continue
        if base != level and days[last] == days[i]:
            change[last] = since[last] = np.nan
        level = weights[i] if abs(weights[i] - base) > noise else base
        change[i] = level - base
        since[i] = began
        largest_drop = max(largest_drop * _DAILY_MEMORY ** (days[i] - days[last]), -change[i])
        last = i
    return change, since


@kernel
def _was_pressed(
    before: float, peak: float, weight: float, elapsed: float, largest_drop: float, noise: float
) -> bool:
    """Tell whether a rise seen in one reading only was a press, now that the next is back down.

    The other story is a refill that was all used up by the next reading. It stands unless the
    mat is just where it was, there was no time for that, or the mat is never drained so fast.
    """
    if weight > before + noise:
        return False
    return weight >= before - noise or elapsed <= MOMENT or peak - weight > 2 * largest_drop
