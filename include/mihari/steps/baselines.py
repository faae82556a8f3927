"""Publish a mats monitor's baselines for the days ahead, and find the latest."""

import logging
from datetime import date

from mihari.days import DayRange
from mihari.intraday.baselines import DAYS_AHEAD, Baselines, learn_baselines
from mihari.judging.block import days_needed
from mihari.steps.extract import source_rows
from mihari.steps.labels import feedback_of
from mihari.steps.run import Run
from mihari.store.keys import Entry
from mihari.store.objects import Objects, open_objects

log = logging.getLogger(__name__)


def publish_baselines(run: Run) -> None:
    """Each day has its own key, so a backfill can never put older baselines in place of newer."""
    monitor, last = run.monitor, run.days.last
    if monitor.kind != "mats":
        return
    objects, key = open_objects(run.settings.objects_url), _key(monitor.name, last)
    superseded = any(entry.key > key for entry in published(objects, monitor.name))
    if superseded or (run.extracted and (run.extracted - last).days > DAYS_AHEAD):
        log.info("%s: baselines as of %s would be out of date", monitor.name, last)
        return
    rows = source_rows(run, days_needed(monitor, DayRange(last, last)))
    baselines = learn_baselines(monitor, rows, last, feedback_of(monitor, run.settings))
    objects.put(key, baselines.to_bytes())
    # The one before stays, since a server may be about to read it.
    for entry in published(objects, monitor.name)[:-2]:
        objects.delete(entry.key)
    log.info("%s: published the baselines of %d mats", monitor.name, len(baselines.series))


def published(objects: Objects, monitor: str) -> list[Entry]:
    """Oldest first."""
    return list(objects.list(f"baselines/{monitor}/"))


def latest_baselines(objects: Objects, monitor: str) -> Baselines | None:
    entries = published(objects, monitor)
    content = objects.get(entries[-1].key) if entries else None
    return None if content is None else Baselines.from_bytes(content)


def _key(monitor: str, last: date) -> str:
    return f"baselines/{monitor}/{last}.npz"
