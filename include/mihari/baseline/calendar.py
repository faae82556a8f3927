"""Marks public holidays and the user's events, and works out how far each lets a signal stray.

Such a period teaches the level and the season nothing. Anything from a usual period to what the
calendar allows is expected, and surprise is counted from the nearer end of that range.
"""

from dataclasses import dataclass
from functools import cached_property, partial, reduce

import numpy as np

from mihari.baseline.listed_events import OUTLOOK
from mihari.config.events import OUTLOOKS, Outlook
from mihari.config.monitor import Monitor
from mihari.config.section import suggestion
from mihari.core.arrays import Bools, Floats, Ints, divide, earlier
from mihari.core.groups import is_total
from mihari.core.panel import Panel, matching
from mihari.core.periods import Periods
from mihari.core.signals import Signal
from mihari.errors import MihariError

# A series is trusted to repeat its earlier holidays once it has seen this many.
_HOLIDAYS_TO_LEARN = 2
# The reference sample's holiday weighs as much as this many of a series' own counts.
_REFERENCE_COUNTS = 5.0
_BUSIEST_HOLIDAY = 2.0
_CLOSED = 0.1


@dataclass(frozen=True)
class Calendar:
    # For each period.
    holiday: Bools
    # Series by periods. Where events overlap, the one listed last holds.
    events: dict[Outlook, Bools]

    @cached_property
    def planned(self) -> Bools:
        return reduce(np.logical_or, self.events.values())

    @cached_property
    def special(self) -> Bools:
        return self.planned | self.holiday

    @property
    def may_close(self) -> Bools:
        return self.events["closed"] | self.events["anything"] | (self.holiday & ~self.planned)


def build_calendar(monitor: Monitor, panel: Panel) -> Calendar:
    """Mark the holidays, the panel's listed events, and over those the monitor file's own."""
    series = panel.series
    periods = panel.periods
    listed = panel.values.get(OUTLOOK, np.full_like(panel.reported, -1, np.int8))
    events = {outlook: listed == code for code, outlook in enumerate(OUTLOOKS)}
    # An event for some series moves every total that may hold them.
    totals = np.array([is_total(key) for key in series], dtype=bool)
    for event in monitor.events:
        during = (periods.dates >= event.first) & (periods.dates <= event.last)
        if during.any():
            cells = np.ix_(matching(series, event.series) | totals, during)
            for outlook, marked in events.items():
                marked[cells] = outlook == event.expect
    days = public_holidays(monitor, range(periods.days.first.year, periods.days.last.year + 1))
    return Calendar(np.array([day in days for day in periods.dates], dtype=bool), events)


def public_holidays(monitor: Monitor, years: range) -> set[object]:
    if monitor.holidays is None:
        return set()
    import holidays  # slow to import

    country, _, part = monitor.holidays.partition("-")
    known = holidays.list_supported_countries()
    if country.upper() not in known:
        raise MihariError(
            f"{monitor.name}: holidays: no calendar for {country!r}; "
            "give a country's ISO code, such as JP, US or DE-BY"
        )
    if part and part not in (parts := known[country.upper()]):
        fix = suggestion(part, parts) if parts else "give the country alone"
        raise MihariError(f"{monitor.name}: holidays: {country} has no subdivision {part!r}; {fix}")
    calendar = partial(holidays.country_holidays, country.upper(), subdiv=part or None, years=years)
    # Where banks close on further days, as around Japan's New Year, most businesses do.
    closures = {"bank"}.intersection(calendar().supported_categories)
    return {*calendar(), *(calendar(categories=closures) if closures else ())}


def allowance(
    signal: Signal,
    usual: Floats,
    common_factor: Floats,
    calendar: Calendar,
    periods: Periods,
    reference_size: int,
    at: tuple[Ints, Ints],
) -> tuple[Floats, Floats]:
    """Compute the least and the most that the calendar may multiply `usual` by in some cells.

    A holiday also allows the common factor, and only that once the peers are plainly closed.
    """
    low, high = np.ones((2, len(at[0])))
    if calendar.holiday.any():
        weekdays = _like_some_weekday(divide(usual, signal.exposure), periods.per_day)
        holidays = _like_earlier_holidays(signal, usual, calendar, periods, reference_size)
        common = common_factor[at]
        least = np.clip(np.fmin.reduce([weekdays[0][at], holidays[0][at], common]), 0, 1)
        most = np.fmax.reduce([weekdays[1][at], holidays[1][at], common])
        most = np.where(common < _CLOSED, common, np.clip(most, 1, _BUSIEST_HOLIDAY))
        low, high = np.where(calendar.holiday[at[1]], [least, most], 1.0)
    for outlook, cells in calendar.events.items():
        low[cells[at]], high[cells[at]] = getattr(signal.spec.bounds, outlook)
    return low, high


def _like_some_weekday(rate: Floats, per_day: int) -> tuple[Floats, Floats]:
    """Compare the quietest and the busiest day of the past week with this one."""
    week = [divide(earlier(rate, days * per_day), rate) for days in range(1, 7)]
    return np.fmin.reduce(week), np.fmax.reduce(week)


def _like_earlier_holidays(
    signal: Signal, usual: Floats, calendar: Calendar, periods: Periods, reference_size: int
) -> tuple[Floats, Floats]:
    """Find the lowest and highest factor of earlier holidays, at the same hour."""
    low, high = np.ones((2, *usual.shape))
    unseen_low, unseen_high = signal.spec.bounds.holiday
    for hour in np.unique(periods.clock.hour):
        least, most = np.ones((2, len(usual)))
        seen = np.zeros(len(usual))
        for t in np.flatnonzero(calendar.holiday & (periods.clock.hour == hour)):
            learned = seen >= _HOLIDAYS_TO_LEARN
            low[:, t] = np.where(learned, least, np.fmin(least, unseen_low))
            high[:, t] = np.where(learned, most, np.fmax(most, unseen_high))
            amount = np.where(calendar.planned[:, t], np.nan, signal.amount[:, t])
            factor = _shrunk_factor(signal, amount, usual[:, t], signal.unit[:, t], reference_size)
            least = np.fmin(least, factor)
            most = np.fmax(most, factor)
            seen += ~np.isnan(factor)
    return low, high


def _shrunk_factor(
    signal: Signal, amount: Floats, usual: Floats, unit: Floats, reference_size: int
) -> Floats:
    own = divide(amount, usual)
    known = np.flatnonzero(~np.isnan(own[:reference_size] * unit[:reference_size]))
    if not signal.spec.is_count or not len(known):
        return own
    pooled = (amount / unit)[known].sum() / (usual / unit)[known].sum()
    return np.asarray(
        (amount / unit + _REFERENCE_COUNTS * pooled) / (usual / unit + _REFERENCE_COUNTS)
    )
