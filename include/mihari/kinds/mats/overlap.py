"""Finds where a mat's clock went back, so that two stretches of readings lie over each other."""

import numpy as np

from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.kernels import kernel

# An overlap is this many turns of direction in a row, over at least so many seconds.
_TURNS = 4
_SECONDS = 3600.0
# Two readings of an overlap take about as long as one usually does.
_MOST_INTERVALS = 1.25


@kernel
def overlapping_days(
    times: Floats, weights: Floats, days: Ints, error: float, off: float, lead_in: int
) -> Bools:
    """Mark the days whose readings come twice as fast as usual and jump between two levels.

    Readings are in order of time, in seconds and grams. A mat at `off` or below has no box on.
    The usual interval is the median of the `lead_in` days before.
    """
    found = np.zeros(days[-1] + 1, np.bool_)
    turns = 0
    for i in range(2, len(times)):
        step_in = weights[i - 1] - weights[i - 2]
        step_out = weights[i] - weights[i - 1]
        jumps = min(abs(step_in), abs(step_out)) > 2 * error and step_in * step_out < 0
        turns = turns + 1 if jumps and min(weights[i], weights[i - 1]) > off else 0
        if turns >= _TURNS and not found[days[i]]:
            before = times[
                np.searchsorted(days, days[i] - lead_in) : np.searchsorted(days, days[i])
            ]
            span = times[i] - times[i - turns - 1]
            if span >= _SECONDS and len(before) > _TURNS:
                usual = np.median(np.diff(before))
                found[days[i]] = 2 * span / (turns + 1) <= _MOST_INTERVALS * usual
    return found
