"""What the judging steps work on. A run, a scan and a drill differ only in what they put here."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from typing import Self

import pandas as pd

from mihari.baseline.baselines import Baselines
from mihari.baseline.batches import SeriesIndex
from mihari.config.monitor import Monitor
from mihari.config.planning import Budget
from mihari.core.days import BLOCK_DAYS, DayRange
from mihari.core.panel import Panel
from mihari.scoring.totals import TotalMove
from mihari.store.workspace import Workspace, batch_file
from mihari.training.model_store import MemoryModelStore, ModelStore
from mihari.training.training_set import TrainingSet

LABEL_COLUMNS = ["series", "first", "last", "label", "effective", "retracted_from"]


@dataclass(frozen=True)
class Job:
    """A monitor and its days, with the places that rows come from and that results go to."""

    monitor: Monitor
    days: DayRange
    # Gives at least the reduced rows of some days. Only `extract` and `training_set` call it.
    read_rows: Callable[[DayRange], SeriesIndex]
    workspace: Workspace
    models: ModelStore = field(default_factory=MemoryModelStore)
    # Gives every label, retracted ones too. Only `training_set` calls it.
    read_labels: Callable[[], pd.DataFrame] = lambda: pd.DataFrame(columns=LABEL_COLUMNS)
    read_feedback: Callable[[], pd.DataFrame | None] = lambda: None
    # Gives the last day before the job's that has stored bands. None where bands are not stored.
    last_banded_day: Callable[[], date | None] | None = None
    # Is shown each batch's baselines as soon as they are computed, in any thread.
    on_baselines: Callable[[Baselines], None] = lambda baselines: None
    # Gives the budgets of the monitor's list too. Only `plan` calls it.
    read_budgets: Callable[[], list[Budget]] | None = None
    # Whether it looks ahead to budgets or stock. A drill's copies of series have neither.
    plans: bool = True

    @classmethod
    def in_memory(cls, index: SeriesIndex, days: DayRange) -> Self:
        """Make a job on the given rows that stores nothing."""
        return cls(index.monitor, days, lambda days: index, Workspace(index.monitor))

    @property
    def blocks(self) -> list[DayRange]:
        return list(self.days.split(BLOCK_DAYS))

    @cached_property
    def budgets(self) -> list[Budget]:
        return self.read_budgets() if self.read_budgets else self.monitor.budgets

    @cached_property
    def training_sets(self) -> dict[date, TrainingSet | None]:
        """Those that this process has loaded, by boundary. Training steps share what they cache."""
        return {}

    @cached_property
    def totals(self) -> dict[DayRange, tuple[Panel, list[TotalMove]]]:
        """The totals that this process has decided, by block. Each batch is set against them."""
        return {}

    def verdicts(self) -> pd.DataFrame:
        """Return the verdicts of all its days, the totals' included, once they are gathered."""
        frames = [self.workspace.get_frame(f"gather/{block.first}") for block in self.blocks]
        return pd.concat(frames, ignore_index=True)

    def frames(self, step: str, what: str, only: DayRange | None = None) -> Iterator[pd.DataFrame]:
        """Yield one working file of every batch, or of every batch of one block."""
        for block in [only] if only else self.blocks:
            for batch in self.workspace.batches(block):
                yield self.workspace.get_frame(batch_file(step, batch, what))
