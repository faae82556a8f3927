"""How far an amount is from its expectation, in standard deviations.

A count with mean m, in lumps of `unit`, has variance unit × m + spread × m². Distances are taken
on the scale that makes this variance constant: like a square root for a few counts, like a
logarithm for many. They never saturate, and they can be inverted into a band. Any other
amount has variance `spread`, and `unit` is its least standard deviation.
"""

import numpy as np

from mihari.arrays import Floats, kernel

# No count is trusted to be steadier than 5%.
LEAST_SPREAD = 0.05**2
# The spread of a count about which nothing is known yet.
PRIOR_SPREAD = 0.2**2
_PRIOR_PERIODS = 3.0
_MEMORY = 0.5 ** (1 / 28)
# Adding one count keeps a zero from claiming more than its Poisson probability does. The
# expectation gets a little less, because the root of a count is below the root of its mean.
_ADDED, _ADDED_TO_MEAN = 1.0, 0.75


@kernel
def deviation(amount: float, mean: float, unit: float, spread: float, counted: bool) -> float:
    if not counted:
        return float((amount - mean) / max(np.sqrt(spread), unit))
    seen = np.arcsinh(np.sqrt(spread * (amount / unit + _ADDED)))
    usual = np.arcsinh(np.sqrt(spread * (mean / unit + _ADDED_TO_MEAN)))
    return float(2 * (seen - usual) / np.sqrt(spread))


def amount_at(
    deviations: Floats, mean: Floats, unit: Floats, spread: Floats, counted: bool
) -> Floats:
    """The inverse of `deviation`."""
    if not counted:
        return mean + deviations * np.maximum(np.sqrt(spread), unit)
    usual = np.arcsinh(np.sqrt(spread * (mean / unit + _ADDED_TO_MEAN)))
    seen = np.maximum(usual + deviations * np.sqrt(spread) / 2, 0)
    return np.maximum(np.sinh(seen) ** 2 / spread - _ADDED, 0) * unit


@kernel
def log_error(amount: float, mean: float, unit: float) -> float:
    return float(np.log((amount + unit) / (mean + unit)))


@kernel
def spread_from(total: float, weight: float, prior: float, counted: bool) -> float:
    """The spread, given the running sums of `learn_spread`. Few periods make it wider."""
    if not counted:
        return total / weight * (1 + 4 / weight) if weight > 0 else 0.0
    estimate = (total + _PRIOR_PERIODS * prior) / (weight + _PRIOR_PERIODS)
    return max(estimate * (1 + 2 / (weight + _PRIOR_PERIODS)), LEAST_SPREAD)


@kernel
def learn_spread(
    total: float, weight: float, amount: float, mean: float, unit: float, now: float, counted: bool
) -> tuple[float, float]:
    """Add one period to the running sums, given the spread as it stands `now`.

    An outlier counts as three deviations at most. A small count says little about the spread,
    since its own noise drowns it, and so has little weight.
    """
    if not counted:
        square = (amount - mean) ** 2
        if weight > 4:
            square = min(square, 9 * max(now, unit**2))
        return total * _MEMORY + square, weight * _MEMORY + 1
    counts = max(mean / unit, 1e-9)
    square = min((log_error(amount, mean, unit) * (1 + 1 / counts)) ** 2, 9 * (now + 1 / counts))
    share = (PRIOR_SPREAD / (PRIOR_SPREAD + 0.25 / counts)) ** 2
    fade = 1 - (1 - _MEMORY) * share
    return total * fade + share * (square - 1 / counts), weight * fade + share
