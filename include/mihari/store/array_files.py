"""Packs named arrays into one file, from which they are read with no copy.

A header of JSON gives each array's type, shape and place. The arrays follow as they lie in memory.
"""

import json
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mihari.errors import MihariError

Array = NDArray[Any]

_ALIGNMENT = 64
_LENGTH_BYTES = 8


def pack_arrays(arrays: Mapping[str, Array | list[Array]]) -> bytes:
    """Pack arrays in Fortran order. A list of like arrays is read back stacked on a first axis."""
    layout = {}
    chunks: list[bytes | memoryview] = []
    size = 0
    for name, value in arrays.items():
        parts = value if isinstance(value, list) else [value]
        if len({(part.dtype, part.shape) for part in parts}) > 1:
            raise ValueError(f"the parts of {name} differ in type or shape")
        # Counts have no offset, and most monitors no special day.
        blank = parts[0].dtype.kind in "bf" and not any(map(_has_any, parts))
        layout[name] = {
            "dtype": parts[0].dtype.str,
            "shape": parts[0].shape,
            "stacked": len(parts) if isinstance(value, list) else None,
            "offset": None if blank else size,
        }
        if not blank:
            length = sum(part.nbytes for part in parts)
            chunks += [part.ravel(order="F").view(np.uint8).data for part in parts]
            chunks.append(bytes(-length % _ALIGNMENT))
            size += length + -length % _ALIGNMENT
    header = json.dumps(layout).encode()
    header += b" " * (-(_LENGTH_BYTES + len(header)) % _ALIGNMENT)
    return b"".join([len(header).to_bytes(_LENGTH_BYTES), header, *chunks])


def unpack_arrays(content: memoryview) -> dict[str, Array]:
    """Read what was packed. Arrays share the memory of `content`, or are read-only."""
    body = _LENGTH_BYTES + int.from_bytes(content[:_LENGTH_BYTES])
    if body > len(content):
        raise MihariError("A working file is from another version. Clear the run from 'extract' on")
    layout = json.loads(bytes(content[_LENGTH_BYTES:body]))
    return {name: _unpack(content[body:], **own) for name, own in layout.items()}


def _has_any(array: Array) -> bool:
    # Going through a whole array takes as long as copying it, so its last period is tried first.
    return bool(array[..., -1:].any() or array.any()) if array.ndim else bool(array)


def _unpack(
    content: memoryview, dtype: str, shape: list[int], stacked: int | None, offset: int | None
) -> Array:
    whole = (*shape, stacked or 1)
    if offset is None:
        array = np.broadcast_to(np.zeros((), dtype), whole)
    else:
        array = np.frombuffer(content, dtype, math.prod(whole), offset).reshape(whole, order="F")
    return np.moveaxis(array, -1, 0) if stacked else array[..., 0]
