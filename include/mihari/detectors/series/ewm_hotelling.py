"""Scores by Hotelling against an exponentially weighted mean and variance, flagged above 5.024.

It follows changing habits: a mat that once went through large amounts is judged by the small
ones of late. 5.024 is chi-square's 97.5% point, so it flags about 2.5% of normal values. It
misses a drift that is slower than its halflife.

With `limit` infinite and no changes, mean and variance are those of pandas'
`ewm(halflife=...)`. Otherwise an outlier enters as if it were `limit` deviations out, and after
a change point the mean starts afresh while the variance is kept.

>>> ewm_hotelling(Deseasonalised.plain([9, 11] * 10 + [14], window=0), halflife=10).flag[0, -1]
np.True_
"""

import numpy as np

from mihari.core.arrays import Bools, Floats
from mihari.core.kernels import across_series
from mihari.detectors.series.inputs import (
    DEFAULT_HALFLIFE,
    LEAST_HISTORY,
    Deseasonalised,
    Scores,
    SeriesInputs,
    deseasonalise,
    strongest,
)

THRESHOLD = 5.024


def ewm_hotelling(
    adjusted: Deseasonalised,
    halflife: float | Floats = DEFAULT_HALFLIFE,
    changed: Bools | None = None,
    limit: float = 3.0,
) -> Scores:
    """Score each row. `halflife` is in periods: one for all rows, or one for each."""
    keep = 0.5 ** (1 / np.full(len(adjusted.values), halflife, dtype=float))
    changed = np.zeros_like(adjusted.values, np.bool_) if changed is None else changed
    count, mean, deviation = _weighted_moments(
        adjusted.values, adjusted.floor, keep, changed, limit, adjusted.start
    )
    z = (adjusted.latest - mean) / adjusted.floored(deviation, count)
    return Scores.above(z**2, THRESHOLD)


@across_series
def _weighted_moments(
    values: Floats, floor: Floats, keep: Floats, changed: Bools, limit: float, start: int
) -> Floats:
    """Compute count, mean and standard deviation before each period from `start` on."""
    periods, rows = values.shape
    moments = np.empty((3, periods - start, rows))
    count = np.zeros(rows)
    mean = np.zeros(rows)
    deviation = np.empty(rows)
    weight = np.zeros(rows)
    squared_weight = np.zeros(rows)
    scatter = np.zeros(rows)
    last = np.zeros(rows)
    for t in range(periods):
        for row in range(rows):
            if changed[t, row] & (count[row] > 1):
                # Keep the variance, but on so little weight that the new pace soon takes over.
                fade = min(1.0, 3 / weight[row])
                mean[row] = last[row]
                weight[row] *= fade
                scatter[row] *= fade
                squared_weight[row] *= fade**2
        for row in range(rows):
            variance = scatter[row] / (weight[row] - squared_weight[row] / weight[row])
            deviation[row] = np.sqrt(variance) if count[row] > 1 else np.nan
            weight[row] *= keep[row]
            scatter[row] *= keep[row]
            squared_weight[row] *= keep[row] ** 2
        if t >= start:
            for row in range(rows):
                moments[0, t - start, row] = count[row]
                moments[1, t - start, row] = mean[row]
                moments[2, t - start, row] = deviation[row]
        for row in range(rows):
            value = values[t, row]
            if not np.isnan(value):
                last[row] = value
                if count[row] >= LEAST_HISTORY:
                    reach = limit * max(deviation[row], floor[t, row])
                    value = min(max(value, mean[row] - reach), mean[row] + reach)
                count[row] += 1
                weight[row] += 1
                squared_weight[row] += 1
                gap = value - mean[row]
                mean[row] += gap / weight[row]
                scatter[row] += gap * (value - mean[row])
    return moments


def detect(inputs: SeriesInputs) -> Scores:
    baselines = inputs.baselines
    halflife = inputs.halflife * baselines.periods.per_day
    return strongest(
        ewm_hotelling(
            deseasonalise(one, 0, baselines.start, paced=True), halflife, one.levels.changed
        )
        for one in baselines.by_signal
    )


as_deviations = np.sqrt
