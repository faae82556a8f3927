"""Writes CSV that is safe to open in a spreadsheet."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# Text with apostrophes of its own gets one more, so that `restored` can tell which to remove.
_FORMULA = re.compile(r"'*([\t\r\n]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")
_DIGITS = 15
# Arrow and Python write the numbers between these sizes alike.
_PLAIN_SIZES = (1e-4, 1e9)
_POWERS_OF_TEN = np.array([float(10**power) for power in range(23)])
_ROWS_AT_ONCE = 50_000


def write_csv(frame: pd.DataFrame, target: Path | TextIO) -> None:
    """Write `frame`, with an apostrophe before each text cell that would run as a formula.

    >>> import sys
    >>> write_csv(pd.DataFrame({"series": ["=1+1", "-5"], "value": [-1.5, 2]}), sys.stdout)
    series,value
    '=1+1,-1.5
    -5,2
    """
    if isinstance(target, Path):
        with target.open("w", encoding="utf-8", newline="") as file:
            write_csv(frame, file)
        return
    target.write(",".join(_quoted(str(name)) for name in frame.columns) + "\n")
    # pandas takes several times as long, and Arrow's own writer puts every text in quotes.
    columns = [_cells(column) for _, column in frame.items()]
    for first in range(0, len(frame), _ROWS_AT_ONCE):
        cells = (written(slice(first, first + _ROWS_AT_ONCE)) for written in columns)
        lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace").to_pylist()
        # Readers skip a line that has nothing at all.
        target.write("".join((line or '""') + "\n" for line in lines))


def restored(cell: str) -> str:
    """Restore a cell's text to what it was before `write_csv`.

    >>> restored("'=1+1"), restored("'90s")
    ('=1+1', "'90s")
    """
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _cells(column: pd.Series) -> Callable[[slice], pa.Array]:
    """Prepare to write some rows of a column at a time. An unknown value is null."""
    if column.dtype.kind == "f":
        numbers = column.to_numpy(float, na_value=np.nan) + 0.0
        return lambda rows: _written_numbers(numbers[rows])
    if column.dtype == object:
        # Or else True and 1 would be one value.
        column = column.map(str, na_action="ignore")
    codes, values = pd.factorize(column)
    distinct = pa.array([_quoted(_harmless(text)) for text in values.astype(str)], pa.string())
    return lambda rows: distinct.take(pa.array(codes[rows], mask=codes[rows] < 0))


def _written_numbers(numbers: np.ndarray) -> pa.Array:
    """Write numbers to fifteen digits, which leaves out the noise of binary fractions."""
    size = np.abs(numbers)
    plain = (size >= _PLAIN_SIZES[0]) & (size < _PLAIN_SIZES[1])
    scale = _POWERS_OF_TEN[_DIGITS - np.ceil(np.log10(np.where(plain, size, 1))).astype(int)]
    rounded = np.rint(np.where(plain, numbers, 0) * scale) / scale
    texts = pa.array(rounded, mask=np.isnan(numbers)).cast(pa.string())
    others = (size > 0) & ~plain
    exact = pa.array([f"{number:.{_DIGITS}g}" for number in numbers[others]], pa.string())
    return pc.replace_with_mask(texts, others, exact)


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"' if re.search('[,"\r\n]', text) else text


def _harmless(text: str) -> str:
    # Some readers start a row at a lone carriage return, even within quotes.
    text = re.sub("\r(?!\n)", "\n", text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
