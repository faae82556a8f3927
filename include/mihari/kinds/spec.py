"""Defines what a kind provides, and the plain facts it is given to put a finding into words."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import date
from functools import cache
from importlib import import_module
from typing import NamedTuple

import numpy as np
import pandas as pd

from mihari.config.channels import Severity
from mihari.config.kinds import KIND_NAMES, ROW_NOTES, KindName
from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, divide
from mihari.core.groups import group_of_total, is_total
from mihari.core.panel import Panel, concat_rows
from mihari.core.periods import Periods
from mihari.core.signals import Signal, SignalSpec
from mihari.core.text import Phrase, number
from mihari.kinds.faults import FaultSpec


@dataclass(frozen=True)
class Subject:
    """Names the series and period that a finding is about, by their places in the panel."""

    monitor: Monitor
    panel: Panel
    row: int
    period: int

    @property
    def series(self) -> str:
        return str(self.panel.series[self.row])

    def latest(self, name: str, periods: int = 1) -> Floats:
        """Return one of the panel's values, up to and including the period."""
        return self.panel.values[name][
            self.row, max(self.period - periods + 1, 0) : self.period + 1
        ]

    def written(self, name: str, value: float) -> str:
        """Write one of the series' quantities, with its unit."""
        return kind_of(self.monitor.kind).written(name, value, self.monitor, self.series)

    def say(self, phrase: Phrase, **values: object) -> str:
        return phrase.say(self.monitor.language, **values)


@dataclass(frozen=True)
class Departure:
    """Totals one signal of one series over the latest `periods`."""

    periods: int
    amount: float
    expected: float
    exposure: float
    # Signed, in standard deviations.
    deviation: float
    # One standard deviation, as a share of the expected count.
    noise: float = np.nan


class Stake(NamedTuple):
    # Comparable within a monitor: money, or grams for mats that have no prices.
    amount: float = np.nan
    words: str | None = None
    # The part of it that falls in the last period, where that is not all of it.
    own: float | None = None


class Explanation(NamedTuple):
    reason: str
    signal: str
    summary: str
    stake: Stake = Stake()


@dataclass(frozen=True)
class Condition:
    """Marks a state that needs no baseline, such as a mat that has gone silent."""

    reason: str
    status: str
    holds: Bools
    # Where it is news, and the summary and stake of that.
    alerts: Bools | None = None
    describe: Callable[[Subject], tuple[str, Stake]] | None = None
    signal: str | None = None
    # How many periods each figure covers, and how severe it is. By default, as its reason has it.
    periods: int = 1
    severity: Severity | None = None
    # Where it leaves the reason to a critical finding, and only adds its words.
    yields: Bools | None = None


class Overtaken(NamedTuple):
    """An alert on a state that rows after its day show to be over."""

    series: str
    day: date
    reason: str


class CostlyMove(NamedTuple):
    """A move that is told for what it costs, however often the series makes such moves."""

    signal: str
    # 1 for a rise of the signal's amount, and -1 for a fall.
    sign: int
    # What `explain` is given. It may settle on a closer reason of the same theme.
    reason: str
    # How many times above or below its baseline a series must be, and a total.
    factor: float
    total_factor: float
    # The most periods over which it adds up. A run of zeros may be longer.
    longest: int


@dataclass(frozen=True)
class TotalSpec:
    """How a kind's series add up to the total of a group."""

    # What the total of the whole monitor is called.
    whole: Phrase
    # From some series to arrays that can be summed, and from the sums to a panel's values.
    parts: Callable[[Panel], dict[str, Floats]]
    values: Callable[[dict[str, Floats]], dict[str, Floats]]
    # Whether a total may alert though none of its series does.
    alerts_alone: bool = True


class Factor(NamedTuple):
    """A quantity that multiplies another, or with a `power` of -1 divides it."""

    name: str
    observed: float
    expected: float
    power: int = 1


class Product(NamedTuple):
    """A quantity over a finding's periods, as the product of its factors."""

    quantity: str
    factors: tuple[Factor, ...]

    @property
    def observed(self) -> float:
        return math.prod(one.observed**one.power for one in self.factors)

    @property
    def expected(self) -> float:
        return math.prod(one.expected**one.power for one in self.factors)


@dataclass(frozen=True)
class BreakdownSpec:
    """How a kind's findings are split by factor, by series and by segment."""

    # From a finding's signal and departures, the quantity that they bear on.
    product: Callable[[str, dict[str, Departure]], Product | None]
    # For each such quantity, the ratio in it whose mix of series may shift.
    rates: dict[str, str]
    # By reason: the factor that its title names already.
    implied: dict[str, str]
    # A segment's signal, amount, expected amount and exposure in words.
    shortfall: Callable[[str, float, float, float | None, Monitor], str]


class Reason(NamedTuple):
    """Says how messages present a reason code or a kind of fault."""

    title: Phrase
    # Where to look first.
    advice: Phrase | None = None
    # Whether something has stopped, or money or stock is running away.
    critical: bool = False
    # Reasons of one theme are one kind of trouble, such as lost conversions. By default, its own.
    theme: str | None = None
    good_news: bool = False
    # The theme that brings this trouble with it, as lost conversions do lost revenue.
    follows: str | None = None


class Quantity(NamedTuple):
    """Says how charts and messages present a signal, or something that a rule limits."""

    title: Phrase
    # Such as "g". A fraction that is shown as a percentage has "%".
    unit: str = ""
    # For a ratio: the quantities above and below its line.
    ratio: tuple[str, str] | None = None
    # Whether the signal behind it is the inverse, as conversions given cost are for CPA.
    inverse: bool = False
    # For a ratio of scarce events, or of their value: the quantity that counts them.
    counted_in: str | None = None

    @property
    def amount_and_exposure(self) -> tuple[str | None, str | None]:
        """Name the quantities that a ratio's signal is judged on."""
        top, bottom = self.ratio or (None, None)
        return (bottom, top) if self.inverse else (top, bottom)


def _same_day(day: date) -> date:
    return day


def _concatenate(chunks: Iterable[pd.DataFrame], monitor: Monitor) -> pd.DataFrame:
    texts = ("series", *monitor.layout.attributes)
    kept = ["time", *texts, *monitor.layout.numbers, *ROW_NOTES]
    return concat_rows([rows.filter(kept) for rows in chunks], texts)


@dataclass(frozen=True, kw_only=True)
class KindSpec:
    """Holds all that is particular to a kind. No code outside `kinds/` asks which kind it has."""

    # Raw rows, in chunks and in any order, to the rows that `measure` takes. Those keep `series`
    # and `time`, so they can be stored, and cut by series or by day.
    reduce: Callable[[Iterable[pd.DataFrame], Monitor], pd.DataFrame] = _concatenate
    # Where raw rows must start for a day and later ones to be reduced as they always are.
    first_day_needed: Callable[[date], date] = _same_day
    # Reduced rows to a panel, given the periods that any series reported in. No value depends on
    # later rows.
    measure: Callable[[pd.DataFrame, Periods, Monitor, Bools | None], Panel]
    # After this many days, the source no longer changes a day.
    settling_days: int = 7
    # The share by which a day's sums must change for it to count as restated.
    restatement_tolerance: float = 1e-9
    # Whether conversions go on arriving after their day.
    has_conversion_lag: bool = False
    # The source's columns that grow after their day, and those that are in a currency.
    late_columns: tuple[str, ...] = ()
    money_columns: tuple[str, ...] = ()
    # Whether a period's rows are summed, so that a row which is loaded twice counts twice.
    adds_rows: Callable[[Monitor], bool] = lambda monitor: False

    # What `signals` gives, in its order.
    signal_specs: tuple[SignalSpec, ...]
    signals: Callable[[Panel], list[Signal]]
    # Signals that only some sources have. Their falls are judged directly, and no model sees them,
    # so a source may gain or lose them at any time.
    optional_specs: tuple[SignalSpec, ...] = ()
    optional_signals: Callable[[Panel], list[Signal]] = lambda panel: []
    optional_faults: tuple[FaultSpec, ...] = ()
    # How many series lend their patterns to the others.
    reference_size: int = 300
    # What drills and training plant.
    faults: tuple[FaultSpec, ...]
    # States that need no baseline, given the cells that the calendar may close. Where several
    # hold, the first gives the status.
    conditions: Callable[[Panel, Bools], list[Condition]] = lambda panel, may_close: []
    # Finds those of their alerts that are over, from a run's reduced rows and later raw ones.
    overtaken: (
        Callable[[pd.DataFrame, Callable[[], Iterable[pd.DataFrame]], Monitor], list[Overtaken]]
        | None
    ) = None
    totals: TotalSpec | None = None
    breakdown: BreakdownSpec | None = None
    # The signal in money that stakes are measured against, and the moves that cost some of it.
    spend: str | None = None
    costly_moves: tuple[CostlyMove, ...] = ()
    # The signal that stops in nearly every series of a site when the site is closed.
    closure_signal: str | None = None

    # What a rule puts a limit on, in the user's units.
    quantity: Callable[[Panel, str], Floats] = lambda panel, name: panel.values[name]
    # What a quantity is at least, where it is undefined: a CPA without conversions, for one.
    least_value: Callable[[Panel, str], Floats | None] = lambda panel, name: None
    # A panel whose values each cover so many periods, for rules over a window.
    windowed: Callable[[Panel, int, Monitor], Panel]
    # Columns for the verdicts, by quantity, from the panel and each signal's expected amount.
    figures: Callable[[Panel, dict[str, Floats]], dict[str, Floats]] = lambda panel, expected: {}
    # A signal's amount and exposure in the user's units, such as conversions and cost as a CPA.
    shown: Callable[[str, Floats, Floats], Floats] = lambda name, x, exposure: divide(x, exposure)

    # Departures over the same periods to a finding. The reason is given where peers settle it.
    explain: Callable[[dict[str, Departure], Subject, str | None], Explanation]
    # A signal's departure in the unit of stakes, positive for a rise.
    stake: Callable[[str, dict[str, Departure]], float] = lambda signal, departures: np.nan
    # What multiplies that for one series, such as the price of its stock.
    stake_rate: Callable[[Monitor, str], float] = lambda monitor, series: 1.0
    # A quantity's value as messages write it for a series, with its unit.
    written: Callable[[str, float, Monitor, str], str] = lambda name, value, monitor, series: (
        number(value, 4)
    )
    # For a quantity, its value and a rule's limit: what to call it, and what is at stake.
    past_limit: Callable[[str, float, float, Subject], tuple[str, Stake]]
    # What is at stake when a series has stood idle for too long.
    idle_stake: Callable[[Subject], Stake] = lambda subject: Stake()
    written_stake: Callable[[float, Monitor], str] = lambda stake, monitor: number(stake)
    # Some number of its series, such as "3 campaigns".
    several: Phrase = Phrase("{n} series", "{n}系列")  # noqa: RUF009 (a named tuple)
    # By reason code, and by the name of each of `faults`.
    reasons: dict[str, Reason]
    quantities: dict[str, Quantity]
    # Those that a summary and the overview add up. By default, the first signal.
    headline: tuple[str, ...] = ()
    # By quantity: the reasons whose advice suits a rule's limit from below, and from above.
    limit_reasons: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    # By reason: the sentence for many series at once. Reasons that share one are counted together.
    causes: dict[str, Phrase] = field(default_factory=dict)

    def theme(self, reason: str | None) -> str | None:
        """Return the kind of trouble that a reason belongs to."""
        known = self.reasons.get(reason or "")
        return (known and known.theme) or reason


_imported = cache(import_module)


def kind_of(kind: KindName) -> KindSpec:
    """Return the spec of the named kind."""
    spec: KindSpec = _imported(f"mihari.kinds.{kind}.spec").SPEC
    return spec


@cache
def find_quantity(name: str) -> Quantity:
    """Look a quantity up in every kind. An unknown one goes by its code, with spaces."""
    words = name.replace("_", " ").capitalize()
    found = (kind_of(kind).quantities.get(name) for kind in KIND_NAMES)
    return next(filter(None, found), Quantity(Phrase(words, words)))


@cache
def find_signal(name: str) -> SignalSpec | None:
    """Look a signal up in every kind."""
    kinds = map(kind_of, KIND_NAMES)
    specs = (spec for kind in kinds for spec in (*kind.signal_specs, *kind.optional_specs))
    return next((spec for spec in specs if spec.name == name), None)


def series_name(monitor: Monitor, series: str) -> str:
    """Return what people call a series or a total."""
    totals = kind_of(monitor.kind).totals
    if not (totals and is_total(series)):
        return monitor.name_of(series)
    for column, value in group_of_total(series).items():
        return f"{value} ({column})"
    return totals.whole.say(monitor.language)
