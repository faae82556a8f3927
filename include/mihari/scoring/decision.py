"""Decides from a verdict's score whether it alerts, and whether it leads a message.

A score is the normal deviate of the share of healthy series-days that would score as high.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from mihari.baseline.baselines import Baselines
from mihari.core.arrays import Bools, Floats
from mihari.detectors.series.seasonal_count import departure

# Scores are calibrated on a year of history, so their far tail can be out by about this factor.
_CAUTION = 2
# Noise is taken to be this many times wider than the baseline has it.
_NOISE_MARGIN = 1.5


def threshold(false_alarms_per_100: float, steps: Floats | float = 0) -> Floats:
    """Compute the score that alerts. Each step of feedback doubles or halves the false alarms.

    >>> threshold(1, np.array([-1, 0, 1])).round(2)
    array([2.58, 2.33, 2.05])
    """
    return np.asarray(-ndtri(np.minimum(false_alarms_per_100 / 100 * 2.0**steps, 0.4)))


def feedback_steps(baselines: Baselines, feedback: pd.DataFrame | None) -> Floats:
    """Lay out the net steps of feedback as (series, judged periods)."""
    days = baselines.periods.dates[baselines.start :]
    steps = np.zeros((len(baselines.panel.series), len(days)))
    if feedback is not None:
        for series, effective, net in feedback[["series", "effective", "steps"]].to_numpy():
            steps[np.ix_(baselines.panel.series == series, days >= effective)] = net
    return steps


def certainty(baselines: Baselines, score: Floats, anomalous: Bools) -> Floats:
    """Raise an alert's score to the deviate of noise alone going so far, if that is higher.

    History holds real upheavals, so among its days even a gross fault is only so rare. By its
    score alone, it could never stand out among a thousand series.
    """
    return np.where(anomalous, np.fmax(score, departure(baselines) / _NOISE_MARGIN), score)


def benjamini_hochberg(p_values: Floats, rate: float) -> Bools:
    """Mark the p-values that pass control of the false discovery rate. NaN is left out.

    >>> benjamini_hochberg(np.array([0.01, 0.09, np.nan, 0.5]), rate=0.1)
    array([ True, False, False, False])
    """
    ordered = np.sort(p_values[~np.isnan(p_values)])
    passing = ordered[ordered * len(ordered) <= rate * np.arange(1, len(ordered) + 1)]
    return np.asarray(p_values <= passing.max(initial=-1))


def passes_discovery_control(draft: pd.DataFrame, rate: float) -> Bools:
    """Mark the draft verdicts whose score alerts and passes the control in their period.

    A drill's copy is tested as if it alone replaced its original. Among the other copies, where
    faults abound, far weaker ones would pass.
    """
    anomalous = (draft["score"] > draft["threshold"]).to_numpy()
    copied = draft["copy"].to_numpy(bool) if "copy" in draft else np.zeros(len(draft), bool)
    p_values = _p_values(draft["certainty"].to_numpy(float), draft["steps"].to_numpy(float))
    series = draft["series"].to_numpy()
    passed = np.zeros(len(draft), bool)
    for rows in map(np.asarray, draft.groupby("time").indices.values()):
        real = rows[~copied[rows]]
        passed[real] = benjamini_hochberg(p_values[real], rate)
        for copy in rows[copied[rows] & anomalous[rows]]:
            others = real[series[real] != series[copy]]
            passed[copy] = benjamini_hochberg(p_values[np.append(others, copy)], rate)[-1]
    return passed & anomalous


def _p_values(certainties: Floats, steps: Floats) -> Floats:
    return np.asarray(np.minimum(_CAUTION * ndtr(-certainties) / 2.0**steps, 1))
