"""Scores the squared Mahalanobis distance of a series' residuals, flagged at χ²'s 99% point.

It catches signals that break step, such as cost rising while clicks do not, even when each is
within its own band. With one signal it adds little to the residual.

The covariance is that of the series' earlier residuals. To be robust, each earlier period counts
for no more than one at chi-square's 97.5% point. It is shrunk towards the identity, since
ratios of the same counts are nearly collinear and histories are short.
"""

import numpy as np
from scipy.special import chdtri

from mihari.core.arrays import Floats
from mihari.core.kernels import kernel
from mihari.detectors.series.inputs import LEAST_HISTORY, Scores, SeriesInputs

PRIOR_PERIODS = 14.0


def mahalanobis(residuals: Floats, window: int, start: int) -> Scores:
    """Score residuals of (signals, series, periods). A missing signal is left out."""
    first = max(start - window, 0)
    by_cell = np.ascontiguousarray(np.moveaxis(residuals[:, :, first:], 0, -1))
    squared = _distances(by_cell, float(chdtri(len(residuals), 0.025)), window, start - first)
    signals = (~np.isnan(residuals[:, :, start:])).sum(axis=0)
    limits = chdtri(np.maximum(np.arange(len(residuals) + 1), 1), 0.01)
    return Scores.above(squared, limits[signals])


@kernel
def _distances(residuals: Floats, reach: float, window: int, start: int) -> Floats:
    rows, periods, signals = residuals.shape
    squared = np.full((rows, periods - start), np.nan)
    products = np.empty((signals, signals))
    for row in range(rows):
        products[:] = 0.0
        n = 0
        for t in range(periods):
            if t >= start and n >= LEAST_HISTORY:
                squared[row, t - start] = _squared_distance(residuals[row, t], products, n)
            n += _add(products, residuals[row, t], reach, 1.0)
            if t >= window:
                n -= _add(products, residuals[row, t - window], reach, -1.0)
    return squared


@kernel
def _add(products: Floats, residual: Floats, reach: float, sign: float) -> bool:
    """Add a period to the sums of products, or take it out. False if it has no residuals."""
    length = 0.0
    known = False
    for value in residual:
        if not np.isnan(value):
            length += value**2
            known = True
    weight = sign * reach / max(length, reach)
    for i in range(len(residual)):
        for j in range(i + 1):
            if not np.isnan(residual[i] * residual[j]):
                products[i, j] += weight * residual[i] * residual[j]
    return known


@kernel
def _squared_distance(residual: Floats, products: Floats, n: int) -> float:
    """Solve by a Cholesky factor and forward substitution, row by row, over the known signals."""
    known = np.flatnonzero(~np.isnan(residual))
    factor = np.zeros((len(known), len(known)))
    solved = np.zeros(len(known))
    for i in range(len(known)):
        rest = residual[known[i]]
        for j in range(i + 1):
            entry = (products[known[i], known[j]] + PRIOR_PERIODS * (i == j)) / (n + PRIOR_PERIODS)
            for k in range(j):
                entry -= factor[i, k] * factor[j, k]
            factor[i, j] = np.sqrt(entry) if i == j else entry / factor[j, j]
            rest -= factor[i, j] * solved[j]
        solved[i] = rest / factor[i, i]
    return float((solved**2).sum()) if len(known) else np.nan


def detect(inputs: SeriesInputs) -> Scores:
    return mahalanobis(inputs.baselines.residuals, 2 * inputs.window, inputs.baselines.start)


as_deviations = np.sqrt
