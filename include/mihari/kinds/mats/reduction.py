"""Reduces raw readings to one row for each mat and day, and lays those rows out as a panel.

A day's figures depend on what came before it: the last level, the mat's usual drops, its glitches
and its pattern over the hours. So each week, Monday to Sunday, is worked out afresh from its own
readings and those of the `LEAD_IN_DAYS` before it. A day then comes out the same wherever a read
starts, as long as it starts by `first_day_needed`.
"""

from collections.abc import Iterable
from datetime import date, datetime, timedelta
from functools import lru_cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, earlier
from mihari.core.days import DayRange, boundary
from mihari.core.kernels import kernel
from mihari.core.panel import CellIndex, Panel
from mihari.core.periods import Periods, seconds
from mihari.kinds.mats.changes import OFF_ERRORS
from mihari.kinds.mats.emptying import at_tare
from mihari.kinds.mats.overlap import overlapping_days
from mihari.kinds.mats.readings import MatDays, Readings, mat_days, one_per_instant
from mihari.kinds.mats.regrouping import mat_by_mat

LEAD_IN_DAYS = 7
# The columns with each hour's share of the day's use, in whole percent.
HOURS = [f"hour_{hour:02}" for hour in range(24)]

_WEEK = 7
_FIGURES = [name for name in MatDays._fields if name != "use_by_hour"]
_FLAGS = ("set_aside", "clock_overlap")
# With less of a day's use measured, the day is not judged.
_LEAST_COVERAGE = 0.2


def first_day_needed(day: date) -> date:
    return boundary(day, _WEEK) - timedelta(LEAD_IN_DAYS)


def reduce(chunks: Iterable[pd.DataFrame], monitor: Monitor) -> pd.DataFrame:
    """Build a row for each mat and day with readings, in order, timed at the day's start."""
    mats = {
        mat: _days_of(times, weights, monitor.timezone, monitor.mats.error_of(mat))
        for mat, times, weights in mat_by_mat(chunks)
    }
    ids = sorted(mats)
    nothing = (
        np.empty(0),
        np.empty((0, len(_FIGURES))),
        np.empty((0, 24), np.uint8),
        np.empty((0, len(_FLAGS)), bool),
    )
    columns = zip(nothing, *(mats[mat] for mat in ids), strict=True)
    starts, figures, hours, flags = (np.concatenate(parts) for parts in columns)
    codes = np.repeat(np.arange(len(ids)), [len(mats[mat][0]) for mat in ids])
    keys = {
        "time": pd.to_datetime(starts.astype(np.int64), unit="s", utc=True),
        "series": pd.Categorical.from_codes(codes, pd.Index(ids, dtype=str)),
    }
    parts = [
        keys,
        dict(zip(_FIGURES, figures.T, strict=True)),
        dict(zip(_FLAGS, flags.T, strict=True)),
    ]
    return pd.concat([*map(pd.DataFrame, parts), pd.DataFrame(hours, columns=HOURS)], axis=1)


def measure(
    rows: pd.DataFrame, periods: Periods, monitor: Monitor, arrived: Bools | None = None
) -> Panel:
    cells = CellIndex.from_rows(rows, periods)
    values = {name: cells.total(rows[name].to_numpy(float)) for name in _FIGURES}
    values["refill"] = np.nan_to_num(values["refill"])
    errors = np.array([monitor.mats.error_of(mat) for mat in cells.series], dtype=float)
    values["error"] = errors[:, None] * np.ones(len(periods))
    tares = np.array([monitor.mats.mat(mat).tare_g for mat in cells.series], dtype=float)
    values["tare"] = tares[:, None] * np.ones(len(periods))
    # A day spent empty says nothing of demand.
    empty = at_tare(values)
    unserved = empty & (earlier(empty.astype(float), 1) == 1) & (values["refill"] == 0)
    unserved &= values["use"] == 0
    values["use"][unserved] = values["coverage"][unserved] = np.nan
    return Panel(cells.series, periods, cells.count() > 0, values, arrived=arrived)


def _days_of(
    times: Floats, weights: Floats, zone: ZoneInfo, error: float
) -> tuple[Floats, Floats, NDArray[np.uint8], Bools]:
    """Compute the start, figures, hours and flags of each day with readings."""
    first, last = (datetime.fromtimestamp(time, zone).date() for time in times[[0, -1]])
    edges = _midnights(DayRange(boundary(first, _WEEK), last), zone)
    days = np.searchsorted(edges, times, side="right") - 1
    # A row that the source set aside has no weight, and spoils its day.
    bad = np.isnan(weights)
    readings = one_per_instant(Readings(times, weights, days).at(np.flatnonzero(~bad)))
    figures, hours = _week_by_week(readings, edges, float(error), LEAD_IN_DAYS)
    use = figures[:, 0]
    coverage = figures[:, 1]
    percent = np.round(100 * hours / np.fmax(use, 1e-9)[:, None]).astype(np.uint8)
    flags = np.zeros((len(use), len(_FLAGS)), bool)
    flags[days[bad], 0] = True
    flags[:, 1] = overlapping_days(
        times, weights, days, float(error), OFF_ERRORS * error, LEAD_IN_DAYS
    )
    # The next day's first reading may be measured against either stretch.
    flags[1:, 1] |= flags[:-1, 1]
    unmeasured = (coverage < _LEAST_COVERAGE) | flags.any(axis=1)
    use[unmeasured] = coverage[unmeasured] = np.nan
    reported = np.flatnonzero(np.bincount(days))
    return edges[reported], figures[reported], percent[reported], flags[reported]


@lru_cache(maxsize=64)
def _midnights(days: DayRange, zone: ZoneInfo) -> Floats:
    return seconds(Periods(days, zone).edges)


@kernel
def _week_by_week(
    readings: Readings, edges: Floats, error: float, lead_in: int
) -> tuple[Floats, Floats]:
    """Compute (days, figures) and (days, hours). `edges` start with a week."""
    times, weights, days = readings
    length = len(edges) - 1
    figures = np.empty((length, 7))
    hours = np.empty((length, 24))
    for week in range(0, length, _WEEK):
        first = max(week - lead_in, 0)
        end = min(week + _WEEK, length)
        own = slice(np.searchsorted(days, first), np.searchsorted(days, end))
        part = Readings(times[own], weights[own], days[own] - first)
        found = mat_days(part, edges[first : end + 1], error)
        figures[week:end] = np.column_stack(found[:-1])[week - first :]
        hours[week:end] = found.use_by_hour[week - first :]
    return figures, hours
