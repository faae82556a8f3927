"""Which readings show the stock, and which were taken while a hand was at the mat.

Readings are one mat's, in order and seconds apart. Nothing here looks past the end of a
reading's own day, so a finished day never changes.
"""

import numpy as np

from mihari.arrays import Bools, Floats, Ints, kernel

# A box is off when the mat reads at most this many times its error. An empty load cell drifts.
OFF_ERRORS = 5.0
# A change that is undone within this many seconds was a hand, not stock.
MOMENT = 900.0
# Readings this close together can catch a box on its way on or off.
_HANDLING = 120.0
# Closer than this, even a steady fall is a hand letting go.
_LETTING_GO = 10.0


@kernel
def at_rest(times: Floats, weights: Floats, days: Ints, error: float) -> Bools:
    """False for a reading that differs from both of its neighbours, moments from the next.

    A steady drain does that too, and is kept. A day's last reading has nothing to vouch for it,
    so a change that it shows waits for the next day if the mat is read that often.
    """
    rest = np.ones(len(times), np.bool_)
    for i in range(len(times)):
        step_in = weights[i] - weights[i - 1] if i else np.inf
        if weights[i] <= OFF_ERRORS * error or abs(step_in) <= 2 * error:
            continue
        if i + 1 == len(times) or days[i + 1] != days[i]:
            rest[i] = i == 0 or times[i] - times[i - 1] > _HANDLING
            continue
        step_out, wait = weights[i + 1] - weights[i], times[i + 1] - times[i]
        draining = step_in < 0 and step_out < 0 and weights[i + 1] > OFF_ERRORS * error
        rest[i] = abs(step_out) <= 2 * error or wait > (_LETTING_GO if draining else _HANDLING)
    return rest


@kernel
def press_ends(times: Floats, weights: Floats, days: Ints, i: int, ceiling: float) -> int:
    """The reading at which the rise at `i` is back under `ceiling`, or `i` if it lasts a moment.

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
    """The reading at which the drop at `i` is taken back, as when a box is tilted, or else `i`.

    The next change must come within a moment, and be a rise that stays under `ceiling`.
    """
    for later in range(i + 1, len(times)):
        if times[later] - times[i] > MOMENT or days[later] != days[i]:
            break
        if abs(weights[later] - weights[i]) > noise:
            return later if weights[i] < weights[later] <= ceiling else i
    return i
