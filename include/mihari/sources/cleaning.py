"""Turn chunks of cells into raw rows: drop totals, read values and find bad cells."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from mihari.config.kinds import dimension_column, group_column
from mihari.config.source import Reading
from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.sources import limits, spellings
from mihari.sources.columns import LOADED, column_option, option
from mihari.sources.loaders.actions import purchases
from mihari.sources.loaders.copies import mark_copies
from mihari.sources.names import (
    among,
    constant,
    in_capitals,
    join_keys,
    longer,
    read_key,
    series_of,
    starts,
    without,
)
from mihari.sources.numbers import NumberReader, looks_grouped, split_units
from mihari.sources.sheet import AmbiguousError, Cells, Chunk, Mask, Sheet, as_text
from mihari.sources.times import (
    PERIOD,
    Floats,
    TimeReader,
    to_days,
    to_instants,
    with_days,
    within_limits,
    zone_in,
)

_COUNTS = ("impressions", "clicks")
_SPLIT_COUNT = (
    "is no whole number, given the decimal mark of the other cells; correct it, or name the mark "
    f"with {option('decimal', 'point or comma')}"
)
_LARGEST = 1e15
# What a spreadsheet or a float column leaves of a long id.
_ROUNDED_ID = r"\d([.,]\d+)?e\+\d+$"

# The rows that have a fault, the plain column it is in, and what to say of the cell.
Fault = tuple[Mask, str | None, str]


@dataclass(frozen=True)
class Cleaned:
    """A chunk's rows. Bad ones are among them, set aside, if their series and time are known."""

    rows: pd.DataFrame
    bad: int
    # Finding a line's number can mean reading the file again, so it waits until it is needed.
    first_fault: Callable[[], str]
    # The series of each bad row that has no time or series to be placed by.
    unplaced: list[str]
    first_unplaced: Callable[[], str]


class Cleaner:
    """Cleans the chunks of one sheet, learning how it writes dates and numbers."""

    def __init__(self, sheet: Sheet, reading: Reading, zone: ZoneInfo) -> None:
        self.sheet = sheet
        self.columns = sheet.columns
        self.layout = layout = sheet.columns.layout
        self.zone = zone
        self.written_in = reading.written_in or zone_in(self.columns.title(layout.time)) or zone
        self.times = TimeReader(reading.date_order, layout.dated)
        blanks = spellings.BLANKS + (() if layout.dated else spellings.NO_READING)
        self.numbers = NumberReader(blanks, reading.decimal, sheet.semicolons)
        self.mark_is_given = reading.decimal is not None
        self.may_hide_series = layout.series not in {*self.columns.taken, *reading.columns}

    def key_rows(self) -> Iterator[pd.DataFrame]:
        """Yield every row's time and name, without its numbers."""
        return _patiently(self._keys, self.sheet.chunks(self.columns.keys, None))

    def snapshots(self) -> Iterator[pd.DataFrame]:
        """Yield rows that show when each id first went by each name."""
        if self.layout.series_id in self.columns.taken:
            sheet = self.sheet
            chunks = sheet.firsts() if sheet.firsts else sheet.chunks(self.columns.keys, None)
            yield from _patiently(self._keys, (chunk for chunk in chunks if not chunk.ragged))

    def clean(
        self, days: DayRange | None, names: dict[str, str], segmented: bool
    ) -> Iterator[Cleaned]:
        """Yield the rows of `days`, or of all days. `names` gives the series of each id.

        `segmented` rows get a `segment`, which tells one part of an export from another.
        """
        segments = self.columns.segments if segmented else []
        taken = self.columns.positions(*self.columns.taken)
        dimensions = self.columns.dimensions.values()
        positions = sorted({*taken, *self.columns.repeats, *segments, *dimensions})
        chunks = self.sheet.chunks(positions, days)
        return _patiently(lambda chunk: self._clean(chunk, days, names, segmented), chunks)

    def _clean(
        self, chunk: Chunk, days: DayRange | None, names: dict[str, str], segmented: bool
    ) -> Cleaned:
        rows = self._keys(chunk)
        if "series_id" in rows:
            rows["series"] = series_of(_key(rows, "series_id"), _key(rows, "name"), names)
        else:
            rows = rows.rename(columns={"name": "series"})
        blank, number_faults = self._read_numbers(chunk, rows)
        key_faults = self._key_faults(chunk, rows)
        wanted = ~self._not_data(chunk, rows, blank) & ~self._outside(rows["time"], days)
        faults = [(mask & wanted, plain, say) for mask, plain, say in key_faults + number_faults]
        bad = np.logical_or.reduce([mask for mask, _, _ in faults])
        series = _key(rows, "series")
        nameless = among(series, [""]) | longer(series, limits.NAME_LENGTH)
        placed = rows["time"].notna().to_numpy() & ~nameless
        self._refuse_periods(chunk, rows, wanted)
        self._refuse_other_shapes(chunk, rows, wanted & placed)
        if "loaded_at" in self.columns.taken:
            mark_copies(rows, chunk, self.columns)
        if bad.any():
            rows.loc[bad, list(self.layout.numbers)] = np.nan
        rows["set_aside"] = bad
        for column in map(group_column, self.layout.groups):
            rows[column] = read_key(self._cells(chunk, column))
        for name, at in self.columns.dimensions.items():
            rows[dimension_column(name)] = without(read_key(chunk.cells[at]), spellings.BLANKS)
        if "currency" in self.columns.taken:
            codes = without(read_key(self._cells(chunk, "currency")), spellings.BLANKS)
            rows["currency"] = in_capitals(codes)
        if "daily_budget" in self.columns.taken:
            rows["daily_budget"] = read_key(self._cells(chunk, "daily_budget"))
        if segmented:
            rows["segment"] = self._segments(chunk)
        # An ad row of blanks is a day of zeros, but a blank reading is no reading.
        keep = wanted & placed & (bad | ~blank | self.layout.dated)
        rows = rows.set_axis(chunk.rows)[keep]
        return Cleaned(
            rows=rows,
            bad=int(bad.sum()),
            first_fault=lambda: self._describe(chunk, faults, bad),
            unplaced=series[bad & ~placed].tolist(),
            first_unplaced=lambda: self._describe(chunk, faults, bad & ~placed),
        )

    def _segments(self, chunk: Chunk) -> pd.Categorical:
        """Name each row's device, network or the like. It is empty where rows are not split."""
        parts = [read_key(chunk.cells[at]) for at in self.columns.segments]
        return join_keys(parts) if parts else constant("", len(chunk.rows))

    def _cells(self, chunk: Chunk, plain: str) -> Cells:
        return chunk.cells[self.columns.taken[plain][0]]

    def _keys(self, chunk: Chunk) -> pd.DataFrame:
        layout = self.layout
        taken = self.columns.taken
        parts = [read_key(chunk.cells[at]) for at in taken.get(layout.series, ())]
        lone = "" if layout.series_id in taken else layout.lone_series or ""
        name = join_keys(parts) if parts else constant(lone, len(chunk.rows))
        rows = pd.DataFrame({"time": self._read_times(chunk, layout.time, name), "name": name})
        if layout.series_id and layout.series_id in taken:
            ids = read_key(self._cells(chunk, layout.series_id))
            rows["series_id"] = without(ids, spellings.BLANKS)
        return rows

    def _read_times(self, chunk: Chunk, plain: str, name: pd.Categorical) -> "pd.Series[Any]":
        cells = self._cells(chunk, plain)
        split = "day" in self.columns.taken
        if split:
            cells = with_days(cells, self._cells(chunk, "day"))
        with self._placing(chunk, "day" if split else plain):
            clock, east = self.times.read(cells)
        if self.layout.dated:
            return to_days(within_limits(clock), east, self.written_in, self.zone)
        return to_instants(within_limits(clock), east, self.written_in, name.codes)

    def _read_numbers(self, chunk: Chunk, rows: pd.DataFrame) -> tuple[Mask, list[Fault]]:
        """Add the number columns to `rows`. Return the rows of only blanks, and the faults."""
        cells = {n: self._cells(chunk, n) for n in self.layout.numbers if n in self.columns.taken}
        own_units = {}
        for plain in cells:
            if self.columns.is_spelled(plain, spellings.ACTION_ARRAYS):
                cells[plain] = purchases(cells[plain])
            elif plain in spellings.UNITS and not self.layout.dated:
                cells[plain], own_units[plain] = split_units(cells[plain], spellings.UNITS[plain])
        counts = [cells[name] for name in cells if name in _COUNTS]
        self.numbers.learn([cells[name] for name in cells if name not in _COUNTS], counts)
        # In a loaded table, a null says that the file had no such column.
        zeros = self.layout.dated and LOADED not in self.columns.header
        rows[list(self.layout.numbers)] = np.nan
        all_blank = np.ones(len(rows), dtype=bool)
        faults: list[Fault] = []
        for plain in cells:
            with self._placing(chunk, plain):
                values, blank = self.numbers.read(cells[plain])
            values = self._in_plain_unit(plain, values, own_units.get(plain))
            faults.append(
                (np.isnan(values) & ~blank, plain, "is not a number; correct or empty it")
            )
            faults.append((np.abs(values) > _LARGEST, plain, "is too large to be real; correct it"))
            if plain in _COUNTS and not self.mark_is_given and (split := values % 1 > 0).any():
                faults.append((split & looks_grouped(cells[plain]), plain, _SPLIT_COUNT))
            # Refunds can leave a day's revenue below zero.
            if self.layout.dated and plain != "conversion_value":
                faults.append((values < 0, plain, "is below zero; correct it"))
            rows[plain] = np.where(blank & zeros, 0.0, values)
            all_blank &= blank
            if zeros and blank.any():
                bit = np.uint8(1 << self.layout.numbers.index(plain))
                rows["blanks"] = rows.get("blanks", np.uint8(0)) | blank * bit
        if "result_type" in self.columns.taken:
            aims = read_key(self._cells(chunk, "result_type"))
            rows.loc[starts(aims, f".*({spellings.NOT_CONVERSIONS})"), "conversions"] = np.nan
        return all_blank, faults

    def _in_plain_unit(self, plain: str, values: Floats, own_units: Floats | None) -> Floats:
        """Convert values by their column's unit, or by a cell's own where that is not NaN."""
        unit = self.columns.units.get(plain)
        size = spellings.UNITS[plain][unit][0] if unit else 1.0
        sizes = np.full(len(values), np.nan) if own_units is None else own_units
        if plain in self.columns.unitless and (np.isnan(sizes) & ~np.isnan(values)).any():
            silent = f"column {self.columns.title(plain)} does not say its unit"
            raise MihariError(f"{self.sheet.name}: {silent}; give {option('unit', 'g, kg or lb')}")
        if unit is None and np.isnan(sizes).all():
            return values
        return np.round(values * np.where(np.isnan(sizes), size, sizes), 6)

    def _key_faults(self, chunk: Chunk, rows: pd.DataFrame) -> list[Fault]:
        layout = self.layout
        series = _key(rows, "series")
        named_by = layout.series if layout.series in self.columns.taken else layout.series_id
        years = f"from {limits.EARLIEST.year} to {limits.LATEST.year}"
        too_long = f"is over {limits.NAME_LENGTH} characters, which is the limit; shorten it"
        uneven = "its cells do not line up with the header; look for a stray or missing separator"
        faults: list[Fault] = [
            (np.full(len(rows), chunk.ragged), None, uneven),
            (rows["time"].isna().to_numpy(), layout.time, f"is not a date {years}; correct it"),
            (among(series, [""]), named_by, "names no series; fill it in"),
            (longer(series, limits.NAME_LENGTH), named_by, too_long),
        ]
        if "series_id" in rows:
            fix = f"download it again, or go by names with {column_option('campaign_id', '')}"
            rounded = starts(_key(rows, "series_id"), _ROUNDED_ID)
            faults.append((rounded, layout.series_id, f"is an id that has lost digits; {fix}"))
        return faults

    def _not_data(self, chunk: Chunk, rows: pd.DataFrame, blank: Mask) -> Mask:
        """Mark totals, footers, repeated headers, empty lines and rows that a loader deleted."""
        series = _key(rows, "series")
        unnamed = among(series, spellings.BLANKS)
        skip = np.zeros(len(rows), dtype=bool)
        if self.layout.dated:
            skip = starts(series, f"--$|{spellings.DAILY_TOTAL}")
            skip |= unnamed & ("period_end" in self.columns.taken)
        if "deleted" in self.columns.taken:
            skip |= starts(read_key(self._cells(chunk, "deleted")), "(true|t|1)$")
        undated = rows["time"].isna().to_numpy()
        if undated.any():
            text = read_key(self._cells(chunk, self.layout.time))
            title = self.columns.header[self.columns.taken[self.layout.time][0]]
            total = starts(series, spellings.TOTAL) | starts(text, spellings.TOTAL)
            lone = not self.columns.positions(self.layout.series, self.layout.series_id)
            total |= (unnamed | (lone and self.layout.dated)) & among(text, spellings.BLANKS)
            skip |= undated & (blank | total | among(text, [title]))
        return skip

    def _outside(self, times: "pd.Series[Any]", days: DayRange | None) -> Mask:
        if days is None:
            return np.zeros(len(times), dtype=bool)
        if self.layout.dated:
            early = times < pd.Timestamp(days.first)
            late = times > pd.Timestamp(days.last)
        else:
            start, end = days.instants(self.zone)
            early = times < start
            late = times >= end
        return (early | late).to_numpy()

    def _refuse_periods(self, chunk: Chunk, rows: pd.DataFrame, data: Mask) -> None:
        """Refuse rows that cover several days, which would be judged as one."""
        if chunk.ragged or not self.layout.dated:
            return
        spans = {}
        if "period_end" in self.columns.taken:
            ends = self._read_times(chunk, "period_end", _key(rows, "series"))
            spans["period_end", "ends"] = (ends > rows["time"]).to_numpy()
        if rows["time"].isna().any():
            cells = read_key(self._cells(chunk, self.layout.time))
            spans[self.layout.time, "is"] = starts(cells, PERIOD)
        for (plain, verb), long in spans.items():
            if (data & long).any():
                cell = self._cell(chunk, int((data & long).argmax()), plain)
                problem = f"{cell} {verb} a period of several days"
                raise MihariError(f"{problem}; download it split by day")

    def _refuse_other_shapes(self, chunk: Chunk, rows: pd.DataFrame, data: Mask) -> None:
        """Refuse columns of one title that disagree, and a series that no known column names."""
        for later, first in self.columns.repeats.items():
            one, other = (np.asarray(read_key(chunk.cells[at])) for at in (first, later))
            if (data & (one != other)).any() and not chunk.ragged:
                title = self.columns.header[first]
                problem = f"two columns are called {title!r}, and they differ"
                raise MihariError(f"{self.sheet.name}: {problem}; rename one")
        unused = self.columns.unused
        hidden = self.may_hide_series and unused and "series_id" not in rows
        if hidden and rows["time"][data].duplicated().sum() * 4 > data.sum():
            plain = self.layout.series
            raise MihariError(
                f"{self.sheet.name}: times repeat, and no column names a series; choose among "
                f"{unused} with {column_option(plain)}, or say there is one with --column {plain}="
            )

    def _describe(self, chunk: Chunk, faults: list[Fault], bad: Mask) -> str:
        at = int(bad.argmax())
        plain, problem = next((plain, problem) for mask, plain, problem in faults if mask[at])
        return f"{self._cell(chunk, at, plain)} {problem}"

    def _cell(self, chunk: Chunk, at: int, plain: str | None) -> str:
        def shown(position: int) -> str:
            cell = chunk.cells[position][at]
            return repr(as_text(cell.as_py() if hasattr(cell, "as_py") else cell)[:60])

        if self.sheet.place:
            row = self.sheet.place(int(chunk.rows[at]))
        else:
            row = f"the row of {', '.join(map(shown, self.columns.keys))}"
        if plain is None:
            return f"{self.sheet.name}, {row}:"
        cell = shown(self.columns.taken[plain][0])
        return f"{self.sheet.name}, {row}, column {self.columns.title(plain)}: {cell}"

    @contextmanager
    def _placing(self, chunk: Chunk, plain: str) -> Iterator[None]:
        try:
            yield
        except AmbiguousError as error:
            cell = self._cell(chunk, error.position, plain)
            raise AmbiguousError(f"{cell} {error}", error.position) from None


def _key(rows: pd.DataFrame, name: str) -> pd.Categorical:
    return pd.Categorical(rows[name])


def _patiently(read: Callable[[Chunk], Any], chunks: Iterable[Chunk]) -> Iterator[Any]:
    """Read each chunk, leaving the ambiguous ones until the others have had their say."""
    waiting = []
    for chunk in chunks:
        try:
            yield read(chunk)
        except AmbiguousError:
            waiting.append(chunk)
    yield from map(read, waiting)
