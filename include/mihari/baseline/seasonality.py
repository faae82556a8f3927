"""Estimates the weekday pattern, and at hourly grain the pattern over the day.

Each earlier period in the same slot is compared with the cycle around it, so that changes of
level cancel. Their robust mean is then shrunk: towards the reference sample's for counts, towards
none for other amounts. A slot that differs clearly, such as a closed day, keeps its own value.
"""

import numpy as np

from mihari.baseline.slot_means import slot_means
from mihari.core.arrays import Floats, divide
from mihari.core.elementary import has_rate, or_zero
from mihari.core.kernels import across_series, kernel
from mihari.core.periods import Periods
from mihari.core.signals import Signal

_LEAST_FACTOR = 0.005


def season_factors(signal: Signal, periods: Periods, reference_size: int) -> Floats:
    """Estimate what each period's slot multiplies a count's level by, as (series, periods)."""
    roots, noise = _roots_of_ratios(signal.amount, signal.exposure, signal.unit)
    own, variance = slot_means(roots, noise, periods.same_slot(7), roots=True)
    prior = _reference_pattern(own[:reference_size], variance[:reference_size])
    factors = _shrink(own, prior, variance)
    return np.maximum(np.square(factors, out=factors), _LEAST_FACTOR, out=factors)


def season_offsets(signal: Signal, periods: Periods) -> Floats:
    """Estimate what each period's slot adds to another amount's level, as (series, periods)."""
    offsets = np.zeros_like(signal.amount)
    for cycle_days in (1, 7) if periods.grain == "hour" else (7,):
        gaps = _gaps(signal.amount - offsets, cycle_days * periods.per_day)
        own, variance = slot_means(gaps, signal.unit**2, periods.same_slot(cycle_days), roots=False)
        offsets += _shrink(own, np.zeros(len(periods)), variance)
    return offsets


@across_series
def _roots_of_ratios(amount: Floats, exposure: Floats, unit: Floats) -> tuple[Floats, Floats]:
    """Compare each count with its week, and give the variance that counting adds to that.

    On the scale of roots, count noise has a known variance and a closed day is plain zero.
    """
    roots = _rates_around(amount, exposure, 7)
    noise = np.empty(roots.shape)
    for t in range(len(amount)):
        for row in range(amount.shape[1]):
            usual = roots[t, row] * exposure[t, row]
            share = 1 / usual if usual > 0 else np.nan
            roots[t, row] = np.sqrt(amount[t, row] * share)
            noise[t, row] = unit[t, row] * share / 4
    return roots, noise


@across_series
def _gaps(amount: Floats, cycle: int) -> Floats:
    return amount - _rates_around(amount, np.ones(amount.shape), cycle)


@kernel
def _rates_around(amount: Floats, exposure: Floats, cycle: int) -> Floats:
    """Average the cycle centred on each period; near a series' start, its first whole cycle.

    This looks ahead by less than a cycle, and is only ever used a whole cycle later.
    """
    periods, rows = amount.shape
    rates = np.empty(amount.shape)
    total = np.empty(rows)
    weight = np.empty(rows)
    for t in range(periods):
        total[:] = weight[:] = 0.0
        end = t + cycle // 2 + 1
        for u in range(max(end - cycle, 0), min(end, periods)):
            for row in range(rows):
                known = has_rate(amount[u, row], exposure[u, row])
                total[row] += amount[u, row] if known else 0.0
                weight[row] += exposure[u, row] if known else 0.0
        for row in range(rows):
            rates[t, row] = total[row] / weight[row]
    for row in range(rows):
        for first in range(periods):
            if has_rate(amount[first, row], exposure[first, row]):
                centre = first + (cycle - 1) // 2
                if centre < periods:
                    rates[first:centre, row] = rates[centre, row]
                break
    return rates


@across_series
def _shrink(own: Floats, prior: Floats, variance: Floats) -> Floats:
    shrunk = np.empty(own.shape)
    for t in range(len(own)):
        for row in range(own.shape[1]):
            gap = own[t, row] - prior[t]
            shrunk[t, row] = prior[t] + or_zero(gap * (gap**2 / (gap**2 + 2 * variance[t, row])))
    return shrunk


def _reference_pattern(own: Floats, variance: Floats) -> Floats:
    """Average the series' own patterns by their precision, shrunk towards no pattern."""
    known = ~np.isnan(own)
    precision = np.where(known, 1 / (variance + 0.05**2), 0)
    weight = precision.sum(axis=0)
    gap = divide((precision * np.where(known, own - 1, 0)).sum(axis=0), weight)
    return np.asarray(1 + np.nan_to_num(gap * gap**2 * weight / (gap**2 * weight + 2)))
