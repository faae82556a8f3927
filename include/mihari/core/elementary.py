"""Provides functions of single numbers, which kernels can run across many series at once.

A loop that calls the C library's log or exp takes one series at a time. These split off a power of
two and sum a series for the rest. Between 1e-300 and 1e300, they are good to 13 digits or more.
"""

from math import factorial

import numpy as np

from mihari.core.kernels import fused, inlined

_LOG_2 = float(np.log(2))
_MANTISSA_BITS = 52
_EXPONENT_BIAS = 1023
_ROOT_HALF_BITS = int(np.float64(0.5**0.5).view(np.int64))
# Added to a smaller number, it leaves that number's nearest integer in its own lowest bits.
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS
_LOG_SERIES = tuple(2 / (2 * n + 1) for n in range(10))
_EXP_SERIES = tuple(1 / factorial(n) for n in range(14))
_LARGEST_POWER = 700.0


@inlined
def or_zero(value: float) -> float:
    """Take an unknown value as zero."""
    return 0.0 if np.isnan(value) else value


@inlined
def has_rate(amount: float, exposure: float) -> bool:
    """Tell whether an amount is known and has any exposure."""
    return bool((not np.isnan(amount)) & (exposure > 0))


@inlined
def log(x: float) -> float:
    """Compute the natural logarithm, as 2 atanh((m - 1) / (m + 1)) of a mantissa m near 1."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_HALF_BITS) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (power << _MANTISSA_BITS)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    found = power * _LOG_2 + ratio * _polynomial(ratio * ratio, _LOG_SERIES)
    beyond = -np.inf if x == 0 else x if x > 0 else np.nan
    return float(found if (x > 0) & (x < np.inf) else beyond)


@inlined
def exp(x: float) -> float:
    """Compute e to a power, which is first clipped to within 700 of zero."""
    clipped = min(max(x, -_LARGEST_POWER), _LARGEST_POWER)
    rounded = np.float64(clipped * (1 / _LOG_2) + _ROUNDER)
    scale = np.int64((rounded.view(np.int64) + _EXPONENT_BIAS) << _MANTISSA_BITS).view(np.float64)
    return float(scale * _polynomial(clipped - (rounded - _ROUNDER) * _LOG_2, _EXP_SERIES))


@fused
def _polynomial(x: float, coefficients: tuple[float, ...]) -> float:
    """Sum the even and the odd terms apart, so that neither waits for the other."""
    even = coefficients[-2]
    odd = coefficients[-1]
    for n in range(len(coefficients) - 4, -1, -2):
        even = even * (x * x) + coefficients[n]
        odd = odd * (x * x) + coefficients[n + 1]
    return even + x * odd
