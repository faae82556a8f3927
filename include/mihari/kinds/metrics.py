"""Any other number per series, by the day or the hour."""

import numpy as np
import pandas as pd

from mihari.arrays import Bools, Floats, divide, earlier
from mihari.config.monitor import Monitor
from mihari.kinds.faults import Fault, Strike
from mihari.kinds.kind import Condition, Departure, Explanation, Stake, Subject, Total
from mihari.kinds.panel import Cells, Panel
from mihari.kinds.unreduced import first_day_needed as first_day_needed
from mihari.kinds.unreduced import reduce as reduce
from mihari.kinds.words import Phrase, number, over
from mihari.periods import Periods
from mihari.signals import Signal, Traits
from mihari.trailing import trailing_quantile

_VALUE = Traits("value", counted=False, longest=7)
_WINDOW = 48

_PHRASES = {
    "one": Phrase("value {seen}; about {usual} expected", "値が{seen}（通常は約{usual}）"),
    "several": Phrase(
        "value {seen} on average{span}; about {usual} expected",
        "{span}値の平均が{seen}（通常は約{usual}）",
    ),
    "value": Phrase("value", "値"),
}
CAUSES = {
    "high": Phrase(
        "{count} of {total} series rose together", "{total}系列中{count}系列が一斉に上昇しました"
    ),
    "low": Phrase(
        "{count} of {total} series fell together", "{total}系列中{count}系列が一斉に低下しました"
    ),
}
# Metrics need not share a unit, so they have no sum and no stake.
TOTALS: tuple[Total, ...] = ()


def measure(
    rows: pd.DataFrame, periods: Periods, monitor: Monitor, arrived: Bools | None = None
) -> Panel:
    cells = Cells.of(rows, periods)
    numbers = rows["value"].to_numpy(float)
    value, count = cells.total(numbers), cells.count(~np.isnan(numbers))
    if monitor.aggregate == "mean":
        value = divide(value, count)
    spoiled = cells.spoiled(rows)
    value[spoiled] = np.nan
    return Panel(cells.series, periods, (count > 0) | spoiled, {"value": value}, arrived=arrived)


def signals(panel: Panel) -> list[Signal]:
    value = panel.values["value"]
    cycle = 24 if panel.periods.grain == "hour" else 7
    # A mostly flat series is allowed the small steps that it is known to take.
    step = np.fmin(_small_step(value, 1), _small_step(value, cycle))
    size = trailing_quantile(np.abs(value), 0.5, _WINDOW, 0)
    # One that never moved is allowed a hundredth of its size; if that is zero, next to nothing.
    least_noise = np.where(np.isnan(step), size / 100, np.fmax(step / 2, size * 1e-9))
    return [Signal(_VALUE, value, np.ones(value.shape), np.fmax(least_noise, 1e-12))]


def _small_step(value: Floats, lag: int) -> Floats:
    change = np.abs(value - earlier(value, lag))
    # Averaging equal numbers leaves rounding errors, and those are not steps.
    moved = change > 1e-12 * np.abs(value)
    return trailing_quantile(np.where(moved, change, np.nan), 0.25, _WINDOW, 0)


def conditions(panel: Panel, may_close: Bools) -> list[Condition]:
    return []


def quantity(panel: Panel, name: str) -> Floats:
    return panel.values[name]


def shown(signal: str, amount: Floats, exposure: Floats) -> Floats:
    return divide(amount, exposure)


def written(name: str, value: float, subject: Subject) -> str:
    return number(value, 4)


def past_limit(name: str, value: float, limit: float, subject: Subject) -> tuple[str, Stake]:
    return subject.say(_PHRASES[name]), Stake()


def explain(
    departures: dict[str, Departure], subject: Subject, reason: str | None = None
) -> Explanation:
    value, monitor = departures["value"], subject.monitor
    seen, usual = value.amount / value.exposure, value.expected / value.exposure
    digits = next((n for n in range(3, 12) if number(seen, n - 1) != number(usual, n - 1)), 12)
    summary = subject.say(
        _PHRASES["several" if value.periods > 1 else "one"],
        seen=number(seen, digits),
        usual=number(usual, digits),
        span=over(value.periods, monitor.language, monitor.grain),
    )
    return Explanation("high" if seen > usual else "low", "value", summary)


def _shift(strike: Strike, growth: Floats | float = 1.0) -> None:
    """Up or down, by `size` times the series' own standard deviation."""
    step = np.where(strike.variant < 0.5, -1, 1) * strike.size * strike.scatter["value"]
    strike.values["value"] = strike.values["value"] + growth * step


FAULTS: tuple[Fault, ...] = (
    Fault("spike", _shift, (3, 12), (1, 1), 3),
    Fault("shift", _shift, (2, 6), (2, 7), 2, group="spike"),
    Fault(
        "drift", lambda strike: _shift(strike, strike.progress), (3, 8), (4, 10), 0.5, group="spike"
    ),
    Fault("dropout", lambda strike: strike.scale("value", 0.0), (1, 1), (1, 4), 0.5, group="spike"),
)
