"""Add up a monitor's or a group's figures over some days, and compare them with the days before.

A day without data is left out on both sides, so that it is not taken for a fall.
"""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import NamedTuple

import pandas as pd
from sqlalchemy import Connection

from mihari.config.monitor import Monitor
from mihari.core.days import DayRange
from mihari.core.text import percent_change
from mihari.kinds.spec import kind_of
from mihari.store.summaries import count_unmeasured, first_series, read_figures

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
    # The days that it leaves out.
    missing_days: tuple[date, ...]


@dataclass(frozen=True)
class PeriodTotals:
    days: DayRange
    figures: list[Figure]
    # For mats: the mat-days without a measured use, in these days and in those before.
    unmeasured: tuple[int, int] = (0, 0)

    @property
    def missing_days(self) -> list[date]:
        """The days on which the first figure is unknown."""
        return list(self.figures[0].missing_days if self.figures else self.days)

    @property
    def partial_figures(self) -> list[Figure]:
        """The figures that leave out further days, as when one column was blank."""
        return [one for one in self.figures if set(one.missing_days) - set(self.missing_days)]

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
    totals = PeriodTotals(days, figures)
    if monitor.plan != "stock":
        return totals
    # Days without any data are left out of both sides already.
    known = [day for day in days if day not in totals.missing_days]
    earlier = [day - timedelta(len(days)) for day in known]
    counts = count_unmeasured(connection, monitor.name, total, both)
    return replace(
        totals, unmeasured=(sum(counts[x] for x in known), sum(counts[x] for x in earlier))
    )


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
        missing_days=tuple(day for day, has in zip(days, known, strict=True) if not has),
    )


def _before(days: DayRange) -> DayRange:
    return DayRange(days.first - timedelta(len(days)), days.first - timedelta(1))
