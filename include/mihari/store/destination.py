"""A copy of the verdicts in the user's own warehouse, written with plain DELETE and INSERT."""

from contextlib import AbstractContextManager

import pandas as pd
from sqlalchemy import Column, Connection, Engine, MetaData, Table, false, inspect, select, text

from mihari.days import DayRange
from mihari.errors import MihariError
from mihari.sources.databases import connect, split_table
from mihari.store import tables
from mihari.store.frames import insert_frame, rows_of


class DestinationTable:
    """Several monitors may share one table; each touches only its own rows."""

    def __init__(self, engine: Engine, name: str, monitor: str) -> None:
        self.name = name
        self._engine = engine
        self._monitor = monitor
        self._place = f"monitor {monitor!r}, destination table {name!r}"
        schema, table = split_table(name)
        # No key or index: many warehouses have neither.
        columns = (Column(column.name, column.type) for column in tables.verdicts.columns)
        self._table = Table(table, MetaData(), *columns, schema=schema, mysql_charset="utf8mb4")

    def check(self) -> bool:
        """Whether the table exists. One of another shape is refused. Writes nothing."""
        with self._connect() as connection:
            if not inspect(connection).has_table(self._table.name, self._table.schema):
                return False
            nothing = select(text("*")).select_from(self._table).where(false())
            self._compare(set(map(str.lower, connection.execute(nothing).keys())))
        return True

    def prepare(self) -> None:
        """Check the table, or create it."""
        if self.check():
            return
        try:
            with self._connect() as connection, connection.begin():
                self._table.create(connection)
        except MihariError:
            # Another task may have created it in the same moment.
            if not self.check():
                raise

    def replace(self, days: DayRange, verdicts: pd.DataFrame) -> None:
        """Swap this monitor's rows for `days` in one transaction."""
        self.prepare()
        table = self._table
        with self._connect() as connection, connection.begin():
            connection.execute(table.delete().where(rows_of(table, self._monitor, days)))
            insert_frame(connection, table, self._monitor, verdicts)

    def _connect(self) -> AbstractContextManager[Connection]:
        fix = "check that its schema exists, and that this login may create and write the table"
        return connect(self._engine, self._place, fix)

    def _compare(self, found: set[str]) -> None:
        wanted = set(self._table.columns.keys())
        if found == wanted:
            return
        # An extra column holds someone's data, which replacing rows would wipe.
        differences = {"lacks": sorted(wanted - found), "also has": sorted(found - wanted)}
        how = "; ".join(f"it {verb} {', '.join(c)}" for verb, c in differences.items() if c)
        raise MihariError(
            f"{self._place}: not a table of verdicts, so it was left as it is ({how}). "
            "Name a table that does not exist yet, and Mihari will create it"
        )
