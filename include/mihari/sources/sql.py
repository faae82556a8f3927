"""Tables and users' queries. Both are only ever selected from, so neither can write."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from mihari.config.layouts import Layout
from mihari.config.settings import Settings
from mihari.config.source import Source
from mihari.connections import Connections
from mihari.days import DayRange
from mihari.errors import MihariError
from mihari.sources import limits
from mihari.sources.columns import Columns, match_columns
from mihari.sources.databases import connect, open_engine, split_table
from mihari.sources.sheet import BLOCK_ROWS, Block, Sheet
from mihari.sources.times import bounds, with_margin

_PARAMETERS = ("start", "end")
_STRING_OR_COMMENT = re.compile(r"'[^']*'|\"[^\"]*\"|`[^`]*`|--[^\n]*|/\*.*?\*/", re.DOTALL)


@contextmanager
def open_sql(
    source: Source, layout: Layout, days: DayRange, settings: Settings, connections: Connections
) -> Iterator[Sheet]:
    name = f"table {source.table!r}" if source.table else str(source.query_file or "the query")
    embedded = not (source.connection or source.url)
    fix = "put data there with 'mihari load FILE'" if embedded else f"check {name}"
    with open_engine(source, settings, connections) as engine:
        _require_file(engine.url, name, fix if embedded else "check the path")
        with connect(engine, name, fix) as connection:
            connection.execution_options(postgresql_readonly=True)
            rows = _table(source.table) if source.table else _query(source, name)
            nothing = sa.select(sa.text("*")).select_from(rows).where(sa.false())
            header = list(connection.execute(nothing, _dates(days)).keys())
            columns = match_columns(name, header, layout, source)
            reader = _Reader(connection, rows, header, columns, days)
            yield Sheet(name, columns, reader.blocks, firsts=reader.firsts)


def _require_file(url: sa.URL, name: str, fix: str) -> None:
    """These drivers would create the file."""
    if url.get_backend_name() in ("sqlite", "duckdb") and url.database:
        path = Path(url.database.removeprefix("file:").partition("?")[0])
        if not path.is_file():
            raise MihariError(f"{name}: there is no database at {path.resolve()}; {fix}")


def _table(name: str) -> sa.FromClause:
    schema, table = split_table(name)
    return sa.table(table, schema=schema)


def _query(source: Source, name: str) -> sa.FromClause:
    try:
        sql = source.query_file.read_text("utf-8-sig") if source.query_file else source.query or ""
    except (OSError, UnicodeError) as error:
        raise MihariError(f"{name}: cannot be read ({error}); check 'query_file'") from None
    # SQLAlchemy would see parameters in comments and strings, and none in ":start::date".
    sql = _STRING_OR_COMMENT.sub(
        lambda m: " " if m[0][0] in "-/" else m[0].replace(":", r"\:"), sql
    )
    sql = re.sub(r"(?<![:\\]):(start|end)::", r"(:\1)::", sql).strip().rstrip(";")
    text = sa.text(sql)
    used = text.compile().params
    for parameter in used:
        if parameter not in _PARAMETERS:
            raise MihariError(f"{name}: unknown parameter :{parameter}; use :start and :end")
    text = text.bindparams(*(sa.bindparam(parameter, type_=sa.Date) for parameter in used))
    return text.columns().subquery("mihari_source")


def _dates(days: DayRange) -> dict[str, object]:
    return dict(zip(_PARAMETERS, with_margin(days), strict=True))


@dataclass(frozen=True)
class _Reader:
    connection: sa.Connection
    rows: sa.FromClause
    header: list[str]
    columns: Columns
    days: DayRange

    def blocks(self, positions: list[int], days: DayRange | None) -> Iterator[Block]:
        days = days or self.days
        select = sa.select(*map(self._column, positions)).where(*self._within(days))
        return self._stream(select, positions, days)

    def firsts(self) -> Iterator[Block]:
        layout, days = self.columns.layout, DayRange(limits.EARLIEST, self.days.last)
        time = self.columns.taken[layout.time][0]
        keys = self.columns.positions(layout.series, layout.series_id)
        has_id = self._column(self.columns.positions(layout.series_id)[0]).is_not(None)
        groups, when = list(map(self._column, keys)), self._column(time)
        if within := self._within(days):
            select = sa.select(*groups, sa.func.min(when)).where(has_id, *within).group_by(*groups)
        else:
            select = sa.select(*groups, when).where(has_id).distinct()
        return self._stream(select, [*keys, time], days)

    def _column(self, position: int) -> sa.ColumnClause[object]:
        return sa.column(self.header[position])

    def _within(self, days: DayRange) -> list[sa.ColumnElement[bool]]:
        """A filter in the time column's own type, which one value shows better than a schema."""
        time = self._column(self.columns.taken[self.columns.layout.time][0])
        first = sa.select(time).select_from(self.rows).where(time.is_not(None)).limit(1)
        edges = bounds(self.connection.scalar(first, _dates(days)), days)
        return [time >= edges[0], time < edges[1]] if edges else []

    def _stream(self, select: Any, positions: list[int], days: DayRange) -> Iterator[Block]:
        select = select.select_from(self.rows).execution_options(yield_per=BLOCK_ROWS)
        with self.connection.execute(select, _dates(days)) as result:
            for some in result.partitions():
                cells = dict(zip(positions, zip(*some, strict=True), strict=True))
                yield Block(dict(cells), np.arange(len(some)))
