"""A daily run reads only the latest days from its source, and keeps the weeks that have settled."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator
from datetime import date, timedelta
from importlib.metadata import version
from itertools import groupby

import pandas as pd
from pandas.api.types import union_categoricals

from mihari.config.monitor import Monitor
from mihari.days import DayRange, boundary
from mihari.judging.block import BLOCK_DAYS, rows_within
from mihari.kinds.ads.lag import MATURE_DAYS
from mihari.learning.past import training_days
from mihari.sources.catalogue import Catalogue
from mihari.sources.rows import read_rows
from mihari.steps.run import Run
from mihari.store.objects import open_objects
from mihari.store.weeks import Weeks, forget_weeks

log = logging.getLogger(__name__)

_WEEK = 7
# From the source's rows for some days to a frame with `series` and `time`, empty if it has none.
Reader = Callable[[DayRange], pd.DataFrame]


class History:
    """A single file has to be read whole anyway, so nothing of it is kept."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._in_use = run.daily and not run.monitor.source.file
        self._catalogue = self._refreshed() if run.daily and run.monitor.source.folder else None

    def chunks(self, days: DayRange) -> Iterator[pd.DataFrame]:
        """Raw rows, from the source."""
        run = self._run
        return read_rows(run.monitor, days, run.settings, run.connections, known=self._catalogue)

    def rows(self, table: str, days: DayRange, read: Reader) -> pd.DataFrame:
        """What `read` gives for the days. `table` names it among the things that are kept."""
        if not self._in_use:
            return read(days)
        store, monitor = _weeks(self._run), self._run.monitor
        weeks = DayRange(boundary(days.first, _WEEK), days.last).split(_WEEK)
        kept = {
            week: store.get(table, week.first) if self._settled(week) else None for week in weeks
        }
        parts: list[pd.DataFrame] = []
        for missing, span in groupby(kept, lambda week: kept[week] is None):
            if missing:
                parts += self._read_and_keep(table, list(span), read, begun=bool(parts))
            else:
                parts += [rows for week in span if (rows := kept[week]) is not None]
        reused = sum(rows is not None for rows in kept.values())
        log.info("%s: %d weeks of %s came from the kept history", monitor.name, reused, table)
        return _joined([rows_within(monitor, rows, days) for rows in parts])

    def _read_and_keep(
        self, table: str, weeks: list[DayRange], read: Reader, begun: bool
    ) -> list[pd.DataFrame]:
        """Empty weeks, and the one that the source begins in, may yet be loaded: none is kept."""
        monitor, store = self._run.monitor, _weeks(self._run)
        rows = read(DayRange(weeks[0].first, weeks[-1].last))
        if rows.empty:
            return []
        for week in filter(self._settled, weeks):
            own = rows_within(monitor, rows, week)
            if len(own if begun else rows_within(monitor, own, DayRange(week.first, week.first))):
                store.put(table, week.first, own)
            begun = begun or not own.empty
        return [rows]

    def _settled(self, week: DayRange) -> bool:
        """Conversions go on arriving for weeks, and the days that are judged are always read."""
        monitor, days = self._run.monitor, self._run.days
        wait = max(monitor.rejudge_days, MATURE_DAYS if monitor.kind == "ads" else _WEEK)
        return len(week) == _WEEK and week.last < min(days.first, days.last - timedelta(wait))

    def _refreshed(self) -> Catalogue:
        store, monitor = _weeks(self._run), self._run.monitor
        before = Catalogue.model_validate_json(store.objects.get(store.catalogue_key) or "{}")
        now = before.refreshed(monitor)
        if changed := now.first_difference(before):
            forget_weeks(store.objects, changed, monitor.kind, monitor.name)
        if now != before:
            store.objects.put(store.catalogue_key, now.model_dump_json().encode())
        return now


def forget_history(run: Run, since: date) -> None:
    """The next daily run then reads those days from the source again."""
    forget_weeks(open_objects(run.settings.objects_url), since, run.monitor.kind, run.monitor.name)


def prune_history(run: Run) -> None:
    needed = training_days(run.monitor, boundary(run.days.first, BLOCK_DAYS))
    _weeks(run).prune(needed.first)


def _weeks(run: Run) -> Weeks:
    monitor = run.monitor
    objects = open_objects(run.settings.objects_url)
    return Weeks(objects, monitor.kind, monitor.name, _version(monitor))


def _version(monitor: Monitor) -> str:
    """Of all that changes how rows are read and reduced. A URL's password is no part of it."""
    source, mats = monitor.source, monitor.mats
    errors = {mat: mats.error_of(mat) for mat in mats.table if mats.error_of(mat) != mats.error_g}
    settings = source.model_dump(exclude={"query_file"}), monitor.timezone, mats.error_g, errors
    text = json.dumps([version("mihari"), source.hidden_parts, settings], default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _joined(parts: list[pd.DataFrame]) -> pd.DataFrame:
    if not parts:
        return pd.DataFrame()
    series = union_categoricals([pd.Categorical(rows["series"]) for rows in parts])
    joined = pd.concat([rows.drop(columns="series") for rows in parts], ignore_index=True)
    return joined.assign(series=series)
