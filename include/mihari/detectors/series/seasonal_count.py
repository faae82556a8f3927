"""The expectation itself: the strongest departure of any signal, in deviations; flag above 3.

It knows the level, the weekday, the move shared by sibling series and the noise of small counts,
and adds evidence up over days. So it catches no conversions where twelve were due, and a
week of slightly too few. It misses a drift that is slower than its level adapts.
"""

import numpy as np

from mihari.detectors.series.scores import Scores
from mihari.expectation.evidence import Evidence


def seasonal_count(evidence: Evidence) -> Scores:
    departures = [
        concern * stretch.deviation
        for expectation, pair in zip(evidence.expectations, evidence.stretches, strict=True)
        for concern, stretch in zip(expectation.signal.traits.concern, pair, strict=True)
    ]
    return Scores.above(np.fmax.reduce(departures), 3.0)
