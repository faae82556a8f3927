"""Add up a monitor's or a group's figures over some days, and compare them with the days before.

A day without data is left out on both sides, so that it is not taken for a fall.
"""

from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

import pandas as pd
from sqlalchemy import Connection

from mihari.config.monitor import Monitor
from mihari.core.days import DayRange
from mihari.core.text import percent_change
from mihari.kinds.spec import kind_of
from mihari.store.summaries import first_series, read_figures

# A kind without totals shows so many of its series instead.
_MOST_SERIES = 12


class Figure(NamedTuple):
    quantity: str
    title: str
    written: str
    # Against the days before, as "+4%", and what it was then. Empty where that is not known.
    change: str
    before: str
    # For each day of the range. NaN where it is unknown.
    daily: list[float]


@dataclass(frozen=True)
class PeriodTotals:
    days: DayRange
    figures: list[Figure]
    # The days on which the first figure is unknown.
    missing_days: list[date]

    @property
    def days_before(self) -> DayRange:
        return _before(self.days)


def add_up(connection: Connection, monitor: Monitor, total: str, days: DayRange) -> PeriodTotals:
    """Add up the kind's headline quantities for a total, or without totals for some series."""
    kind = kind_of(monitor.kind)
    signal = kind.signal_specs[0].name
    both = DayRange(_before(days).first, days.last)
    keys = [total] if kind.totals else first_series(connection, monitor.name, days, _MOST_SERIES)
    figures = []
    for key in keys:
        periods = read_figures(connection, monitor.name, key, both, signal)
        for name in kind.headline or (signal,):
            title = kind.quantities[name].title.say(monitor.language) if kind.totals else key
            if figure := _figure(monitor, key, name, title, periods, days):
                figures.append(figure)
    known = figures[0].daily if figures else [float("nan")] * len(days)
    missing = [day for day, value in zip(days, known, strict=True) if pd.isna(value)]
    return PeriodTotals(days, figures, missing)


def _figure(
    monitor: Monitor, key: str, name: str, title: str, periods: pd.DataFrame, days: DayRange
) -> Figure | None:
    kind = kind_of(monitor.kind)
    above, below = kind.quantities[name].ratio or (name, None)
    averaged = not kind.totals and monitor.aggregate == "mean"
    # Every figure is one sum over another. A mean is over its periods, and a plain sum over 1.
    parts = pd.DataFrame({"above": periods[above], "below": periods[below] if below else 1.0})
    by_day = parts.dropna().groupby(periods["day"]).sum()
    now, before = (by_day.reindex(list(x)).reset_index(drop=True) for x in (days, _before(days)))
    known = now["above"].notna()

    def value(sums: pd.DataFrame) -> float:
        top, bottom = sums[known].sum(skipna=False)
        return float(top / (bottom or float("nan")) if below or averaged else top)

    if not known.any() or pd.isna(value(now)):
        return None
    compared = pd.notna(value(before))
    daily = (
        now["above"] / now["below"].where(now["below"] > 0) if below or averaged else now["above"]
    )
    return Figure(
        quantity=name,
        title=title,
        written=kind.written(name, value(now), monitor, key),
        change=percent_change(value(now), value(before)) if compared else "",
        before=kind.written(name, value(before), monitor, key) if compared else "",
        daily=daily.tolist(),
    )


def _before(days: DayRange) -> DayRange:
    return DayRange(days.first - timedelta(len(days)), days.first - timedelta(1))
