"""Prune: delete what is old and can be made again. Verdicts, incidents and labels stay for good."""

import logging
from datetime import datetime, timedelta

from mihari.steps.history import prune_history
from mihari.steps.run import Run
from mihari.store.bands import bands
from mihari.store.models import ModelStore
from mihari.store.objects import Objects, open_objects
from mihari.store.results import Results, open_results
from mihari.store.tables import scores

log = logging.getLogger(__name__)

# For this long, a failed task can be cleared without running `extract` again.
WORKING_FILES_KEPT = timedelta(days=7)


def prune(run: Run, now: datetime) -> None:
    monitor = run.monitor
    results, objects = open_results(run.settings), open_objects(run.settings.objects_url)
    _prune_working_files(objects, monitor.name, now - WORKING_FILES_KEPT)
    _prune_scores(results, run)
    prune_history(run)
    ModelStore(results, objects, monitor.name).prune(now.astimezone(monitor.timezone).date())


def _prune_working_files(objects: Objects, monitor: str, before: datetime) -> None:
    """A run's files go together, once the last of them is old."""
    entries = list(objects.list(f"runs/{monitor}/"))
    live = {entry.key.split("/")[2] for entry in entries if entry.modified >= before}
    old = [entry.key for entry in entries if entry.key.split("/")[2] not in live]
    for key in old:
        objects.delete(key)
    log.info("Pruned %d working files of %s", len(old), monitor)


def _prune_scores(results: Results, run: Run) -> None:
    monitor = run.monitor.name
    last = run.days.last - timedelta(days=run.monitor.keep_scores_days)
    with results.database.writing(f"results of {monitor}") as connection:
        old = scores.delete().where(scores.c.monitor == monitor, scores.c.day <= last)
        count = connection.execute(old).rowcount
        connection.execute(bands.delete().where(bands.c.monitor == monitor, bands.c.day <= last))
    log.info("Pruned %d scores of %s, up to %s", count, monitor, last)
