"""One run of a deployed monitor: its days, its stores, and whether it sends anything."""

import json
import logging
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import cache, cached_property
from typing import TYPE_CHECKING

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.connections import Connections
from mihari.core.days import RECENT_DAYS, DayRange, recent
from mihari.errors import MihariError
from mihari.store.objects import open_objects, run_folder

if TYPE_CHECKING:
    import pandas as pd

    from mihari.baseline.batches import SeriesIndex
    from mihari.steps.job import Job
    from mihari.store.extract_cache import CachedSource
    from mihari.store.publications import Occasion

log = logging.getLogger(__name__)

# The working file that says why the table of labels could not be read.
LABELS_PROBLEM = "labels/problem"
# The one that has the fingerprints of the run's days.
FINGERPRINTS = "extract/fingerprints"
# The folder of those that say which tasks have nothing to do.
IDLE = "idle/"


@dataclass(frozen=True)
class Run:
    monitor: Monitor
    days: DayRange
    # Tells this run's working files from those of another run of the same days.
    id: str
    settings: Settings
    connections: Connections
    # The local date on which the source is read. Without it, conversion lag is not allowed for.
    extracted: date | None = None
    # Only the daily run waits, catches up, reads through the extract cache and prunes.
    daily: bool = False
    # A backfill sends nothing, unless it is to announce its last days however old they are.
    backfill: bool = False
    announce: bool = False
    # Whether all its steps run in this process, outside Airflow. Working files then stay in memory.
    in_process: bool = False

    @property
    def is_silent(self) -> bool:
        return self.backfill and not self.announce

    def is_live(self, now: datetime) -> bool:
        """Tell whether it keeps up with the present, unlike a backfill or a run for an old day."""
        return not self.backfill and recent(self.days, now, self.monitor.timezone) is not None

    def occasion(self, now: datetime) -> "Occasion":
        """Describe a publication by this run at `now`."""
        from mihari.store.publications import Occasion

        return Occasion(
            today=now.astimezone(self.monitor.timezone).date(),
            live=self.is_live(now),
            recent_days=max(RECENT_DAYS, self.monitor.rejudge_days + 1),
        )

    @cached_property
    def source(self) -> "CachedSource":
        from mihari.store.extract_cache import CachedSource

        daily_days = self.days if self.daily else None
        return CachedSource(self.monitor, self.settings, self.connections, daily_days)

    def narrowed(self, days: DayRange) -> "Run":
        """Return a run of some of its days, which keeps the rows that this one has read."""
        run = replace(self, days=days)
        vars(run).update(source=self.source, _rows_read=self._rows_read)
        return run

    def mark_idle(self, task_id: str, why: str) -> None:
        """Note that a later task has nothing to do, so that it ends without loading any library."""
        self.job.workspace.put_json(f"{IDLE}{task_id}", why)

    def why_idle(self, task_id: str) -> str | None:
        """Return what an earlier task noted with `mark_idle`, if any did."""
        key = f"{run_folder(self.monitor.name, self.id)}{IDLE}{task_id}"
        why: str | None = json.loads(open_objects(self.settings.objects_url).get(key) or "null")
        return why

    def forget_rows(self) -> None:
        """Let go of the rows that this process has read, so that they are read again."""
        self._rows_read.clear()

    @cached_property
    def _rows_read(self) -> "dict[date, SeriesIndex]":
        return {}

    @cached_property
    def job(self) -> "Job":
        """The judging steps' view of this run. Only they pay for its imports."""
        from mihari.baseline.batches import SeriesIndex
        from mihari.sources.budgets import budgets_of
        from mihari.sources.events import events_of
        from mihari.steps.job import Job
        from mihari.steps.labels import every_label, feedback_of, known_labels
        from mihari.store.bands import last_banded_before
        from mihari.store.models import DatabaseModelStore
        from mihari.store.results import open_results
        from mihari.store.workspace import Workspace

        monitor = self.monitor
        results = open_results(self.settings)
        objects = open_objects(self.settings.objects_url)
        workspace = Workspace(monitor, None if self.in_process else objects, self.id)
        read = self._rows_read

        def read_rows(days: DayRange) -> SeriesIndex:
            if not any(first <= days.first for first in read):
                read.clear()
                rows = self.source.reduced_rows(DayRange(days.first, self.days.last))
                events = events_of(monitor, self.settings, self.connections)
                read[days.first] = SeriesIndex(monitor, rows, events)
            return next(iter(read.values()))

        def read_labels() -> "pd.DataFrame":
            try:
                return every_label(monitor, self.settings, self.connections)
            except MihariError as error:
                labels = known_labels(monitor, self.settings)
                log.warning("Going on with the labels that were last read: %s", error)
                workspace.put_json(LABELS_PROBLEM, str(error))
                return labels

        def last_banded_day() -> date | None:
            with results.database.reading() as connection:
                return last_banded_before(connection, monitor.name, self.days.first)

        return Job(
            monitor=monitor,
            days=self.days,
            read_rows=read_rows,
            workspace=workspace,
            models=DatabaseModelStore(results, objects, monitor.name),
            read_labels=cache(read_labels),
            read_feedback=cache(lambda: feedback_of(monitor, self.settings)),
            last_banded_day=last_banded_day,
            read_budgets=lambda: budgets_of(monitor, self.settings, self.connections),
        )
