"""Measures how far an amount is from its expected value, in standard deviations.

A count with mean m, in lumps of `unit`, is taken as negative binomial, with variance
unit × m + dispersion × m². Its distance is the signed root of the deviance, which is close to
normal even for a few counts and never saturates. Any other amount has variance `dispersion`, and
`unit` is its least standard deviation.
"""

import numpy as np

from mihari.core.arrays import Floats, inlined, kernel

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


@kernel
def deviation(amount: float, mean: float, unit: float, dispersion: float, is_count: bool) -> float:
    if not is_count:
        return float((amount - mean) / max(np.sqrt(dispersion), unit))
    seen = amount / unit + _ADDED
    usual = mean / unit + _ADDED_TO_MEAN
    shape = 1 / dispersion
    pooled = np.log1p((seen - usual) / (usual + shape))
    half = seen * (np.log(seen / usual) - pooled) - shape * pooled
    return float(np.sign(seen - usual) * np.sqrt(2 * abs(half)))


def amount_at(
    deviations: Floats, mean: Floats, unit: Floats, dispersion: Floats, is_count: bool
) -> Floats:
    """Find the amount that lies so many deviations out: the inverse of `deviation`."""
    if not is_count:
        return np.asarray(mean + deviations * np.maximum(np.sqrt(dispersion), unit))
    arguments = np.broadcast_arrays(deviations, mean, unit, dispersion)
    return _counts_at(*(x.astype(float).ravel() for x in arguments)).reshape(arguments[0].shape)


@kernel
def _counts_at(deviations: Floats, mean: Floats, unit: Floats, dispersion: Floats) -> Floats:
    """Invert `deviation` for counts, giving 0 where even that is not so far out.

    It takes secants over the count's cube root, in which the deviation is nearly linear.
    """
    amounts = np.full(len(mean), np.nan)
    for i in np.flatnonzero(~np.isnan(mean + dispersion + unit)):
        usual = mean[i] / unit[i] + _ADDED_TO_MEAN
        root = np.cbrt(usual)
        miss = -deviations[i]
        # The first step is that of Wilson and Hilferty.
        step = root * deviations[i] * np.sqrt(1 / usual + dispersion[i]) / 3
        for _ in range(_MOST_SECANTS):
            step = max(step, _LEAST_ROOT - root)
            root += step
            amounts[i] = (root**3 - _ADDED) * unit[i] if root > _LEAST_ROOT * (1 + 1e-12) else 0.0
            if abs(step) < 1e-7 * root:
                break
            before = miss
            miss = deviation(amounts[i], mean[i], unit[i], dispersion[i], True) - deviations[i]
            step *= miss / (before - miss)
    return amounts


@inlined
def estimate_dispersion(total: float, weight: float, prior: float, is_count: bool) -> float:
    """Estimate dispersion from the sums of `update_dispersion`. Few periods make it wider."""
    if not is_count:
        return total / weight * (1 + 4 / weight) if weight > 0 else 0.0
    estimate = (total + _PRIOR_PERIODS * prior) / (weight + _PRIOR_PERIODS)
    return max(estimate * (1 + 2 / (weight + _PRIOR_PERIODS)), LEAST_DISPERSION)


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
    counts = max(mean / unit, 1e-9)
    square = min(z**2, 9.0) * (now + 1 / counts)
    share = (PRIOR_DISPERSION / (PRIOR_DISPERSION + 0.25 / counts)) ** 2
    fade = 1 - (1 - _MEMORY) * share
    return total * fade + share * (square - 1 / counts), weight * fade + share
