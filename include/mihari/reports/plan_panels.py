"""Render totals, budgets and stock as panels, which the page and the reports share."""

import math
from collections.abc import Callable, Sequence
from datetime import date
from typing import NamedTuple

import pandas as pd
from markupsafe import Markup

from mihari.alerts import pacing_words, stock_words
from mihari.config.monitor import Monitor
from mihari.planning.pacing import Pace, days_left
from mihari.planning.plans import most_pressing_first, rows_from
from mihari.planning.stock import Cover
from mihari.reports.period_totals import PeriodTotals
from mihari.reports.render import render_page

_TONES = {"over": "bad", "out": "bad", "under": "warn", "order": "warn", "low": "warn"}
# A full bar of stock, in days of cover, unless delivery takes longer.
_FULL_DAYS = 21
# How many rows of its last day a scan's report shows.
_SCANNED_ROWS = 30


class Gauge(NamedTuple):
    """A bar. Each place is in percent of its width."""

    filled: float
    # Where the month is heading, within its range.
    low: float | None = None
    projected: float | None = None
    high: float | None = None
    # The budget, or the cover at which stock is ordered.
    mark: float | None = None


class Line(NamedTuple):
    name: str
    url: str | None
    site: str | None
    status: str
    tone: str
    text: str
    aside: str
    gauge: Gauge | None


class ScannedPlan(NamedTuple):
    """The plan of a scan's last day."""

    heading: str
    day: date
    panel: Markup
    # How many rows are left to the file of that name.
    more: int
    file: str


def totals_panel(totals: PeriodTotals, monitor: Monitor) -> Markup:
    """Render a tile for each figure, with its change and a bar for each day."""
    tiles = [(one, _heights(one.daily)) for one in totals.figures]
    return Markup(render_page("totals_panel.html", tiles=tiles, language=monitor.language))


def plan_panel(
    rows: Sequence[Pace] | Sequence[Cover],
    monitor: Monitor,
    url_of: Callable[[str], str | None] = lambda series: None,
) -> Markup:
    """Render a line with a bar for each budget or mat. `url_of` gives a series' address."""
    lines = [
        (
            _budget_line(one, monitor) if isinstance(one, Pace) else _stock_line(one, monitor)
        )._replace(url=url_of(one.series))
        for one in rows
    ]
    return Markup(render_page("plan_panel.html", lines=lines, language=monitor.language))


def scanned_plan(plan: pd.DataFrame, monitor: Monitor) -> ScannedPlan:
    """Render the most pressing rows of a plan's last day."""
    last = plan[plan["day"] == plan["day"].max()]
    rows: Sequence[Pace] | Sequence[Cover]
    if monitor.plan == "pacing":
        rows = most_pressing_first(rows_from(last, Pace))
    else:
        rows = most_pressing_first(rows_from(last, Cover))
    return ScannedPlan(
        heading=plan_title(monitor),
        day=rows[0].day,
        panel=plan_panel(rows[:_SCANNED_ROWS], monitor),
        more=len(rows[_SCANNED_ROWS:]),
        file=f"{monitor.plan}.csv",
    )


def plan_title(monitor: Monitor) -> str:
    return "Budgets" if monitor.plan == "pacing" else "Stock"


def _budget_line(pace: Pace, monitor: Monitor) -> Line:
    width = 1.04 * max(pace.budget, pace.spent, min(pace.high or 0, 2 * (pace.projected or 0)))

    def place(amount: float | None) -> float | None:
        return None if amount is None else _percent(amount, width)

    gauge = Gauge(filled=_percent(pace.spent, width), mark=place(pace.budget))
    if days_left(pace.day):
        gauge = gauge._replace(
            low=place(pace.low), projected=place(pace.projected), high=place(pace.high)
        )
    return Line(
        name=pace.name,
        url=None,
        site=None,
        status=pacing_words.title_of(pace).say(monitor.language),
        tone=_TONES.get(pace.status, ""),
        text=pacing_words.describe_pace(pace, monitor),
        aside="",
        gauge=gauge,
    )


def _stock_line(cover: Cover, monitor: Monitor) -> Line:
    gauge = None
    if cover.cover_days is not None and cover.status != "idle":
        lead = monitor.mats.lead_days_of(cover.series)
        ordered_at = 0 if lead is None else lead + monitor.mats.safety_days
        width = max(_FULL_DAYS, 1.25 * ordered_at)
        mark = _percent(ordered_at, width) or None
        gauge = Gauge(filled=_percent(cover.cover_days, width), mark=mark)
    return Line(
        name=cover.name,
        url=None,
        site=monitor.site_of(cover.series),
        status=stock_words.TITLES[cover.status].say(monitor.language),
        tone=_TONES.get(cover.status, ""),
        text=stock_words.describe_cover(cover, monitor),
        aside=stock_words.explain_cover(cover, monitor),
        gauge=gauge,
    )


def _heights(daily: list[float]) -> list[float | None]:
    highest = max((value for value in daily if value > 0), default=0)
    return [None if math.isnan(value) else _percent(value, highest) for value in daily]


def _percent(part: float, whole: float) -> float:
    return round(100 * min(max(part / whole, 0), 1), 1) if whole > 0 else 0
