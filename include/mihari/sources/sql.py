"""Read tables and users' queries. Both are only ever selected from, so neither can write."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import sqlalchemy as sa

from mihari.config.kinds import Layout
from mihari.config.settings import Settings
from mihari.config.source import Database, Source
from mihari.core.connections import Connections
from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.sources.columns import LOADED, match_columns
from mihari.sources.databases import (
    SELF_HOSTED,
    TableName,
    bigquery_client,
    bigquery_id,
    connect,
    driver_of,
    open_engine,
)
from mihari.sources.loaders import TRANSFER_TABLE, find_loader
from mihari.sources.query_text import as_subquery
from mihari.sources.sheet import CHUNK_ROWS, Chunk, Sheet
from mihari.sources.survey import Survey, TimeForm
from mihari.sources.time_filter import (
    TimeFilter,
    sampled_filter,
    temporal_type,
    typed_filter,
    undated_filter,
)
from mihari.sources.times import with_margin

_PARAMETERS = ("start", "end")
# Keeps a statement's parameters within every database's limit.
_MOST_NARROWED = 200


@contextmanager
def open_sql(
    source: Source,
    layout: Layout,
    days: DayRange,
    settings: Settings,
    connections: Connections,
    series: str | None = None,
    survey: Survey | None = None,
    glance: bool = False,
) -> Iterator["SqlReader"]:
    """Open a table or query to read `days`, and bring its `survey` up to date.

    A `glance` trusts the survey, so that reading the rows is its only statement.
    """
    name = f"table {source.table!r}" if source.table else str(source.query_file or "the query")
    embedded = not (source.connection or source.url)
    load = "put data there with 'mihari load FILE'"
    fixes = (load, load) if embedded else ("check the path", f"check {name}")
    with (
        open_engine(source, settings, connections) as engine,
        _read_only(engine, name, no_file=fixes[0], refused=fixes[1]) as connection,
    ):
        reader = SqlReader(connection, name, source, layout, days, survey or Survey(), glance)
        if series:
            reader.narrow_to({series: None})
        yield reader


def query_holds(
    sql: str, name: str, day: date, database: Database, settings: Settings, connections: Connections
) -> bool:
    """Tell whether the first cell that a query gives for `:day` is true, or not zero."""
    no_file = "say where it runs with 'connection' or 'url'"
    with open_engine(database, settings, connections) as engine:
        select = sa.select(sa.text("*")).select_from(as_subquery(sql, name, ("day",), engine.name))
        with _read_only(engine, name, no_file, refused="check the query") as connection:
            return bool(connection.scalar(select, {"day": day}))


def describe(
    connection: sa.Connection, rows: sa.FromClause | TableName, days: DayRange | None = None
) -> list[tuple[str, str]]:
    """Return each column's name and type code, without scanning a row."""
    if isinstance(rows, TableName) and connection.dialect.name == "bigquery":
        # A table may demand a filter on its partition, whose column is not known yet.
        fields = bigquery_client(connection).get_table(bigquery_id(connection, rows)).schema
        return [(field.name, field.field_type) for field in fields]
    if isinstance(rows, TableName):
        rows = _table(rows, connection.dialect)
    nothing = sa.select(sa.text("*")).select_from(rows).where(sa.false()).limit(0)
    with connection.execute(nothing, _dates(days) if days else {}) as result:
        return [(column[0], str(column[1])) for column in result.cursor.description]


class SqlReader:
    """Builds and sends the statements that read one table or query."""

    _rows: sa.FromClause
    _header: list[str]

    def __init__(
        self,
        connection: sa.Connection,
        name: str,
        source: Source,
        layout: Layout,
        days: DayRange,
        survey: Survey,
        glance: bool,
    ) -> None:
        self._connection = connection
        self._days = days
        self._glance = glance
        self.survey = survey
        self._open(name, source, layout)
        self.columns = match_columns(name, self._header, layout, source)
        self.sheet = Sheet(name, self.columns, self._chunks, firsts=self.firsts)
        if survey.time is None and not glance:
            survey.time = self._find_time_form()

    def narrow_to(self, ids: Mapping[str, str | None]) -> None:
        """Read a few series, where one column tells them: that of their ids, or else of names.

        A cell may be padded, decomposed or a float.
        """
        layout = self.columns.layout
        by_id = self.columns.positions(layout.series_id)
        keys = by_id or self.columns.positions(layout.series)
        wanted = list(ids.values() if by_id else ids)
        if len(keys) == 1 and all(wanted) and len(wanted) <= _MOST_NARROWED:
            cell = sa.func.trim(sa.cast(self._column(keys[0]), sa.String))
            spellings = [
                spelling
                for key in map(str, wanted)
                for spelling in (key, unicodedata.normalize("NFD", key), f"{key}.0")
            ]
            own = sa.select(sa.text("*")).select_from(self._rows).where(cell.in_(spellings))
            self._rows = own.subquery("mihari_series")

    def select_rows(self, positions: list[int], days: DayRange) -> sa.Select[Any]:
        """Build the statement that fetches some columns for `days`."""
        select = sa.select(*map(self._column, positions)).select_from(self._rows)
        bound = self._filter(days)
        return select.where(bound.either) if bound else select

    def select_firsts(self, days: DayRange) -> list[sa.Select[Any]]:
        """Build the statements that find the first time of each id and name within `days`."""
        layout = self.columns.layout
        if layout.series_id not in self.columns.taken:
            return []
        *groups, when = map(self._column, self._first_positions)
        has_id = self._column(self.columns.taken[layout.series_id][0]).is_not(None)
        every = sa.select(*groups, when).select_from(self._rows).where(has_id).distinct()
        if (bound := self._filter(days)) is None:
            return [every]
        earliest = sa.select(*groups, sa.func.min(when)).select_from(self._rows)
        earliest = earliest.where(has_id, bound.within).group_by(*groups)
        if bound.unlike is None:
            return [earliest]
        return [earliest.where(~bound.unlike), every.where(bound.unlike)]

    def select_undated(self) -> sa.Select[Any] | None:
        """Build the statement that counts by series the rows that no reading of days would fetch.

        A loader dates every row, so its table needs none.
        """
        form = self.survey.time
        if form is None or self.columns.loader or self._filter(self._days) is None:
            return None
        layout = self.columns.layout
        named = self.columns.positions(layout.series) or self.columns.positions(layout.series_id)
        keys = list(map(self._column, named))
        undated = undated_filter(self._column(self._header.index(form.column)), form.temporal)
        select = sa.select(*keys, sa.func.count()).select_from(self._rows)
        return select.where(undated).group_by(*keys)

    def count_undated(self) -> Counter[str]:
        """Count those rows by their series' name, which may be empty."""
        counts: Counter[str] = Counter()
        if (select := self.select_undated()) is not None:
            with self._connection.execute(select, _dates(self._days)) as result:
                for *key, count in result if result.returns_rows else ():
                    counts[" / ".join(str(one) for one in key if one is not None)] += count
        return +counts

    def firsts(self, days: DayRange | None = None) -> Iterator[Chunk]:
        """Fetch the first time of each id and name, in `days` or in those not yet surveyed."""
        days = days or self.survey.days_to_search(self._days)
        for select in self.select_firsts(days):
            yield from self._stream(select, self._first_positions, days)

    @property
    def scans_whole_table(self) -> bool:
        """Whether its statements make a warehouse that bills for scans look at every day's rows."""
        bound = self._filter(self._days)
        unbounded = self.survey.time is not None and (bound is None or bound.unlike is not None)
        return unbounded and self._connection.dialect.name not in SELF_HOSTED

    def as_sql(self, select: sa.Select[Any], days: DayRange) -> str:
        """Write a statement on one line, with its dates filled in."""
        filled = select.params(_dates(days))
        options = {"literal_binds": True}
        sql = str(filled.compile(self._connection, compile_kwargs=options))
        return " ".join(sql.replace("%%", "%").split())

    def _open(self, name: str, source: Source, layout: Layout) -> None:
        """Find the rows and their header, with a loader's names joined on where it has any."""
        connection = self._connection
        survey = self.survey
        table = _table_name(source.table, connection.dialect) if source.table else None
        self._rows = (
            _table(table, connection.dialect) if table else _query(source, name, connection.dialect)
        )
        trusted = self._glance and bool(survey.columns)
        if not trusted:
            found = describe(connection, table or self._rows, self._days)
            if found != survey.columns:
                survey.time = None
            survey.columns = found
        self._header = [column for column, _ in survey.columns]
        loader = find_loader(self._header)
        named = layout.series in source.columns or "campaign_name" in map(str.lower, self._header)
        if named or not (table and loader and loader.names):
            return
        if not (sibling := loader.names.beside(table.table)):
            return
        if not trusted:
            survey.has_names = table.beside(sibling).exists(connection)
        if survey.has_names:
            sql = loader.names.query.format(
                stats=table.quoted(connection.dialect),
                names=table.beside(sibling).quoted(connection.dialect),
            )
            self._rows = as_subquery(sql, name, (), connection.dialect.name)
            folds = connection.dialect.requires_name_normalize
            self._header.append("CAMPAIGN_NAME" if folds else "campaign_name")

    def _chunks(self, positions: list[int], days: DayRange | None) -> Iterator[Chunk]:
        days = days or self._days
        return self._stream(self.select_rows(positions, days), positions, days)

    @property
    def _first_positions(self) -> list[int]:
        layout = self.columns.layout
        keys = self.columns.positions(layout.series, layout.series_id)
        return [*keys, self.columns.taken[layout.time][0]]

    def _column(self, position: int) -> sa.ColumnClause[Any]:
        # Snowflake would take a name in lower case for one in upper case.
        exact = self._connection.dialect.requires_name_normalize or None
        return sa.column(sa.quoted_name(self._header[position], quote=exact))

    def _filter(self, days: DayRange) -> TimeFilter | None:
        if (form := self.survey.time) is None:
            return None
        column = self._column(self._header.index(form.column))
        if form.temporal:
            bound = typed_filter(column, form.temporal, days)
        elif form.sample is None or not (found := sampled_filter(column, form.sample, days)):
            return None
        else:
            bound = found if form.mixed else replace(found, unlike=None)
        loader = self.columns.loader
        if loader and loader.partition in self._header:
            partition = self._column(self._header.index(loader.partition))
            return replace(
                bound, within=bound.within & typed_filter(partition, "date", days).within
            )
        return bound

    def _find_time_form(self) -> TimeForm | None:
        """Find how times are written: by their type, or else by a sample. None if it is empty."""
        taken = self.columns.taken
        form = self._form_of(taken[self.columns.layout.time][0])
        if form and "day" in taken and re.match(r"\s*\d\d?:", str(form.sample)):
            return self._form_of(taken["day"][0])
        return form

    def _form_of(self, position: int) -> TimeForm | None:
        name, type_code = self.survey.columns[position]
        if temporal := temporal_type(self._connection.dialect.name, type_code):
            return TimeForm(column=name, temporal=temporal)
        column = self._column(position)
        sample = self._any(column, column.is_not(None))
        if sample is None:
            return None
        if isinstance(sample, date):
            return TimeForm(column=name, temporal="date")
        if isinstance(sample, Decimal):
            sample = int(sample)
        if not isinstance(sample, str | int | float):
            sample = str(sample)
        bound = sampled_filter(column, sample, self._days)
        if bound is None or bound.unlike is None or LOADED in self._header:
            return TimeForm(column=name, sample=sample)
        # Where scans cost nothing, every statement looks out for times that are written otherwise.
        free = self._connection.dialect.name in SELF_HOSTED
        mixed = free or self._any(column, bound.unlike) is not None
        return TimeForm(column=name, sample=sample, mixed=mixed)

    def _any(self, column: sa.ColumnClause[Any], where: sa.ColumnElement[bool]) -> Any:
        first = sa.select(column).select_from(self._rows).where(where).limit(1)
        return self._connection.scalar(first, _dates(self._days))

    def _stream(
        self, select: sa.Select[Any], positions: list[int], days: DayRange
    ) -> Iterator[Chunk]:
        select = select.execution_options(yield_per=CHUNK_ROWS)
        with self._connection.execute(select, _dates(days)) as result:
            # ClickHouse describes no columns for an empty result.
            for some in result.partitions() if result.returns_rows else ():
                cells = dict(zip(positions, zip(*some, strict=True), strict=True))
                yield Chunk(dict(cells), np.arange(len(some)))


@contextmanager
def _read_only(engine: sa.Engine, name: str, no_file: str, refused: str) -> Iterator[sa.Connection]:
    """Connect for reading. `no_file` and `refused` are the fixes to give in those two cases."""
    url = engine.url
    # These drivers would create the file.
    if engine.name in ("sqlite", "duckdb") and url.database:
        path = Path(url.database.removeprefix("file:").partition("?")[0])
        if not path.is_file():
            raise MihariError(f"{name}: there is no database at {path.resolve()}; {no_file}")
    with connect(engine, name, refused) as connection:
        if engine.name == "postgresql":
            connection.execution_options(postgresql_readonly=True)
        if engine.name == "clickhousedb":
            # Its times are instants, but the driver strips the zone from those in UTC.
            driver_of(connection).client.tz_mode = "aware"
        yield connection


def _table_name(text: str, dialect: sa.Dialect) -> TableName:
    name = TableName.parse(text)
    view = TRANSFER_TABLE.fullmatch(name.table) if dialect.name == "bigquery" else None
    return name.beside(view[1]) if view else name


def _table(name: TableName, dialect: sa.Dialect) -> sa.FromClause:
    return sa.table(name.table, schema=name.schema_for(dialect))


def _query(source: Source, name: str, dialect: sa.Dialect) -> sa.FromClause:
    try:
        sql = source.query_file.read_text("utf-8-sig") if source.query_file else source.query or ""
    except (OSError, UnicodeError) as error:
        raise MihariError(f"{name}: cannot be read ({error}); check 'query_file'") from None
    return as_subquery(sql, name, _PARAMETERS, dialect.name)


def _dates(days: DayRange) -> dict[str, object]:
    return dict(zip(_PARAMETERS, with_margin(days), strict=True))
