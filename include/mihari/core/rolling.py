"""Computes statistics of the window before each period, which is never part of its own window.

Values are (series, periods). Results cover the periods from `start` on. Missing values are skipped.
"""

import numpy as np

from mihari.core.arrays import Floats, inlined, kernel

_ABREAST = 64


@kernel
def trailing_means(values: Floats, window: int, start: int) -> tuple[Floats, Floats]:
    """Compute count and mean. All periods are summed abreast, so that the loop vectorises."""
    rows, periods = values.shape
    count = np.zeros((rows, periods - start))
    mean = np.zeros((rows, periods - start))
    first = max(start - window, 0)
    reach = min(window, periods)
    # A row, with zeros for what is missing or before its beginning, and its running count.
    filled = np.zeros(reach + periods)
    seen = np.zeros(reach + periods + 1)
    for row in range(rows):
        own = values[row, first:]
        amounts = filled[reach + first :]
        counts = seen[reach + first + 1 :]
        so_far = 0
        for t in range(len(own)):
            known = not np.isnan(own[t])
            amounts[t] = own[t] if known else 0.0
            so_far += known
            counts[t] = so_far
        totals = mean[row]
        for offset in range(start, start + reach):
            shifted = filled[offset:]
            for t in range(len(totals)):
                totals[t] += shifted[t]
        before = seen[start:]
        after = seen[start + reach :]
        within = count[row]
        for t in range(len(totals)):
            within[t] = after[t] - before[t]
            totals[t] /= within[t]
    return count, mean


@kernel
def trailing_moments(values: Floats, window: int, start: int) -> tuple[Floats, Floats, Floats]:
    """Compute count, mean and sample standard deviation."""
    count, mean = trailing_means(values, window, start)
    deviation = np.full(count.shape, np.nan)
    for row in range(values.shape[0]):
        for t in range(start, values.shape[1]):
            n = count[row, t - start]
            middle = mean[row, t - start]
            squares = 0.0
            for value in values[row, max(0, t - window) : t]:
                if not np.isnan(value):
                    squares += (value - middle) ** 2
            if n > 1:
                deviation[row, t - start] = np.sqrt(squares / (n - 1))
    return count, mean, deviation


@kernel
def trailing_quantile(values: Floats, share: float, window: int, start: int) -> Floats:
    """Compute the quantile with linear interpolation, as numpy and pandas do.

    Several rows keep their windows sorted abreast, so that the loop vectorises.
    """
    rows, periods = values.shape
    result = np.full((rows, periods - start), np.nan)
    first = max(0, start - window)
    for top in range(0, rows, _ABREAST):
        lanes = min(_ABREAST, rows - top)
        # Each column is a row's window. Empty places hold infinity.
        ordered = np.full((min(window, periods) + 1, lanes), np.inf)
        spare = ordered.copy()
        counts = np.zeros(lanes, np.int64)
        leaving = np.empty(lanes)
        joining = np.empty(lanes)
        for t in range(first, periods):
            for lane in range(lanes):
                row = top + lane
                if t >= start and counts[lane]:
                    result[row, t - start] = column_quantile(ordered, lane, counts[lane], share)
                old = values[row, t - window] if t - window >= first else np.nan
                new = values[row, t]
                leaving[lane] = np.inf if np.isnan(old) else old
                joining[lane] = np.inf if np.isnan(new) else new
                counts[lane] += np.isnan(old) - np.isnan(new)
            _replace_sorted(ordered, leaving, joining, spare)
            ordered, spare = spare, ordered
    return result


@inlined
def _replace_sorted(ordered: Floats, leaving: Floats, joining: Floats, out: Floats) -> None:
    """Swap one value for another in each sorted column. Infinity is none, and ends each column."""
    for place in range(len(ordered) - 1):
        for lane in range(len(leaving)):
            here = ordered[place, lane]
            following = ordered[place + 1, lane]
            carried = joining[lane]
            kept = here if here < leaving[lane] else following
            out[place, lane] = kept if kept < carried else carried
            joining[lane] = carried if kept < carried else kept


@inlined
def column_quantile(ordered: Floats, column: int, n: int, share: float) -> float:
    """Interpolate among the first `n` values of a sorted column."""
    place = share * (n - 1)
    low = ordered[int(place), column]
    high = ordered[min(int(place) + 1, n - 1), column]
    return float(low + (place - int(place)) * (high - low))


@kernel
def trailing_ewm(values: Floats, halflife: float) -> Floats:
    """Compute the exponentially weighted mean of all earlier periods."""
    keep = 0.5 ** (1 / halflife)
    result = np.empty(values.shape)
    for row in range(values.shape[0]):
        total = weight = 0.0
        for t in range(values.shape[1]):
            result[row, t] = total / weight
            if not np.isnan(values[row, t]):
                total = total * keep + values[row, t]
                weight = weight * keep + 1
    return result


def rolling_sum(values: Floats, window: int) -> Floats:
    """Sum the window that ends with each period, which must itself be known.

    >>> rolling_sum(np.array([[1, 2, np.nan, 4]]), 2)
    array([[ 1.,  3., nan,  4.]])
    """
    count, mean = trailing_means(values, window - 1, 0)
    return np.asarray(values + np.where(count > 0, count * mean, 0))
