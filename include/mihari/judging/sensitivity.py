"""From a verdict's score to its alert flag, and to whether it leads a message.

A score is the normal deviate of the share of healthy series-days that would score as high.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from mihari.arrays import Bools, Floats
from mihari.judging.block import Block
from mihari.judging.surprise import departure

# Scores are calibrated on a year of history, so their far tail can be out by about this factor.
_CAUTION = 2
# Noise is taken to be this many times wider than the expectation has it.
_NOISE_MARGIN = 1.5


def threshold(false_alarms_per_100: float, steps: Floats | float = 0) -> Floats:
    """Each step of feedback doubles or halves the false alarms that a series is allowed.

    >>> threshold(1, np.array([-1, 0, 1])).round(2)
    array([2.58, 2.33, 2.05])
    """
    return np.asarray(-ndtri(np.minimum(false_alarms_per_100 / 100 * 2.0**steps, 0.4)))


def feedback_steps(block: Block, feedback: pd.DataFrame | None) -> Floats:
    """Each series' net steps in each period to be judged."""
    days = block.panel.periods.dates[block.start :]
    steps = np.zeros((len(block.panel.series), len(days)))
    if feedback is not None:
        for series, effective, net in feedback[["series", "effective", "steps"]].to_numpy():
            steps[np.ix_(block.panel.series == series, days >= effective)] = net
    return steps


def certainty(block: Block, score: Floats, anomalous: Bools) -> Floats:
    """The score, or for an alert the deviate of noise alone going so far, if that is higher.

    History holds real upheavals, so among its days even a gross fault is only so rare. By its
    score alone, it could never stand out among a thousand series.
    """
    return np.where(anomalous, np.fmax(score, departure(block.evidence) / _NOISE_MARGIN), score)


def discoveries(score: Floats, steps: Floats, rate: float) -> Bools:
    """The cells that pass Benjamini and Hochberg's control among the series of their period."""
    from statsmodels.stats.multitest import fdrcorrection  # Slow to import.

    chance = np.minimum(_CAUTION * ndtr(-score) / 2.0**steps, 1)
    passed = np.zeros(score.shape, bool)
    for period in np.flatnonzero((chance <= rate).any(axis=0)):
        judged = ~np.isnan(chance[:, period])
        passed[judged, period] = fdrcorrection(chance[judged, period], rate)[0]
    return passed
