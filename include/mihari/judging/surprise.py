"""The general surprise score: how far out a period is, by the detectors together."""

import numpy as np

from mihari.arrays import Floats
from mihari.detectors.series.registry import SERIES_DETECTORS
from mihari.detectors.series.seasonal_count import seasonal_count
from mihari.expectation.evidence import Evidence
from mihari.judging.families import FamilyScores

_CONSENSUS_WEIGHT = 0.25


def departure(evidence: Evidence) -> Floats:
    return np.where(evidence.judged, seasonal_count(evidence).score, np.nan)


def surprise(evidence: Evidence, scores: dict[str, FamilyScores]) -> Floats:
    """Mostly the departure from the expectation, partly the median of the series detectors.

    The median counts only up to twice the departure. So detectors whose windows still hold an
    old fault cannot raise an alert on a period that is as expected.
    """
    departed = departure(evidence)
    voices = [
        detector.deviations(scores[detector.family][name].score)
        for name, detector in SERIES_DETECTORS.items()
        if detector.family in scores
    ] or [departed]
    median = np.median(np.where(np.isnan(voices), departed, voices), axis=0)
    consensus = np.minimum(median, 2 * departed)
    return np.asarray(departed + _CONSENSUS_WEIGHT * (consensus - departed))
