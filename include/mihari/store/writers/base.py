"""The plain way to replace days, DELETE and INSERT in a transaction, which others refine."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import date
from typing import Any, ClassVar

import pandas as pd
import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.types import TypeEngine

from mihari.core.days import DayRange
from mihari.errors import UnavailableError
from mihari.sources.databases import TableName
from mihari.store.frames import as_arrow, insert_frame
from mihari.store.types import CHARSET

_MOST_TRIES = 3


class Writer:
    """Creates one table and replaces one monitor's rows in it, over an open connection."""

    # How it writes, as `mihari check` says it.
    method: ClassVar[str] = "DELETE and INSERT in one transaction"
    # Whether two writers of a day are kept apart. If not, each looks for doubled rows afterwards.
    takes_turns: ClassVar[bool] = False

    def __init__(
        self,
        connection: sa.Connection,
        name: TableName,
        columns: Sequence[sa.Column[Any]],
        monitor: str,
    ) -> None:
        self.connection = connection
        self.name = name
        self.monitor = monitor
        # No key or index: many warehouses have neither.
        self.columns = columns
        self.table = self.define(name)

    def create(self) -> None:
        """Create the table."""
        self.table.create(self.connection)
        self.connection.commit()

    def has(self, day: date) -> bool:
        """Tell whether the table has any of the monitor's rows of a day."""
        rows = sa.select(sa.column("series", sa.String)).select_from(self.table)
        found = self.connection.scalar(rows.where(self.rows_of(DayRange(day, day))).limit(1))
        return found is not None

    def replace(self, days: DayRange, verdicts: pd.DataFrame) -> None:
        """Swap the monitor's rows of `days` for `verdicts`, and commit."""
        for _ in range(_MOST_TRIES):
            self.swap(days, verdicts)
            self.connection.commit()
            # Two writers may each delete nothing, and both insert. The later one sees it.
            if self.takes_turns or not self._has_doubles(days):
                return
        raise UnavailableError(f"table {str(self.name)!r}: another run keeps writing {days}")

    def swap(self, days: DayRange, verdicts: pd.DataFrame) -> None:
        """Send the statements that replace the rows."""
        self.lock()
        self.connection.execute(self.table.delete().where(self.rows_of(days)))
        self.insert(verdicts)

    def lock(self) -> None:
        """Keep other writers of this monitor out until the transaction ends, where one can."""

    def insert(self, verdicts: pd.DataFrame) -> None:
        insert_frame(self.connection, self.table, self.monitor, verdicts)

    def type_of(self, column: sa.Column[Any]) -> TypeEngine[Any]:
        """Return this database's type for a column of the results store."""
        return column.type

    def define(self, name: TableName) -> sa.Table:
        """Describe a table of verdicts that has this name."""
        columns = (sa.Column(column.name, self.type_of(column)) for column in self.columns)
        namespace = sa.MetaData(name.schema_for(self.connection.dialect))
        return sa.Table(name.table, namespace, *columns, **CHARSET)

    def rows_of(self, days: DayRange) -> sa.ColumnElement[bool]:
        """Return the condition for the monitor's rows of `days`."""
        own = sa.column("monitor", sa.String) == self.monitor
        return own & sa.column("day", sa.Date).between(days.first, days.last)

    def as_arrow(self, verdicts: pd.DataFrame) -> pa.Table:
        """Convert verdicts to the table's columns and types."""
        columns = (sa.Column(column.name, column.type) for column in self.columns)
        return as_arrow(sa.Table("verdicts", sa.MetaData(), *columns), self.monitor, verdicts)

    def as_sql(self, element: sa.ClauseElement) -> str:
        """Write a statement or a part of one with its values in it."""
        return str(element.compile(self.connection, compile_kwargs={"literal_binds": True}))

    def quoted(self, name: TableName) -> str:
        return name.quoted(self.connection.dialect)

    @property
    def column_list(self) -> str:
        quote = self.connection.dialect.identifier_preparer.quote
        return ", ".join(quote(column.name) for column in self.columns)

    @contextmanager
    def staging(self) -> Iterator[TableName]:
        """Name a table for the caller to create beside this one, and drop it afterwards."""
        name = self.name.beside(f"mihari_staging_{uuid.uuid4().hex}")
        drop = f"DROP TABLE IF EXISTS {self.quoted(name)}"
        try:
            yield name
        except Exception:
            # The first error is the one to tell.
            with suppress(SQLAlchemyError):
                self.connection.rollback()
                self.connection.exec_driver_sql(drop)
                self.connection.commit()
            raise
        self.connection.exec_driver_sql(drop)

    def _has_doubles(self, days: DayRange) -> bool:
        keys = sa.column("series", sa.String), sa.column("time", sa.String)
        rows = sa.select(keys[0]).select_from(self.table).where(self.rows_of(days))
        doubled = rows.group_by(*keys).having(sa.func.count() > 1).limit(1)
        found = self.connection.scalar(doubled)
        self.connection.rollback()
        return found is not None


def is_text(column: sa.Column[Any]) -> bool:
    """Tell whether a column of the results store holds text."""
    return not isinstance(column.type, sa.Double | sa.Boolean | sa.Date | sa.Integer)
