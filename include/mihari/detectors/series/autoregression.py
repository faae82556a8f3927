"""Scores an autoregression's squared one-step error over its variance; flags at χ²'s 99% point.

The window's straight line is removed first. Coefficients come from the Yule-Walker equations,
with the order that has the lowest AIC. It catches a jump in a series that moves smoothly. It
misses the later days of a fault, which the first day predicts, and may flag the recovery.
"""

import numpy as np

from mihari.core.arrays import Floats, divide
from mihari.core.kernels import across_series
from mihari.detectors.series.inputs import Deseasonalised, Scores, on_each_signal
from mihari.detectors.series.regression_band import Lines, fit_lines, off_line

HIGHEST_ORDER = 7
VALUES_PER_COEFFICIENT = 7
_CHI_SQUARE_99 = 6.635


def autoregression(adjusted: Deseasonalised) -> Scores:
    lines = fit_lines(adjusted.values, adjusted.window, adjusted.start)
    covariances, latest = _autocovariances(adjusted.values, lines, adjusted.window, adjusted.start)
    step, variance = _best_steps(covariances, latest, lines.points)
    deviation = adjusted.floored(np.sqrt(variance), lines.points)
    return Scores.above(
        ((adjusted.latest - lines.forecast - step) / deviation) ** 2, _CHI_SQUARE_99
    )


@across_series
def _autocovariances(
    values: Floats, lines: Lines, window: int, start: int
) -> tuple[Floats, Floats]:
    """Give for each lag the autocovariance of what the line leaves, and that rest so far back."""
    window = min(window, len(values))
    lags = min(HIGHEST_ORDER, window // VALUES_PER_COEFFICIENT) + 1
    periods, rows = lines.points.shape
    covariances = np.zeros((lags, periods, rows))
    latest = np.zeros((lags, periods, rows))
    rest = np.empty((window, rows))
    for period in range(periods):
        t = start + period
        length = min(window, t)
        for back in range(1, length + 1):
            for row in range(rows):
                rest[back - 1, row] = off_line(values[t - back, row], lines, period, row, back)
        for lag in range(min(lags, length + 1)):
            sums = covariances[lag, period]
            for x in range(lag, length):
                for row in range(rows):
                    sums[row] += rest[x, row] * rest[x - lag, row]
            for row in range(rows):
                sums[row] /= lines.points[period, row]
                latest[lag, period, row] = rest[lag - 1, row] if lag else 0.0
    return covariances, latest


def _best_steps(covariances: Floats, latest: Floats, count: Floats) -> tuple[Floats, Floats]:
    """Forecast the next rest and its error variance, by the Levinson-Durbin recursion."""
    variance = covariances[0]
    best_step = np.zeros_like(variance)
    best_variance = variance * count / (count - 2)
    weights: list[Floats] = []
    with np.errstate(divide="ignore", invalid="ignore"):
        best_aic = count * np.log(variance)
        for order in range(1, len(covariances)):
            explained = sum(w * covariances[order - lag] for lag, w in enumerate(weights, 1))
            reflection = divide(covariances[order] - explained, variance)
            weights = [w - reflection * v for w, v in zip(weights, weights[::-1], strict=True)]
            weights.append(reflection)
            variance = variance * (1 - reflection**2)
            aic = count * np.log(variance) + 2 * order
            better = (aic < best_aic) & (count >= order * VALUES_PER_COEFFICIENT)
            step = sum(w * latest[lag] for lag, w in enumerate(weights, 1))
            best_aic = np.where(better, aic, best_aic)
            best_step = np.where(better, step, best_step)
            best_variance = np.where(better, variance * count / (count - 2 - order), best_variance)
    return best_step, best_variance


detect = on_each_signal(autoregression)
as_deviations = np.sqrt
