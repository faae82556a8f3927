"""The extract cache: weeks of the source that have settled, as Parquet in the object store.

A daily run reads only the latest days from its source, and the rest from here.
"""

import hashlib
import io
import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property
from importlib.metadata import version
from itertools import chain, groupby
from pathlib import PurePosixPath
from typing import cast

import pandas as pd

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.connections import Connections
from mihari.core.days import DayRange, boundary
from mihari.core.panel import concat_rows, rows_within
from mihari.errors import MihariError
from mihari.kinds.spec import kind_of
from mihari.sources.catalogue import Catalogue
from mihari.sources.rows import read_rows, read_segments, tally_undated
from mihari.sources.survey import Survey
from mihari.sources.tally import Tally
from mihari.store.objects import Objects, open_objects
from mihari.store.series_keys import kept_series_keys
from mihari.store.source_state import SourceState
from mihari.store.surveys import kept_survey

log = logging.getLogger(__name__)

_FOLDER = "history/"
_STATE = "state.json"
_WEEK = 7

# From some days to a frame with `series` and `time`, which is empty if the source has no rows.
Reader = Callable[[DayRange], pd.DataFrame]


@dataclass(frozen=True)
class CachedSource:
    """A monitor's source, read through the cache. A week goes by its Monday."""

    monitor: Monitor
    settings: Settings
    connections: Connections
    # The days that a daily run judges. Other runs give None, and read everything from the source.
    daily_days: DayRange | None
    # What each reading of the source itself has counted.
    tallies: list[Tally] = field(default_factory=list)

    def chunks(self, days: DayRange, glance: bool = False) -> Iterator[pd.DataFrame]:
        """Read raw rows from the source itself. A `glance` at a table is a single statement."""
        monitor = self.monitor
        self.tallies.append(tally := Tally(lenient=True))
        with ExitStack() as kept:
            known: Catalogue | Survey | None = self._catalogue
            if monitor.source.is_sql:
                known = kept.enter_context(kept_survey(self._objects, monitor))
            yield from read_rows(
                monitor,
                days,
                self.settings,
                self.connections,
                known=known,
                glance=glance,
                settled_names=kept.enter_context(kept_series_keys(monitor, self.settings)),
                tally=tally,
            )

    def segments(
        self, days: DayRange, ids: Mapping[str, str | None] | None
    ) -> Iterator[pd.DataFrame]:
        """Read raw rows with their dimensions from the source itself, as `read_segments` does."""
        monitor = self.monitor
        with ExitStack() as kept:
            known: Catalogue | Survey | None = self._catalogue
            if monitor.source.is_sql:
                known = kept.enter_context(kept_survey(self._objects, monitor))
            names = kept.enter_context(kept_series_keys(monitor, self.settings))
        # Outside, since a look-up that is left behind must not write over a later run's.
        yield from read_segments(monitor, days, self.settings, self.connections, known, names, ids)

    def count_undated(self, days: DayRange) -> Tally | None:
        """Count the rows that a table has on no day. If it refuses to say, that stops nothing."""
        monitor = self.monitor
        if not monitor.source.is_sql:
            return None
        try:
            with kept_survey(self._objects, monitor) as survey:
                return tally_undated(monitor, days, self.settings, self.connections, survey)
        except MihariError as error:
            log.warning("Could not look for rows without a time: %s", error)
            return None

    def reduced_rows(self, days: DayRange) -> pd.DataFrame:
        """Read the rows of `days` as their kind reduces them, or raise if there are none."""
        rows = self.find_reduced_rows(days)
        if rows.empty:
            faults = next((f" It {tally.faults()}." for tally in self.tallies if tally.bad), "")
            raise MihariError(
                f"{self.monitor.name}: the source has no rows from {days}.{faults} Check its table "
                "or query with 'mihari check', or judge days that it has with --from and --to"
            )
        return rows

    def find_reduced_rows(self, days: DayRange) -> pd.DataFrame:
        """Read the rows of `days` as their kind reduces them. There may be none."""
        return self.cached("rows", days, self._reduce)

    def settled_part(self, days: DayRange, besides: DayRange) -> DayRange | None:
        """Return the weeks of `days` that reading `besides` does not take from the source."""
        weeks = [week for week in days.split(_WEEK) if self._is_settled(week)]
        if self.monitor.source.file:
            weeks = [week for week in weeks if week.first < besides.first]
        return DayRange(weeks[0].first, weeks[-1].last) if weeks else None

    def read_again(self, days: DayRange) -> pd.DataFrame:
        """Read settled weeks from the source, and cache them in place of what was there."""
        if self.monitor.source.file:
            return self._reduce(days)
        parts = self._read_and_keep("rows", list(days.split(_WEEK)), self._reduce, begun=False)
        return parts[0] if parts else pd.DataFrame()

    def load_state(self) -> SourceState:
        """Read what earlier runs have seen of the source, under the monitor's present settings."""
        return SourceState.model_validate_json(self._objects.get(self._folder + _STATE) or "{}")

    def save_state(self, state: SourceState) -> None:
        self._objects.put(self._folder + _STATE, state.model_dump_json().encode())

    def cached(self, table: str, days: DayRange, read: Reader) -> pd.DataFrame:
        """Return what `read` gives for the days. `table` names it among the cached things."""
        # A single file has to be read whole anyway.
        if self.daily_days is None or self.monitor.source.file:
            return read(days)
        # Refreshing it drops the weeks of a folder's changed files, so it must come first.
        _ = self._catalogue
        weeks = DayRange(boundary(days.first, _WEEK), days.last).split(_WEEK)
        kept = {week: self._get(table, week) for week in weeks}
        parts: list[pd.DataFrame] = []
        for missing, span in groupby(kept, lambda week: kept[week] is None):
            if missing:
                parts += self._read_and_keep(table, list(span), read, begun=bool(parts))
            else:
                parts += [rows for week in span if (rows := kept[week]) is not None]
        reused = sum(rows is not None for rows in kept.values())
        log.info("%s: %d weeks of %s came from the kept history", self.monitor.name, reused, table)
        if not parts:
            return pd.DataFrame()
        within = [rows_within(rows, days, self.monitor.timezone) for rows in parts]
        return concat_rows(within, ("series", *self.monitor.layout.attributes))

    def forget(self, since: date) -> None:
        """Drop the weeks from that day on, so that the next daily run reads them again."""
        forget_weeks(self._objects, since, self.monitor.kind, self.monitor.name)

    def prune(self, before: date) -> None:
        """Delete the weeks before that day, and all that were read under other settings."""
        for entry in list(self._objects.list(f"{_FOLDER}{self.monitor.kind}/{self.monitor.name}/")):
            if not entry.key.startswith(self._folder) or (_week(entry.key) or before) < before:
                self._objects.delete(entry.key)

    def _reduce(self, days: DayRange) -> pd.DataFrame:
        kind = kind_of(self.monitor.kind)
        chunks = self.chunks(DayRange(kind.first_day_needed(days.first), days.last))
        first = next(chunks, pd.DataFrame())
        if first.empty:
            return first
        rows = kind.reduce(chain([first], chunks), self.monitor)
        return rows_within(rows, days, self.monitor.timezone)

    def _get(self, table: str, week: DayRange) -> pd.DataFrame | None:
        content = self._objects.get(self._key(table, week)) if self._is_settled(week) else None
        return None if content is None else pd.read_parquet(io.BytesIO(content))

    def _read_and_keep(
        self, table: str, weeks: list[DayRange], read: Reader, begun: bool
    ) -> list[pd.DataFrame]:
        """Read and cache weeks, but not empty ones or the source's first: those may yet fill."""
        zone = self.monitor.timezone
        rows = read(DayRange(weeks[0].first, weeks[-1].last))
        if rows.empty:
            return []
        for week in filter(self._is_settled, weeks):
            own = rows_within(rows, week, zone)
            if len(own if begun else rows_within(own, DayRange(week.first, week.first), zone)):
                self._objects.put(self._key(table, week), own.to_parquet(index=False))
            begun = begun or not own.empty
        return [rows]

    def _is_settled(self, week: DayRange) -> bool:
        """Tell whether a week is too old to change. The days that are judged are always read."""
        days = cast(DayRange, self.daily_days)
        wait = max(self.monitor.rejudge_days, kind_of(self.monitor.kind).settling_days)
        return len(week) == _WEEK and week.last < min(days.first, days.last - timedelta(wait))

    def _key(self, table: str, week: DayRange) -> str:
        return f"{self._folder}{table}/{week.first}.parquet"

    @cached_property
    def _catalogue(self) -> Catalogue | None:
        """Which days each file of a folder holds, brought up to date."""
        if self.daily_days is None or not self.monitor.source.folder:
            return None
        key = f"{self._folder}catalogue.json"
        before = Catalogue.model_validate_json(self._objects.get(key) or "{}")
        now = before.refreshed(self.monitor)
        if changed := now.first_difference(before):
            self.forget(changed)
        if now != before:
            self._objects.put(key, now.model_dump_json().encode())
        return now

    @cached_property
    def _objects(self) -> Objects:
        return open_objects(self.settings.objects_url)

    @cached_property
    def _folder(self) -> str:
        return f"{_FOLDER}{self.monitor.kind}/{self.monitor.name}/{_version(self.monitor)}/"


def forget_weeks(objects: Objects, since: date, kind: str, monitor: str | None = None) -> None:
    """Drop the week of a day and all later ones, of one monitor or of all of the kind."""
    for entry in list(objects.list(f"{_FOLDER}{kind}/" + (f"{monitor}/" if monitor else ""))):
        if (week := _week(entry.key)) and (since - week).days < 7:
            objects.delete(entry.key)


def _week(key: str) -> date | None:
    path = PurePosixPath(key)
    return date.fromisoformat(path.stem) if path.suffix == ".parquet" else None


def _version(monitor: Monitor) -> str:
    """Of all that changes how rows are read and reduced. A URL's password is no part of it."""
    source = monitor.source
    mats = monitor.mats
    errors = {mat: mats.error_of(mat) for mat in mats.table if mats.error_of(mat) != mats.error_g}
    settings = source.model_dump(exclude={"query_file"}), monitor.timezone, mats.error_g, errors
    columns = monitor.layout.numbers, monitor.layout.attributes
    text = json.dumps([version("mihari"), source.hidden_parts, settings, columns], default=str)
    return hashlib.sha256(text.encode()).hexdigest()[:16]
