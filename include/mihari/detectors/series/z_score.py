"""The z-score: |x − mean| / standard deviation of the window before, flagged above 3.

It catches a sudden spike or dip. It misses one that rides on a trend, and is dulled for as long
as an earlier outlier stays in the window.

>>> z_score(Traces.plain([9, 11] * 5 + [20], window=28)).score[0, -1].round(2)
np.float64(9.49)
"""

import numpy as np

from mihari.detectors.series.scores import Scores, Traces
from mihari.trailing import trailing_moments


def z_score(traces: Traces) -> Scores:
    count, mean, deviation = trailing_moments(traces.values, traces.window, traces.start)
    return Scores.above(np.abs(traces.latest - mean) / traces.floored(deviation, count), 3.0)
