"""Campaign rows to daily totals and their seven signals."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mihari.arrays import Floats, divide
from mihari.config.monitor import Monitor
from mihari.kinds.kind import Condition
from mihari.kinds.panel import Cells, Panel
from mihari.periods import Periods
from mihari.signals import Signal, Traits
from mihari.trailing import trailing_moments

# Siblings explain at most this much, so that a fault in the whole account still shows.
_SHARED = (1 / 1.5, 1.5)
# People change budgets often and on purpose, so a new volume is soon accepted.
_VOLUME = Traits("", patience=3, longest=3, pauses=True, shared=_SHARED)
_RATIO = Traits("", shared=_SHARED)

# Traits, amount and exposure. CPA is judged as conversions given cost: it is undefined
# without conversions, and that is when it matters most.
_SIGNALS = {
    traits.name: (traits, amount, exposure)
    for traits, amount, exposure in (
        (replace(_VOLUME, name="impressions", concern=(0.9, 0.6)), "impressions", None),
        (replace(_VOLUME, name="clicks", concern=(1.0, 0.9)), "clicks", None),
        (replace(_VOLUME, name="cost", concern=(0.9, 1.0)), "cost", None),
        (replace(_RATIO, name="ctr", concern=(0.7, 1.0), longest=5), "clicks", "impressions"),
        (replace(_RATIO, name="cpc", concern=(0.7, 1.0), longest=5), "cost", "clicks"),
        (replace(_RATIO, name="conversion_rate", concern=(1.0, 0.7)), "conversions", "clicks"),
        (replace(_RATIO, name="cpa", concern=(1.0, 0.6)), "conversions", "cost"),
    )
}


def measure(rows: pd.DataFrame, periods: Periods, monitor: Monitor) -> Panel:
    """Platforms omit all-zero rows, so an absent campaign is zeros if its day was loaded."""
    cells = Cells.of(rows, periods)
    panel = Panel(cells.series, periods, cells.count() > 0, {})
    active = (panel.age >= 0) & panel.loaded & ~cells.spoiled(rows)
    for column in monitor.layout.numbers:
        total = cells.total(rows[column].to_numpy(float))
        tracked = np.logical_or.accumulate(~np.isnan(total), axis=1)
        # A credit or a retraction can leave a day below zero; no count model allows that.
        panel.values[column] = np.where(active & tracked, np.fmax(total, 0), np.nan)
    return panel


def signals(panel: Panel) -> list[Signal]:
    ones = np.ones(panel.reported.shape)
    click_cost = _usual_click_cost(panel)
    return [
        Signal(
            traits,
            panel.values[amount],
            panel.values[exposure] if exposure else ones,
            click_cost if amount == "cost" else ones,
        )
        for traits, amount, exposure in _SIGNALS.values()
    ]


def _usual_click_cost(panel: Panel) -> Floats:
    """Cost comes in lumps of about one click, in whatever currency."""
    cost, clicks = panel.values["cost"], panel.values["clicks"]
    days, mean_cost, _ = trailing_moments(cost, 56, 0)
    _, mean_clicks, _ = trailing_moments(clicks, 56, 0)
    usual = divide(mean_cost * days, np.fmax(mean_clicks * days, 1))
    return np.where(usual > 0, usual, 1.0)


def conditions(panel: Panel) -> list[Condition]:
    return [Condition("stopped", "stopped", ~panel.reported & panel.loaded)]


def quantity(panel: Panel, name: str) -> Floats:
    if name in panel.values:
        return panel.values[name]
    _, amount, exposure = _SIGNALS[name]
    return shown(name, panel.values[amount], panel.values[str(exposure)])


def shown(signal: str, amount: Floats, exposure: Floats) -> Floats:
    return divide(exposure, amount) if signal == "cpa" else divide(amount, exposure)
