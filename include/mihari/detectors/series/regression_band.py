"""Scores the distance from a line through the window before, in deviations, flagged above 3.

It catches a spike on a rising or falling series, which a flat mean misses. It misses a slow
drift, because the line follows it.

>>> rising = [day + (-1) ** day for day in range(20)]
>>> regression_band(Deseasonalised.plain([*rising, 26], window=28)).flag[0, -1]
np.True_
"""

from typing import NamedTuple

import numpy as np

from mihari.core.arrays import Floats
from mihari.core.elementary import or_zero
from mihari.core.kernels import across_series, inlined
from mihari.detectors.series.inputs import Deseasonalised, Scores, on_each_signal


class Lines(NamedTuple):
    """Holds the least-squares line through the window before each period to be judged."""

    # How many values it rests on. With fewer than three, all is NaN.
    points: Floats
    # The line in that period, and its rise in a period.
    forecast: Floats
    slope: Floats


def regression_band(adjusted: Deseasonalised) -> Scores:
    lines = fit_lines(adjusted.values, adjusted.window, adjusted.start)
    squares = _squared_errors(adjusted.values, lines, adjusted.window, adjusted.start)
    deviation = adjusted.floored(np.sqrt(squares / (lines.points - 2)), lines.points)
    return Scores.above(np.abs(adjusted.latest - lines.forecast) / deviation, 3.0)


@across_series
def fit_lines(values: Floats, window: int, start: int) -> Lines:
    """Fit a line before each period from `start` on."""
    shape = len(values) - start, values.shape[1]
    lines = Lines(np.zeros(shape), np.zeros(shape), np.zeros(shape))
    for t in range(start, len(values)):
        count = lines.points[t - start]
        mean = np.zeros(len(count))
        across = np.zeros(len(count))
        centre = np.zeros(len(count))
        along = np.zeros(len(count))
        for u in range(max(0, t - window), t):
            for row in range(len(count)):
                known = not np.isnan(values[u, row])
                count[row] += known
                centre[row] += known * (u - t)
                mean[row] += or_zero(values[u, row])
        for row in range(len(count)):
            count[row] = count[row] if count[row] > 2 else np.nan
            centre[row] /= count[row]
            mean[row] /= count[row]
        for u in range(max(0, t - window), t):
            for row in range(len(count)):
                x = 0.0 if np.isnan(values[u, row]) else u - t - centre[row]
                across[row] += x * or_zero(values[u, row] - mean[row])
                along[row] += x * x
        for row in range(len(count)):
            slope = across[row] / along[row]
            lines.slope[t - start, row] = slope
            lines.forecast[t - start, row] = mean[row] - slope * centre[row]
    return lines


@inlined
def off_line(value: float, lines: Lines, period: int, row: int, back: int) -> float:
    """Measure a value against the line of a later period. A missing one is taken to lie on it."""
    return or_zero(value - lines.forecast[period, row] + back * lines.slope[period, row])


@across_series
def _squared_errors(values: Floats, lines: Lines, window: int, start: int) -> Floats:
    squares = np.zeros(lines.points.shape)
    for period in range(len(squares)):
        t = start + period
        for u in range(max(0, t - window), t):
            for row in range(values.shape[1]):
                squares[period, row] += off_line(values[u, row], lines, period, row, t - u) ** 2
    return squares


detect = on_each_signal(regression_band)
as_deviations = np.abs
