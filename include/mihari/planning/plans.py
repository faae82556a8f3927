"""Names the two kinds of row that planning gives, and turns frames of them into rows."""

from collections.abc import Iterable
from typing import TypeVar, get_args

import pandas as pd

from mihari.planning.pacing import Pace, PaceStatus
from mihari.planning.stock import Cover, StockStatus

Row = TypeVar("Row", Pace, Cover)

STATUSES: dict[type, tuple[str, ...]] = {Pace: get_args(PaceStatus), Cover: get_args(StockStatus)}


def rows_from(frame: pd.DataFrame, row: type[Row]) -> list[Row]:
    """List a frame's rows, with None for what is unknown."""
    cells = frame[list(row._fields)].astype(object)
    return list(map(row._make, cells.where(cells.notna(), None).to_numpy()))


def most_pressing_first(rows: Iterable[Row]) -> list[Row]:
    """Sort by status. Then the largest budget, the dearest idle stock or the least cover leads."""
    return sorted(rows, key=lambda one: (STATUSES[type(one)].index(one.status), *_rank(one)))


def _rank(one: Pace | Cover) -> tuple[float, float, str]:
    if isinstance(one, Pace):
        return -one.budget, 0, one.series
    if one.status == "idle":
        return -(one.value or 0), -(one.stock or 0), one.series
    cover = float("inf") if one.cover_days is None else one.cover_days
    return cover, -(one.daily_use or 0), one.series
