"""Finds what one mat's readings show so far: drops that are sure, and spells with the box off.

The daily run sees how each movement ended. Here the next reading is yet to come, so whatever may
still turn out to be a hand is left out until it has.
"""

from typing import NamedTuple

import numpy as np

from mihari.core.arrays import Bools, Floats
from mihari.core.kernels import kernel
from mihari.kinds.mats.changes import MOMENT, OFF_ERRORS, at_rest, level_changes
from mihari.kinds.mats.scale_faults import find_glitches, find_zeroings

HOUR = 3600.0
# Enough readings with the box on to know a level from a press.
_LEAD_IN = 4


class Seen(NamedTuple):
    """Holds what the readings of one day show."""

    # In seconds: the first reading with the box on, lead-in included, the day's last, its drops.
    first: float
    latest: float
    drop_times: Floats
    # The day's drops and the time that its readings cover, in hours since its midnight.
    drops: Floats
    used: float
    measured_from: float
    measured_to: float
    in_doubt: bool
    # The spells off that became overdue on this day.
    overdue: Floats
    # Whether the box is still off, and when that became overdue, or else zero.
    off: bool
    off_overdue: float
    # Whether the scale is zeroed under load, so that it does not show the weight.
    zeroed: bool


@kernel
def seen_on(
    times: Floats,
    weights: Floats,
    start: float,
    end: float,
    error: float,
    settle: float,
    grace: float,
) -> Seen:
    """Find the drops and spells off from `start` to `end`. Times are seconds, weights grams."""
    # The first moments of the next day settle what the last ones of this day left in doubt.
    last = np.searchsorted(times, end + 2 * MOMENT)
    weights, glitch, zeroed = _mended(times[:last], weights[:last], error)
    own = slice(_lead_in(times[:last], weights, error, start), last)
    times = times[own]
    weights = weights[own]
    found, in_doubt = _drops(times, weights, glitch[own], error, settle)
    found = found[(found[:, 1] >= start) & (found[:, 1] < end)]
    when = found[:, 1].copy()
    found[:, :2] = (found[:, :2] - start) / HOUR
    spells = _spells_off(times, weights, error, grace)
    overdue = spells[(spells[:, 1] >= start) & (spells[:, 1] < end) & ~np.isnan(spells[:, 2])]
    count = np.searchsorted(times, end)
    on = weights > OFF_ERRORS * error
    first = times[np.argmax(on)] if on.any() else np.inf
    latest = times[count - 1] if count else -np.inf
    before = times[max(int(np.searchsorted(times, start)) - 1, 0)] if count else start
    off = len(on) > 0 and not on[-1]
    off_overdue = spells[-1, 1] if off and not np.isnan(spells[-1, 1]) else 0.0
    since = (before - start) / HOUR
    until = (latest - start) / HOUR
    used = found[:, 2].sum()
    return Seen(
        first, latest, when, found, used, since, until, in_doubt, overdue, off, off_overdue, zeroed
    )


@kernel
def _mended(times: Floats, weights: Floats, error: float) -> tuple[Floats, Bools, bool]:
    """Give back the load that a scale took for zero, and mark glitches, as the daily run does.

    Also tell whether its zero is still shifted. All readings count as one day, so the latest is
    the one that may wait for confirmation.
    """
    one_day = np.zeros(len(times), np.int64)
    rest = at_rest(times, weights, one_day, error)
    shifted = np.zeros(len(times), np.bool_)
    tare = np.zeros(len(times))
    shifted[rest], tare[rest] = find_zeroings(weights[rest], one_day[rest], error)
    is_on = (weights > OFF_ERRORS * error) | shifted
    loads = weights + np.cumsum(tare)
    on = np.flatnonzero(rest & is_on)
    glitch = np.zeros(len(times), np.bool_)
    glitch[on] = find_glitches(loads[on], one_day[on], error)
    if shifted.any():
        # The load is not known if it was zeroed before these readings, and any will do for drops.
        loads += max(OFF_ERRORS * error + 1 - loads[is_on].min(), 0.0)
    return np.where(is_on, loads, weights), glitch, bool(shifted[rest][-1:].any())


@kernel
def _lead_in(times: Floats, weights: Floats, error: float, start: float) -> int:
    """Find the first reading that is needed to follow the level from `start` on."""
    first = min(int(np.searchsorted(times, start)), len(times) - 1)
    on = 0
    while first > 0 and (on < _LEAD_IN or times[first] > start - 2 * MOMENT):
        first -= 1
        on += weights[first] > OFF_ERRORS * error
    return max(first, 0)


@kernel
def _drops(
    times: Floats, weights: Floats, glitch: Bools, error: float, settle: float
) -> tuple[Floats, bool]:
    """List drops as rows of since, when and grams, and tell if a later one is still in doubt.

    A rise may have been a press. So the drop straight after it counts only from the level before
    the rise, and so does the next drop if it goes all the way back.
    """
    one_day = np.zeros(len(times), np.int64)
    is_on = weights > OFF_ERRORS * error
    on = np.flatnonzero(at_rest(times, weights, one_day, error) & is_on & ~glitch)
    clock = times[on]
    load = weights[on]
    change, since = level_changes(clock, load, one_day[: len(on)], error)
    found = np.empty((len(on), 3))
    count = 0
    level = np.nan
    risen = still_risen = 0.0
    for i in range(len(on)):
        if np.isnan(change[i]):
            continue
        grams = -change[i] - (still_risen if -change[i] > still_risen - 2 * error else 0) - risen
        if grams > 2 * error and not _refilled(clock, load, i, load[i] + grams):
            wait = settle if is_on[on[i] - 1] else MOMENT
            if _read_often(times, on[i]) and clock[-1] - clock[i] < max(wait, 1):
                return found[:count], True
            found[count, 0] = since[i]
            found[count, 1] = clock[i]
            found[count, 2] = grams
            count += 1
        still_risen = max(risen + change[i], 0.0) if change[i] < 0 else 0.0
        risen = risen + change[i] if change[i] > 0 else 0.0
        level = load[i]
    return found[:count], len(times) > 0 and is_on[-1] and weights[-1] < level - 2 * error


@kernel
def _read_often(times: Floats, i: int) -> bool:
    return bool(times[i] - times[i - 1] <= MOMENT)


@kernel
def _refilled(times: Floats, weights: Floats, i: int, before: float) -> bool:
    """Tell whether the mat soon holds more than before, as when a box is emptied to be filled."""
    end = np.searchsorted(times, times[i] + MOMENT, side="right")
    return bool(end > i + 2 and min(weights[end - 2], weights[end - 1]) > before)


@kernel
def _spells_off(times: Floats, weights: Floats, error: float, grace: float) -> Floats:
    """List the spells with the box off, as rows of start, when overdue and the last weight.

    Only a reading can show that a box is still off, so a silence never makes it overdue. That
    time is NaN for a spell within the grace, and so is the weight if the box was never seen.
    """
    found = np.empty((len(times) // 2 + 1, 3))
    count = 0
    for i in range(len(times)):
        if weights[i] > OFF_ERRORS * error:
            continue
        if i == 0 or weights[i - 1] > OFF_ERRORS * error:
            found[count, 0] = times[i]
            found[count, 1] = np.nan
            found[count, 2] = _last_at_rest(weights[:i], error)
            count += 1
        if np.isnan(found[count - 1, 1]) and times[i] - found[count - 1, 0] >= grace:
            found[count - 1, 1] = times[i]
    return found[:count]


@kernel
def _last_at_rest(weights: Floats, error: float) -> float:
    """Take the median of the last three, since the very last may have caught the box moving."""
    if len(weights) < 3:
        return weights[-1] if len(weights) else np.nan
    a = weights[-3]
    b = weights[-2]
    c = weights[-1]
    middle = max(min(a, b), min(max(a, b), c))
    return float(middle if middle > OFF_ERRORS * error else c)
