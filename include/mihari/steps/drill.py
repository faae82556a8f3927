"""Drill: judge copies of a history with planted faults by the usual steps, changing no store."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from typing import Self

import pandas as pd

from mihari.baseline.batches import SeriesIndex, days_needed
from mihari.config.monitor import Monitor
from mihari.core.days import DayRange
from mihari.core.panel import Panel, rows_within
from mihari.errors import MihariError
from mihari.evaluation.backtest import Backtest, BacktestResult
from mihari.kinds.spec import kind_of
from mihari.steps.detect import score_rows
from mihari.steps.extract import extract_panels, lag_allowance
from mihari.steps.job import Job
from mihari.steps.run import Run
from mihari.steps.runner import Runner
from mihari.steps.train import load_models
from mihari.store.ledger import in_effect
from mihari.store.workspace import Workspace
from mihari.training.model_store import MemoryModelStore

DEFAULT_DAYS = 56
MOST_PERIODS = 2_000_000
_LEAST_HEALTHY_DAYS = 14


@dataclass(frozen=True)
class Drill:
    job: Job
    # What a run would do to each panel, such as allow for conversion lag.
    adjust: Callable[[Panel], Panel] = lambda panel: panel

    @classmethod
    def from_run(cls, run: Run) -> Self:
        """Drill a deployed monitor. Stored models are used, and new ones stay in memory."""
        job = replace(
            run.job,
            workspace=Workspace(run.monitor),
            models=MemoryModelStore(run.job.models),
            last_banded_day=None,
        )
        return cls(job, lag_allowance(run))

    @classmethod
    def from_rows(
        cls,
        monitor: Monitor,
        chunks: Iterable[pd.DataFrame],
        first: date | None = None,
        last: date | None = None,
    ) -> Self:
        """Drill raw rows. The days end on the last that has one, or before."""
        index = SeriesIndex(monitor, kind_of(monitor.kind).reduce(chunks, monitor))
        span = index.span
        asked = recent_days(first, min(last or date.max, span.last))
        if asked.first > asked.last or asked.last < span.first:
            raise MihariError(f"{monitor.name} has rows for {span}; choose days within that range")
        return cls(Job.in_memory(index, DayRange(max(asked.first, span.first), asked.last)))

    def plant(self, faults: int, seed: int) -> Backtest:
        """Plant about so many faults, or raise if the days are unfit for a drill."""
        monitor = self.job.monitor
        days = self.job.days
        index = self.job.read_rows(days_needed(monitor, days))
        series = rows_within(index.rows, days, monitor.timezone)["series"].nunique()
        per_day = 24 if monitor.grain == "hour" else 1
        if (periods := series * len(days) * per_day) > MOST_PERIODS:
            raise MihariError(
                f"{monitor.name}: {days} holds {periods:,} periods of {series:,} series, and a "
                f"drill takes at most {MOST_PERIODS:,}; choose fewer days with --from and --to"
            )
        if not series:
            raise MihariError(f"{monitor.name}: no rows for {days}; choose others with --to")
        backtest = Backtest.plant(
            index, days, in_effect(self.job.read_labels(), None), faults, seed
        )
        if (judged := backtest.healthy.any(axis=0).sum() // per_day) < _LEAST_HEALTHY_DAYS:
            raise MihariError(
                f"{monitor.name}: too little history for a drill. It takes {_LEAST_HEALTHY_DAYS} "
                f"judged days, after the series have warmed up, and {days} has {judged}. "
                "Load more history, or choose more days with --from and --to"
            )
        if backtest.drill.faults.empty:
            raise MihariError(
                f"{monitor.name}: no fault could be planted on {days}, as no series is busy "
                "enough for one to show. Try other days, or more faults with --faults"
            )
        return backtest

    def judge(
        self, backtest: Backtest, on_step: Callable[[str], None] = lambda step: None
    ) -> BacktestResult:
        """Judge the real series and their copies, as daily runs would have."""
        job = replace(self.job, days=backtest.judged_days, plans=False)
        extract_panels(job, lambda panel: backtest.add_copies(self.adjust(panel)))
        Runner(strict=True, on_step=on_step).judge(job)
        uncombined = [block for block in job.blocks if not load_models(job, block, "combiner")]
        scores = score_rows(job)
        return BacktestResult.from_frames(backtest, job.verdicts(), scores, uncombined)


def recent_days(first: date | None, last: date) -> DayRange:
    """Return the days up to `last`: from `first`, or else as many as a drill takes by default."""
    return DayRange(first or last - timedelta(min(DEFAULT_DAYS, last.toordinal()) - 1), last)
