"""Writes CSV that is safe to open in a spreadsheet."""

import re
from pathlib import Path
from typing import TextIO

import numpy as np
import pandas as pd

# Text with apostrophes of its own gets one more, so that `restored` can tell which to remove.
_FORMULA = re.compile(r"'*([\t\r\n]|\s*[=+\-@＝＋－＠])")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def write_csv(frame: pd.DataFrame, target: Path | TextIO) -> None:
    """Write `frame`, with an apostrophe before each text cell that would run as a formula.

    >>> import sys
    >>> write_csv(pd.DataFrame({"series": ["=1+1", "-5"], "value": [-1.5, 2]}), sys.stdout)
    series,value
    '=1+1,-1.5
    -5,2
    """
    safe = frame.copy(deep=False)
    for name in frame.columns:
        if frame[name].dtype.kind == "O":
            texts = (cell for cell in frame[name].unique() if isinstance(cell, str))
            if changes := {text: new for text in texts if (new := _harmless(text)) != text}:
                cells = frame[name].astype(object)
                safe[name] = cells.mask(cells.isin(changes), cells.map(changes))
        elif frame[name].dtype == float:
            # Several times as fast as `float_format`, which is left for pandas' own float types.
            codes, numbers = pd.factorize(frame[name].to_numpy() + 0.0)
            written = [f"{number:.15g}" for number in numbers.tolist()]
            safe[name] = pd.Series(np.array([*written, ""], object)[codes], frame.index, object)
    safe.to_csv(target, index=False, lineterminator="\n", float_format="%.15g")


def restored(cell: str) -> str:
    """Restore a cell's text to what it was before `write_csv`.

    >>> restored("'=1+1"), restored("'90s")
    ('=1+1', "'90s")
    """
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _harmless(text: str) -> str:
    # The csv module leaves a lone carriage return unquoted, and what follows it starts a row.
    text = re.sub("\r(?!\n)", "\n", text)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
