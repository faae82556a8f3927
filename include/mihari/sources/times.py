"""Read cells as times: what the clock said, and its offset from UTC where the cell gives one."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone, tzinfo
from typing import Any, get_args
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from mihari.config.source import DateOrder
from mihari.core.days import DayRange
from mihari.sources import limits, spellings
from mihari.sources.columns import option
from mihari.sources.sheet import AmbiguousError, Cells, as_array, as_mask, distinct

Times = NDArray[np.datetime64]
Floats = NDArray[np.float64]

_NEVER = np.datetime64("NaT", "us")
_WEEKDAY = r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? | ?\([月火水木金土日]\)"
# In other languages, a word before a whole date is its weekday. "Mar" may be a Tuesday.
_OTHER_WEEKDAY = r"^[\pL-]{2,}\.?,? (\d\d?(?:(?:\.|er|o)? \pL|[./]\d))"
_DAY_IN_WORDS = r"^(\d\d?)(?:\.|er|o)? (?:de )?(\pL+)\.?,? (?:del? )?(\d{4})"
# Two dates in one cell, each with its year.
PERIOD = r".*\d{4}.*\s*(\s[-–—]\s|[~〜～]|\sto\s).*\d{4}"
_ZONE_IN_TITLE = re.compile(r"(?<![a-z])(?:utc|gmt)(?![a-z]) ?(?:([+-]\d\d?)(?::?(\d\d))?)?")
_WRITTEN = (
    r"^(?P<a>\d{1,4}|[a-z]{3,9})(?P<gap>[-/.年 ]) ?(?P<b>\d\d?|[a-z]{3,9})[-/.月, ] ?"
    r"(?P<c>\d{1,4})日?(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r" ?(?P<zone>z|utc|gmt|jst)?(?:(?P<east>[+-][01]\d):?(?P<east_minutes>[0-5]\d)?)?)?$"
)
# Epoch seconds, milliseconds and so on: each unit starts where the last one leaves this century.
_EPOCH_UNITS = (1, 1e3, 1e6, 1e9)
_EPOCH_RANGE = (1e8, 1e11)


@dataclass
class TimeReader:
    """Reads one source's times, and remembers its date order once a cell has shown it."""

    order: DateOrder | None
    # Whether the clock time matters even where an offset is given.
    dated: bool

    def read(self, cells: Cells) -> tuple[Times, Floats]:
        """Return clock times (NaT if there is none), and minutes east of UTC (NaN if not given)."""
        array = as_array(cells)
        if pa.types.is_date(array.type) or pa.types.is_timestamp(array.type):
            return _typed(array)
        if pa.types.is_integer(array.type) or pa.types.is_floating(array.type):
            return _counted(np.array(array.cast(pa.float64(), safe=False)))
        values, codes = distinct(array)
        try:
            clock, east = self._from_text(values.cast(pa.string()))
        except AmbiguousError as error:
            raise AmbiguousError(str(error), int((codes == error.position).argmax())) from None
        return clock[codes], east[codes]

    def _from_text(self, text: pa.Array) -> tuple[Times, Floats]:
        for iso in [pa.timestamp("us")] + ([] if self.dated else [pa.timestamp("us", "UTC")]):
            with suppress(pa.ArrowInvalid):
                # A cast that fails is slow, so a few cells are tried first.
                text[:10].cast(iso)
                return _typed(text.cast(iso))
        unaccented = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKD"), r"\pM", "")
        text = pc.utf8_trim_whitespace(pc.utf8_lower(unaccented))
        parts = pc.extract_regex(_in_english(text), _WRITTEN)
        part = {field.name: cells for field, cells in zip(parts.type, parts.flatten(), strict=True)}
        clock = self._days(part) + _time_of_day(part)
        east = _minutes_east(part)
        counted, counted_east = _counted(_numbers(text))
        written = ~np.isnat(clock)
        return np.where(written, clock, counted), np.where(written, east, counted_east)

    def _days(self, part: dict[str, pa.Array]) -> Times:
        days = {order: _days_if(order, part) for order in get_args(DateOrder)}
        # A year of four digits in front, or a month in words, leaves no choice.
        fixed = np.where(_is(part["a"], r"^\d{4}$"), days["ymd"], _NEVER)
        fixed = np.where(_is(part["a"], "^[a-z]"), days["mdy"], fixed)
        fixed = np.where(_is(part["b"], "^[a-z]") & np.isnat(fixed), days["dmy"], fixed)
        free = np.isnat(fixed) & ~np.isnat(np.stack(list(days.values()))).all(axis=0)
        if not free.any():
            return fixed
        fits = {order: (~np.isnat(found[free])).sum() for order, found in days.items()}
        best = [order for order in days if fits[order] == max(fits.values())]
        # Nobody who writes dates with dots puts the month first.
        if "dmy" in best and _is(part["gap"], r"\.")[free].all():
            best = ["dmy"]
        if self.order is None and len(best) == 1:
            self.order = best[0]
        differs = free & (days[best[0]].view("i8") != days[best[-1]].view("i8"))
        if self.order is None and differs.any():
            at = int(differs.argmax())
            one, other = (days[order][at].astype("M8[D]") for order in (best[0], best[-1]))
            fix = option("date_order", " or ".join(best))
            raise AmbiguousError(
                f"could be {one} or {other}; give the order of day and month with {fix}",
                at,
            )
        return np.where(free, days[self.order or best[0]], fixed)


def zone_in(title: str) -> tzinfo | None:
    """Return the zone that a column's title names.

    >>> [str(zone_in(title)) for title in ("UTC_Time", "timeUtc", "Time (GMT+5:30)", "outcome")]
    ['UTC', 'UTC', 'UTC+05:30', 'None']
    """
    found = _ZONE_IN_TITLE.search(re.sub("(?<=[a-zC])(?=[A-Z])", " ", title).lower())
    if found is None or abs(hours := int(found[1] or 0)) > 14:
        return None
    minutes = int(found[2] or 0) * (-1 if "-" in found[0] else 1)
    return timezone(timedelta(hours=hours, minutes=minutes))


def with_days(clocks: Cells, days: Cells) -> Cells:
    """Put each time of day after its day. Cells that hold more than that stay as they are."""
    array = as_array(clocks)
    if not pa.types.is_time(array.type) and "string" not in str(array.type):
        return array
    text = pc.utf8_trim_whitespace(array.cast(pa.string()))
    # A spreadsheet's days come as midnights.
    day = pc.replace_substring_regex(as_array(days).cast(pa.string()), r"[ T]00:00.*| +$", "")
    return pc.if_else(_is(text, r"^\d\d?:"), pc.binary_join_element_wise(day, text, " "), text)


def to_days(clock: Times, east: Floats, written_in: tzinfo, zone: ZoneInfo) -> "pd.Series[Any]":
    """Convert times to local days. If all are midnight, they are dates stored as times."""
    known = clock[~np.isnat(clock)]
    if (known == known.astype("M8[D]")).all():
        return pd.Series(clock)
    instants = to_instants(clock, east, written_in, np.arange(len(clock)))
    return pd.Series(pd.DatetimeIndex(instants).tz_convert(zone).tz_localize(None).normalize())


def to_instants(
    clock: Times, east: Floats, written_in: tzinfo, series: NDArray[Any]
) -> "pd.Series[Any]":
    """Convert to UTC. In a repeated hour, a series' second pass starts when its clock goes back."""
    utc = clock - _microseconds(east * 60)
    local = np.isnan(east)
    wall = pd.Series(clock[local])
    hour = timedelta(hours=1)
    found = wall.dt.tz_localize(written_in, ambiguous="NaT", nonexistent=hour)
    twice = found.isna() & wall.notna()
    if twice.any():
        passes = [series[local][twice], wall[twice].dt.date]
        back = wall[twice].groupby(passes).diff() <= timedelta(0)
        first = ~back.groupby(passes).cummax().to_numpy(dtype=bool)
        found[twice] = wall[twice].dt.tz_localize(written_in, ambiguous=first)
    utc[local] = found.dt.tz_convert(None).to_numpy("M8[us]")
    return pd.Series(pd.DatetimeIndex(utc, tz="UTC"))


def with_margin(days: DayRange) -> tuple[date, date]:
    """Return dates that enclose `days` in every time zone."""
    return days.first - timedelta(days=1), days.last + timedelta(days=2)


def bounds(sample: Any, days: DayRange) -> tuple[Any, Any] | None:
    """Return values like `sample` that enclose `days`, if such values sort by time.

    >>> bounds(20250101, DayRange(date(2026, 3, 9), date(2026, 3, 9)))
    (20260308, 20260311)
    >>> bounds("3/9/2026", DayRange(date(2026, 3, 9), date(2026, 3, 9)))
    """
    start, end = (_like(sample, day) for day in with_margin(days))
    return None if start is None else (start, end)


def _like(sample: Any, day: date) -> Any:
    if isinstance(sample, datetime):
        return datetime.combine(day, time(), sample.tzinfo)
    if isinstance(sample, date):
        return day
    if isinstance(sample, str):
        return day.isoformat() if re.match(r"\d{4}-\d\d-\d\d", sample) else None
    if not isinstance(sample, int | float):
        return None
    if 19000101 <= sample <= 99991231:
        return int(f"{day:%Y%m%d}")
    units = [unit for unit in _EPOCH_UNITS if _EPOCH_RANGE[0] <= sample / unit < _EPOCH_RANGE[1]]
    return (day - date(1970, 1, 1)).days * 86400 * int(units[0]) if units else None


def within_limits(clock: Times) -> Times:
    start = np.datetime64(limits.EARLIEST)
    end = np.datetime64(limits.LATEST) + 1
    return np.where((clock >= start) & (clock < end), clock, _NEVER)


def _in_english(text: pa.Array) -> pa.Array:
    """Drop weekdays, and write a date like "13 de mar. de 2026" as "13 mar 2026"."""
    text = pc.replace_substring_regex(text, _WEEKDAY, "")
    if not _is(text, r"\pL\pL").any():
        return text
    text = pc.replace_substring_regex(text, _OTHER_WEEKDAY, r"\1")
    text = pc.replace_substring_regex(text, _DAY_IN_WORDS, r"\1 \2 \3")
    for month, others in spellings.MONTHS.items():
        text = pc.replace_substring_regex(text, rf"^(\d\d?[ -])(?:{others})\pL*", rf"\1{month}")
    return text


def _typed(array: pa.Array) -> tuple[Times, Floats]:
    stamps = np.array(array.cast(pa.timestamp("us"), safe=False), dtype="M8[us]")
    if getattr(array.type, "tz", None) is None:
        return stamps, np.full(len(array), np.nan)
    clock = np.array(pc.local_timestamp(array), dtype="M8[us]")
    return clock, (clock - stamps) / np.timedelta64(1, "m")


def _counted(numbers: Floats) -> tuple[Times, Floats]:
    """Read numbers by their size: a spreadsheet's day count, then 20260309, then an epoch."""
    clock = np.full(len(numbers), _NEVER)
    east = np.full(len(numbers), np.nan)
    serial = (numbers >= 30_000) & (numbers < 80_000)
    clock[serial] = np.datetime64("1899-12-30") + _microseconds(np.round(numbers[serial] * 86400))
    packed = (numbers >= 19000101) & (numbers <= 99991231)
    digits = numbers[packed]
    clock[packed] = _dates(digits // 10_000, digits // 100 % 100, digits % 100)
    for unit in _EPOCH_UNITS:
        epoch = (numbers >= _EPOCH_RANGE[0] * unit) & (numbers < _EPOCH_RANGE[1] * unit)
        clock[epoch] = np.datetime64("1970-01-01") + _microseconds(numbers[epoch] / unit)
        east[epoch] = 0
    return clock, east


def _is(text: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return as_mask(pc.match_substring_regex(text, pattern))


def _numbers(text: pa.Array) -> Floats:
    digits = pc.if_else(_is(text, r"^-?\d+(\.\d+)?$"), text, None)
    return np.array(digits.cast(pa.float64()), dtype=np.float64)


def _microseconds(seconds: Floats) -> NDArray[np.timedelta64]:
    return np.round(seconds * 1e6).astype("m8[us]")


def _days_if(order: str, part: dict[str, pa.Array]) -> Times:
    year, month, day = (part["abc"[order.index(letter)]] for letter in "ymd")
    named = pc.index_in(pc.utf8_slice_codeunits(month, 0, 3), pa.array(list(spellings.MONTHS)))
    months = np.fmax(_numbers(month), np.array(named.cast(pa.float64())) + 1)
    years = np.where(_is(year, r"^\d\d$"), _numbers(year) + 2000, _numbers(year))
    return _dates(years, months, _numbers(day))


def _dates(year: Floats, month: Floats, day: Floats) -> Times:
    first = ((year - 1970) * 12 + month - 1).astype("M8[M]")
    days = first.astype("M8[D]") + (day - 1).astype("m8[D]")
    real = (year >= 1000) & (month >= 1) & (month <= 12) & (days.astype("M8[M]") == first)
    return np.where(real, days.astype("M8[us]"), _NEVER)


def _time_of_day(part: dict[str, pa.Array]) -> NDArray[np.timedelta64]:
    hour, minute, second = (np.nan_to_num(_numbers(part[p])) for p in ("hour", "minute", "second"))
    hour = np.where(_is(part["half"], "m"), hour % 12 + 12 * _is(part["half"], "p"), hour)
    return _microseconds(np.where(hour <= 24, hour * 3600 + minute * 60 + second, np.nan))


def _minutes_east(part: dict[str, pa.Array]) -> Floats:
    hours = _numbers(pc.utf8_ltrim(part["east"], "+"))
    offset = hours * 60 + np.copysign(np.nan_to_num(_numbers(part["east_minutes"])), hours)
    named = np.select([_is(part["zone"], "jst"), _is(part["zone"], ".")], [540, 0], np.nan)
    return np.where(np.isnan(offset), named, offset)
