"""The general surprise score: how far out a period is, by the detectors together."""

import numpy as np

from mihari.arrays import Floats
from mihari.detectors.series.registry import SERIES_DETECTORS
from mihari.detectors.series.seasonal_count import seasonal_count
from mihari.expectation.evidence import Evidence
from mihari.judging.families import FamilyScores

THRESHOLD = 4.0
_CONSENSUS_WEIGHT = 0.25


def surprise(evidence: Evidence, scores: dict[str, FamilyScores]) -> Floats:
    """Mostly the departure from the expectation, partly the median of the detectors.

    The median counts only up to twice the departure. So detectors whose windows still hold an
    old fault cannot raise an alert on a period that is as expected.
    """
    departure = np.where(evidence.judged, seasonal_count(evidence).score, np.nan)
    voices = [
        SERIES_DETECTORS[name].deviations(found.score)
        for family in scores.values()
        for name, found in family.items()
    ]
    median = np.median(np.where(np.isnan(voices), departure, voices), axis=0)
    consensus = np.minimum(median, 2 * departure)
    return np.asarray(departure + _CONSENSUS_WEIGHT * (consensus - departure))
