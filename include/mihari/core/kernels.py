"""Compiles loops over time with Numba.

A recursion cannot take two periods at once, but it can take many series at once. So arrays lie in
memory period after period (Fortran order), and a kernel's innermost loop runs across the series,
which the compiler turns into vector instructions. It does so only if that loop is short and calls
nothing but `inlined` functions. Nor may its arrays come from unpacking a larger one, since Numba
then forgets that they are contiguous.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import DTypeLike

_Function = TypeVar("_Function", bound=Callable[..., Any])
# A record of `lane_record`, or an array of them.
Record = Any

# How many series a kernel takes at a time, if its state for all would not fit in the cache.
LANES = 64
_CACHE_LINE = 64


def kernel(function: _Function) -> _Function:
    """Compile on first use and cache on disk, since every Airflow task is a new process."""
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: _Function) -> _Function:
    """Compile a kernel's step inline. It counts no references, so it cannot allocate an array."""
    options: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
    return cast(_Function, numba.njit(forceinline=True, error_model="numpy", **options)(function))


def fused(function: _Function) -> _Function:
    """Compile inline, and let a product that is added to something be rounded only once."""
    return cast(_Function, numba.njit(forceinline=True, fastmath={"contract"})(function))


def across_series(function: _Function) -> _Function:
    """Compile a kernel that sees as (periods, series) what callers have as (series, periods)."""
    compiled = kernel(function)

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        named = {name: _each_array(by_period, value) for name, value in named.items()}
        return _each_array(_swapped, compiled(*_each_array(by_period, arguments), **named))

    return cast(_Function, call)


def lane_record(vectors: str = "", **matrices: int) -> np.dtype:
    """Define a record of vectors, named as for `namedtuple`, and of matrices with so many rows.

    The compiler knows where each of a record's fields lies, so loops over them need no checks.
    """
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(vectors.split(), (LANES,))
    shapes |= {name: (rows, LANES) for name, rows in matrices.items()}
    return np.dtype([(name, float, shape) for name, shape in shapes.items()], align=True)


def aligned(count: int, dtype: DTypeLike) -> np.ndarray:
    """Allocate zeros that begin on a cache line, so that no vector straddles two.

    Call it outside the kernel. Numba would free an array while one of its records is still in use.
    """
    size = count * np.dtype(dtype).itemsize
    spare = np.zeros(size + _CACHE_LINE, np.uint8)
    skipped = -spare.ctypes.data % _CACHE_LINE
    return spare[skipped : skipped + size].view(dtype)


@inlined
def load_lanes(values: np.ndarray, t: int, top: int, vector: np.ndarray) -> None:
    """Copy a period's values from the series `top` on. Lanes past the last one stay as they are."""
    own = values[t, top:]
    for lane in range(min(len(own), LANES)):
        vector[lane] = own[lane]


@inlined
def store_lanes(vector: np.ndarray, values: np.ndarray, t: int, top: int) -> None:
    """Copy the other way than `load_lanes`."""
    own = values[t, top:]
    for lane in range(min(len(own), LANES)):
        own[lane] = vector[lane]


def _each_array(convert: Callable[[np.ndarray], np.ndarray], value: Any) -> Any:
    if isinstance(value, tuple):
        return getattr(value, "_make", tuple)(_each_array(convert, part) for part in value)
    return convert(value) if isinstance(value, np.ndarray) else value


def _swapped(array: np.ndarray) -> np.ndarray:
    return array.swapaxes(-1, -2) if array.ndim > 1 else array


def by_period(array: np.ndarray) -> np.ndarray:
    """Lay (series, periods) out as (periods, series), with no copy if it is in Fortran order."""
    # Numba would compile a kernel again for any other layout, and for a read-only array.
    return np.require(_swapped(array), requirements=["C", "W"])
