"""Frames into tables and back. A monitor's rows are written and read a range of days at a time."""

import io
from datetime import date
from typing import Any, cast

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Date,
    Double,
    Insert,
    Integer,
    Select,
    Table,
)
from sqlalchemy.exc import DBAPIError

from mihari.core.days import DayRange

# Bounds the Python objects alive at once.
_BATCH_ROWS = 10_000
_ARROW_TYPES = {Double: pa.float64(), Boolean: pa.bool_(), Integer: pa.int64(), Date: pa.date32()}


def rows_of(table: Table, monitor: str, days: DayRange | None) -> ColumnElement[bool]:
    own = table.c.monitor == monitor
    return own if days is None else own & table.c.day.between(days.first, days.last)


def insert_frame(
    connection: Connection,
    table: Table,
    monitor: str,
    frame: pd.DataFrame,
    statement: Insert | None = None,
) -> None:
    """Insert a frame in the database's fastest way. Without COPY, that may be by `statement`."""
    embedded = connection.dialect.name == "sqlite"
    insert = table.insert() if statement is None else statement
    for start in range(0, len(frame), _BATCH_ROWS):
        batch = frame.iloc[start : start + _BATCH_ROWS].assign(monitor=monitor)
        if can_copy(connection):
            copy_rows(connection, table, as_arrow(table, monitor, batch))
            continue
        columns = [_values(batch[column.name], column, embedded) for column in table.columns]
        rows = list(zip(*columns, strict=True))
        if embedded:
            # Plain tuples skip SQLAlchemy's work on each value, which is most of the time.
            connection.exec_driver_sql(str(insert.compile(connection)), rows)
        else:
            names = table.columns.keys()
            connection.execute(insert, [dict(zip(names, r, strict=True)) for r in rows])


def as_arrow(table: Table, monitor: str, frame: pd.DataFrame) -> pa.Table:
    """In the table's own types, even where a column holds only nulls."""
    frame = frame.assign(monitor=monitor)
    return pa.table(
        {
            name: pa.array(
                _values(frame[name], column, for_sqlite=False),
                _ARROW_TYPES.get(type(column.type), pa.string()),
            )
            for name, column in table.columns.items()
        }
    )


def read_frame(connection: Connection, query: Select[Any]) -> pd.DataFrame:
    """The same types with or without rows: NaN for a missing number, None for missing text."""
    rows = connection.execute(query).all()
    frame = pd.DataFrame(rows, columns=query.selected_columns.keys(), dtype=object)
    for name, column in query.selected_columns.items():
        if isinstance(column.type, Double | Boolean):
            frame[name] = frame[name].astype(column.type.python_type)
    return frame


def _values(values: pd.Series, column: Column[Any], for_sqlite: bool) -> list[Any]:
    # SQLite stores NaN as null, and its driver takes several times as long over None.
    null: Any = np.nan if for_sqlite else None
    if isinstance(column.type, Double):
        # MySQL and most warehouses store neither NaN nor infinity.
        numbers = values.to_numpy(float, na_value=np.nan)
        return cast(list[Any], np.where(np.isfinite(numbers), numbers, null).tolist())
    if isinstance(column.type, Boolean):
        return values.astype(bool).astype(int if for_sqlite else bool).tolist()
    codes, distinct = pd.factorize(
        values.astype("Int64") if isinstance(column.type, Integer) else values
    )
    as_text = for_sqlite and isinstance(column.type, Date)
    known = [date.isoformat(day) for day in distinct] if as_text else distinct.tolist()
    # A missing value has the code -1.
    return cast(list[Any], np.array([*known, null], dtype=object)[codes].tolist())


def can_copy(connection: Connection) -> bool:
    """Redshift and DuckDB borrow from PostgreSQL's dialect, but under names of their own."""
    return connection.dialect.name == "postgresql" and "psycopg" in connection.dialect.driver


def copy_rows(connection: Connection, table: Table, rows: pa.Table) -> None:
    """Within the connection's transaction."""
    dialect = connection.dialect
    names = connection.dialect.identifier_preparer
    columns = ", ".join(map(names.quote, rows.column_names))
    statement = (
        f"COPY {names.format_table(table)} ({columns}) "
        "FROM STDIN (FORMAT csv, HEADER, ENCODING 'UTF8')"
    )
    # Arrow quotes all text and leaves a null empty, which is how COPY tells the two apart.
    content = io.BytesIO()
    csv.write_csv(rows, content)
    content.seek(0)
    driver = connection.connection
    try:
        _send(driver.cursor(), statement, content)
    except dialect.loaded_dbapi.Error as error:
        # This went past SQLAlchemy, so its errors are not yet the ones that callers expect.
        lost = dialect.is_disconnect(error, driver, None)
        raise DBAPIError(statement, None, error, connection_invalidated=lost) from None


def _send(cursor: Any, statement: str, content: io.BytesIO) -> None:
    with cursor:
        if hasattr(cursor, "copy_expert"):  # psycopg2
            cursor.copy_expert(statement, content)
        else:
            with cursor.copy(statement) as copy:
                copy.write(content.getvalue())
