"""Projects each month's spend to its end, with a range, and sets that against its budget.

The range is a factor either way on the spend not yet known. Its width comes from how far the same
forecast has missed a week's spend in the last eight weeks, so an erratic account gets a wide one.
"""

import calendar
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from mihari.baseline.baselines import Baselines
from mihari.baseline.signal import Baseline
from mihari.config.planning import Budget, budgets_in
from mihari.core.arrays import Bools, Floats, Ints, divide, earlier
from mihari.core.panel import matching
from mihari.core.rolling import rolling_sum, trailing_means
from mihari.kinds.spec import series_name
from mihari.planning.forecast import Forecast, Smoothing, days_to_reach

# From the most pressing. Only `over` and `under` are sure enough to be told.
PaceStatus = Literal["over", "under", "leaning_over", "leaning_under", "on_track", "unknown"]


@dataclass(frozen=True)
class PacingParameters:
    # People change spend on purpose, so a change that has held for two days is taken to last.
    smoothing = Smoothing(halflife=1, persistence=1, follows_spikes=False, least_days=1)
    # The share of months that the range is meant to hold.
    coverage = 0.8
    # A projection is over from this multiple of its budget, and well under below this one. Either
    # is told once the whole range lies on that side of the budget.
    over = 1.03
    under = 0.85
    # Campaigns often start late in a month, so nothing is under before this day of it.
    under_from_day = 7
    # With more of the month's days unknown, there is no projection.
    most_unknown = 1 / 3
    # The log error of a week's forecast: over how many days it is measured, what is assumed of a
    # new series, and the most that one week counts for.
    error_days = 56
    prior_error = 0.4
    largest_error = 1.6
    # The error grows with this power of the days ahead.
    error_growth = 0.4
    # Spend jumps, and eight weeks are a small sample, so errors are taken from Student's t.
    degrees_of_freedom = 5


PARAMETERS = PacingParameters()
_WEEK = 7


class Pace(NamedTuple):
    """A budget as it stood at the end of a day. Each field is a column of `mihari_pacing`."""

    series: str
    day: date
    name: str
    groups: str | None
    status: PaceStatus
    budget: float
    # Over the month's known days. The projection has an estimate for the others.
    spent: float
    unknown_days: int
    projected: float | None
    low: float | None
    high: float | None
    # The day on which the budget is used up, if that is within the month.
    runs_out: date | None
    # For each day left: the spend expected, and the spend that would land on the budget.
    expected_daily: float | None
    needed_daily: float | None


def pace_budgets(baselines: Baselines, budgets: Sequence[Budget]) -> pd.DataFrame:
    """Pace the budgets of a batch's own series or totals on each day to be judged."""
    panel = baselines.panel
    known_by = _aliases(baselines)
    present = {name for names in known_by for name in names}
    budgets = [one for one in budgets if one.owner in present]
    owners = {one.owner for one in budgets}
    own = np.ones(len(panel.series), bool) if panel.own is None else panel.own
    rows = np.flatnonzero(own & np.array([not owners.isdisjoint(x) for x in known_by], bool))
    paces: list[Pace] = []
    if len(rows):
        projector = _Projector(baselines, rows)
        for period in range(baselines.start, len(baselines.periods)):
            month = budgets_in(baselines.periods.dates[period].replace(day=1), budgets)
            amounts = np.array([_budget_of(known_by[row], month) for row in rows])
            paces += projector.paces(period, amounts)
    return pd.DataFrame(paces, columns=Pace._fields)


def days_left(day: date) -> int:
    """Count the days of its month that come after a day."""
    return calendar.monthrange(day.year, day.month)[1] - day.day


class _Projector:
    """Projects some rows of a batch. Arrays are (those rows, periods)."""

    def __init__(self, baselines: Baselines, rows: Ints) -> None:
        panel = baselines.panel
        baseline = baselines.named[str(baselines.kind.spend)]
        self._baselines = baselines
        self._rows = rows
        # A campaign that has not begun, or ended long ago, spends nothing on a day that is loaded.
        self._dormant = (panel.age[rows] < 0) & panel.loaded
        self._spend = np.where(self._dormant | panel.days_off, 0.0, baseline.signal.amount[rows])
        # Before the source's first row, the account may not have been running at all.
        self._begun = np.logical_or.accumulate(panel.loaded)
        forecast = Forecast.from_baseline(baseline, rows, PARAMETERS.smoothing)
        self._errors = _weekly_errors(baseline, rows, forecast)
        # The season leaves out a weekday on which a series is known to be off.
        empty = (self._spend == 0) & (earlier(baseline.signal.amount[rows], _WEEK) == 0)
        off = empty & baseline.special[rows] | panel.days_off
        self._forecast = replace(forecast, season=np.where(off, 0.0, forecast.season))

    def paces(self, period: int, budgets: Floats) -> Iterator[Pace]:
        """Pace each row that has a budget, as of the end of a period."""
        day: date = self._baselines.periods.dates[period]
        left = days_left(day)
        month = np.s_[:, period - day.day + 1 : period + 1]
        unknown = np.isnan(self._spend[month])
        usable = ~unknown[:, -1] & (unknown.mean(axis=1) <= PARAMETERS.most_unknown)
        estimates = self._forecast.rate[:, period, None] * self._forecast.season[month]
        so_far = np.where(unknown, np.nan_to_num(estimates), self._spend[month])
        so_far[~usable] = np.nan
        ahead = np.where(self._dormant[:, period, None], 0.0, self._forecast.ahead(period, left))
        base = so_far.sum(axis=1)
        rest = ahead.sum(axis=1)
        error = self._errors[:, period] * max(left / _WEEK, 1) ** PARAMETERS.error_growth
        reach = np.exp(
            stdtrit(PARAMETERS.degrees_of_freedom, (1 + PARAMETERS.coverage) / 2) * error
        )
        projected = base + rest
        spent = np.nansum(self._spend[month], axis=1)
        doubtful = so_far[:, ~self._begun[month[1]]].sum(axis=1)
        low = spent + (projected - spent - doubtful) / reach
        high = spent + (projected - spent) * reach
        above = projected > PARAMETERS.over * budgets
        below = projected < PARAMETERS.under * budgets
        sure_over = (low > budgets) & ~self._expects(day, "quieter")
        sure_under = (high < budgets) & ~self._expects(day, "busier")
        sure_under &= day.day >= PARAMETERS.under_from_day
        statuses: dict[PaceStatus, Bools] = {
            "unknown": np.isnan(projected),
            "over": above & (sure_over | (spent > budgets)),
            "under": below & sure_under,
            "leaning_over": above,
            "leaning_under": below,
        }
        figures = {
            "projected": projected,
            "low": low,
            "high": high,
            "expected_daily": divide(rest + 0 * base, np.array(left)),
            "needed_daily": divide(np.maximum(budgets - base, 0), np.array(left)),
        }
        lasts = np.ceil(days_to_reach(budgets, np.hstack([so_far, ahead])))
        status = np.select(list(statuses.values()), list(statuses), "on_track")
        for at in np.flatnonzero(~np.isnan(budgets)):
            row = self._rows[at]
            ends = np.isfinite(lasts[at]) and projected[at] > budgets[at]
            yield Pace(
                series=self._baselines.panel.series[row],
                day=day,
                name=_name_on(self._baselines, row, period),
                groups=self._baselines.panel.attributes["groups"][row] or None,
                status=status[at].item(),
                budget=budgets[at],
                spent=spent[at],
                unknown_days=int(unknown[at].sum()),
                runs_out=day + timedelta(max(lasts[at], 1) - day.day) if ends else None,
                **{name: values[at] for name, values in figures.items()},
            )

    def _expects(self, day: date, outlook: Literal["busier", "quieter"]) -> Bools:
        """Mark the rows for which the monitor's own events may turn the rest of the month so."""
        panel = self._baselines.panel
        series = panel.series[self._rows]
        turning = {outlook, "anything", *(["closed"] if outlook == "quieter" else [])}
        marked = np.zeros(len(series), bool)
        for event in self._baselines.monitor.events:
            to_come = event.last > day and (event.first - day).days <= days_left(day)
            if to_come and event.expect in turning:
                marked |= panel.of_totals | matching(series, event.series)
        return marked


def _weekly_errors(baseline: Baseline, rows: Ints, forecast: Forecast) -> Floats:
    """Estimate the root mean square of a week's log error, as (rows, periods)."""
    known = 0 * baseline.signal.amount[rows] * baseline.own_scale[rows]
    actual, scale = (
        rolling_sum(x[rows] + known, _WEEK) for x in (baseline.signal.amount, baseline.own_scale)
    )
    reach = np.exp(PARAMETERS.largest_error)
    ratios = np.clip(divide(actual, scale * earlier(forecast.rate, _WEEK)), 1 / reach, reach)
    count, mean = trailing_means(np.log(ratios) ** 2, PARAMETERS.error_days, 0)
    return np.sqrt((np.nan_to_num(count * mean) + PARAMETERS.prior_error**2) / (count + 1))


def _aliases(baselines: Baselines) -> list[list[str]]:
    """List what a budget may call each series: its key, its id, and its names, the latest first."""
    panel = baselines.panel
    ids = panel.attributes.get("series_id", [""] * len(panel.series))
    return [
        [key, ids[row], *(name for _, name in reversed(_renames(baselines, row)))]
        for row, key in enumerate(panel.series)
    ]


def _budget_of(aliases: list[str], month: Mapping[str, float]) -> float:
    return next((month[name] for name in aliases if name in month), np.nan)


def _name_on(baselines: Baselines, row: int, period: int) -> str:
    first = series_name(baselines.monitor, baselines.panel.series[row])
    return [first, *(name for since, name in _renames(baselines, row) if since <= period)][-1]


def _renames(baselines: Baselines, row: int) -> list[tuple[int, str]]:
    renames = baselines.panel.attributes.get("renames")
    return json.loads(renames[row]) if renames is not None and renames[row] else []
