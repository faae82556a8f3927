"""Campaign rows to daily totals and their signals."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, divide, earlier, running_max
from mihari.core.panel import CellIndex, Panel
from mihari.core.periods import Periods
from mihari.core.rolling import rolling_sum, trailing_means
from mihari.core.signals import CalendarBounds, Signal, SignalSpec
from mihari.kinds.ads.budget_changes import DAILY_BUDGET, measure_budgets
from mihari.kinds.spec import Condition

# Peers explain at most this much, so that a fault in the whole account still shows.
_COMMON_RANGE = (1 / 1.5, 1.5)
# People change budgets often and on purpose, so a new volume is soon accepted.
_VOLUME = SignalSpec("", patience=3, longest=3, pauses=True, common_range=_COMMON_RANGE)
# The calendar moves volumes. Ratios are still judged, except that a sale may convert far better
# and a closed shop not at all.
_NEAR = (0.8, 1.25)
_PRICE_BOUNDS = CalendarBounds((0.8, 1.5), _NEAR, _NEAR, (2 / 3, 1.5), _NEAR)
_YIELD_BOUNDS = CalendarBounds((0.8, 4.0), (2 / 3, 1.25), (0.0, 1.25), (2 / 3, 4.0), _NEAR)
_PRICE = SignalSpec("", longest=5, common_range=_COMMON_RANGE, role="traffic", bounds=_PRICE_BOUNDS)
_YIELD = SignalSpec(
    "",
    wanders=False,
    never_zero=True,
    common_range=_COMMON_RANGE,
    role="scarce",
    bounds=_YIELD_BOUNDS,
)

# Spec, amount and exposure. CPA is judged as conversions given cost: it is undefined
# without conversions, and that is when it matters most.
_SIGNALS = {
    spec.name: (spec, amount, exposure)
    for spec, amount, exposure in (
        (replace(_VOLUME, name="impressions", concern=(0.9, 0.6)), "impressions", None),
        (replace(_VOLUME, name="clicks", concern=(1.0, 0.9), role="traffic"), "clicks", None),
        (replace(_VOLUME, name="cost", concern=(0.9, 1.0)), "cost", None),
        (replace(_PRICE, name="ctr", concern=(0.7, 1.0)), "clicks", "impressions"),
        (replace(_PRICE, name="cpc", concern=(0.7, 1.0)), "cost", "clicks"),
        (replace(_YIELD, name="conversion_rate", concern=(1.0, 0.7)), "conversions", "clicks"),
        (replace(_YIELD, name="cpa", concern=(1.0, 0.6)), "conversions", "cost"),
    )
}


SPECS = tuple(spec for spec, _, _ in _SIGNALS.values())


# Only a fall of revenue is a concern. One large order is a rise many deviations high.
_REVENUE = replace(_YIELD, role=None, concern=(0.9, 0.0))
REVENUE_SPECS = (replace(_REVENUE, name="roas"), replace(_REVENUE, name="order_value"))
_RATIOS = {name: (amount, per) for name, (_, amount, per) in _SIGNALS.items() if per} | {
    "roas": ("conversion_value", "cost"),
    "order_value": ("conversion_value", "conversions"),
}
# For the columns that arrive late, the panel's value that holds the share which has come.
ARRIVED = {"conversions": "complete", "conversion_value": "value_complete"}
_USUAL_DAYS = 56


def measure(
    rows: pd.DataFrame, periods: Periods, monitor: Monitor, arrived: Bools | None = None
) -> Panel:
    """Total the rows by day. Platforms omit all-zero rows, so absence on a loaded day is zero."""
    cells = CellIndex.from_rows(rows, periods)
    panel = Panel(cells.series, periods, cells.count() > 0, {}, arrived=arrived)
    active = (panel.age >= 0) & panel.loaded & ~cells.spoiled(rows)
    unknown = np.full_like(active, np.nan, float)
    for column in monitor.layout.numbers:
        total = cells.total(rows[column].to_numpy(float)) if column in rows else unknown
        tracked = running_max(~np.isnan(total))
        # A credit or a retraction can leave a day below zero; no count model allows that.
        panel.values[column] = np.where(active & tracked, np.fmax(total, 0), np.nan)
    if DAILY_BUDGET in rows:
        panel.values[DAILY_BUDGET] = measure_budgets(rows, cells)
    return panel


def signals(panel: Panel) -> list[Signal]:
    ones = np.ones_like(panel.reported, float)
    click_cost = _usual_click_cost(panel)
    return [
        Signal(
            spec,
            panel.values[amount],
            _exposure(panel, amount, exposure) if exposure else ones,
            click_cost if amount == "cost" else ones,
        )
        for spec, amount, exposure in _SIGNALS.values()
    ]


def revenue_signals(panel: Panel) -> list[Signal]:
    """Build ROAS, which is revenue given cost, and order value, revenue given conversions."""
    revenue = panel.values["conversion_value"]
    if not (revenue > 0).any():
        return []
    # A campaign that has never had any revenue does not report it.
    revenue = np.where(running_max(revenue > 0), revenue, np.nan)
    mean = trailing_means(revenue, _USUAL_DAYS, 0)[1]
    order = divide(
        mean, trailing_means(panel.values["conversions"] + 0 * revenue, _USUAL_DAYS, 0)[1]
    )
    # Both the number of orders and their size vary, which doubles the variance. Without a count
    # of them, the size of the lumps is read from how revenue scatters from day to day.
    scatter = trailing_means((revenue - earlier(revenue, 1)) ** 2 / 2, _USUAL_DAYS, 0)[1]
    lumps = np.where(order > 0, 2 * order, np.fmax(divide(scatter, mean), mean / 1000))
    return [
        Signal(
            spec,
            revenue,
            _exposure(panel, *_RATIOS[spec.name]),
            np.where(unit > 0, unit, revenue + 1),
        )
        for spec, unit in zip(REVENUE_SPECS, (lumps, order), strict=True)
    ]


def _exposure(panel: Panel, amount: str, name: str) -> Floats:
    """Scale an exposure to the share of it whose conversions or revenue have arrived."""
    return panel.values[name] * (_arrived(panel, amount) / _arrived(panel, name))


def _arrived(panel: Panel, column: str) -> Floats | float:
    return panel.values.get(ARRIVED.get(column, ""), 1.0)


def _usual_click_cost(panel: Panel) -> Floats:
    """Estimate the lump in which cost comes: about one click, in whatever currency."""
    cost = panel.values["cost"]
    clicks = panel.values["clicks"]
    days, mean_cost = trailing_means(cost, _USUAL_DAYS, 0)
    _, mean_clicks = trailing_means(clicks, _USUAL_DAYS, 0)
    usual = divide(mean_cost * days, np.fmax(mean_clicks * days, 1))
    return np.where(usual > 0, usual, 1.0)


def conditions(panel: Panel, may_close: Bools) -> list[Condition]:
    return [Condition("stopped", "stopped", ~panel.reported & panel.loaded)]


def shown(signal: str, amount: Floats, exposure: Floats) -> Floats:
    return divide(exposure, amount) if signal == "cpa" else divide(amount, exposure)


def quantity(panel: Panel, name: str) -> Floats:
    """Return a column or a ratio, as projected for the day when everything has arrived."""
    if name not in _RATIOS:
        return panel.values[name] / _arrived(panel, name)
    amount, exposure = _RATIOS[name]
    return shown(name, panel.values[amount], _exposure(panel, amount, exposure))


def least_value(panel: Panel, name: str) -> Floats | None:
    """Return, for spend without conversions, the CPA that a single one would have made."""
    if name != "cpa":
        return None
    return np.where(
        panel.values["conversions"] == 0, _exposure(panel, "conversions", "cost"), np.nan
    )


def windowed(panel: Panel, days: int, monitor: Monitor) -> Panel:
    """Sum every column over the latest days. What has arrived of them is weighted by cost."""
    values = {name: rolling_sum(panel.values[name], days) for name in monitor.layout.numbers}
    for name in panel.values.keys() & ARRIVED.values():
        weighted = rolling_sum(panel.values[name] * panel.values["cost"], days)
        values[name] = np.nan_to_num(divide(weighted, values["cost"]), nan=1.0)
    return replace(panel, values=values)


def figures(panel: Panel, expected: dict[str, Floats]) -> dict[str, Floats]:
    """Give the source's columns and the ratios, each with what was expected of it."""
    unknown = np.full_like(panel.reported, np.nan, float)
    judged_by = {"conversions": "cpa", "conversion_value": "roas"}
    found = {}
    for name in ("impressions", "clicks", "cost", *judged_by):
        found[name] = panel.values[name]
        found[f"expected_{name}"] = expected.get(judged_by.get(name, name), unknown)
    for name, (amount, per) in _RATIOS.items():
        found[name] = quantity(panel, name)
        exposure = _exposure(panel, amount, per)
        found[f"expected_{name}"] = shown(name, expected.get(name, unknown), exposure)
    return found
