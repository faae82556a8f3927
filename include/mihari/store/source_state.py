"""What runs have seen of a source's days, so that a later run notices when they are restated."""

from collections.abc import Collection, Iterable, Iterator
from datetime import date

import numpy as np
import pandas as pd
from pydantic import BaseModel

from mihari.baseline.batches import stable_hash
from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats
from mihari.core.days import DayRange
from mihari.core.panel import blank_cells, rows_within
from mihari.core.periods import Periods

# By column: how many values a day has, their summed size, and their sum weighted by series.
# A day without rows has no columns.
Checksum = dict[str, tuple[int, float, float]]


class SourceState(BaseModel):
    """Holds a checksum of each day that was read, and what is still to be done about them."""

    checksums: dict[date, Checksum] = {}
    # Of the latest days as they were last read, even if that was without rows.
    fingerprints: dict[date, int] = {}
    # The first day whose verdicts rest on rows that have changed since.
    stale_from: date | None = None
    # The columns that had values and now have none, each with the day on which that was seen.
    lost_columns: dict[str, date] = {}
    # The last day of the run that found nearly every earlier day to have twice its rows.
    doubled_on: date | None = None
    # Counts the days on which a daily run has read old weeks again, and holds the last of them.
    turn: int = 0
    turn_day: date | None = None


def compute_checksums(monitor: Monitor, rows: pd.DataFrame, days: DayRange) -> dict[date, Checksum]:
    """Sum up each of `days` from reduced rows, in any order."""
    found: dict[date, Checksum] = {day: {} for day in days}
    if rows.empty or (rows := rows_within(rows, days, monitor.timezone)).empty:
        return found
    codes, times = pd.factorize(rows["time"])
    day = Periods(days, monitor.timezone).locate(pd.Series(times))[codes]
    codes, series = pd.factorize(rows["series"])
    weight = _as_numbers(series)[codes]
    loaded = np.flatnonzero(np.bincount(day))
    dates = list(days)
    for name, values, known in _summed_columns(monitor, rows):
        count, size, weighted = (
            np.bincount(day, x) for x in (known, np.abs(values), weight * values)
        )
        for at in loaded:
            found[dates[at]][name] = int(count[at]), float(size[at]), float(weighted[at])
    return found


def _summed_columns(monitor: Monitor, rows: pd.DataFrame) -> Iterator[tuple[str, Floats, Bools]]:
    """Yield the name of each column that verdicts rest on, its values, and which rows have one."""
    numbers = monitor.layout.numbers
    for name in rows.select_dtypes(float).columns.drop("blanks", errors="ignore"):
        values = rows[name].to_numpy(float)
        blank = blank_cells(rows, numbers, name) if name in numbers else np.isnan(values)
        yield name, np.nan_to_num(values), ~blank
    if "currency" in rows:
        codes, currencies = pd.factorize(rows["currency"])
        yield "currency", np.append(_as_numbers(currencies), 0)[codes], codes >= 0


def _as_numbers(texts: Iterable[str]) -> Floats:
    return np.array([stable_hash(text) / 2**64 for text in texts])


def changed_columns(before: Checksum, now: Checksum, tolerance: float) -> Iterator[str]:
    """Yield the columns that differ by more than a share. One that lost every value does not."""
    for name, (count, size, weighted) in now.items():
        old_count, old_size, old_weighted = before.get(name, (0, 0.0, 0.0))
        moved = max(abs(size - old_size), abs(weighted - old_weighted)) > tolerance * old_size
        if count and (moved or abs(count - old_count) > tolerance * old_count):
            yield name


def is_doubled(before: Checksum, now: Checksum) -> bool:
    """Tell whether a day has twice the values, and twice their sum, in a column that has any."""
    return any(
        name in now and size > 0 and np.allclose(now[name][:2], (2 * count, 2 * size), rtol=0.01)
        for name, (count, size, _) in before.items()
        if name != "currency"
    )


def fingerprint(checksum: Checksum, late_columns: Collection[str]) -> int:
    """Hash a day's checksum. Of columns that arrive late, only the number of values counts."""
    parts = [
        f"{name} {count}" if name in late_columns else f"{name} {count} {size:.9g} {weighted:.9g}"
        for name, (count, size, weighted) in sorted(checksum.items())
    ]
    return stable_hash(" ".join(parts))


def filled_columns(checksum: Checksum) -> set[str]:
    """List the columns that have a value on the day."""
    return {name for name, (count, *_) in checksum.items() if count}
