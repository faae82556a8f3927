"""What each fault does to the signals, found by planting it where there is no noise."""

from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from mihari.arrays import Bools, Floats
from mihari.days import DayRange
from mihari.kinds.faults import Fault, Strike
from mihari.kinds.kind import Kind
from mihari.kinds.panel import Panel

_SIZES = 16
# Counts this large have no noise to speak of.
_HUGE = 1e9
_GOLDEN_RATIO = (5**0.5 - 1) / 2


class Effects(NamedTuple):
    # One row for each fault and size: the log of the factor on each signal.
    shifts: Floats
    # The chance of each row, given that there is a fault.
    chances: Floats

    @classmethod
    def of(cls, kind: Kind, panel: Panel) -> Self:
        """Only the names of the panel's values matter."""
        healthy = {name: np.full(_SIZES, _HUGE) for name in panel.values}
        before = _rates(kind, panel, healthy)
        after = [_rates(kind, panel, _planted(fault, healthy)) for fault in kind.FAULTS]
        weights = np.repeat([fault.weight for fault in kind.FAULTS], _SIZES)
        shifts = np.log(np.concatenate([rates / before for rates in after]) + 1 / _HUGE)
        return cls(shifts.round(2), weights / weights.sum())

    def keep(self, rows: Bools) -> "Effects":
        return Effects(self.shifts[rows], self.chances[rows])


def _planted(fault: Fault, healthy: dict[str, Floats]) -> dict[str, Floats]:
    """Sizes and variants are both spread evenly, and are unrelated."""
    steps = np.arange(_SIZES) + 0.5
    least, most = fault.sizes
    strike = Strike(
        values=dict(healthy),
        usual=healthy,
        scatter=healthy,
        size=least * (most / least) ** (steps / _SIZES),
        variant=steps * _GOLDEN_RATIO % 1,
        progress=np.full(_SIZES, 0.5),
        rng=np.random.default_rng(0),
    )
    fault.plant(strike)
    return strike.values


def _rates(kind: Kind, panel: Panel, values: dict[str, Floats]) -> Floats:
    day = panel.periods.days.first
    one_day = Panel(
        series=np.arange(_SIZES).astype(object),
        periods=replace(panel.periods, days=DayRange(day, day), grain="day"),
        reported=np.ones((_SIZES, 1), bool),
        values={name: x[:, None] for name, x in values.items()},
    )
    return np.hstack([signal.amount / signal.exposure for signal in kind.signals(one_day)])
