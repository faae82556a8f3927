"""Estimates the common factor: the move that peers share in a period, such as a quiet holiday.

It is a robust mean of the peers' errors, leaving the series itself out. Each series follows it as
far as it has followed such moves before. Its two nearest peers, those whose errors have correlated
most with its own, explain a move as far as both make it, so a fault in one of them excuses nothing.
"""

from dataclasses import dataclass

import numpy as np

from mihari.core.arrays import Floats, Ints, kernel
from mihari.core.rolling import column_quantile


@dataclass(frozen=True)
class Peers:
    # The first this many rows are the reference sample, whose patterns all rows borrow.
    reference_size: int
    # Each row's own place in that sample, or -1. No series is its own peer.
    itself: Ints
    # Nearest peers are chosen from the periods before this one.
    settled: int


# The common factor: the peers it takes, its loadings' decay, and the cap on a squared error.
_LEAST_PEERS = 3
_LOADING_MEMORY = 0.98
_MOST_MISFIT = 36.0
# Variance inflation: the peers it takes, a normal interquartile range, and its cap.
_LEAST_FOR_QUARTILES = 12
_NORMAL_QUARTILE_GAP = 1.35
_MOST_INFLATION = 3.0
# Nearest peers: the periods in common, and the standard errors, that a correlation takes.
_LEAST_PERIODS = 21
_SIGNIFICANCE = 2.5


def common_factors(errors: Floats, variance: Floats, reference_size: int, itself: Ints) -> Floats:
    """Compute the factor on each baseline, from log errors and variances: (series, periods).

    The first `reference_size` rows are the peers. `itself` is each row's place among them, or -1.
    """
    moves = _moves(errors[:reference_size], variance[:reference_size])
    return np.exp(_follow(errors, variance, moves[itself]))


@kernel
def estimate_variance_inflation(deviations: Floats) -> Floats:
    """Measure how many times further apart than usual the middle half of peers lie, by period.

    A move that they all make together inflates nothing, so it is not hidden by this.
    """
    found = np.ones(deviations.shape[1])
    for t in range(len(found)):
        known = np.sort(deviations[:, t][~np.isnan(deviations[:, t])]).reshape(-1, 1)
        n = len(known)
        if n >= _LEAST_FOR_QUARTILES:
            gap = column_quantile(known, 0, n, 0.75) - column_quantile(known, 0, n, 0.25)
            found[t] = min(max(gap / _NORMAL_QUARTILE_GAP, 1.0), _MOST_INFLATION)
    return found


@kernel
def _moves(errors: Floats, variance: Floats) -> Floats:
    """Estimate the common move without each row in turn, then in a last row with all of them."""
    rows, periods = errors.shape
    moves = np.zeros((rows + 1, periods))
    for t in range(periods):
        known = np.flatnonzero(~np.isnan(errors[:, t]))
        if len(known) <= _LEAST_PEERS:
            continue
        error = errors[known, t]
        # No series may outvote the rest, however steady it is.
        weight = 1 / (variance[known, t] + 0.15**2)
        order = np.argsort(error, kind="mergesort")
        middle = error[order[np.searchsorted(np.cumsum(weight[order]), weight.sum() / 2)]]
        reach = 1.5 / np.sqrt(weight)
        pull = weight * (middle + np.minimum(np.maximum(error - middle, -reach), reach))
        misfit = np.minimum(weight * (error - middle) ** 2, _MOST_MISFIT)
        pulls = pull.sum()
        weights = weight.sum()
        misfits = misfit.sum()
        moves[:, t] = _discounted(pulls, weights, misfits / len(known))
        for i, row in enumerate(known):
            others = (misfits - misfit[i]) / (len(known) - 1)
            moves[row, t] = _discounted(pulls - pull[i], weights - weight[i], others)
    return moves


@kernel
def _discounted(pull: float, weight: float, misfit: float) -> float:
    """Take the weighted mean, shrunk to nothing where chance alone would explain it.

    Peers that disagree by more than their noise, a `misfit` above 1, leave more to chance.
    """
    move = pull / weight
    return move * move**2 / (move**2 + max(misfit, 1.0) / weight)


@kernel
def _follow(errors: Floats, variance: Floats, moves: Floats) -> Floats:
    """Scale each move by the series' loading: the slope of its errors on earlier moves."""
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
                together = together * _LOADING_MEMORY + x * y
                alone = alone * _LOADING_MEMORY + x * x
    return followed


def nearest_peer_factors(errors: Floats, variance: Floats, peers: Peers) -> Floats:
    """Compute the factor on each baseline that its two nearest peers agree on."""
    if peers.reference_size < 3:
        return np.ones(errors.shape)
    # A drill's copy has the nearest peers of its original.
    originals = np.where(peers.itself < 0, np.arange(len(errors)), peers.itself)
    real, source = np.unique(originals, return_inverse=True)
    sample = slice(peers.reference_size)
    z = np.clip(errors[real, : peers.settled] / np.sqrt(variance[real, : peers.settled]), -3, 3)
    known = (~np.isnan(z)).astype(float)
    z = np.nan_to_num(z)
    squares = (z**2 @ known[sample].T) * (known @ z[sample].T ** 2)
    together = known @ known[sample].T
    correlation = z @ z[sample].T / np.sqrt(squares + 1e-9)
    strength = np.where(together >= _LEAST_PERIODS, correlation * np.sqrt(together), 0)
    np.fill_diagonal(strength, 0)
    nearest_peers = np.argsort(-strength, axis=1, kind="stable")[:, :2]
    alike = np.take_along_axis(strength, nearest_peers, axis=1).min(axis=1) > _SIGNIFICANCE
    first, second = np.nan_to_num(errors[nearest_peers.T])
    agreed = np.clip(0, np.minimum(first, second), np.maximum(first, second))
    return np.asarray(np.exp(agreed * alike[:, None])[source])
