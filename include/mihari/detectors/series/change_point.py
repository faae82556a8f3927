"""Scores by a two-sided CUSUM of the residuals, flagged above 5.

Each period adds its residual less half a deviation, and the sum never goes below zero. It
catches a small shift that lasts, and is slow on a single spike. Earlier periods carry over three
deviations at most, and the sum restarts when a period is nearer to normal than to the shift, so
it lets go as soon as a fault ends.

The level in `mihari.baseline` runs a stricter CUSUM of its own. That one dates the shifts
after which baselines forget the past; the sum here restarts at those too.

>>> residuals = np.array([[0, 0, 2, 2, 2, 2, 0.0]])
>>> change_point(residuals, np.zeros((1, 7), bool), start=0).score
array([[0. , 0. , 1.5, 3. , 4.5, 6. , 0. ]])
"""

import numpy as np

from mihari.core.arrays import Bools, Floats
from mihari.core.kernels import across_series
from mihari.detectors.series.inputs import Scores, SeriesInputs, strongest

_SLACK = 0.5
_CARRIED = 3.0


def change_point(residuals: Floats, changed: Bools, start: int) -> Scores:
    return Scores.above(_cusums(residuals, changed, start).max(axis=0), 5.0)


@across_series
def _cusums(residuals: Floats, changed: Bools, start: int) -> Floats:
    """Compute the sum of rises and that of falls."""
    sums = np.empty((2, max(len(residuals) - start, 1), residuals.shape[1]))
    for side in range(2):
        carried = np.zeros(residuals.shape[1])
        periods = np.zeros(residuals.shape[1])
        for t in range(len(residuals)):
            # What is written before `start` is written over.
            found = sums[side, max(t - start, 0)]
            for row in range(len(carried)):
                z = -residuals[t, row] if side else residuals[t, row]
                nearer_normal = z < (carried[row] / periods[row] + _SLACK) / 2
                ended = changed[t, row] | ((carried[row] > 5) & nearer_normal)
                before = 0.0 if ended else carried[row]
                length = 0.0 if ended else periods[row]
                found[row] = max(before + z - _SLACK, 0.0)
                after = max(before + min(z, _CARRIED) - _SLACK, 0.0)
                carried[row] = before if np.isnan(z) else after
                periods[row] = length if np.isnan(z) else (length + 1) * (after > 0)
    return sums[:, : len(residuals) - start]


def detect(inputs: SeriesInputs) -> Scores:
    start = inputs.baselines.start
    return strongest(
        change_point(one.residual, one.levels.changed, start) for one in inputs.baselines.by_signal
    )


def as_deviations(score: Floats) -> Floats:
    return np.sqrt(2 * score)
