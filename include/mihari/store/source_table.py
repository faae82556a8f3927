"""Put raw rows into a monitor's source table."""

import logging
from collections.abc import Callable, Iterator
from datetime import timedelta
from typing import Any

import numpy as np
import pandas as pd
import sqlalchemy as sa

from mihari.config.kinds import Layout, dimension_column, dimensions_among, group_column
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.connections import Connections
from mihari.core.panel import blank_cells
from mihari.errors import MihariError
from mihari.sources import limits
from mihari.sources.columns import LOADED
from mihari.sources.databases import SELF_HOSTED, TableName, connect, open_engine
from mihari.store.extract_cache import forget_weeks
from mihari.store.objects import open_objects
from mihari.store.surveys import forget_surveys
from mihari.store.types import Name

log = logging.getLogger(__name__)

_BATCH_ROWS = 20_000


def load_rows(
    monitor: Monitor,
    rows: pd.DataFrame,
    settings: Settings,
    connections: Connections,
    progress: Callable[[float], None] = lambda share: None,
) -> int:
    """Write `rows` in one transaction, in place of any with the same series and time.

    Returns the number of rows replaced. `progress` is told the share of the work that is done.
    """
    table = _table(monitor, dimensions_among(rows.columns))
    place = f"{monitor.name}: table {monitor.source.table!r}"
    stored = _as_stored(rows, monitor.layout)
    with (
        open_engine(monitor.source, settings, connections) as engine,
        connect(engine, place, "check that this user may write there") as connection,
    ):
        if engine.name not in SELF_HOSTED:
            raise MihariError(
                f"{place}: 'mihari load' does not write to {engine.name}, which would take a "
                "statement for each row; use its own loader, or give the monitor the file as 'file'"
            )
        if engine.name == "sqlite":
            # The driver would begin only at the first row, after the table is made.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        _prepare(connection, table, monitor.layout, place)
        count = sa.select(sa.func.count()).select_from(table)
        before = connection.execute(count).scalar_one()
        if before:
            _delete_restated(connection, table, monitor.layout, stored, lambda s: progress(s / 2))
        replaced = before - connection.execute(count).scalar_one()
        for batch, share in _batches(stored):
            connection.execute(table.insert(), batch)
            progress((1 + share) / 2 if before else share)
        connection.commit()
    if len(rows):
        # Other monitors may read this table too. A day is added for the time zone.
        since = rows["time"].min().date() - timedelta(1)
        objects = open_objects(settings.objects_url)
        forget_weeks(objects, since, monitor.kind)
        forget_surveys(objects, monitor.kind)
    log.info("%s: wrote %d rows in place of %d", place, len(stored), replaced)
    return replaced


def _table(monitor: Monitor, dimensions: list[str]) -> sa.Table:
    source = monitor.source
    layout = monitor.layout
    if not source.table:
        raise MihariError(f"{monitor.name}: its source is not a 'table', so nothing can be loaded")
    if source.columns or source.unit:
        raise MihariError(
            f"{monitor.name}: a loaded table has plain names and units; remove 'columns' and "
            "'unit' from its source, and describe the file with --column and --unit"
        )
    # Where no type keeps a time's zone, ISO text does.
    own_type = sa.Date() if layout.dated else sa.DateTime(timezone=True)
    keys = [key for key in (layout.series, layout.series_id) if key]
    full_name = TableName.parse(source.table)
    name = full_name.table
    return sa.Table(
        name,
        sa.MetaData(schema=full_name.namespace),
        sa.Column(layout.time, sa.String(32).with_variant(own_type, "postgresql"), nullable=False),
        *(sa.Column(key, Name(limits.NAME_LENGTH)) for key in keys),
        *(sa.Column(number, sa.Double) for number in layout.numbers),
        *(sa.Column(group, sa.UnicodeText) for group in _groups(layout)),
        *(sa.Column(name, sa.UnicodeText, info={"dimension": True}) for name in dimensions),
        sa.Column(LOADED, sa.SmallInteger, server_default="1"),
        *(sa.Index(None, layout.time, key) for key in keys[1:]),
        sa.Index(f"ix_{name}"[:50] + "_by_time", layout.time, layout.series),
    )


def _groups(layout: Layout) -> list[str]:
    return [group for group in layout.groups if group.lower() not in layout.columns]


def _prepare(connection: sa.Connection, table: sa.Table, layout: Layout, place: str) -> None:
    """Create the table, or add revenue, groups and dimensions to one that was loaded without."""
    table.create(connection, checkfirst=True)
    found = sa.inspect(connection).get_columns(table.name, table.schema)
    names = {column["name"] for column in found}
    lacking = [column for column in table.columns if column.name not in names]
    needed = {column.name for column in lacking if not column.info.get("dimension")}
    if not needed <= {"conversion_value", *layout.groups}:
        raise MihariError(
            f"{place} was not made by 'mihari load' for this kind of data, so it is left alone; "
            "name a new table in the monitor's source"
        )
    name = connection.dialect.identifier_preparer.format_table(table)
    for column in lacking:
        definition = sa.schema.CreateColumn(column).compile(connection)
        connection.exec_driver_sql(f"ALTER TABLE {name} ADD COLUMN {definition}")


def _as_stored(rows: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    times, codes = np.unique(rows["time"].to_numpy("M8[us]"), return_inverse=True)
    text = np.datetime_as_string(times, "D" if layout.dated else "us", "UTC")
    stored = rows.reindex(columns=list(layout.numbers))
    for name in layout.numbers if "blanks" in rows else ():
        # Where blanks come only in whole days, they are a fault for the health checks to see.
        blank = pd.Series(blank_cells(rows, layout.numbers, name), rows.index)
        if blank.equals(blank.groupby(codes).transform("all")) and not blank.all():
            stored[name] = stored[name].mask(blank)
    stored[layout.time] = pd.Categorical.from_codes(codes, pd.Index(text))
    # The name of the day is stored, so that reading names a series from all that was loaded.
    stored[layout.series] = rows["name" if "name" in rows else "series"]
    if layout.series_id:
        ids = rows.get("series_id")
        stored[layout.series_id] = None if ids is None else ids.where(ids != "")
    for group in _groups(layout):
        stored[group] = rows.get(group_column(group))
    for name in dimensions_among(rows.columns):
        stored[name] = rows[dimension_column(name)]
    return stored


def _delete_restated(
    connection: sa.Connection,
    table: sa.Table,
    layout: Layout,
    stored: pd.DataFrame,
    progress: Callable[[float], None],
) -> None:
    """Delete rows of the same time and series: the same id or, if either has none, name."""
    keys = [key for key in (layout.time, layout.series, layout.series_id) if key]
    new = {key: sa.bindparam(f"new_{key}", type_=table.c[key].type) for key in keys}
    same_time = table.c[layout.time] == new[layout.time]
    same = same_time & (table.c[layout.series] == new[layout.series])
    if key := layout.series_id:
        either_lacks = table.c[key].is_(None) | new[key].is_(None)
        same = (same & either_lacks) | (same_time & (table.c[key] == new[key]))
    for batch, share in _batches(stored[keys].drop_duplicates().add_prefix("new_")):
        connection.execute(table.delete().where(same), batch)
        progress(share)


def _batches(frame: pd.DataFrame) -> Iterator[tuple[list[dict[Any, Any]], float]]:
    """Yield rows as parameters, with the share of the frame that is done after each batch."""
    for start in range(0, len(frame), _BATCH_ROWS):
        part = frame.iloc[start : start + _BATCH_ROWS].astype(object)
        values = part.where(part.notna(), None).to_numpy().tolist()
        names = list(frame)
        yield (
            [dict(zip(names, row, strict=True)) for row in values],
            (start + len(part)) / len(frame),
        )
