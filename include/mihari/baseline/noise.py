"""Measures how far an amount is from its expected value, in standard deviations.

A count with mean m, in lumps of `unit`, is taken as negative binomial, with variance
unit × m + dispersion × m². Its distance is the signed root of the deviance, which is close to
normal even for a few counts and never saturates. Any other amount has variance `dispersion`, and
`unit` is its least standard deviation.
"""

import numpy as np

from mihari.core.arrays import Floats
from mihari.core.elementary import exp, log
from mihari.core.kernels import (
    LANES,
    Record,
    aligned,
    inlined,
    kernel,
    lane_record,
    load_lanes,
    store_lanes,
)

# No count is trusted to be steadier than 5%.
LEAST_DISPERSION = 0.05**2
# The dispersion of a count about which nothing is known yet.
PRIOR_DISPERSION = 0.2**2
_PRIOR_PERIODS = 3.0
_MEMORY = 0.5 ** (1 / 28)
# A sixth of a count centres the deviance. The mean gets a little too, as it may be zero.
_ADDED = 1 / 6
_ADDED_TO_MEAN = 0.1
_LEAST_ROOT = _ADDED ** (1 / 3)
_MOST_SECANTS = 20
_SECANT = lane_record("wanted mean unit dispersion root step miss amount")


@kernel
def deviation(amount: float, mean: float, unit: float, dispersion: float, is_count: bool) -> float:
    """Measure one amount. A loop across series takes `measure_deviations` instead."""
    if is_count:
        return _count_deviation(amount, mean, unit, dispersion)
    return _plain_deviation(amount, mean, unit, dispersion)


@inlined
def measure_deviations(
    amount: Floats, mean: Floats, unit: Floats, dispersion: Floats, is_count: bool, out: Floats
) -> None:
    """Measure the amounts of one period."""
    if is_count:
        for row in range(len(out)):
            out[row] = _count_deviation(amount[row], mean[row], unit[row], dispersion[row])
    else:
        for row in range(len(out)):
            out[row] = _plain_deviation(amount[row], mean[row], unit[row], dispersion[row])


@inlined
def _count_deviation(amount: float, mean: float, unit: float, dispersion: float) -> float:
    seen = amount + _ADDED * unit
    usual = mean + _ADDED_TO_MEAN * unit
    shape = unit / dispersion
    pooled = log((seen + shape) / (usual + shape))
    half = (seen * (log(seen / usual) - pooled) - shape * pooled) / unit
    return float(np.copysign(np.sqrt(2 * abs(half)), seen - usual))


@inlined
def _plain_deviation(amount: float, mean: float, unit: float, dispersion: float) -> float:
    return float((amount - mean) / max(np.sqrt(dispersion), unit))


def amount_at(
    deviations: Floats, mean: Floats, unit: Floats, dispersion: Floats, is_count: bool
) -> Floats:
    """Find the amount that lies so many deviations out: the inverse of `deviation`."""
    if not is_count:
        return np.asarray(mean + deviations * np.maximum(np.sqrt(dispersion), unit))
    arguments = np.array(np.broadcast_arrays(deviations, mean, unit, dispersion), float)
    counts = _counts_at(arguments.reshape(4, -1), aligned(1, _SECANT)[0])
    return counts.reshape(arguments.shape[1:])


@kernel
def _counts_at(arguments: Floats, secant: Record) -> Floats:
    """Invert `deviation` for counts, giving 0 where even that is not so far out.

    It takes secants over the count's cube root, in which the deviation is nearly linear.
    """
    amounts = np.empty((1, arguments.shape[1]))
    for top in range(0, arguments.shape[1], LANES):
        load_lanes(arguments, 0, top, secant.wanted)
        load_lanes(arguments, 1, top, secant.mean)
        load_lanes(arguments, 2, top, secant.unit)
        load_lanes(arguments, 3, top, secant.dispersion)
        for lane in range(LANES):
            usual = secant.mean[lane] / secant.unit[lane] + _ADDED_TO_MEAN
            secant.root[lane] = exp(log(usual) / 3)
            secant.miss[lane] = -secant.wanted[lane]
            # The first step is that of Wilson and Hilferty.
            sigma = np.sqrt(1 / usual + secant.dispersion[lane])
            secant.step[lane] = secant.root[lane] * secant.wanted[lane] * sigma / 3
            secant.amount[lane] = np.nan
        for _ in range(_MOST_SECANTS):
            if not _take_secant(secant):
                break
        store_lanes(secant.amount, amounts, 0, top)
    return amounts.ravel()


@inlined
def _take_secant(secant: Record) -> int:
    """Take each step that is not NaN, and count the lanes that need another."""
    unfinished = 0
    for lane in range(LANES):
        unit = secant.unit[lane]
        step = max(secant.step[lane], _LEAST_ROOT - secant.root[lane])
        root = secant.root[lane] + step
        amount = (root * root * root - _ADDED) * unit if root > _LEAST_ROOT * (1 + 1e-12) else 0.0
        reached = _count_deviation(amount, secant.mean[lane], unit, secant.dispersion[lane])
        miss = reached - secant.wanted[lane]
        goes_on = abs(step) >= 1e-7 * root
        secant.amount[lane] = secant.amount[lane] if np.isnan(step) else amount
        secant.step[lane] = step * miss / (secant.miss[lane] - miss) if goes_on else np.nan
        secant.root[lane] = root
        secant.miss[lane] = miss
        unfinished += goes_on
    return unfinished


@inlined
def estimate_dispersion(total: float, weight: float, prior: float, is_count: bool) -> float:
    """Estimate dispersion from the sums of `update_dispersion`. Few periods make it wider."""
    if not is_count:
        return total / weight * (1 + 4 / weight) if weight > 0 else 0.0
    share = 1 / (weight + _PRIOR_PERIODS)
    return max((total + _PRIOR_PERIODS * prior) * share * (1 + 2 * share), LEAST_DISPERSION)


@inlined
def update_dispersion(
    total: float,
    weight: float,
    error: float,
    z: float,
    mean: float,
    unit: float,
    now: float,
    is_count: bool,
) -> tuple[float, float]:
    """Add one period to the running sums, given its deviation `z` by the dispersion of `now`.

    An outlier counts as three deviations at most. A small count says little about the dispersion,
    since its own noise drowns it, and so has little weight.
    """
    if not is_count:
        square = error**2
        if weight > 4:
            square = min(square, 9 * max(now, unit**2))
        return total * _MEMORY + square, weight * _MEMORY + 1
    count_noise = unit / max(mean, 1e-9 * unit)
    square = min(z**2, 9.0) * (now + count_noise)
    share = (PRIOR_DISPERSION / (PRIOR_DISPERSION + 0.25 * count_noise)) ** 2
    fade = 1 - (1 - _MEMORY) * share
    return total * fade + share * (square - count_noise), weight * fade + share
