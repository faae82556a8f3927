"""A copy of a monitor's verdicts for analysts: a table in their warehouse, or Parquet files."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from functools import partial
from typing import Any, Protocol

import pandas as pd
import pyarrow.parquet as pq
from sqlalchemy import Column, Connection

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.config.source import Database
from mihari.core.connections import Connections
from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.sources.databases import TableName, connect, open_engine
from mihari.sources.sql import describe
from mihari.store import schema
from mihari.store.frames import as_arrow
from mihari.store.objects import open_objects
from mihari.store.writers import writer_for

# Every table of verdicts has these. One made before another column was added is written without it.
# fmt: off
_FIRST_COLUMNS = frozenset({
    "monitor", "series", "time", "day", "score", "threshold", "alert", "status", "reason", "signal",
    "observed", "expected", "low", "high", "since", "summary", "missing_families", "leads", "stake",
    "at_stake", "detectors", "cause", "name",
})
# fmt: on


class VerdictCopy(Protocol):
    """Several monitors may share a destination; each touches only its own rows."""

    def check(self) -> str:
        """Say how it is written, or raise if it is unfit or out of reach. Writes nothing."""

    def has(self, day: date) -> bool:
        """Tell whether it has any of this monitor's rows of a day."""

    def replace(self, days: DayRange, verdicts: pd.DataFrame) -> None:
        """Swap this monitor's rows of `days`. A reader sees a day's old rows or its new ones."""


def open_destination(
    monitor: Monitor, settings: Settings, connections: Connections
) -> VerdictCopy | None:
    """Open the monitor's destination, if it has one. No connection is made yet."""
    if (place := monitor.destination) is None:
        return None
    if place.table:
        return DestinationTable(place, place.table, monitor.name, settings, connections)
    return DestinationFolder(str(place.folder), monitor.name)


class DestinationFolder:
    """One file a day under a fixed name, so a rerun or a second writer can only replace it."""

    def __init__(self, url: str, monitor: str) -> None:
        self._url = url
        self._monitor = monitor
        self._objects = open_objects(url, f"the destination of {monitor!r}")

    def __str__(self) -> str:
        return f"the folder {self._url}"

    def check(self) -> str:
        self._objects.check()
        return "replacing one Parquet file a day"

    def has(self, day: date) -> bool:
        return any(self._objects.list(self._key(day)))

    def replace(self, days: DayRange, verdicts: pd.DataFrame) -> None:
        positions = verdicts.groupby("day").indices
        for day in days:
            key = self._key(day)
            if day not in positions:
                self._objects.delete(key)
                continue
            rows = as_arrow(schema.verdicts, self._monitor, verdicts.iloc[positions[day]])
            content = io.BytesIO()
            pq.write_table(rows.drop_columns(["monitor", "day"]), content)
            self._objects.put(key, content.getvalue())

    def _key(self, day: date) -> str:
        return f"monitor={self._monitor}/day={day}/verdicts.parquet"


class DestinationTable:
    """A table in a warehouse. Holds no connection between calls: that would lock a DuckDB file."""

    def __init__(
        self,
        database: Database,
        name: str,
        monitor: str,
        settings: Settings,
        connections: Connections,
    ) -> None:
        self._open_engine = partial(open_engine, database, settings, connections)
        self._name = TableName.parse(name)
        self._monitor = monitor
        self._place = f"monitor {monitor!r}, destination table {name!r}"

    def __str__(self) -> str:
        return f"the table {str(self._name)!r}"

    def check(self) -> str:
        with self._connect() as connection:
            self._find_columns(connection)
            return writer_for(connection.dialect.name).method

    def has(self, day: date) -> bool:
        with self._connect() as connection:
            if not (columns := self._find_columns(connection)):
                return False
            writer = writer_for(connection.dialect.name)
            return writer(connection, self._name, columns, self._monitor).has(day)

    def replace(self, days: DayRange, verdicts: pd.DataFrame) -> None:
        columns = self._prepare()
        with self._connect() as connection:
            writer = writer_for(connection.dialect.name)
            writer(connection, self._name, columns, self._monitor).replace(days, verdicts)

    def _prepare(self) -> list[Column[Any]]:
        """Create the table if it is not there, and return its columns."""
        try:
            with self._connect() as connection:
                if found := self._find_columns(connection):
                    return found
                columns = list(schema.verdicts.columns)
                writer = writer_for(connection.dialect.name)
                writer(connection, self._name, columns, self._monitor).create()
                return columns
        except MihariError:
            # Another task may have created it in the same moment.
            with self._connect() as connection:
                if found := self._find_columns(connection):
                    return found
            raise

    @contextmanager
    def _connect(self) -> Iterator[Connection]:
        fix = "check that its schema exists, and that this login may create and write tables there"
        with self._open_engine() as engine:
            if engine.name == "awsathena":
                raise MihariError(
                    f"{self._place}: Athena cannot replace rows in bulk. Give the destination a "
                    "'folder' on S3, and define an external table over it"
                )
            with connect(engine, self._place, fix) as connection:
                yield connection

    def _find_columns(self, connection: Connection) -> list[Column[Any]]:
        """Return the table's columns, or none if it is not there. Another shape is refused."""
        if not self._name.exists(connection):
            return []
        found = {name.lower() for name, _ in describe(connection, self._name)}
        known = set(schema.verdicts.columns.keys())
        # An extra column holds someone's data, which replacing rows would wipe.
        differences = {"lacks": sorted(_FIRST_COLUMNS - found), "also has": sorted(found - known)}
        if how := "; ".join(f"it {verb} {', '.join(c)}" for verb, c in differences.items() if c):
            raise MihariError(
                f"{self._place}: not a table of verdicts, so it was left as it is ({how}). "
                "Name a table that does not exist yet, and Mihari will create it"
            )
        return [column for column in schema.verdicts.columns if column.name in found]
