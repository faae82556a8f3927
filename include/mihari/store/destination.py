"""A copy of the verdicts in the user's own warehouse, written with plain DELETE and INSERT."""

import pandas as pd
from sqlalchemy import Column, Engine, MetaData, Table, exc, false, inspect, select, text

from mihari.days import DayRange
from mihari.errors import MihariError
from mihari.store import tables
from mihari.store.database import explained
from mihari.store.frames import insert_frame, rows_of


class DestinationTable:
    """Several monitors may share one table; each touches only its own rows."""

    def __init__(self, engine: Engine, name: str, monitor: str) -> None:
        self.name = name
        self._engine = engine
        self._monitor = monitor
        self._place = f"monitor {monitor!r}: destination table {name!r}"
        schema, _, table = name.rpartition(".")
        # No key or index: many warehouses have neither.
        columns = (Column(column.name, column.type) for column in tables.verdicts.columns)
        self._table = Table(
            table, MetaData(), *columns, schema=schema or None, mysql_charset="utf8mb4"
        )

    def check(self) -> None:
        """Refuse a table that exists and is something else. Writes nothing."""
        with explained(self._place):
            if self._exists():
                self._check_columns()

    def prepare(self) -> None:
        """Create the table if it is absent, and check it."""
        with explained(self._place):
            try:
                self._table.create(self._engine, checkfirst=True)
            except exc.DBAPIError:
                # Another task may have created it in the same moment.
                if not self._exists():
                    raise
            self._check_columns()

    def replace(self, days: DayRange, verdicts: pd.DataFrame) -> None:
        """Swap this monitor's rows for `days` in one transaction."""
        self.prepare()
        table = self._table
        with explained(self._place), self._engine.begin() as connection:
            connection.execute(table.delete().where(rows_of(table, self._monitor, days)))
            insert_frame(connection, table, self._monitor, verdicts)

    def _exists(self) -> bool:
        return inspect(self._engine).has_table(self._table.name, self._table.schema)

    def _check_columns(self) -> None:
        with self._engine.connect() as connection:
            result = connection.execute(select(text("*")).select_from(self._table).where(false()))
            found = {name.lower() for name in result.keys()}  # noqa: SIM118
        wanted = set(self._table.columns.keys())
        # An extra column holds someone's data, which replacing rows would wipe.
        differences = {"lacks": wanted - found, "also has": found - wanted}
        if found != wanted:
            how = "; ".join(
                f"it {verb} {', '.join(sorted(names))}"
                for verb, names in differences.items()
                if names
            )
            raise MihariError(
                f"{self._place} is not a table of verdicts, and was left as it is ({how}). "
                "Name a table that does not exist yet, and Mihari will create it"
            )
