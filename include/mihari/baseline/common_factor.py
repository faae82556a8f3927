"""Estimates the common factor: the move that peers share in a period, such as a quiet holiday.

It is a robust mean of the peers' errors, leaving the series itself out. Each series follows it as
far as it has followed such moves before. Its two nearest peers, those whose errors have correlated
most with its own, explain a move as far as both make it, so a fault in one of them excuses nothing.
"""

from dataclasses import dataclass

import numpy as np

from mihari.core.arrays import Floats, Ints
from mihari.core.elementary import or_zero
from mihari.core.kernels import across_series, inlined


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
    peers = errors[:reference_size]
    # NumPy sorts several times faster without NaN.
    order = np.argsort(np.where(np.isnan(peers), np.inf, peers), axis=0)
    moves = _moves(peers, variance[:reference_size], order)
    followed = _follow(errors, variance, moves, itself)
    return np.exp(followed, out=followed)


@across_series
def estimate_variance_inflation(deviations: Floats) -> Floats:
    """Measure how many times further apart than usual the middle half of peers lie, by period.

    A move that they all make together inflates nothing, so it is not hidden by this.
    """
    found = np.ones(len(deviations))
    for t in range(len(found)):
        known = deviations[t][~np.isnan(deviations[t])]
        if len(known) >= _LEAST_FOR_QUARTILES:
            gap = np.quantile(known, 0.75) - np.quantile(known, 0.25)
            found[t] = min(max(gap / _NORMAL_QUARTILE_GAP, 1.0), _MOST_INFLATION)
    return found


@across_series
def _moves(errors: Floats, variance: Floats, order: Ints) -> Floats:
    """Estimate the common move without each row in turn, then in a last row with all of them.

    `order` sorts each period's errors, with the unknown ones last.
    """
    periods, rows = errors.shape
    moves = np.zeros((periods, rows + 1))
    weight = np.empty(rows)
    pull = np.empty(rows)
    misfit = np.empty(rows)
    for t in range(periods):
        error = errors[t]
        known = 0
        for row in range(rows):
            # No series may outvote the rest, however steady it is.
            weight[row] = 0.0 if np.isnan(error[row]) else 1 / (variance[t, row] + 0.15**2)
            known += not np.isnan(error[row])
        if known <= _LEAST_PEERS:
            continue
        weights = weight.sum()
        middle = error[order[t, np.searchsorted(np.cumsum(weight[order[t]]), weights / 2)]]
        for row in range(rows):
            reach = 1.5 / np.sqrt(weight[row])
            gap = or_zero(error[row] - middle)
            pull[row] = weight[row] * (middle + min(max(gap, -reach), reach))
            misfit[row] = min(weight[row] * gap**2, _MOST_MISFIT)
        pulls = pull.sum()
        misfits = misfit.sum()
        for row in range(rows):
            others = (misfits - misfit[row]) / (known - (weight[row] > 0))
            moves[t, row] = _discounted(pulls - pull[row], weights - weight[row], others)
        moves[t, rows] = _discounted(pulls, weights, misfits / known)
    return moves


@inlined
def _discounted(pull: float, weight: float, misfit: float) -> float:
    """Take the weighted mean, shrunk to nothing where chance alone would explain it.

    Peers that disagree by more than their noise, a `misfit` above 1, leave more to chance.
    """
    move = pull / weight
    return move * move**2 / (move**2 + max(misfit, 1.0) / weight)


@across_series
def _follow(errors: Floats, variance: Floats, moves: Floats, itself: Ints) -> Floats:
    """Scale each move by the series' loading: the slope of its errors on earlier moves."""
    followed = np.empty(errors.shape)
    together = np.zeros(len(itself))
    alone = np.zeros(len(itself))
    move = np.zeros(len(itself))
    peers = np.flatnonzero(itself >= 0)
    for t in range(len(errors)):
        move[:] = moves[t, -1]
        for peer in peers:
            move[peer] = moves[t, itself[peer]]
        for row in range(len(move)):
            slope = min(max((together[row] + 4) / (alone[row] + 4), 0.0), 1.5)
            followed[t, row] = slope * move[row]
            per_deviation = 1 / np.sqrt(variance[t, row])
            x = min(max(move[row] * per_deviation, -3.0), 3.0)
            rest = (errors[t, row] - slope * move[row]) * per_deviation
            y = slope * x + min(max(rest, -2.0), 2.0)
            if not np.isnan(errors[t, row]):
                together[row] = together[row] * _LOADING_MEMORY + x * y
                alone[row] = alone[row] * _LOADING_MEMORY + x * x
    return followed


def nearest_peer_factors(errors: Floats, variance: Floats, peers: Peers) -> Floats:
    """Compute the factor on each baseline that its two nearest peers agree on."""
    if peers.reference_size < 3:
        return np.ones_like(errors)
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
