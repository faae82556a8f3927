"""One drill on one set of data, judged by Mihari, by variants of it and by its peers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property, partial
from typing import Self
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.public_data import Data
from benchmarks.recipes import on_its_weekday
from mihari.baseline.batches import days_needed, measure_panel
from mihari.config.judging import Learning
from mihari.config.monitor import Monitor
from mihari.config.source import Source
from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.days import boundary
from mihari.core.panel import Panel
from mihari.evaluation.backtest import Backtest, BacktestResult
from mihari.kinds.faults import FaultSpec
from mihari.kinds.spec import kind_of
from mihari.scoring import blend
from mihari.steps.drill import Drill
from mihari.steps.job import Job
from mihari.store.workspace import Workspace

# Twice the time between the networks' boundaries. Variants are fitted once, at its start.
_DAYS = 224
# A real day that is this many times off is as gross as the larger planted faults.
_GROSS = 5
# A small account is this many campaigns, of which each has only its first days.
_FEW_SERIES = 4
_FIRST_DAYS = 60


@dataclass(frozen=True)
class Contest:
    name: str
    drill: Drill
    backtest: Backtest

    @classmethod
    def on(cls, data: Data, faults: int, seed: int, whole: bool = False) -> Self:
        """Drill the last stretch between boundaries, or the `whole` history."""
        monitor = Monitor(name="accuracy", kind=data.kind, source=Source(table="rows"))
        monitor = monitor.model_copy(update={"families": monitor.deciding_families})
        first, last = (time.date() for time in data.rows["time"].agg(["min", "max"]))
        if not whole:
            last = boundary(last, _DAYS) - timedelta(1)
            first = last - timedelta(_DAYS - 1)
        drill = Drill.from_rows(monitor, [data.rows], first, last)
        labelled = Drill(replace(drill.job, read_labels=partial(_gross_events, drill.job)))
        return cls(data.name, drill, labelled.plant(faults, seed))

    @cached_property
    def outcome(self) -> BacktestResult:
        """What `mihari drill` would report."""
        return self.drill.judge(self.backtest)

    @property
    def panel(self) -> Panel:
        return self.backtest.drill.panel

    @property
    def alerts_per_100(self) -> float:
        """On every real day that was judged, gross events included."""
        verdict = self.outcome.verdict
        real = ~self.backtest.drill.panel.copied[:, None]
        return float(
            100 * verdict.flag[real & self.panel.reported & ~np.isnan(verdict.score)].mean()
        )

    def caught(self, score: Floats, sample: Ints | None = None) -> Bools:
        """For each fault in the sample of real series, at one false alarm per 100 of its days."""
        origin = np.asarray(self.panel.origin)
        wanted = np.isin(origin, origin if sample is None else sample)
        backtest = replace(self.backtest, healthy=self.backtest.healthy & wanted[:, None])
        outcome = replace(self.outcome, backtest=backtest)
        caught = np.isfinite(outcome.delays(outcome.flags_at(score, 1)))
        return caught[wanted[backtest.drill.faults["row"]]]

    def sample(self, count: int) -> Ints:
        """Real series at random, among those that were judged on most days."""
        judged = self.backtest.healthy.sum(axis=1)
        lasting = np.flatnonzero(judged > len(self.backtest.days) / 2)
        return np.random.default_rng(0).permutation(lasting)[:count]

    def has(self, part: str) -> bool:
        """Tell whether a part or a family has a say in this monitor, which has no labels."""
        monitor = self.drill.job.monitor
        own = ["ratios"] if monitor.learns_from_labels_only else ["surprise", "trees"]
        return part in (*own, "general", *monitor.deciding_families)

    def without(self, part: str | None) -> Floats:
        """Return the verdict's score without one of its parts, or without a family of features."""
        if part in blend.WEIGHTS:
            # Not quite zero, since another part may abstain.
            with patch.dict(blend.WEIGHTS, {part: 1e-9}):
                return self._variant(self.drill.job.monitor.deciding_families)
        if part == "general":
            with patch.object(blend, "_FOR_GENERAL", 1e-300):
                return self._variant(self.drill.job.monitor.deciding_families)
        return self._variant([f for f in self.drill.job.monitor.deciding_families if f != part])

    def with_faults(self, faults: Sequence[FaultSpec], count: int) -> Self:
        """Plant other kinds of fault, which no part of the score is told of."""
        kind = self.drill.job.monitor.kind
        spec = replace(kind_of(kind), faults=tuple(faults), optional_faults=())
        with patch(f"mihari.kinds.{kind}.spec.SPEC", spec):
            return replace(self, backtest=self.drill.plant(count, seed=0))

    def _variant(self, families: Sequence[str]) -> Floats:
        """Judge the same faults under other settings, with models that are trained once."""
        settings = {"families": list(families), "learning": Learning(every_days=_DAYS)}
        monitor = self.drill.job.monitor.model_copy(update=settings)
        job = replace(self.drill.job, monitor=monitor, workspace=Workspace(monitor))
        return Drill(job).judge(self.backtest).verdict.score


def young_accounts(data: Data) -> Iterator[Data]:
    """Cut an account into small ones: a few series that began together, and their first days."""
    began = data.rows.groupby("series", observed=True)["time"].transform("min")
    rows = data.rows[data.rows["time"] < began + timedelta(_FIRST_DAYS)]
    days = rows.groupby("series", observed=True)["time"].agg(["min", "nunique"])
    order = days[days["nunique"] > _FIRST_DAYS / 2].sort_values("min", kind="stable").index
    for first in range(0, len(order), _FEW_SERIES):
        yield data._replace(rows=rows[rows["series"].isin(order[first : first + _FEW_SERIES])])


def _gross_events(job: Job) -> pd.DataFrame:
    """Labels for the real days whose spend or use is far from that weekday's in the weeks before.

    An alarm on one is not false, whoever raises it. No model is told of them.
    """
    monitor = job.monitor
    needed = days_needed(monitor, job.days)
    panel = measure_panel(monitor, job.read_rows(needed).rows, needed)
    days = pd.DataFrame(panel.values["cost" if monitor.kind == "ads" else "use"].T)
    usual = on_its_weekday(days)
    period, row = np.nonzero((days > _GROSS * usual) | (days < usual / _GROSS))
    day = panel.periods.dates[period]
    events = pd.DataFrame({"series": panel.series[row], "first": day, "last": day})
    return events.assign(label="real", effective=day, retracted_from=None)
