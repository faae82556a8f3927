"""The move that sibling series share in a period, such as a quiet holiday.

It is a robust mean of the siblings' errors, leaving the series itself out. Each series follows
it as far as it has followed such moves before.
"""

import numpy as np

from mihari.arrays import Floats, Ints, kernel
from mihari.trailing import quantile_of_sorted

_LEAST_SIBLINGS = 3
_MEMORY = 0.98
_MOST_MISFIT = 36.0
_LEAST_FOR_QUARTILES, _NORMAL_QUARTILE_GAP, _MOST_DISCORD = 12, 1.35, 3.0


def shared_factors(errors: Floats, variance: Floats, pool: int, itself: Ints) -> Floats:
    """The factor on each expectation, from log errors and their variances.

    The first `pool` rows are the siblings. `itself` is each row's place among them, or -1.
    """
    return np.exp(_follow(errors, variance, _moves(errors[:pool], variance[:pool])[itself]))


@kernel
def discord_of(deviations: Floats) -> Floats:
    """For each period, how many times further apart than usual the middle half of siblings lie.

    A move that they all make together is no discord, so it is not hidden by this.
    """
    found = np.ones(deviations.shape[1])
    for t in range(len(found)):
        known = np.sort(deviations[:, t][~np.isnan(deviations[:, t])])
        n = len(known)
        if n >= _LEAST_FOR_QUARTILES:
            gap = quantile_of_sorted(known, n, 0.75) - quantile_of_sorted(known, n, 0.25)
            found[t] = min(max(gap / _NORMAL_QUARTILE_GAP, 1.0), _MOST_DISCORD)
    return found


@kernel
def _moves(errors: Floats, variance: Floats) -> Floats:
    """The shared move without each row in turn, then in a last row with all of them."""
    rows, periods = errors.shape
    moves = np.zeros((rows + 1, periods))
    for t in range(periods):
        known = np.flatnonzero(~np.isnan(errors[:, t]))
        if len(known) <= _LEAST_SIBLINGS:
            continue
        error = errors[known, t]
        # No series may outvote the rest, however steady it is.
        weight = 1 / (variance[known, t] + 0.15**2)
        order = np.argsort(error, kind="mergesort")
        middle = error[order[np.searchsorted(np.cumsum(weight[order]), weight.sum() / 2)]]
        reach = 1.5 / np.sqrt(weight)
        pull = weight * (middle + np.minimum(np.maximum(error - middle, -reach), reach))
        misfit = np.minimum(weight * (error - middle) ** 2, _MOST_MISFIT)
        pulls, weights, misfits = pull.sum(), weight.sum(), misfit.sum()
        moves[:, t] = _discounted(pulls, weights, misfits / len(known))
        for i, row in enumerate(known):
            others = (misfits - misfit[i]) / (len(known) - 1)
            moves[row, t] = _discounted(pulls - pull[i], weights - weight[i], others)
    return moves


@kernel
def _discounted(pull: float, weight: float, misfit: float) -> float:
    """The weighted mean, shrunk to nothing where chance alone would explain it.

    Siblings that disagree by more than their noise, a `misfit` above 1, leave more to chance.
    """
    move = pull / weight
    return move * move**2 / (move**2 + max(misfit, 1.0) / weight)


@kernel
def _follow(errors: Floats, variance: Floats, moves: Floats) -> Floats:
    followed = np.empty(errors.shape)
    for row in range(errors.shape[0]):
        together = alone = 0.0
        for t in range(errors.shape[1]):
            move = moves[row, t]
            slope = min(max((together + 4) / (alone + 4), 0.0), 1.5)
            followed[row, t] = slope * move
            if not np.isnan(errors[row, t]):
                scale = np.sqrt(variance[row, t])
                x = min(max(move / scale, -3.0), 3.0)
                y = slope * x + min(max((errors[row, t] - slope * move) / scale, -2.0), 2.0)
                together, alone = together * _MEMORY + x * y, alone * _MEMORY + x * x
    return followed
