"""Tukey's fences: how many interquartile ranges a value lies outside the quartiles; flag above 1.5.

Earlier outliers do not dull it. It misses small lasting shifts, and flags about 0.7% of normal
values.

>>> iqr(Traces.plain([9, 11] * 5 + [20], window=28)).score[0, -1]
np.float64(4.5)
"""

import numpy as np

from mihari.detectors.series.scores import Scores, Traces
from mihari.trailing import trailing_moments, trailing_quantile

# The interquartile range of a normal distribution, in standard deviations.
NORMAL_RANGE = 1.349


def iqr(traces: Traces) -> Scores:
    window = traces.window, traces.start
    low, high = (trailing_quantile(traces.values, share, *window) for share in (0.25, 0.75))
    count, _, _ = trailing_moments(traces.values, *window)
    outside = np.maximum(np.maximum(low - traces.latest, traces.latest - high), 0)
    width = NORMAL_RANGE * traces.floored((high - low) / NORMAL_RANGE, count)
    return Scores.above(outside / width, 1.5)
