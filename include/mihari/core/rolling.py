"""Computes statistics of the window before each period, which is never part of its own window.

Values are (series, periods). Results cover the periods from `start` on. Missing values are skipped.
"""

import math

import numpy as np

from mihari.core.arrays import Floats
from mihari.core.elementary import or_zero
from mihari.core.kernels import (
    LANES,
    Record,
    across_series,
    aligned,
    inlined,
    lane_record,
    load_lanes,
    store_lanes,
)

_PLACES_AT_ONCE = 4
_WINDOW = lane_record("count leaving joining quantile")


@across_series
def trailing_means(values: Floats, window: int, start: int) -> tuple[Floats, Floats]:
    """Compute count and mean.

    A window is the end of one block of periods and the beginning of the next. So no value is ever
    subtracted again, which would leave a trace of it in the sum.
    """
    periods, rows = values.shape
    counts = np.empty((periods - start, rows))
    means = np.empty((periods - start, rows))
    block = max(min(window, periods), 1)
    first = max(start // block - 1, 0) * block
    # The sums from each period of the block before to its end.
    endings = np.zeros((block + 1, rows))
    beginning = np.zeros(rows)
    count = np.zeros(rows)
    for t in range(first, periods):
        place = t % block
        if place == 0 and t > first:
            beginning[:] = 0.0
            for back in range(1, window + 1):
                for row in range(rows):
                    later = endings[block - back + 1, row]
                    endings[block - back, row] = later + or_zero(values[t - back, row])
        if t >= start:
            for row in range(rows):
                counts[t - start, row] = count[row]
                means[t - start, row] = (endings[place, row] + beginning[row]) / count[row]
        for row in range(rows):
            beginning[row] += or_zero(values[t, row])
            count[row] += not np.isnan(values[t, row])
        if t - window >= first:
            for row in range(rows):
                count[row] -= not np.isnan(values[t - window, row])
    return counts, means


def trailing_moments(values: Floats, window: int, start: int) -> tuple[Floats, Floats, Floats]:
    """Compute count, mean and sample standard deviation."""
    count, mean = trailing_means(values, window, start)
    squares = _summed_squares(values, mean, window, start)
    return count, mean, np.sqrt(squares / np.where(count > 1, count - 1, np.nan))


@across_series
def _summed_squares(values: Floats, mean: Floats, window: int, start: int) -> Floats:
    squares = np.zeros(mean.shape)
    for t in range(start, len(values)):
        for u in range(max(0, t - window), t):
            for row in range(values.shape[1]):
                squares[t - start, row] += or_zero(values[u, row] - mean[t - start, row]) ** 2
    return squares


def trailing_quantile(values: Floats, share: float, window: int, start: int) -> Floats:
    """Compute the quantile with linear interpolation, as numpy and pandas do."""
    places = math.ceil(min(window, values.shape[1]) / _PLACES_AT_ONCE) * _PLACES_AT_ONCE + 1
    columns = aligned(places * LANES, float)
    return _quantiles(values, share, window, start, columns, aligned(1, _WINDOW)[0])


@across_series
def _quantiles(
    values: Floats, share: float, window: int, start: int, columns: Floats, own: Record
) -> Floats:
    periods, rows = values.shape
    result = np.empty((periods - start, rows))
    first = max(0, start - window)
    ordered = columns.reshape(-1, LANES)
    for top in range(0, rows, LANES):
        ordered[:] = np.inf
        own.count[:] = 0.0
        own.leaving[:] = np.nan
        for t in range(first, periods):
            if t >= start:
                column_quantiles(ordered, own.count, share, own.quantile)
                store_lanes(own.quantile, result, t - start, top)
            if t - window >= first:
                load_lanes(values, t - window, top, own.leaving)
            load_lanes(values, t, top, own.joining)
            replace_sorted(ordered, own.count, own.leaving, own.joining)
    return result


@inlined
def replace_sorted(ordered: Floats, counts: Floats, old: Floats, new: Floats) -> None:
    """Swap an old value for a new one in each sorted column, then set both to NaN, for none."""
    for lane in range(LANES):
        counts[lane] += np.isnan(old[lane]) - np.isnan(new[lane])
        old[lane] = old[lane] if old[lane] < np.inf else np.inf
        new[lane] = new[lane] if new[lane] < np.inf else np.inf
    for top in range(0, len(ordered) - 1, _PLACES_AT_ONCE):
        part = ordered[top:]
        for lane in range(LANES):
            leaving = old[lane]
            carried = new[lane]
            for place in range(_PLACES_AT_ONCE):
                here = part[place, lane]
                following = part[place + 1, lane]
                kept = here if here < leaving else following
                part[place, lane] = min(kept, carried)
                carried = max(kept, carried)
            new[lane] = carried
    for lane in range(LANES):
        old[lane] = new[lane] = np.nan


@inlined
def column_quantiles(ordered: Floats, counts: Floats, share: float, out: Floats) -> None:
    """Interpolate among the values of each sorted column. An empty one gives NaN."""
    for lane in range(LANES):
        place = share * max(counts[lane] - 1, 0.0)
        low = ordered[np.uint32(place), lane]
        high = ordered[np.uint32(np.ceil(place)), lane]
        out[lane] = low + (place - np.floor(place)) * (high - low)


@across_series
def trailing_ewm(values: Floats, halflife: float) -> Floats:
    """Compute the exponentially weighted mean of all earlier periods."""
    keep = 0.5 ** (1 / halflife)
    result = np.empty(values.shape)
    total = np.zeros(values.shape[1])
    weight = np.zeros(values.shape[1])
    for t in range(len(values)):
        for row in range(values.shape[1]):
            result[t, row] = total[row] / weight[row]
            if not np.isnan(values[t, row]):
                total[row] = total[row] * keep + values[t, row]
                weight[row] = weight[row] * keep + 1
    return result


def rolling_sum(values: Floats, window: int) -> Floats:
    """Sum the window that ends with each period, which must itself be known.

    >>> rolling_sum(np.array([[1, 2, np.nan, 4]]), 2)
    array([[ 1.,  3., nan,  4.]])
    """
    count, mean = trailing_means(values, window - 1, 0)
    return np.asarray(values + np.where(count > 0, count * mean, 0))
