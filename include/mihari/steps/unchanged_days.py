"""Spare a daily run the days that would come out as they are already stored.

A day's fingerprint covers all that its verdicts rest on, and is published with them.
"""

import hashlib
import json
import logging
from collections.abc import Collection
from datetime import date
from importlib.metadata import version

import numpy as np
import pandas as pd

from mihari.baseline.batches import SeriesIndex, days_needed
from mihari.core.days import DayRange
from mihari.core.panel import rows_within
from mihari.core.periods import Periods
from mihari.steps.labels import feedback_of, known_labels
from mihari.steps.run import Run
from mihari.store.publications import PublicationLog
from mihari.store.results import open_results

log = logging.getLogger(__name__)


def fingerprint_days(
    run: Run, index: SeriesIndex, days: Collection[date], lost_columns: Collection[str]
) -> dict[date, str]:
    """Hash, for each of some of the run's days, its settings and the rows up to its end."""
    if not days:
        return {}
    monitor = run.monitor
    frames = known_labels(monitor, run.settings), feedback_of(monitor, run.settings), index.events
    settings = [
        version("mihari"),
        monitor.model_dump(),
        monitor.mats.table,
        sorted(lost_columns),
        [None if frame is None else frame.to_csv() for frame in frames],
    ]
    shared = hashlib.sha256(json.dumps(settings, default=str).encode()).hexdigest()
    history = days_needed(monitor, run.days)
    sums = _hash_rows(rows_within(index.rows, history, monitor.timezone), history, run)

    def fingerprint(day: date) -> str:
        first = days_needed(monitor, DayRange(day, day)).first
        own = sums[(first - history.first).days : (day - history.first).days + 1]
        return hashlib.sha256(shared.encode() + own.tobytes()).hexdigest()[:32]

    return {day: fingerprint(day) for day in days}


def changed_days(run: Run, fingerprints: dict[date, str], stale_from: date | None) -> DayRange:
    """Leave out the run's first days for as long as they are unchanged, but never its last.

    Days from `stale_from` on may have new models, which no fingerprint covers.
    """
    with open_results(run.settings).database.reading() as connection:
        published = PublicationLog(connection, run.monitor.name).since(run.days.first)
    same = {day for day, one in published.items() if one.fingerprint == fingerprints.get(day, "")}
    changed = (day for day in run.days if day not in same or day >= (stale_from or date.max))
    first = next(changed, run.days.last)
    if first > run.days.first:
        log.info("Nothing has changed before %s, so earlier days are not judged again", first)
    return DayRange(first, run.days.last)


def _hash_rows(rows: pd.DataFrame, days: DayRange, run: Run) -> np.ndarray:
    """Sum the hashes of each day's rows, so that their order does not count."""
    codes, times = pd.factorize(rows["time"])
    day = Periods(days, run.monitor.timezone).locate(pd.Series(times))[codes]
    sums = np.zeros(len(days), np.uint64)
    hashes = pd.util.hash_pandas_object(rows[sorted(rows.columns)], index=False)
    np.add.at(sums, day, hashes.to_numpy())
    return sums
