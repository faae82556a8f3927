"""Rows into PostgreSQL with COPY, which is several times faster than INSERT."""

import io
from typing import Any

import pyarrow as pa
from pyarrow import csv
from sqlalchemy import Connection, Table
from sqlalchemy.exc import DBAPIError


def can_copy(connection: Connection) -> bool:
    """Redshift and DuckDB borrow from PostgreSQL's dialect, but under names of their own."""
    return connection.dialect.name == "postgresql" and "psycopg" in connection.dialect.driver


def copy_rows(connection: Connection, table: Table, rows: pa.Table) -> None:
    """Within the connection's transaction."""
    dialect, names = connection.dialect, connection.dialect.identifier_preparer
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
