"""Converts a raw score to tail log-odds: the log odds against a healthy period scoring as high."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import log_expit, logit, ndtri_exp

from mihari.core.arrays import Floats

_SHARES = np.array([0.99, 0.8, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005, 0.0025])
# A share is measured only if this many periods lie beyond it.
_LEAST_BEYOND = 10


class Calibration(NamedTuple):
    """Maps log odds to tail log-odds, linearly between measured points."""

    scores: Floats
    tail_odds: Floats

    @classmethod
    def fit(cls, history: Floats, faults: Floats, faulty: float) -> Self:
        """Fit to the log odds of a history that holds unlabelled faults, and of known faults.

        Of the periods in history that score like faults, the share `faulty` is taken to be faults.
        """
        ordered = np.sort(history)
        beyond = _healthy_share_beyond(ordered, np.sort(faults), faulty)
        shares = _SHARES[len(history) * _SHARES >= _LEAST_BEYOND]
        scores, first = np.unique(ordered[np.searchsorted(-beyond, -shares)], return_index=True)
        return cls(scores, -logit(shares[first]))

    def tail_log_odds(self, score: Floats) -> Floats:
        """Beyond the measured points, go by the bound that exp(-x) of health has log odds x."""
        outside = score - np.clip(score, self.scores[0], self.scores[-1])
        return np.asarray(np.interp(score, self.scores, self.tail_odds) + outside)


def as_deviate(tail_log_odds: Floats) -> Floats:
    """Convert tail log-odds to the normal deviate that is as rare. It never saturates.

    >>> as_deviate(np.log([1, 99, 1e300])).round(2)
    array([ 0.  ,  2.33, 37.05])
    """
    return np.asarray(-np.sign(tail_log_odds) * ndtri_exp(log_expit(-np.abs(tail_log_odds))) + 0.0)


def _healthy_share_beyond(history: Floats, faults: Floats, faulty: float) -> Floats:
    """Estimate the share of healthy periods above each score of history. Both come sorted.

    The faults' share of history is read where few healthy periods reach.
    """
    of_history = 1 - np.arange(1, len(history) + 1) / len(history)
    of_faults = 1 - np.searchsorted(faults, history, side="right") / len(faults)
    clear = np.mean(history > np.quantile(faults, 2 / 3))
    share = min(faulty * 3 * clear, 0.2)
    healthy = np.maximum((of_history - share * of_faults) / (1 - share), of_history / 4)
    return np.maximum.accumulate(healthy[::-1])[::-1]
