"""The move that a series shares with its two closest siblings, such as the mats of one shop.

Twins are found from the data: the two in the pool whose errors have gone most with the series' own.
They excuse a move only as far as both make it, so a fault in one twin excuses nothing.
"""

import numpy as np

from mihari.arrays import Floats
from mihari.expectation.siblings import Siblings

_LEAST_PERIODS = 21
# A correlation must be this many standard errors above zero.
_SIGNIFICANCE = 2.5


def twin_factors(errors: Floats, variance: Floats, siblings: Siblings) -> Floats:
    """The factor on each expectation, from log errors and their variances."""
    pool, settled, itself = siblings.pool, siblings.settled, siblings.itself
    if pool < 3:
        return np.ones(errors.shape)
    # A drill's copy has the twins of its original.
    real, source = np.unique(
        np.where(itself < 0, np.arange(len(itself)), itself), return_inverse=True
    )
    past = np.clip(errors[real, :settled] / np.sqrt(variance[real, :settled]), -3, 3)
    known = (~np.isnan(past)).astype(float)
    past = np.nan_to_num(past)
    squares = (past**2 @ known[:pool].T) * (known @ past[:pool].T ** 2)
    together = known @ known[:pool].T
    correlation = past @ past[:pool].T / np.sqrt(squares + 1e-9)
    strength = np.where(together >= _LEAST_PERIODS, correlation * np.sqrt(together), 0)
    np.fill_diagonal(strength, 0)
    twins = np.argsort(-strength, axis=1, kind="stable")[:, :2]
    alike = np.take_along_axis(strength, twins, axis=1).min(axis=1) > _SIGNIFICANCE
    first, second = np.nan_to_num(errors[twins.T])
    agreed = np.clip(0, np.minimum(first, second), np.maximum(first, second))
    return np.asarray(np.exp(agreed * alike[:, None])[source])
