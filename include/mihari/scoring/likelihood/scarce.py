"""Computes the likelihood ratio of a fault in a scarce count, such as conversions, over days.

The count is negative binomial about a factor times its level as the run began. In health that
factor is near 1 but may drift. In a fault it is what the kind's faults make it. So three days
of nothing on a small campaign outweigh a sure but slight dip on a large one.
"""

import numpy as np
from scipy.special import stdtr

from mihari.baseline.signal import Baseline
from mihari.core.arrays import Floats, Ints
from mihari.core.elementary import exp, log, or_zero
from mihari.core.kernels import across_series, kernel

_FACTORS = np.array(
    [1e-3, 1 / 8, 1 / 5.5, 1 / 4, 1 / 2.8, 1 / 2, 1 / 1.5, 1 / 1.2, 1, 1.2, 1.5, 2, 3]
)
_EDGES = (np.log(_FACTORS[1:]) + np.log(_FACTORS[:-1])) / 2
# The log of a healthy factor is Student's t, with this width and degrees of freedom.
_DRIFT = 0.25
_DOF = 4
_HEALTHY = np.diff(stdtr(_DOF, _EDGES / _DRIFT), prepend=0, append=1)
# A fault's most periods, and the probability that it goes on for one more.
_LONGEST = 8
_GOES_ON = 0.8
# Half of a series' dispersion is drift, and the rest is noise from day to day.
_NOISE_SHARE = 0.5
_LEAST_NOISE = 0.05
# Even a series that never converts might.
_LEAST_MEAN = 0.02


def scarce_ratios(
    views: list[Baseline], cells: tuple[Ints, Ints], shifts: Floats, priors: Floats
) -> Floats:
    """Compute log likelihood ratios, as (rows of `priors`, cells).

    `views` expect the same count from different exposures, and are averaged.
    """
    periods = cells[1][:, None] + np.arange(1 - _LONGEST, 1)
    recent = cells[0][:, None], periods.clip(0)
    level = _geometric_mean([view.levels.level[recent] for view in views])
    scale = _geometric_mean([view.scale[recent] for view in views])
    dispersion = _geometric_mean([view.dispersion[recent] for view in views])
    count = np.where(periods >= 0, views[0].signal.amount[recent], np.nan)
    shape = 1 / (_NOISE_SHARE * dispersion + _LEAST_NOISE)
    faulty = np.column_stack([_faulty(shifts, c) for c in priors])
    return _summed(count, level, scale, shape, faulty).T


def one_period_ratios(baseline: Baseline, cells: tuple[Ints, Ints], shifts: Floats) -> Floats:
    """Compute the log likelihood of each shift over that of none, as (cells, shifts)."""
    mean = baseline.expected[cells] + _LEAST_MEAN
    shape = 1 / (baseline.dispersion[cells] + 2 * _LEAST_NOISE)
    return _shift_ratios(baseline.signal.amount[cells], mean, shape, shifts)


@across_series
def _shift_ratios(count: Floats, mean: Floats, shape: Floats, shifts: Floats) -> Floats:
    ratios = np.empty((len(shifts), len(count)))
    for effect, shift in enumerate(shifts):
        factor = np.exp(shift)
        for cell in range(len(count)):
            grown = log((shape[cell] + factor * mean[cell]) / (shape[cell] + mean[cell]))
            ratios[effect, cell] = or_zero(
                count[cell] * shift - (count[cell] + shape[cell]) * grown
            )
    return ratios


def _geometric_mean(values: list[Floats]) -> Floats:
    return np.asarray(np.prod(values, axis=0) ** (1 / len(values)))


def _faulty(shifts: Floats, priors: Floats) -> Floats:
    """Weigh each factor in a fault. One further from 1 is never less telling than a nearer one."""
    telling = np.bincount(np.searchsorted(_EDGES, shifts), priors, len(_FACTORS)) / _HEALTHY
    falls = telling[_FACTORS < 1][::-1]
    rises = telling[_FACTORS >= 1]
    ordered = np.maximum.accumulate(falls)[::-1], np.maximum.accumulate(rises)
    return np.asarray(np.concatenate(ordered) * _HEALTHY)


@across_series
def _summed(count: Floats, level: Floats, scale: Floats, shape: Floats, faulty: Floats) -> Floats:
    """Sum the ratios over every period in which a run may have begun.

    It sees (periods, cells), and `faulty` as (priors, factors).
    """
    cells = count.shape[1]
    ratios = np.zeros((len(faulty), cells))
    fits = np.empty((len(_FACTORS), cells))
    for first in range(_LONGEST):
        best = np.full(cells, -np.inf)
        for i, factor in enumerate(_FACTORS):
            fit = fits[i]
            fit[:] = 0.0
            log_factor = np.log(factor)
            for t in range(first, _LONGEST):
                for cell in range(cells):
                    y = count[t, cell]
                    k = shape[first, cell]
                    mean = level[first, cell] * scale[t, cell] + _LEAST_MEAN
                    term = y * log_factor - (y + k) * log(k + factor * mean)
                    fit[cell] += 0.0 if np.isnan(y * scale[t, cell]) else term
            for cell in range(cells):
                best[cell] = max(best[cell], fit[cell])
        for i in range(len(_FACTORS)):
            for cell in range(cells):
                fits[i, cell] = exp(fits[i, cell] - best[cell])
        healthy = _weighted(fits, _HEALTHY)
        known = count[first] * scale[first] * count[-1] * scale[-1] * level[first]
        for prior in range(len(faulty)):
            ratio = _GOES_ON ** (_LONGEST - 1 - first) * _weighted(fits, faulty[prior]) / healthy
            ratios[prior] += np.where(np.isnan(known), 0.0, ratio)
    return np.log(ratios)


@kernel
def _weighted(likelihoods: Floats, weights: Floats) -> Floats:
    sums = np.zeros(likelihoods.shape[1])
    for i, weight in enumerate(weights):
        for cell in range(len(sums)):
            sums[cell] += weight * likelihoods[i, cell]
    return sums
