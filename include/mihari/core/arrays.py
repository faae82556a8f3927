"""Provides array types, small array functions, and the compiler for loops over time.

Arrays are series by periods, oldest period first, with NaN for what is unknown.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk, since every Airflow task is a new process."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: _Function) -> _Function:
    """Compile a kernel's innermost step inline, where a call would cost more than the work."""
    return cast(_Function, numba.njit(forceinline=True, error_model="numpy")(function))


def divide(top: Floats, bottom: Floats) -> Floats:
    """Divide, giving NaN where the divisor is not positive."""
    out = np.full(np.broadcast(top, bottom).shape, np.nan)
    return np.asarray(np.divide(top, bottom, out=out, where=bottom > 0))


def earlier(values: Floats, periods: int) -> Floats:
    """Shift the last axis, so that each cell holds the value of that many periods before."""
    shifted = np.full(values.shape, np.nan)
    shifted[..., periods:] = values[..., : max(values.shape[-1] - periods, 0)]
    return shifted


def first_known(values: Floats) -> Floats:
    """Take each row's first value that is not NaN, if it has one.

    >>> first_known(np.array([[np.nan, 2, 3], [np.nan, np.nan, np.nan]]))
    array([ 2., nan])
    """
    return np.asarray(values[np.arange(len(values)), np.isnan(values).argmin(axis=1)])


def run_lengths(condition: Bools) -> Ints:
    """Count the periods in a row, up to and including each one, in which the condition held.

    >>> run_lengths(np.array([[True, True, False, True]]))
    array([[1, 2, 0, 1]])
    """
    position = np.arange(condition.shape[-1])
    last_break = np.maximum.accumulate(np.where(condition, -1, position), axis=-1)
    return position - last_break


_Value = TypeVar("_Value")


class lazy(Generic[_Value]):
    """Caches a property. Python 3.11's `cached_property` makes all instances share one lock."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
