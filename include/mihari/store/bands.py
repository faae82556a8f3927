"""Store every signal's expected range, for charts. A verdict holds that of only one signal.

A row packs all the signals of a series and period, since a row for each would be slow to
publish. The packing is text, so that COPY can carry it.
"""

import base64
from collections import defaultdict
from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sqlalchemy import Connection, func, select

from mihari.core.days import DayRange
from mihari.store.schema import bands

# `shifted` is 1 where the expectation accepted a lasting change of level.
FIGURES = ("observed", "expected", "low", "high", "trend", "shifted")
_PACKED = "<f4"


def packed(signals: Sequence[str], figures: NDArray[np.float64]) -> dict[str, object]:
    """Pack figures of shape (rows, signals, FIGURES) into the table's two text columns."""
    with np.errstate(over="ignore"):
        text = base64.b64encode(figures.astype(_PACKED).tobytes())
    # A signal takes 24 bytes, so each row is a whole number of base64's groups.
    rows = np.frombuffer(text, f"S{32 * len(signals)}").tolist()
    return {"signals": ",".join(signals), "figures": [row.decode() for row in rows]}


def last_banded_before(connection: Connection, monitor: str, day: date) -> date | None:
    query = select(func.max(bands.c.day)).where(bands.c.monitor == monitor, bands.c.day < day)
    found: date | None = connection.scalar(query)
    return found


def bands_of(
    connection: Connection, monitor: str, series: str, days: DayRange
) -> dict[str, pd.DataFrame]:
    """Read a series' bands: for each signal, a frame of FIGURES indexed by time."""
    column = bands.c
    query = select(column.time, column.signals, column.figures)
    # Naming each day lets the key find the rows, with no index by series to keep up.
    query = query.where(column.monitor == monitor, column.series == series)
    query = query.where(column.day.in_(list(days)))
    found: dict[str, dict[str, NDArray[np.float64]]] = defaultdict(dict)
    for time, signals, text in connection.execute(query):
        figures = np.frombuffer(base64.b64decode(text), _PACKED).reshape(-1, len(FIGURES))
        for signal, own in zip(signals.split(","), figures.astype(float), strict=True):
            found[signal][time] = own
    return {
        signal: pd.DataFrame(np.array(list(own.values())), list(own), list(FIGURES))
        for signal, own in found.items()
    }
