"""Data health: tell trouble in the source from a bad day, before anything is judged.

Each check reads a period's rows and earlier ones only, so a daily run and a replay hold the same.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.baseline.completeness import Completeness, cut_short, stands_apart
from mihari.baseline.holds import Cause, Hold
from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, Ints, earlier, lazy, run_lengths, running_max
from mihari.core.panel import Panel, blank_cells
from mihari.kinds.spec import kind_of

# The columns of reduced rows that mark a row as unusable.
_ROW_FLAGS = {"set_aside": Cause.bad_rows, "clock_overlap": Cause.clock}
# A fault of the load is one that at least this many series have, and this share of them.
_MANY = 2
_MANY_SHARE = 0.2
# Two rows with several figures, one of them this large, are not equal by chance.
_TELLING_FIGURE = 100
# A series with equal rows in more of its periods is simply written that way.
_HABIT_SHARE = 0.2
# Against the same day a week before: the rows, and the spend, of a day that was loaded again.
_EXTRA_ROWS = 1.75
_EXTRA_SPEND = 1.4
# Against the fewest of the week before: the rows, and the spend, of a day that lacks some rows.
_FEW_ROWS = 0.75
# How many series speak for the monitor on whether a day was cut short.
_WITNESSES = 2000


@dataclass(frozen=True)
class LoadedRows:
    """Holds a monitor's reduced rows, each with its cell in a panel of every series."""

    monitor: Monitor
    rows: pd.DataFrame
    # Says who reported when, and has no values.
    panel: Panel
    # For each row, its series and its period. Rows of other days have one past the last period.
    place: NDArray[np.int32]
    period: NDArray[np.int32]
    # For each series, a number to sample by.
    hashes: NDArray[np.uint64]

    @lazy
    def inside(self) -> Bools:
        return np.asarray(self.period < len(self.panel.periods))

    @lazy
    def counts(self) -> Floats:
        """Count the rows of each cell."""
        return self.total(np.ones(len(self.rows)))

    @lazy
    def is_split(self) -> bool:
        """Tell whether any cell has several rows."""
        return bool(self.inside.sum() > self.panel.reported.sum())

    def mark(self, chosen: Bools) -> Bools:
        """Mark the cells that have one of the chosen rows, as (series, periods)."""
        cells = np.zeros(self.panel.reported.shape, bool)
        chosen = chosen & self.inside
        cells[self.place[chosen], self.period[chosen]] = True
        return cells

    def total(self, values: Floats, places: Ints | None = None) -> Floats:
        """Sum a value of the rows in each cell, of all series or those at `places`."""
        count, periods = self.panel.reported.shape
        places = np.arange(count) if places is None else places
        position = np.full(count, -1, np.int32)
        position[places] = np.arange(len(places))
        row = position[self.place]
        own = self.inside & (row >= 0)
        flat = row[own].astype(np.int64) * periods + self.period[own]
        sums = np.bincount(flat, np.nan_to_num(values[own]), len(places) * periods)
        return sums.astype(float).reshape(len(places), periods)

    def flag(self, name: str) -> Bools:
        if name not in self.rows:
            return np.zeros(len(self.rows), bool)
        return np.asarray(self.rows[name].to_numpy(bool, na_value=False))


def find_holds(loaded: LoadedRows, lost_columns: Collection[str] = ()) -> list[Hold]:
    """Run every check. `lost_columns` are those that the source had at earlier runs, and lacks."""
    holds = [
        *_flagged_rows(loaded),
        *_null_columns(loaded, lost_columns),
        *_changed_currencies(loaded),
        *_doubled_loads(loaded),
    ]
    holds = [hold for hold in holds if hold.cells.any()]
    return holds + [hold for hold in _part_loads(loaded, holds) if hold.cells.any()]


def _flagged_rows(loaded: LoadedRows) -> Iterator[Hold]:
    for name, cause in _ROW_FLAGS.items():
        if (flagged := loaded.flag(name)).any():
            yield Hold(cause, loaded.mark(flagged), loaded.monitor.layout.numbers)


def _null_columns(loaded: LoadedRows, lost: Collection[str]) -> Iterator[Hold]:
    """Find a column that has no value on a day, in every series or suddenly in many."""
    layout = loaded.monitor.layout
    for name in layout.numbers if layout.dated else ():
        if name in lost:
            yield Hold(Cause.null_column, loaded.panel.reported, (name,))
        elif name in loaded.rows:
            blank = blank_cells(loaded.rows, layout.numbers, name)
            if blank.any() and not blank.all():
                yield Hold(Cause.null_column, _null_cells(loaded, name, blank), (name,))


def _null_cells(loaded: LoadedRows, name: str, blank: Bools) -> Bools:
    """Mark the blank cells that do not mean zero. Some platforms never write a zero at all."""
    filled = loaded.mark(~blank)
    had_values = running_max(filled)
    empty = loaded.mark(blank & ~loaded.flag("set_aside")) & ~filled
    everywhere = ~filled.any(axis=0) & had_values.any(axis=0)
    stray = empty & ~everywhere
    zeros = loaded.mark(~blank & (loaded.rows[name].to_numpy(float) == 0))
    writes_zeros = running_max(np.asarray(zeros.any(axis=0)))
    blank_is_zero = running_max(np.asarray(stray.any(axis=0))) & ~writes_zeros
    has_habit = running_max(filled & running_max(stray & had_values))
    sudden = empty & had_values & ~has_habit
    in_many = _are_many(sudden, loaded.panel.reported) & writes_zeros
    return np.asarray(empty & had_values & everywhere & ~blank_is_zero | sudden & in_many)


def _changed_currencies(loaded: LoadedRows) -> Iterator[Hold]:
    """Find the cells whose money is in another currency than their series' history."""
    if "currency" not in loaded.rows:
        return
    currency = pd.Categorical(loaded.rows["currency"])
    if (currency.categories != "").sum() < 2:
        return
    named = np.append(currency.categories != "", False)[currency.codes] & loaded.inside
    rank = np.argsort(np.argsort(np.asarray(currency.categories)))[currency.codes]
    # The period is in the high bits, so the least number holds the series' first currency.
    first = np.full(len(loaded.panel.series), np.iinfo(np.int64).max)
    np.minimum.at(first, loaded.place[named], (loaded.period.astype(np.int64) << 32 | rank)[named])
    other = named & (rank != (first & 0xFFFFFFFF)[loaded.place])
    yield Hold(Cause.currency, loaded.mark(other), kind_of(loaded.monitor.kind).money_columns)


def _doubled_loads(loaded: LoadedRows) -> Iterator[Hold]:
    monitor = loaded.monitor
    kind = kind_of(monitor.kind)
    if not kind.adds_rows(monitor) or not loaded.is_split:
        return
    copies = _copied_cells(loaded)
    yield Hold(Cause.copies, copies, monitor.layout.numbers)
    if kind.spend:
        yield Hold(
            Cause.extra_rows, _swollen_cells(loaded, kind.spend) & ~copies, monitor.layout.numbers
        )


def _copied_cells(loaded: LoadedRows) -> Bools:
    """Mark the cells in which every row has an exact copy, where that is neither chance nor habit.

    Columns that arrive late are not compared, since they grow between two loads.
    """
    late = kind_of(loaded.monitor.kind).late_columns
    figures = loaded.rows.filter([n for n in loaded.monitor.layout.numbers if n not in late])
    size = np.abs(np.nan_to_num(figures.to_numpy(float)))
    nonzero = (size > 0).sum(axis=1)
    whole_rows = figures.assign(place=loaded.place, time=loaded.rows["time"].array)
    copied = pd.util.hash_pandas_object(whole_rows, index=False).duplicated(keep=False).to_numpy()
    active = loaded.mark(nonzero > 0)
    cells = active & ~loaded.mark(~copied)
    before_run = np.cumsum(cells, axis=1) - run_lengths(cells)
    cells &= before_run < _HABIT_SHARE * np.cumsum(active & ~cells, axis=1)
    telling = cells & loaded.mark((nonzero > 1) & (size.max(axis=1) >= _TELLING_FIGURE))
    return np.asarray(cells & (telling.any(axis=0) | (cells.sum(axis=0) > active.sum(axis=0) / 2)))


def _swollen_cells(loaded: LoadedRows, spend: str) -> Bools:
    """Mark the days on which many series have both twice their rows and far more spend.

    A real doubling of spend adds no rows, and a new split by device adds no spend.
    """
    counts = loaded.counts
    usual_counts = earlier(counts, 7)
    cells = (usual_counts > 0) & (counts >= _EXTRA_ROWS * usual_counts)
    spent = loaded.total(loaded.rows[spend].to_numpy(float))
    usual = np.where(cells, earlier(spent, 7), 0).sum(axis=0)
    rose = (spent * cells).sum(axis=0) > _EXTRA_SPEND * usual
    return np.asarray(cells & rose & _are_many(cells, loaded.panel.reported))


def _part_loads(loaded: LoadedRows, others: list[Hold]) -> Iterator[Hold]:
    """Find the days that lack many series, and those on which nearly all are cut short."""
    monitor = loaded.monitor
    if monitor.grain != "day":
        return
    reported = loaded.panel.reported
    completeness = Completeness.from_panel(loaded.panel, monitor)
    yield Hold(Cause.absent, completeness.absent & completeness.partial, monitor.layout.numbers)
    spend = kind_of(monitor.kind).spend
    # The user's own query says when a load is whole, so a low day is then a real one.
    if spend is None or monitor.wait.query:
        return
    arrival = np.where(reported.any(axis=1), reported.argmax(axis=1), reported.shape[1])
    places = np.lexsort((loaded.hashes, arrival))[:_WITNESSES]
    known = reported[places]
    for hold in others:
        if spend in hold.columns:
            known &= ~hold.cells[places]
    amounts = loaded.rows[spend].to_numpy(float)
    spent = np.where(known, loaded.total(amounts, places), np.nan)
    shares = cut_short(spent, completeness.due[places])
    cells = reported & ~np.isnan(shares)
    if cells.any():
        cells &= ~stands_apart(np.where(reported, loaded.total(amounts), np.nan), shares)
    if loaded.is_split:
        cells |= _shrunken_cells(loaded, amounts) & completeness.due
    yield Hold(Cause.incomplete, cells, monitor.layout.numbers)


def _shrunken_cells(loaded: LoadedRows, spend: Floats) -> Bools:
    """Mark the series that lack both rows and spend, on a day when many do.

    A real fall leaves a campaign its row for each device, and a coarser split takes no spend away.
    """
    counts = loaded.counts
    fewest = np.minimum.reduce([earlier(counts, lag) for lag in range(1, 8)])
    cells = (counts > 0) & (counts <= _FEW_ROWS * fewest)
    spent = loaded.total(spend)
    usual = np.where(cells, np.minimum(earlier(spent, 1), earlier(spent, 7)), 0).sum(axis=0)
    fell = (spent * cells).sum(axis=0) < _FEW_ROWS * usual
    return np.asarray(cells & fell & _are_many(cells, loaded.panel.reported))


def _are_many(cells: Bools, reported: Bools) -> Bools:
    """Mark the periods in which many of the series that reported are marked."""
    return np.asarray(cells.sum(axis=0) >= np.maximum(_MANY, _MANY_SHARE * reported.sum(axis=0)))
