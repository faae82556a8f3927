"""Bring some days of a table into line with frames, writing only the rows that differ."""

from collections.abc import Iterable
from datetime import date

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
    is_new = connection.scalar(sa.select(table.c.day).where(own).limit(1)) is None
    written = []
    for frame in (frame for frame in frames if len(frame)):
        inside = frame["day"].between(days.first, days.last)
        written.append(frame.loc[inside, ["series", "time"]])
        if is_new and inside.all():
            insert_frame(connection, table, monitor, frame)
        else:
            _upsert(connection, table, monitor, frame)
    stored = connection.scalar(sa.select(sa.func.count()).select_from(table).where(own))
    if stored != sum(map(len, written)):
        gone = set(
            map(tuple, connection.execute(sa.select(table.c.series, table.c.time).where(own)))
        )
        for keys in written:
            gone.difference_update(zip(keys["series"].tolist(), keys["time"].tolist(), strict=True))
        _delete(connection, table, monitor, gone)


def _delete(
    connection: sa.Connection, table: sa.Table, monitor: str, cells: set[tuple[str, ...]]
) -> None:
    # Naming the day lets the key find each row.
    this = (table.c[name] == sa.bindparam(name) for name in ("day", "series", "time"))
    keys = [{"series": s, "time": t, "day": date.fromisoformat(t[:10])} for s, t in cells]
    if keys:
        connection.execute(table.delete().where(table.c.monitor == monitor, *this), keys)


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
