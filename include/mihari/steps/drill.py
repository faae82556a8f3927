"""Drill: plant faults in copies of a history and judge them. Stores are only read."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import date, datetime, timedelta
from typing import Self

import pandas as pd

from mihari.config.monitor import Monitor
from mihari.days import DayRange
from mihari.errors import MihariError
from mihari.judging.block import days_needed, rows_within
from mihari.judging.families import FamilyScores
from mihari.kinds.registry import KINDS
from mihari.learning.drill_outcome import DrillOutcome
from mihari.learning.forward import ForwardDrill
from mihari.learning.learner import Learner
from mihari.learning.models import Models
from mihari.learning.records import ModelRecord, Stored
from mihari.learning.shelf import MemoryShelf, Shelf
from mihari.learning.standing_in import decisions
from mihari.steps.extract import source_rows
from mihari.steps.labels import feedback_of, labels_of
from mihari.steps.retrain import models_of
from mihari.steps.run import Run

DEFAULT_DAYS = 56
MOST_PERIODS = 2_000_000
_LEAST_HEALTHY_DAYS = 14


@dataclass(frozen=True)
class History:
    """What a drill works on."""

    # The monitor's or the file's, for errors.
    name: str
    monitor: Monitor
    rows: pd.DataFrame
    days: DayRange
    models: Models
    labels: pd.DataFrame | None = None
    feedback: pd.DataFrame | None = None

    @classmethod
    def of_run(cls, run: Run) -> Self:
        """Stored models are used where they exist. Those that are fitted now stay in memory."""
        monitor, learner = run.monitor, models_of(run).learner
        return cls(
            *(monitor.name, monitor, source_rows(run, days_needed(monitor, run.days)), run.days),
            Models(replace(learner, shelf=_Borrowed(learner.shelf))),
            labels_of(monitor, run.settings, run.connections),
            feedback_of(monitor, run.settings),
        )

    @classmethod
    def of_rows(
        cls,
        name: str,
        monitor: Monitor,
        chunks: Iterable[pd.DataFrame],
        first: date | None = None,
        last: date | None = None,
    ) -> Self:
        """From raw rows. The days end on the last that has one, or before."""
        rows = KINDS[monitor.kind].reduce(chunks, monitor)
        times = (
            rows["time"] if monitor.layout.dated else rows["time"].dt.tz_convert(monitor.timezone)
        )
        whole = DayRange(times.min().date(), times.max().date())
        asked = recent_days(first, min(last or date.max, whole.last))
        if asked.first > asked.last or asked.last < whole.first:
            raise MihariError(f"{name} has rows for {whole}; choose days within that range")
        days = DayRange(max(asked.first, whole.first), asked.last)
        return cls(name, monitor, rows, days, Models(Learner(monitor, lambda days: rows)))

    def plant(self, faults: int, seed: int) -> ForwardDrill:
        series = rows_within(self.monitor, self.rows, self.days)["series"].nunique()
        per_day = 24 if self.monitor.grain == "hour" else 1
        if (periods := series * len(self.days) * per_day) > MOST_PERIODS:
            raise MihariError(
                f"{self.name}: {self.days} holds {periods:,} periods of {series:,} series, and a "
                f"drill takes at most {MOST_PERIODS:,}; choose fewer days with --from and --to"
            )
        if not series:
            raise MihariError(f"{self.name}: no rows for {self.days}; choose others with --to")
        forward = ForwardDrill.plant(self.monitor, self.rows, self.days, faults, seed, self.labels)
        if (judged := forward.healthy.any(axis=0).sum() // per_day) < _LEAST_HEALTHY_DAYS:
            raise MihariError(
                f"{self.name}: too little history for a drill. It takes {_LEAST_HEALTHY_DAYS} "
                f"judged days, after the series have warmed up, and {self.days} has {judged}. "
                "Load more history, or choose more days with --from and --to"
            )
        if forward.drill.faults.empty:
            raise MihariError(
                f"{self.name}: no fault could be planted on {self.days}, as no series is busy "
                "enough for one to show. Try other days, or more faults with --faults"
            )
        return forward

    def judge(
        self, forward: ForwardDrill, on_part: Callable[[DayRange], None] = lambda days: None
    ) -> DrillOutcome:
        outcome, models = DrillOutcome.blank(forward), self.models
        for part in forward.parts:
            on_part(part)
            stage = forward.stage(part)
            scores: dict[str, FamilyScores] = {
                family: models.scores(stage.block, family) for family in self.monitor.families
            }
            score = models.verdict_score(stage.block, scores)
            outcome.add(stage, decisions(stage, score, self.feedback), scores)
            if models.combiner(scores, part.first) is None:
                outcome.uncombined.append(part)
        return outcome


def recent_days(first: date | None, last: date) -> DayRange:
    return DayRange(first or last - timedelta(min(DEFAULT_DAYS, last.toordinal()) - 1), last)


@dataclass(frozen=True)
class _Borrowed:
    """A shelf that is read and never written."""

    lender: Shelf
    own: MemoryShelf = field(default_factory=MemoryShelf)

    def get(self, name: str, boundary: date, version: str) -> Stored | None:
        return self.own.get(name, boundary, version) or self.lender.get(name, boundary, version)

    def put(
        self,
        name: str,
        boundary: date,
        version: str,
        content: bytes,
        record: ModelRecord,
        fitted_at: datetime,
        unloadable: Stored | None = None,
    ) -> Stored:
        return self.own.put(name, boundary, version, content, record, fitted_at)
