"""Holds what a kind measured: every series and period of a range, in arrays."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import union_categoricals

from mihari.core.arrays import Bools, Floats, Ints, earlier, lazy, run_lengths, running_max
from mihari.core.days import DayRange
from mihari.core.groups import is_total
from mihari.core.patterns import matches
from mihari.core.periods import Periods

# A series has no verdicts once it has been silent for longer. If it returns, it starts afresh.
SILENT_DAYS = 28


@dataclass(frozen=True)
class Panel:
    """Holds a kind's measured values, each as (series, periods)."""

    series: NDArray[np.object_]
    periods: Periods
    # Whether the source had a row for the series in the period.
    reported: Bools
    values: dict[str, Floats]
    # In a drill, the place of the series that each row is or copies. Originals come first.
    origin: Ints | None = None
    # In a batch: how many of the first rows are the reference sample, which rows get their
    # verdicts from this batch, and `loaded` for the whole monitor.
    reference_size: int | None = None
    own: Bools | None = None
    arrived: Bools | None = None
    # Text for each series, for its verdicts: `series_id` and `groups`. Empty where unknown.
    attributes: dict[str, NDArray[np.object_]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # The layout that kernels take. What is computed from these arrays inherits it.
        values = {name: np.asfortranarray(cells) for name, cells in self.values.items()}
        vars(self).update(reported=np.asfortranarray(self.reported), values=values)

    @lazy
    def age(self) -> Ints:
        """Count the periods since the series' first data, or -1 where it has no verdict."""
        started = running_max(self.reported)
        recent = run_lengths(~self.reported) <= SILENT_DAYS * self.periods.per_day
        return run_lengths(started & recent) - 1

    @lazy
    def loaded(self) -> Bools:
        """Mark the periods in which any series reported."""
        return np.asarray(self.reported.any(axis=0)) if self.arrived is None else self.arrived

    @lazy
    def days_off(self) -> Bools:
        """Mark the periods without any rows that had none in the two weeks before either.

        The source must have had rows within each of those weeks, or it is down or new.
        """
        week = 7 * self.periods.per_day
        running = np.logical_or.accumulate(self.loaded) & (run_lengths(~self.loaded) < week)
        resting = (running & ~self.loaded).astype(float)
        return np.asarray(resting * earlier(resting, week) * earlier(resting, 2 * week) == 1)

    @property
    def of_totals(self) -> bool:
        """Whether its rows are the totals of groups."""
        return bool(len(self.series)) and is_total(self.series[0])

    @property
    def copied(self) -> Bools:
        """Mark the rows that are a copy of another."""
        rows = np.arange(len(self.series))
        return np.asarray(rows != (rows if self.origin is None else self.origin))

    @property
    def copy_numbers(self) -> Ints:
        """Number each row: 0 for a real series, and from 1 among that series' copies."""
        return np.asarray(pd.Series(self.series).groupby(self.series).cumcount())

    @lazy
    def altered(self) -> Bools:
        """Mark the cells in which a copy differs from its original."""
        origin = np.asarray(self.origin)
        same = [np.isclose(x, x[origin], 1e-12, 0, equal_nan=True) for x in self.values.values()]
        return np.asarray(~np.all(same, axis=0))

    def since(self, start: int) -> "Panel":
        """Make a new panel of only the values from a period on, which must begin a day."""
        days = DayRange(self.periods.dates[start], self.periods.days.last)
        values = {name: cells[:, start:] for name, cells in self.values.items()}
        return Panel(
            self.series, replace(self.periods, days=days), self.reported[:, start:], values
        )

    def take(self, rows: Ints) -> "Panel":
        """Return a panel of the given rows, in that order."""
        values = {name: cells.T.take(rows, axis=1).T for name, cells in self.values.items()}
        attributes = {name: texts[rows] for name, texts in self.attributes.items()}
        return replace(
            self,
            series=self.series[rows],
            reported=self.reported[rows],
            values=values,
            attributes=attributes,
        )


def concat_rows(parts: list[pd.DataFrame], texts: Iterable[str]) -> pd.DataFrame:
    """Join frames, keeping the `texts` columns categorical. A frame that lacks one has it empty."""
    texts = [name for name in texts if any(name in rows for rows in parts)]
    joined = pd.concat(
        [rows.drop(columns=texts, errors="ignore") for rows in parts], ignore_index=True
    )
    for name in reversed(texts):
        own = [pd.Categorical(rows[name] if name in rows else [""] * len(rows)) for rows in parts]
        as_text = [one.set_categories(one.categories.astype(str)) for one in own]
        joined.insert(1, name, pd.Series(union_categoricals(as_text)))
    return joined


def rows_within(rows: pd.DataFrame, days: DayRange, zone: ZoneInfo) -> pd.DataFrame:
    """Select the rows whose `time` falls on the given local days."""
    if rows["time"].dt.tz is None:
        within = rows["time"].between(pd.Timestamp(days.first), pd.Timestamp(days.last))
    else:
        within = rows["time"].between(*days.instants(zone), inclusive="left")
    return rows.copy(deep=False) if within.all() else rows[within]


def blank_cells(rows: pd.DataFrame, numbers: tuple[str, ...], name: str) -> Bools:
    """Mark the rows that had nothing in one of their `numbers`, though they may now say zero.

    Rows keep that in the column `blanks`, which has a bit for each of the numbers.
    """
    blank: Bools = np.isnan(rows[name].to_numpy(float))
    if "blanks" in rows:
        bits = rows["blanks"].fillna(0).to_numpy(np.uint8)
        blank |= (bits >> numbers.index(name) & 1).astype(bool)
    return blank


def matching(series: NDArray[np.object_], patterns: list[str]) -> Bools:
    """Mark the series that fit one of the patterns. Without patterns, all."""
    return np.array([matches(patterns or "*", name) for name in series], dtype=bool)


@dataclass(frozen=True)
class CellIndex:
    """Maps each raw row to its place in a panel."""

    series: NDArray[np.object_]
    periods: Periods
    row: Ints
    period: Ints

    @classmethod
    def from_rows(cls, rows: pd.DataFrame, periods: Periods) -> "CellIndex":
        codes, found = pd.factorize(rows["series"])
        names = np.asarray(found, dtype=object)
        order = np.argsort(names)
        return cls(names[order], periods, np.argsort(order)[codes], periods.locate(rows["time"]))

    def count(self, where: Bools | None = None) -> Floats:
        return self._counts.copy("F") if where is None else self._add(where.astype(float))

    def total(self, values: Floats) -> Floats:
        """Sum the values in each cell, giving NaN where it has none."""
        known = ~np.isnan(values)
        if known.all():
            return self._add(values) + self._unknown
        return np.where(self.count(known) > 0, self._add(np.where(known, values, 0)), np.nan)

    def spoiled(self, rows: pd.DataFrame) -> Bools:
        """Mark the cells that lost a row because the source set it aside as bad."""
        if "set_aside" not in rows:
            return np.zeros_like(self._counts, bool)
        return self.count(rows["set_aside"].to_numpy(bool)) > 0

    def _add(self, weights: Floats) -> Floats:
        shape = len(self.series), len(self.periods)
        flat = np.bincount(self._places, weights, shape[0] * shape[1])
        return flat.astype(float, copy=False).reshape(shape, order="F")

    @lazy
    def _counts(self) -> Floats:
        return self._add(np.ones(len(self.row)))

    @lazy
    def _unknown(self) -> Floats:
        return np.where(self._counts > 0, 0.0, np.nan)

    @lazy
    def _places(self) -> Ints:
        return self.period * len(self.series) + self.row
