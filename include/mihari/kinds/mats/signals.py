"""Gives a mat's use as a signal, and the states offline, removed and empty."""

from dataclasses import replace
from functools import partial

import numpy as np

from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, divide, earlier
from mihari.core.panel import Panel
from mihari.core.periods import seconds
from mihari.core.rolling import rolling_sum, trailing_means, trailing_quantile
from mihari.core.signals import CalendarBounds, Signal, SignalSpec
from mihari.core.text import Phrase
from mihari.kinds.mats.emptying import at_tare, emptied
from mihari.kinds.mats.wording import describe_offline, describe_removed, describe_zeroed
from mihari.kinds.spec import Condition, TotalSpec

# Stock that leaves while the site is known to be closed is news.
_BOUNDS = CalendarBounds(closed=(0.0, 0.05))
# When nearly every mat rests, the site is closed. A rise that all share is only partly excused.
USE = SignalSpec("use", common_range=(0.0, 2.0), nearest_peers=True, wanders=False, bounds=_BOUNDS)
_HABIT_DAYS = 56


def signals(panel: Panel) -> list[Signal]:
    use = panel.values["use"]
    coverage = panel.values["coverage"]
    _, share_of_days_used = trailing_means(np.sign(use), _HABIT_DAYS, 0)
    rhythm = np.clip(np.round(1 / np.fmax(share_of_days_used, 1e-3)), 1, 14)
    unit = np.fmax(_portion(use / coverage), np.fmax(2 * panel.values["error"], 1))
    # A mat that is read each morning always carries most of its day, and its weekdays show that.
    carried = panel.values["carried"] / coverage
    unusual = carried - np.nan_to_num(trailing_quantile(carried, 0.5, _HABIT_DAYS, 0), nan=1.0)
    return [Signal(USE, use, coverage, unit, rhythm, np.fmax(unusual, 0))]


def _portion(use: Floats) -> Floats:
    """Estimate the weight that leaves at a time, as a robust variance over the mean.

    For stock taken a box at a time that is the box. Variance comes from the change since the
    day before or the week before, whichever is less, so a weekday pattern is not taken for noise.
    """
    variances = []
    for lag in (1, 7):
        change = np.abs(use - earlier(use, lag))
        typical = trailing_quantile(np.where(change > 0, change, np.nan), 0.6, _HABIT_DAYS, 0)
        days, share_changed = trailing_means(np.sign(change), _HABIT_DAYS, 0)
        variance = np.where(share_changed > 0, typical**2 * share_changed / 2, 0)
        variances.append(np.where(days >= lag, variance, np.nan))
    _, mean = trailing_means(use, _HABIT_DAYS, 0)
    return divide(np.fmin(*variances), mean)


def conditions(panel: Panel, may_close: Bools) -> list[Condition]:
    switched_off = Condition("closed", "no_data", ~panel.reported & may_close)
    ran_out = emptied(panel)
    stayed_empty = at_tare(panel.values) & np.isnan(panel.values["use"])
    return [
        switched_off,
        _offline(panel, switched_off.holds),
        _removed(panel, ran_out),
        # It raises no alert, since the list of stock tells of it.
        Condition("empty", "empty", ran_out | stayed_empty),
        _zeroed(panel),
    ]


def _offline(panel: Panel, switched_off: Bools) -> Condition:
    """Mark silences, which are news on the first day that they outlast this mat's habit."""
    # A closed day, or one on which no mat reported, neither lengthens a silence nor ends it.
    silent = ~panel.reported & panel.loaded & (panel.age >= 0) & ~switched_off
    days = np.cumsum(silent, axis=1, dtype=float)
    length: Floats = days - np.maximum.accumulate(np.where(panel.reported, days, 0), axis=1)
    ended = np.where(panel.reported, np.nan_to_num(earlier(length, 1)), 0)
    # A silence is a habit if one as long ended on at least three of the last 56 days.
    habit = np.floor(np.nan_to_num(trailing_quantile(ended, 1 - 2 / 55, _HABIT_DAYS, 0)) + 1e-6)
    news = silent & (length == habit + 1)
    return Condition("offline", "no_data", silent, news, partial(describe_offline, length))


def _removed(panel: Panel, ran_out: Bools) -> Condition:
    """Mark a box that is still off at the end of a day, which is news once each time."""
    since = panel.values["off_since"]
    held = panel.values["held"]
    off = ~np.isnan(since) & ~ran_out
    new = off & (since >= seconds(panel.periods.edges)[:-1]) & ~np.isnan(held)
    return Condition("removed", "removed", off, new, describe_removed, yields=off)


def _zeroed(panel: Panel) -> Condition:
    """Mark the day on which a scale took its load for zero, and was then seen to be in use."""
    zeroed = np.isnan(panel.values["off_since"]) & (panel.values["held"] > 0)
    return Condition("zeroed", "ok", zeroed, zeroed, describe_zeroed)


def shown(signal: str, amount: Floats, exposure: Floats) -> Floats:
    """Show grams as measured. A partly measured day has a smaller expected value instead."""
    return amount


def windowed(panel: Panel, days: int, monitor: Monitor) -> Panel:
    """Sum use over the latest days. The weight stays that of the last."""
    sums = {name: rolling_sum(panel.values[name], days) for name in ("use", "coverage")}
    return replace(panel, values=panel.values | sums)


def _total_parts(panel: Panel) -> dict[str, Floats]:
    """Weight each mat's coverage by its usual use, so that an unmeasured mat is no fall in use."""
    values = panel.values
    usual = np.fmax(trailing_means(values["use"] / values["coverage"], _HABIT_DAYS, 0)[1], 1.0)
    usual = np.where(panel.age >= 0, usual, np.nan)
    measured = {name: usual * values[name] for name in ("coverage", "carried")}
    summed = {name: values[name] for name in ("use", "weight", "refill")}
    return summed | measured | {"usual": usual, "error": values["error"] ** 2}


def _total_values(sums: dict[str, Floats]) -> dict[str, Floats]:
    shares = {name: divide(sums[name], sums["usual"]) for name in ("coverage", "carried")}
    return sums | shares | {"error": np.sqrt(sums["error"])}


# A busy or a quiet day for a whole site is no fault, so a total only heads its mats' findings.
TOTALS = TotalSpec(Phrase("All mats", "全マット"), _total_parts, _total_values, alerts_alone=False)
