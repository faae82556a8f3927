"""Prune: delete what is old and can be made again. Verdicts, incidents and labels stay for good."""

import logging
import re
from datetime import datetime, timedelta
from pathlib import Path

from mihari.core.days import BLOCK_DAYS, boundary
from mihari.steps.run import Run
from mihari.store.models import DatabaseModelStore
from mihari.store.objects import FolderObjects, Objects, open_objects
from mihari.store.results import Results, open_results
from mihari.store.schema import bands, packed_scores
from mihari.training.training_set import training_days

log = logging.getLogger(__name__)

# For this long, a failed task can be cleared without running `extract` again.
WORKING_FILES_KEPT = timedelta(days=7)
# Baselines are most of a run's files, and can be computed again from the others.
BASELINES_KEPT = timedelta(hours=36)
OUTBOX_KEPT = timedelta(days=90)
# No write takes this long, so the writer of an older partial file is dead.
PARTIAL_FILES_KEPT = timedelta(days=1)


def prune(run: Run, now: datetime) -> None:
    """Delete old files, messages, scores, cached weeks and models. Only a daily run does so."""
    if not run.daily:
        log.info("Only the daily run prunes")
        return
    monitor = run.monitor
    results = open_results(run.settings)
    objects = open_objects(run.settings.objects_url)
    _prune_working_files(objects, monitor.name, now)
    _prune_outbox(run, now)
    _prune_partial_files(run, objects, now)
    _prune_scores(results, run)
    run.source.prune(training_days(monitor, boundary(run.days.first, BLOCK_DAYS)).first)
    DatabaseModelStore(results, objects, monitor.name).prune(
        now.astimezone(monitor.timezone).date()
    )


def _prune_working_files(objects: Objects, monitor: str, now: datetime) -> None:
    """A run's files go together, once the last of them is old."""
    entries = list(objects.list(f"runs/{monitor}/"))
    live = {one.key.split("/")[2] for one in entries if now - one.modified <= WORKING_FILES_KEPT}
    old = [
        one.key
        for one in entries
        if one.key.split("/")[2] not in live
        or ("/baselines" in one.key and now - one.modified > BASELINES_KEPT)
    ]
    for key in old:
        objects.delete(key)
    log.info("Pruned %d working files of %s", len(old), monitor)


def _prune_outbox(run: Run, now: datetime) -> None:
    """Delete the monitor's old messages, and no file that somebody else put there."""
    outbox = FolderObjects(run.settings.outbox)
    for one in outbox.list(f"{run.monitor.name}_"):
        if re.search(r"_[0-9a-f]{6}\.\w+$", one.key) and now - one.modified > OUTBOX_KEPT:
            outbox.delete(one.key)


def _prune_partial_files(run: Run, objects: Objects, now: datetime) -> None:
    """Sweep each local folder that the monitor writes to. A bucket has no partial files."""
    stores = [objects, FolderObjects(run.settings.outbox)]
    place = run.monitor.destination
    if place and isinstance(place.folder, Path):
        stores.append(FolderObjects(place.folder / f"monitor={run.monitor.name}"))
    for store in stores:
        if isinstance(store, FolderObjects):
            store.delete_partial_files(now - PARTIAL_FILES_KEPT)


def _prune_scores(results: Results, run: Run) -> None:
    monitor = run.monitor.name
    last = run.days.last - timedelta(days=run.monitor.keep_scores_days)
    for table, lock in ((packed_scores, "scores"), (bands, "results")):
        with results.database.writing(f"{lock} of {monitor}") as connection:
            connection.execute(
                table.delete().where(table.c.monitor == monitor, table.c.day <= last)
            )
    log.info("Pruned the scores and bands of %s, up to %s", monitor, last)
