"""The odds of a fault in a scarce count, such as conversions, added up over days.

The count is negative binomial about a factor times its level as the run began. In health that
factor is near 1 but may drift. In a fault it is what the kind's faults make it. So three days
of nothing on a small campaign outweigh a sure but slight dip on a large one.
"""

import numpy as np
from scipy.special import stdtr

from mihari.arrays import Floats, Ints, kernel
from mihari.expectation.expect import Expectation

_FACTORS = np.array(
    [1e-3, 1 / 8, 1 / 5.5, 1 / 4, 1 / 2.8, 1 / 2, 1 / 1.5, 1 / 1.2, 1, 1.2, 1.5, 2, 3]
)
_EDGES = (np.log(_FACTORS[1:]) + np.log(_FACTORS[:-1])) / 2
# The log of a healthy factor is Student's t, with this width and freedom.
_DRIFT, _FREEDOM = 0.25, 4
_HEALTHY = np.diff(stdtr(_FREEDOM, _EDGES / _DRIFT), prepend=0, append=1)
_LONGEST, _GOES_ON = 8, 0.8
# Half of a series' spread is drift, and the rest is noise from day to day.
_NOISE_SHARE, _LEAST_NOISE = 0.5, 0.05
# Even a series that never converts might.
_LEAST_MEAN = 0.02


def scarce_odds(
    views: list[Expectation], cells: tuple[Ints, Ints], shifts: Floats, chances: Floats
) -> Floats:
    """Log odds for each row of `chances`.

    `views` expect the same count from different exposures, and are averaged.
    """
    periods = cells[1][:, None] + np.arange(1 - _LONGEST, 1)
    recent = cells[0][:, None], periods.clip(0)
    level, scale, spread = (
        _geometric_mean([values[recent] for values in each])
        for each in zip(*((e.levels.level, e.scale, e.spread) for e in views), strict=True)
    )
    count = np.where(periods >= 0, views[0].signal.amount[recent], np.nan)
    shape = 1 / (_NOISE_SHARE * spread + _LEAST_NOISE)
    return _summed(count, level, scale, shape, np.stack([_faulty(shifts, c) for c in chances]))


def one_period_odds(e: Expectation, cells: tuple[Ints, Ints], shifts: Floats) -> Floats:
    """The log likelihood of each shift over that of none, cells by shifts."""
    count, mean = e.signal.amount[cells][:, None], e.expected[cells][:, None] + _LEAST_MEAN
    shape = 1 / (e.spread[cells][:, None] + 2 * _LEAST_NOISE)
    grown = np.log((shape + np.exp(shifts) * mean) / (shape + mean))
    return np.nan_to_num(count * shifts - (count + shape) * grown)


def _geometric_mean(values: list[Floats]) -> Floats:
    return np.asarray(np.prod(values, axis=0) ** (1 / len(values)))


def _faulty(shifts: Floats, chances: Floats) -> Floats:
    """The chance of each factor. One further from 1 is never less telling than a nearer one."""
    telling = np.bincount(np.searchsorted(_EDGES, shifts), chances, len(_FACTORS)) / _HEALTHY
    falls, rises = telling[_FACTORS < 1][::-1], telling[_FACTORS >= 1]
    ordered = np.maximum.accumulate(falls)[::-1], np.maximum.accumulate(rises)
    return np.asarray(np.concatenate(ordered) * _HEALTHY)


@kernel
def _summed(count: Floats, level: Floats, scale: Floats, shape: Floats, faulty: Floats) -> Floats:
    """Each row is the latest periods of one cell. A run may have begun in any of them."""
    odds, log_factors = np.zeros((len(faulty), len(count))), np.log(_FACTORS)
    fit = np.empty(len(_FACTORS))
    for row in range(len(count)):
        known = ~np.isnan(count[row] * scale[row])
        for first in range(_LONGEST):
            if not (known[-1] and known[first]) or np.isnan(level[row, first]):
                continue
            fit[:], k = 0.0, shape[row, first]
            for t in range(first, _LONGEST):
                if known[t]:
                    y, mean = count[row, t], level[row, first] * scale[row, t] + _LEAST_MEAN
                    for i in range(len(fit)):
                        fit[i] += y * log_factors[i] - (y + k) * np.log(k + _FACTORS[i] * mean)
            likely = np.exp(fit - fit.max())
            ratio = np.sum(likely * faulty, axis=1) / np.sum(likely * _HEALTHY)
            odds[:, row] += _GOES_ON ** (_LONGEST - 1 - first) * ratio
    return np.log(odds)
