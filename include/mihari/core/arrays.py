"""Provides array types and small array functions.

Arrays are series by periods, oldest period first, with NaN for what is unknown.
"""

from collections.abc import Callable
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

_Scalar = TypeVar("_Scalar", bound=np.generic)
_Value = TypeVar("_Value")

_MANY_SERIES = 200


def divide(top: Floats, bottom: Floats) -> Floats:
    """Divide, giving NaN where the divisor is not positive."""
    return np.asarray(top / np.where(bottom > 0, bottom, np.nan))


def earlier(values: Floats, periods: int) -> Floats:
    """Shift the last axis, so that each cell holds the value of that many periods before."""
    shifted = np.full_like(values, np.nan, float)
    shifted[..., periods:] = values[..., : max(values.shape[-1] - periods, 0)]
    return shifted


def marked_cells(marks: Bools) -> tuple[Ints, Ints]:
    """List the rows and periods of marked cells, period by period. It is quick where they are few.

    >>> marked_cells(np.array([[False, True], [True, False]]))
    (array([1, 0]), array([0, 1]))
    """
    period, row = np.divmod(np.flatnonzero(marks.T), len(marks))
    return row, period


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
    count = np.arange(1, condition.shape[-1] + 1, dtype=np.int32)
    return np.asarray(np.subtract(count, running_max(count * ~condition), dtype=np.int64))


def running_max(values: NDArray[_Scalar]) -> NDArray[_Scalar]:
    """Take the highest value up to each period. Of marks, that is whether there has been any.

    >>> running_max(np.array([[False, True, False]]))
    array([[False,  True,  True]])
    """
    if values.ndim < 2 or len(values) < _MANY_SERIES:
        return np.maximum.accumulate(values, axis=-1)
    # NumPy would take one series at a time, which is ten times as slow.
    found = np.array(values, order="F")
    for t in range(1, found.shape[-1]):
        np.maximum(found[..., t - 1], found[..., t], out=found[..., t])
    return found


class lazy(Generic[_Value]):
    """Caches a property. Python 3.11's `cached_property` makes all instances share one lock."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, owner: type) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
