"""What a kind provides, and the plain facts it is given to put a finding into words."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import pandas as pd

from mihari.arrays import Bools, Floats
from mihari.config.monitor import Monitor
from mihari.kinds.faults import Fault
from mihari.kinds.panel import Panel
from mihari.periods import Periods
from mihari.signals import Signal


@dataclass(frozen=True)
class Departure:
    """One signal of one series over the latest `periods`, in totals."""

    periods: int
    amount: float
    expected: float
    exposure: float
    # Signed, in standard deviations, and scaled by how much that direction matters.
    deviation: float


class Explanation(NamedTuple):
    reason: str
    signal: str
    summary: str


@dataclass(frozen=True)
class Condition:
    """A state that needs no baseline, such as a mat that has gone silent."""

    reason: str
    status: str
    holds: Bools
    # Where it is news, and the words for that at a series and period.
    alerts: Bools | None = None
    summary: Callable[[int, int], str] | None = None
    signal: str | None = None


class Kind(Protocol):
    """Each kind is a module with these functions."""

    FAULTS: tuple[Fault, ...]

    def measure(self, rows: pd.DataFrame, periods: Periods, monitor: Monitor) -> Panel:
        """Raw rows to a panel. A period's values never depend on later rows."""

    def signals(self, panel: Panel) -> list[Signal]: ...

    def conditions(self, panel: Panel) -> list[Condition]:
        """Where several hold, the first gives the status."""

    def quantity(self, panel: Panel, name: str) -> Floats:
        """What a rule puts a limit on, in the user's units."""

    def shown(self, signal: str, amount: Floats, exposure: Floats) -> Floats:
        """An amount in the user's units, such as conversions and cost as a CPA."""

    def written(self, name: str, value: float, monitor: Monitor, series: str) -> str:
        """A quantity as messages write it, with its unit."""

    def explain(
        self, departures: dict[str, Departure], monitor: Monitor, series: str
    ) -> Explanation: ...
