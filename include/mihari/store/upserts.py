"""Bring some days of a table into line with frames, writing only the rows that differ."""

from collections.abc import Iterable
from datetime import date
from typing import Any

import pandas as pd
import sqlalchemy as sa
from sqlalchemy.dialects import mysql, postgresql, sqlite

from mihari.core.days import DayRange
from mihari.store.frames import can_copy, insert_frame, rows_of


def sync_rows(
    connection: sa.Connection,
    table: sa.Table,
    monitor: str,
    days: DayRange,
    frames: Iterable[pd.DataFrame],
) -> None:
    """Make a monitor's rows of `days` those of the frames. Any of other days are only written."""
    own = rows_of(table, monitor, days)
    gone = {(series, time) for series, time in connection.execute(_keys(table).where(own))}
    is_new = not gone
    for frame in (frame for frame in frames if len(frame)):
        gone.difference_update(zip(frame["series"].tolist(), frame["time"].tolist(), strict=True))
        if is_new and frame["day"].min() >= days.first:
            insert_frame(connection, table, monitor, frame)
        else:
            _upsert(connection, table, monitor, frame)
    if gone:
        # Naming the day lets the key find each row.
        this = (table.c[name] == sa.bindparam(name) for name in ("day", "series", "time"))
        keys = [{"series": s, "time": t, "day": date.fromisoformat(t[:10])} for s, t in gone]
        connection.execute(table.delete().where(table.c.monitor == monitor, *this), keys)


def _keys(table: sa.Table) -> sa.Select[Any]:
    return sa.select(table.c.series, table.c.time)


def _upsert(connection: sa.Connection, table: sa.Table, monitor: str, frame: pd.DataFrame) -> None:
    if not can_copy(connection):
        insert_frame(connection, table, monitor, frame, _statement(connection, table))
        return
    # COPY cannot update, but is so much faster than INSERT that a detour pays.
    columns = (sa.Column(column.name, column.type) for column in table.columns)
    staging = sa.Table("mihari_staging", sa.MetaData(), *columns, prefixes=["TEMPORARY"])
    staging.create(connection)
    insert_frame(connection, staging, monitor, frame)
    connection.execute(_statement(connection, table).from_select(table.columns.keys(), staging))
    staging.drop(connection)


def _statement(connection: sa.Connection, table: sa.Table) -> sa.Insert:
    """Build an INSERT that updates a row whose key is there, unless it is the same."""
    names = [column.name for column in table.columns if not column.primary_key]
    if connection.dialect.name in ("mysql", "mariadb"):
        # These leave a row alone if it would not change.
        merge = mysql.insert(table)
        return merge.on_duplicate_key_update({name: merge.inserted[name] for name in names})
    insert = (sqlite if connection.dialect.name == "sqlite" else postgresql).insert(table)
    upsert: sa.Insert = insert.on_conflict_do_update(
        index_elements=list(table.primary_key),
        set_={name: insert.excluded[name] for name in names},
        where=sa.or_(*(table.c[name].is_distinct_from(insert.excluded[name]) for name in names)),
    )
    return upsert
