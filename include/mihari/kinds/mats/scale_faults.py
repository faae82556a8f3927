"""Recognises two faults of the scale itself: stray low readings, and a load taken for zero.

Nothing here looks past the end of a reading's own day, so a finished day never changes.
"""

import numpy as np

from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.kernels import kernel
from mihari.kinds.mats.changes import OFF_ERRORS

# A fall is sudden if it is this many times the mat's mean fall.
_SUDDEN = 4.0
# A glitch lasts at most this many readings, and all but this share of it comes back.
_LONGEST_GLITCH = 3
_NOT_RETURNED = 0.25
# Glitches are strays: a day has no more once it has this many, in a third of its readings so far.
_MANY_GLITCHES = 6
# Two glitches are alike if the shares of the weight that they lose are within this factor.
_ALIKE = 1.2
# An empty scale reads one value, so this many falls below zero show stock that is in use.
_FALLS_BELOW_ZERO = 2


@kernel
def find_glitches(weights: Floats, days: Ints, error: float) -> Bools:
    """Mark the sudden falls that the next readings of the day take back.

    Stock that is taken and then topped up to the mat's fullest looks the same, and is kept. Once
    a mat has glitched, a fall like that one needs less proof: any rise will do, and in a day's
    last reading it waits for the next day. So does a fall to exactly half, as a slipped bit gives.
    A first glitch that only the next day takes back has been counted, but shows what they are like.
    """
    glitch = np.zeros(len(weights), np.bool_)
    noise = 2 * error
    level = fullest = known_share = np.nan
    fallen = falls = 0.0
    risen = False
    for i in range(len(weights)):
        if glitch[i]:
            continue
        fall = level - weights[i]
        if fall > noise:
            end = _dip_end(weights, days, i, noise)
            alike = 1 / _ALIKE < fall / level / known_share < _ALIKE
            halved = abs(fall - weights[i]) <= 1.5 * noise
            # A fall waits only once: if the next day's reading shows it too, it is use.
            unconfirmed = _ends_day(days, i) and (days[i - 1] == days[i] or not glitch[i - 1])
            back = end if end > i or not _ends_day(days, i) else min(i + 1, len(weights) - 1)
            returns = back > i and -noise <= level - weights[back] <= _NOT_RETURNED * fall
            topped_up = weights[back] >= fullest - noise
            # Between two presses, it is the low reading that is true.
            pressed = risen and (_ends_day(days, end) or weights[end + 1] <= weights[i] + noise)
            sudden = fall * falls > _SUDDEN * fallen and not (pressed and end > i)
            if sudden and _are_strays(glitch[np.searchsorted(days, days[i]) : i]):
                if (alike and end > i) or ((alike or halved) and unconfirmed):
                    glitch[i : max(end, i + 1)] = True
                    continue
                if returns and not topped_up:
                    glitch[i:end] = True
                    known_share = fall / level
                    continue
            fallen += fall
            falls += 1
        risen = fall < -noise
        if not abs(fall) <= noise:
            level = weights[i]
        if not risen:
            fullest = np.fmax(fullest, level)
    return glitch


@kernel
def _are_strays(glitches: Bools) -> bool:
    return bool(glitches.sum() < max(_MANY_GLITCHES, len(glitches) / 3))


@kernel
def _dip_end(weights: Floats, days: Ints, i: int, noise: float) -> int:
    """Find the reading that soon rises from the one at `i`, on the same day, or else `i`."""
    for later in range(i + 1, min(i + 1 + _LONGEST_GLITCH, len(weights))):
        if days[later] == days[i] and weights[later] > weights[i] + noise:
            return later
    return i


@kernel
def _ends_day(days: Ints, i: int) -> bool:
    return bool(i + 1 == len(days) or days[i + 1] != days[i])


@kernel
def find_zeroings(weights: Floats, days: Ints, error: float) -> tuple[Bools, Floats]:
    """Mark the readings of a scale that is in use below zero, and give the load taken for zero.

    That load, in grams, stands at the reading where the scale was zeroed, and is 0 elsewhere. The
    mark goes back no further than the day that gives the proof, and lasts until the next sudden
    fall to zero.
    """
    shifted = np.zeros(len(weights), np.bool_)
    tare = np.zeros(len(weights))
    empty = OFF_ERRORS * error
    in_use = False
    # The spell of readings at or below zero: where it began, its lowest step and its falls.
    began = -1
    lowest = held = 0.0
    steps = 0
    fallen = falls = 0.0
    for i in range(len(weights)):
        fall = weights[i - 1] - weights[i] if i else 0.0
        to_zero = i > 0 and weights[i - 1] > empty >= weights[i]
        sudden = to_zero and fall * falls >= _SUDDEN * fallen
        if fall > 2 * error and not sudden:
            fallen += fall
            falls += 1
        if sudden and weights[i] >= -empty:
            in_use = False
        if weights[i] > empty:
            began = -1
        elif not in_use and began < 0:
            began = i
            lowest = weights[i]
            held = fall if sudden else 0.0
            steps = 0
        elif not in_use and weights[i] < min(lowest, 0.0) - empty:
            lowest = weights[i]
            steps += 1
            if steps == _FALLS_BELOW_ZERO:
                in_use = True
                shifted[max(began, np.searchsorted(days, days[i])) : i] = True
                tare[began] = held
        shifted[i] = in_use
    return shifted, tare
