"""Estimates the weekday pattern, and at hourly grain the pattern over the day.

Each earlier period in the same slot is compared with the cycle around it, so that changes of
level cancel. Their robust mean is then shrunk: towards the reference sample's for counts, towards
none for other amounts. A slot that differs clearly, such as a closed day, keeps its own value.
"""

import numpy as np

from mihari.core.arrays import Floats, Ints, divide, inlined, kernel
from mihari.core.periods import Periods
from mihari.core.rolling import column_quantile, trailing_means
from mihari.core.signals import Signal

_CYCLES = 16
_LEAST_FACTOR = 0.005


def season_factors(signal: Signal, periods: Periods, reference_size: int) -> Floats:
    """Estimate what each period's slot multiplies a count's level by, as (series, periods)."""
    known = ~np.isnan(signal.amount) & (signal.exposure > 0)
    amount, exposure = (np.where(known, x, np.nan) for x in (signal.amount, signal.exposure))
    usual = divide(_around(amount, 7), _around(exposure, 7)) * exposure
    # On the scale of roots, count noise has a known variance and a closed day is plain zero.
    noise = divide(signal.unit, 4 * usual)
    own, variance = _slot_means(divide(amount, usual), noise, periods.same_slot(7), True)
    prior = _reference_pattern(own[:reference_size], variance[:reference_size])
    return np.maximum(_shrink(own, prior, variance) ** 2, _LEAST_FACTOR)


def season_offsets(signal: Signal, periods: Periods) -> Floats:
    """Estimate what each period's slot adds to another amount's level, as (series, periods)."""
    offsets = np.zeros(signal.amount.shape)
    for cycle_days in (1, 7) if periods.grain == "hour" else (7,):
        rest = signal.amount - offsets
        gaps = rest - _around(rest, cycle_days * periods.per_day)
        own, variance = _slot_means(gaps, signal.unit**2, periods.same_slot(cycle_days), False)
        offsets += _shrink(own, np.zeros(len(periods)), variance)
    return offsets


def _around(values: Floats, cycle: int) -> Floats:
    """Average the cycle centred on each period; near the start, the first whole cycle.

    This looks ahead by less than a cycle, and is only ever used a whole cycle later.
    """
    padded = np.pad(values, ((0, 0), (0, cycle)), constant_values=np.nan)
    first = np.argmax(~np.isnan(padded), axis=1)
    return _centred(trailing_means(padded, cycle, 0)[1], first, cycle)


@kernel
def _centred(means: Floats, first: Ints, cycle: int) -> Floats:
    centred = np.empty((means.shape[0], means.shape[1] - cycle))
    for row in range(centred.shape[0]):
        for t in range(centred.shape[1]):
            end = min(max(first[row] + cycle, t + cycle // 2 + 1), t + cycle)
            centred[row, t] = means[row, end]
    return centred


@kernel
def _shrink(own: Floats, prior: Floats, variance: Floats) -> Floats:
    shrunk = np.empty(own.shape)
    for row in range(own.shape[0]):
        for t in range(own.shape[1]):
            gap = own[row, t] - prior[t]
            kept = gap * (gap**2 / (gap**2 + 2 * variance[row, t]))
            shrunk[row, t] = prior[t] if np.isnan(kept) else prior[t] + kept
    return shrunk


@kernel
def _reference_pattern(own: Floats, variance: Floats) -> Floats:
    """Average the series' own patterns by their precision, shrunk towards no pattern."""
    pattern = np.ones(own.shape[1])
    for t in range(own.shape[1]):
        total = weight = 0.0
        for row in range(own.shape[0]):
            if not np.isnan(own[row, t]):
                precision = 1 / (variance[row, t] + 0.05**2)
                total += precision * (own[row, t] - 1)
                weight += precision
        if weight > 0:
            gap = total / weight
            pattern[t] = 1 + gap * gap**2 / (gap**2 + 2 / weight)
    return pattern


@kernel
def _slot_means(gaps: Floats, noise: Floats, previous: Ints, roots: bool) -> tuple[Floats, Floats]:
    """Compute the robust mean of each slot's earlier gaps, and its variance.

    With `roots`, gaps are ratios: they are averaged as they are, which is unbiased for small
    counts, and the result is on the scale of their roots.
    """
    means = np.full(gaps.shape, np.nan)
    variance = np.full(gaps.shape, np.nan)
    scaled = np.sqrt(gaps) if roots else gaps
    # For each period: its slot's latest gaps in order, their number, and the newest and oldest.
    ordered = np.full((gaps.shape[1] + 1, _CYCLES + 1), np.inf)
    columns = ordered.T
    counts, newest, oldest = np.zeros((3, gaps.shape[1] + 1), np.int64)
    for row in range(gaps.shape[0]):
        values = scaled[row]
        noises = noise[row]
        reaches = 2 * np.sqrt(noises)
        precisions = 1 / noises
        # The scatter within slots, pooled over the slots.
        scatter, scatter_weight = (0.1**2, 1.0) if roots else (0.0, 0.0)
        for t in range(gaps.shape[1]):
            u = previous[t]
            joins = u >= 0 and not np.isnan(values[u])
            leaving = values[oldest[u]] if joins and counts[u] == _CYCLES else np.inf
            _carry_over(ordered, u, t, leaving, values[u] if joins else np.inf)
            n = counts[t] = min(counts[u] + joins, _CYCLES)
            u = newest[t] = u if joins else newest[u]
            # One gap could be an outlier, and there is no reference sample to check it against.
            if n < (1 if roots else 2):
                oldest[t] = u
                continue
            middle = column_quantile(columns, t, n, 0.5)
            if n > 1:
                lower = column_quantile(columns, t, n, 0.25)
                upper = column_quantile(columns, t, n, 0.75)
                square = ((upper - lower) / 1.35) ** 2 * (1 + 4 / n)
                if scatter_weight > 3:
                    square = min(square, 9 * scatter / scatter_weight + noises[u])
                scatter = 0.95 * scatter + square
                scatter_weight = 0.95 * scatter_weight + 1
            usual = scatter / scatter_weight if scatter_weight > 0 else 0.0
            usual_reach = 2 * np.sqrt(usual)
            usual_precision = 1 / usual
            total = weight = 0.0
            for _ in range(n):
                reach = max(usual_reach, reaches[u])
                precision = min(usual_precision, precisions[u])
                value = min(max(values[u], middle - reach), middle + reach)
                total += (value**2 if roots else value) * precision
                weight += precision
                oldest[t] = u
                u = newest[u]
            means[row, t] = np.sqrt(total / weight) if roots else total / weight
            variance[row, t] = 1 / weight
            if n == 2:
                # Of two values, either may be the outlier.
                variance[row, t] = max(variance[row, t], (ordered[t, 1] - ordered[t, 0]) ** 2)
    return means, variance


@inlined
def _carry_over(ordered: Floats, old: int, new: int, leaving: float, joining: float) -> None:
    """Build one sorted row from another, without a branch. Empty places hold infinity."""
    below = -np.inf
    for i in range(_CYCLES):
        here = ordered[old, i]
        following = ordered[old, i + 1]
        kept = here if here < leaving else following
        ordered[new, i] = max(below, min(kept, joining))
        below = kept
