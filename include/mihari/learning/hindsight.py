"""Faults that nobody labelled, found with the days after them.

History holds real faults. A model that took them for normal would learn to ignore their like.
Training has an advantage over judging: it knows what happened next. A large departure that
came back was probably a fault. One that stayed was probably a decision, such as a new budget.
"""

import numpy as np

from mihari.arrays import Floats, kernel
from mihari.expectation.evidence import Evidence

_AFTER = 4


def excursions(evidence: Evidence) -> Floats:
    """For each cell, the deviation of the largest departure that covers it and came back."""
    found = np.zeros(evidence.age.shape)
    for expectation, pair in zip(evidence.expectations, evidence.stretches, strict=True):
        signal = expectation.signal
        amount = signal.amount - expectation.offset
        for stretch in pair:
            _mark(
                *(found, stretch.deviation, stretch.periods, amount, expectation.scale),
                *(expectation.levels.level, signal.traits.counted),
            )
    return found


@kernel
def _mark(
    found: Floats,
    deviation: Floats,
    periods: Floats,
    amount: Floats,
    scale: Floats,
    level: Floats,
    counted: bool,
) -> None:
    for row in range(amount.shape[0]):
        for t in range(amount.shape[1]):
            if deviation[row, t] > 2:
                first = t - int(periods[row, t]) + 1
                during = _rate(amount[row, first : t + 1], scale[row, first : t + 1], counted)
                later = slice(t + 1, t + 1 + _AFTER)
                after = _rate(amount[row, later], scale[row, later], counted)
                before = np.sqrt(level[row, first]) if counted else level[row, first]
                if abs(after - before) < abs(during - before) / 2:
                    for u in range(first, t + 1):
                        found[row, u] = max(found[row, u], deviation[row, t])


@kernel
def _rate(amount: Floats, scale: Floats, counted: bool) -> float:
    known = ~np.isnan(amount * scale)
    rate = amount[known].sum() / scale[known].sum()
    return float(np.sqrt(rate) if counted else rate)
