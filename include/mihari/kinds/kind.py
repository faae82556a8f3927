"""What a kind provides, and the plain facts it is given to put a finding into words."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Protocol

import numpy as np
import pandas as pd

from mihari.arrays import Bools, Floats
from mihari.config.monitor import Monitor
from mihari.kinds.faults import Fault
from mihari.kinds.panel import Panel
from mihari.kinds.words import Phrase
from mihari.periods import Periods
from mihari.signals import Signal


@dataclass(frozen=True)
class Subject:
    """The series and period that a finding is about, by their places in the panel."""

    monitor: Monitor
    panel: Panel
    row: int
    period: int

    @property
    def series(self) -> str:
        return str(self.panel.series[self.row])

    def latest(self, name: str, periods: int = 1) -> Floats:
        """One of the panel's values, up to and including the period."""
        return self.panel.values[name][
            self.row, max(self.period - periods + 1, 0) : self.period + 1
        ]

    def say(self, phrase: Phrase, **values: object) -> str:
        return phrase.say(self.monitor.language, **values)


@dataclass(frozen=True)
class Departure:
    """One signal of one series over the latest `periods`, in totals."""

    periods: int
    amount: float
    expected: float
    exposure: float
    # Signed, in standard deviations.
    deviation: float
    # One standard deviation, as a share of a count's expectation.
    noise: float = np.nan


class Stake(NamedTuple):
    # Comparable within a monitor: money for ads, grams for mats.
    amount: float = np.nan
    words: str | None = None


class Explanation(NamedTuple):
    reason: str
    signal: str
    summary: str
    stake: Stake = Stake()


class Total(NamedTuple):
    """A way in which the sum of all series must not stray, however alike they move."""

    signal: str
    sign: int
    reason: str
    # The reason when the sum is nothing at all.
    reason_if_none: str | None = None


@dataclass(frozen=True)
class Condition:
    """A state that needs no baseline, such as a mat that has gone silent."""

    reason: str
    status: str
    holds: Bools
    # Where it is news, and the summary and stake of that.
    alerts: Bools | None = None
    describe: Callable[[Subject], tuple[str, Stake]] | None = None
    signal: str | None = None


class Kind(Protocol):
    """Each kind is a module with these members."""

    FAULTS: tuple[Fault, ...]
    # Where several are about as far out, the first is nearest to the cause.
    TOTALS: tuple[Total, ...]
    # By reason: the sentence for many series at once. Reasons that share one are counted together.
    CAUSES: dict[str, Phrase]

    def reduce(self, chunks: Iterable[pd.DataFrame], monitor: Monitor) -> pd.DataFrame:
        """Raw rows, in one chunk or more and in any order, to the rows that `measure` takes.

        They keep `series` and `time`, so they can be stored, and cut by series or by day.
        """

    def first_day_needed(self, day: date) -> date:
        """Where raw rows must start for `day` and later days to be reduced as they always are."""

    def measure(
        self, rows: pd.DataFrame, periods: Periods, monitor: Monitor, arrived: Bools | None = None
    ) -> Panel:
        """Reduced rows to a panel. A period's values never depend on later rows."""

    def signals(self, panel: Panel) -> list[Signal]: ...

    def conditions(self, panel: Panel, may_close: Bools) -> list[Condition]:
        """Where several hold, the first gives the status. `may_close` is by the calendar."""

    def quantity(self, panel: Panel, name: str) -> Floats:
        """What a rule puts a limit on, in the user's units."""

    def shown(self, signal: str, amount: Floats, exposure: Floats) -> Floats:
        """An amount in the user's units, such as conversions and cost as a CPA."""

    def written(self, name: str, value: float, subject: Subject) -> str:
        """A quantity as messages write it, with its unit."""

    def past_limit(
        self, name: str, value: float, limit: float, subject: Subject
    ) -> tuple[str, Stake]:
        """For a broken rule: what to call the quantity, and what is at stake."""

    def explain(
        self, departures: dict[str, Departure], subject: Subject, reason: str | None = None
    ) -> Explanation:
        """The departures cover the same periods. `reason` is given where siblings settle it."""
