"""What a monitor's overview opens on: the last week's totals, and its budgets or stock."""

from dataclasses import dataclass
from datetime import date, timedelta

from markupsafe import Markup
from sqlalchemy import Connection

from mihari.alerts import pacing_words, stock_words
from mihari.config.monitor import Monitor
from mihari.core.days import DayRange
from mihari.core.groups import WHOLE
from mihari.planning.pacing import Pace
from mihari.planning.stock import Cover
from mihari.reports.period_totals import PeriodTotals, add_up
from mihari.reports.plan_panels import plan_panel, plan_title, totals_panel
from mihari.store.plans import PlanTable
from mihari.web.paging import Paging
from mihari.web.paths import Paths

_WEEK = 7
_ON_THE_OVERVIEW = 4


@dataclass(frozen=True)
class PlanView:
    """Some of the budgets or mats of the latest day, the most pressing first."""

    title: str
    day: date
    # How many have each status, by its name in English.
    counts: dict[str, int]
    shown: int
    panel: Markup

    @property
    def total(self) -> int:
        return sum(self.counts.values())


@dataclass(frozen=True)
class Outlook:
    totals: PeriodTotals
    tiles: Markup
    plan: PlanView | None


def read_outlook(connection: Connection, monitor: Monitor, paths: Paths, day: date) -> Outlook:
    """Read the week that ends on a day, and the first lines of the latest plan."""
    totals = add_up(connection, monitor, WHOLE, DayRange(day - timedelta(_WEEK - 1), day))
    plan = read_plan(connection, monitor, paths, _ON_THE_OVERVIEW)
    return Outlook(totals, totals_panel(totals, monitor), plan)


def read_plan(
    connection: Connection, monitor: Monitor, paths: Paths, size: int, page: int = 1, q: str = ""
) -> PlanView | None:
    """Read a page of the latest plan, of the rows whose name or group has `q`. None without one."""
    pacing = monitor.plan == "pacing"
    table: PlanTable[Pace] | PlanTable[Cover] = (
        PlanTable(connection, monitor.name, Pace)
        if pacing
        else PlanTable(connection, monitor.name, Cover)
    )
    if monitor.plan is None or (day := table.latest_day()) is None:
        return None
    counts = table.counts(day, q)
    titles = pacing_words.TITLES.items() if pacing else stock_words.TITLES.items()
    rows = table.page(day, size, Paging(page, sum(counts.values())).offset, q)
    return PlanView(
        title=plan_title(monitor),
        day=day,
        counts={title.en: counts[status] for status, title in titles if status in counts},
        shown=len(rows),
        panel=plan_panel(rows, monitor, lambda series: paths.series(monitor.name, series)),
    )
