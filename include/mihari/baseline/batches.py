"""Cuts a monitor's rows into batches of series that are judged one at a time.

Whatever a series borrows from its peers, such as the weekday pattern or the common factor, comes
from the reference sample, which heads every batch. So no verdict depends on which batch a series
is in. A small monitor is its own reference sample.
"""

import hashlib
import json
import math
from collections.abc import Collection
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mihari.baseline.health import LoadedRows, find_holds
from mihari.baseline.holds import HELD, apply_holds
from mihari.baseline.listed_events import outlook_parts, total_outlooks, with_events
from mihari.config.kinds import group_column
from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, Ints, lazy
from mihari.core.days import BLOCK_DAYS, DayRange, boundary
from mihari.core.groups import WHOLE, encode_groups, group_of_total, total_key
from mihari.core.panel import Panel, rows_within
from mihari.core.periods import Periods
from mihari.errors import MihariError
from mihari.kinds.spec import TotalSpec, kind_of

BATCH_SERIES = 2000
# The number of the batch that holds the totals of the whole monitor and of its groups.
TOTALS_BATCH = -1
_MOST_HOURLY_SERIES = 50_000
_HISTORY_DAYS = {"day": 168, "hour": 56}


class Batch(NamedTuple):
    """Names one batch of series, on days that lie within one block."""

    days: DayRange
    number: int


def days_needed(monitor: Monitor, days: DayRange) -> DayRange:
    """Extend days back over the history that judging them takes.

    History starts a fixed time before the block, never before the run. A daily run, a backfill in
    any order and a replay therefore judge a day from the very same rows.
    """
    history = timedelta(days=_HISTORY_DAYS[monitor.grain])
    return DayRange(boundary(days.first, BLOCK_DAYS) - history, days.last)


def measure_panel(
    monitor: Monitor, rows: pd.DataFrame, days: DayRange, loaded: Bools | None = None
) -> Panel:
    """Build the panel of `days` from reduced rows, which may reach beyond them."""
    periods = Periods(days, monitor.timezone, monitor.grain)
    within = rows_within(rows, days, monitor.timezone)
    return kind_of(monitor.kind).measure(within, periods, monitor, loaded)


def measure_sound_panel(
    monitor: Monitor, rows: pd.DataFrame, days: DayRange, events: pd.DataFrame | None = None
) -> Panel:
    """Build the panel of `days` from reduced rows, without what the health checks hold back."""
    index = SeriesIndex(monitor, rows, events)
    panel = with_events(measure_panel(monitor, rows, days), events)
    holds = find_holds(index.loaded_rows(days))
    return apply_holds(panel, holds, np.searchsorted(index.names, panel.series))


def stable_hash(name: str) -> int:
    """Hash a name to the same number in every process, for drawing samples."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


class SeriesIndex:
    """Indexes a monitor's reduced rows by series. A series' place is its position in `names`."""

    def __init__(
        self, monitor: Monitor, rows: pd.DataFrame, events: pd.DataFrame | None = None
    ) -> None:
        self.monitor = monitor
        self.rows = rows
        # Those of the monitor's `events_from`.
        self.events = events
        series = pd.Categorical(rows["series"])
        names = np.asarray(series.categories, dtype=object)
        if monitor.grain == "hour" and len(names) > _MOST_HOURLY_SERIES:
            raise MihariError(
                f"{monitor.name}: more than {_MOST_HOURLY_SERIES:,} hourly series, which is the "
                "limit; judge them by the day, or split them among monitors"
            )
        order = np.argsort(names)
        self.names: NDArray[np.object_] = names[order]
        self._places = np.argsort(order).astype(np.int32)[series.codes]
        codes, times = pd.factorize(rows["time"])
        self._time_codes = codes.astype(np.int32)
        self._times = pd.DataFrame({"time": times})
        # A sparse matrix of series by rows is built by a counting sort, in linear time.
        cells = self._places, np.arange(len(rows), dtype=np.int32)
        self._matrix = csr_array((np.ones(len(rows), bool), cells), (len(names), len(rows)))

    @cached_property
    def hashes(self) -> NDArray[np.uint64]:
        return np.array([stable_hash(name) for name in self.names], dtype=np.uint64)

    @cached_property
    def batch_count(self) -> int:
        """Count the batches that the series fill, with the same number for each shard."""
        shards = self.monitor.shards
        return shards * max(math.ceil(len(self.names) / (BATCH_SERIES * shards)), 1)

    @cached_property
    def batch_numbers(self) -> Ints:
        """Assign each series a batch. A site's mats stay together, as they are judged together."""
        keys = (self.monitor.site_of(series) or series for series in self.names)
        return np.array([stable_hash(key) % self.batch_count for key in keys], dtype=np.int64)

    @cached_property
    def span(self) -> DayRange:
        """Find the local days from the first row to the last."""
        times = self._times["time"]
        if not self.monitor.layout.dated:
            times = times.dt.tz_convert(self.monitor.timezone)
        return DayRange(times.min().date(), times.max().date())

    def rows_of(self, places: Ints) -> pd.DataFrame:
        """Select the rows of the series at those places."""
        return self.rows.take(self._matrix[places].indices)

    def among(self, names: Collection[str]) -> Bools:
        """Mark the series that have one of those names."""
        return np.array(pd.Index(self.names, dtype=object).isin(list(names)))

    def reporting(self, days: DayRange) -> Panel:
        """Build a panel of every series that says who reported when, and has no values."""
        return self.loaded_rows(days).panel

    def loaded_rows(self, days: DayRange) -> LoadedRows:
        """Find each row's cell among all series and the periods of `days`."""
        periods = Periods(days, self.monitor.timezone, self.monitor.grain)
        inside = rows_within(self._times, days, self.monitor.timezone)
        # Rows of other days go to a spare last column.
        period = np.full(len(self._times), len(periods), np.int32)
        period[inside.index] = periods.locate(inside["time"])
        reported = np.zeros((len(self.names), len(periods) + 1), bool)
        period = period[self._time_codes]
        reported[self._places, period] = True
        return LoadedRows(
            monitor=self.monitor,
            rows=self.rows,
            panel=with_events(Panel(self.names, periods, reported[:, :-1], {}), self.events),
            place=self._places,
            period=period,
            hashes=self.hashes,
        )

    def renames(self, days: DayRange) -> NDArray[np.object_]:
        """List as JSON each period from which a series goes by a new name, with that name.

        It is empty for a series whose name is its key throughout.
        """
        found = np.full(len(self.names), "", object)
        if "name" not in self.rows:
            return found
        names = pd.Categorical(self.rows["name"])
        key_codes = names.categories.get_indexer(pd.Index(self.names))
        named = np.append(names.categories != "", False)[names.codes]
        renamed = np.unique(self._places[named & (key_codes[self._places] != names.codes)])
        rows = rows_within(self.rows_of(renamed), days, self.monitor.timezone)
        periods = Periods(days, self.monitor.timezone, self.monitor.grain)
        seen = rows[["series", "name", "series_id"]].astype(object).fillna("")
        seen = seen.assign(period=periods.locate(rows["time"]))[seen["name"] != ""]
        # A key that has its id added tells apart two series of one name.
        keeps_key = seen["series"] == seen["name"] + " (" + seen["series_id"] + ")"
        seen["name"] = seen["name"].mask(keeps_key, seen["series"])
        seen = seen.sort_values(["series", "period", "name"])
        changes = seen[seen["name"] != seen.groupby("series")["name"].shift()]
        for key, own in changes.groupby("series"):
            pairs = own[["period", "name"]].to_numpy().tolist()
            found[np.searchsorted(self.names, str(key))] = json.dumps(pairs, ensure_ascii=False)
        return found

    def texts(self, column: str, days: DayRange, settled: date) -> NDArray[np.object_]:
        """Give each series' latest text in a column before `settled`, or else its first after that.

        So a series stays in one group for a whole block, whichever of its days are judged.
        """
        if column not in self.rows:
            return np.full(len(self.names), "", object)
        texts = pd.Categorical(self.rows[column])
        inside = rows_within(self._times, days, self.monitor.timezone)
        day = Periods(days, self.monitor.timezone).locate(inside["time"])
        rank = np.zeros(len(self._times), np.int64)
        rank[inside.index] = len(days) + np.where(day < (settled - days.first).days, day, -day)
        # The rank is in the high bits, so the largest number holds the code of the chosen text.
        usable = np.append(texts.categories != "", False)[texts.codes]
        best = np.zeros(len(self.names), np.int64)
        np.maximum.at(best, self._places, (rank[self._time_codes] * usable) << 32 | texts.codes + 1)
        return np.array(["", *texts.categories], object)[np.where(best >> 32, best & 0xFFFFFFFF, 0)]

    def sample(self, days: DayRange, preferred: Collection[str], most: int) -> pd.DataFrame:
        """Select the rows of some series that report on `days`: `preferred` ones, then by hash."""
        if rows_within(self._times, days, self.monitor.timezone).empty:
            return self.rows[:0]
        order = np.lexsort((self.hashes, ~self.among(preferred)))
        present = np.asarray(self.reporting(days).reported.any(axis=1))
        return self.rows_of(order[present[order]][:most])


class BlockPanels:
    """Builds the panel of any batch, for days that lie within one block."""

    def __init__(
        self, index: SeriesIndex, days: DayRange, lost_columns: Collection[str] = ()
    ) -> None:
        self._index = index
        self._days = days
        loaded = index.loaded_rows(days_needed(index.monitor, days))
        self._everyone = loaded.panel
        self._present: Bools = np.asarray(self._everyone.reported.any(axis=1))
        self.holds = find_holds(loaded, lost_columns)
        self._reference = self._choose_reference()

    @property
    def everyone(self) -> Panel:
        """The panel that says who reported when. Its rows are those of each hold's cells."""
        return self._everyone

    @property
    def reporting(self) -> int:
        """Count the series that reported on the days."""
        start = self._everyone.periods.first_of(self._days.first)
        return int(self._everyone.reported[:, start:].any(axis=1).sum())

    def build(self, own: Bools) -> Panel:
        """Build a panel of the reference sample, followed by the other series marked in `own`."""
        places = np.flatnonzero(self._reference | own & self._present)
        panel = replace(
            self._measure(places),
            attributes={name: texts[places] for name, texts in self._attributes.items()},
        )
        order = np.argsort(~self._reference[places], kind="stable")
        size = int(self._reference.sum())
        return replace(panel.take(order), reference_size=size, own=own[places][order])

    def build_totals(self, spec: TotalSpec) -> Panel:
        """Build the panel of the whole monitor's total, followed by that of each group."""
        keys, membership = self._membership()
        periods = self._everyone.periods
        sums: dict[str, Floats] = {}
        known: dict[str, Floats] = {}
        present = np.flatnonzero(self._present)
        kind = kind_of(self._index.monitor.kind)
        amount = kind.spend or kind.signal_specs[0].name
        # Without any series, one empty panel still names the sums.
        for first in range(0, len(present) or 1, BATCH_SERIES):
            places = present[first : first + BATCH_SERIES]
            panel = self._measure(places)
            members = membership[:, places]
            parts = spec.parts(panel) | outlook_parts(panel, amount)
            for name, part in (parts | {"members": 1.0 * (panel.age >= 0)}).items():
                is_known = ~np.isnan(part)
                sums[name] = sums.get(name, 0) + members @ np.where(is_known, part, 0)
                known[name] = known.get(name, 0) + members @ is_known
        sums = {name: np.where(known[name] > 0, total, np.nan) for name, total in sums.items()}
        values = spec.values(sums) | {"members": sums["members"]}
        for hold in self.holds:
            unknown = np.any([np.isnan(values[name]) for name in values.keys() & hold.columns], 0)
            held = (membership @ hold.cells > 0) & unknown
            values[HELD] = np.fmax(values.get(HELD, 0.0), held * float(hold.cause))
        groups = [encode_groups(group_of_total(key)) or "" for key in keys]
        return Panel(
            series=np.array(keys, object),
            periods=periods,
            reported=membership @ self._everyone.reported > 0,
            values=values | total_outlooks(sums),
            # Totals overlap, so none of them is a peer of another.
            reference_size=0,
            own=np.ones(len(keys), bool),
            arrived=self._everyone.loaded,
            attributes={"groups": np.array(groups, object)},
        )

    def _measure(self, places: Ints) -> Panel:
        monitor = self._index.monitor
        rows = self._index.rows_of(places)
        panel = measure_panel(monitor, rows, self._everyone.periods.days, self._everyone.loaded)
        return with_events(apply_holds(panel, self.holds, places), self._index.events)

    def _membership(self) -> tuple[list[str], csr_array]:
        """List the totals' keys, and mark each total's series in a matrix of totals by series."""
        keys = [WHOLE]
        places = [np.flatnonzero(self._present)]
        for column, values in self._groups.items():
            members = pd.Series(places[0]).groupby(values[self._present])
            for value, own in members:
                if value:
                    keys.append(total_key(str(column), str(value)))
                    places.append(own.to_numpy())
        rows = np.repeat(np.arange(len(keys)), list(map(len, places)))
        cells = rows, np.concatenate(places)
        return keys, csr_array((np.ones(len(rows)), cells), (len(keys), len(self._present)))

    def _texts(self, column: str) -> NDArray[np.object_]:
        settled = boundary(self._days.first, BLOCK_DAYS)
        return self._index.texts(column, self._everyone.periods.days, settled)

    @lazy
    def _groups(self) -> dict[str, NDArray[np.object_]]:
        """For each column that groups series, every series' value in it."""
        monitor = self._index.monitor
        if monitor.group_by or not monitor.group_columns:
            return {name: self._texts(group_column(name)) for name in monitor.group_by}
        return {"site": np.array([monitor.site_of(key) or "" for key in self._index.names], object)}

    @lazy
    def _attributes(self) -> dict[str, NDArray[np.object_]]:
        groups = np.full(len(self._present), "", object)
        for place, values in enumerate(zip(*self._groups.values(), strict=True)):
            own = {
                column: value for column, value in zip(self._groups, values, strict=True) if value
            }
            groups[place] = encode_groups(own) or ""
        return {
            "series_id": self._texts("series_id"),
            "groups": groups,
            "renames": self._index.renames(self._everyone.periods.days),
        }

    def _choose_reference(self) -> Bools:
        """Choose series older than the boundary in hash order, then newer ones by first day.

        A new series thus never displaces another, and a replay has the sample of each daily run.
        """
        settled = self._everyone.periods.first_of(boundary(self._days.first, BLOCK_DAYS))
        arrival = np.maximum(self._everyone.reported.argmax(axis=1), settled - 1)
        order = np.lexsort((self._index.hashes, arrival))
        size = kind_of(self._index.monitor.kind).reference_size
        chosen = np.zeros(len(order), bool)
        chosen[order[self._present[order]][:size]] = True
        return chosen
