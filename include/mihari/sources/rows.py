"""Read raw rows from a monitor's source, or from a file on its own."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import pandas as pd
from pandas.api.types import union_categoricals

from mihari.config.kinds import ROW_NOTES, Layout, group_column
from mihari.config.monitor import Monitor
from mihari.config.section import suggestion
from mihari.config.settings import Settings
from mihari.config.source import Reading
from mihari.core.connections import Connections
from mihari.core.days import DayRange
from mihari.core.groups import encode_groups
from mihari.errors import MihariError
from mihari.sources.catalogue import Catalogue
from mihari.sources.cleaning import Cleaner
from mihari.sources.columns import MissingColumnError
from mihari.sources.dimensions import find_dimensions
from mihari.sources.drops import export_of, local_files
from mihari.sources.files import open_file
from mihari.sources.limits import EARLIEST
from mihari.sources.loaders.copies import latest_copies
from mihari.sources.names import constant, first_names
from mihari.sources.sheet import Sheet
from mihari.sources.sql import open_sql
from mihari.sources.statements import describe_statements
from mihari.sources.survey import Survey
from mihari.sources.tally import Tally

log = logging.getLogger(__name__)

_CHECKED_DAYS = 28
_KEYS = ("series", "series_id", "name", "segment")


class SeriesLabels(NamedTuple):
    """What a pattern can know a series by."""

    series: str
    name: str
    groups: str | None
    id: str = ""


def read_rows(
    monitor: Monitor,
    days: DayRange,
    settings: Settings,
    connections: Connections,
    series: str | None = None,
    known: Catalogue | Survey | None = None,
    glance: bool = False,
    settled_names: dict[str, str] | None = None,
    tally: Tally | None = None,
) -> Iterator[pd.DataFrame]:
    """Yield the rows of `days` in chunks. Bad ones have `set_aside` true and no numbers.

    Given a `series`, a database may leave out the rows of the others. Given what is `known` of a
    folder, only the files that hold those days are opened. What is known of a table spares it a
    search of its history, and is brought up to date. A `glance` sends one statement, and leaves
    ids that are new since then to go by their own names. Ids in `settled_names` keep those, and
    others are added to it. A `tally` learns what was set aside.
    """
    tally = tally or Tally(lenient=True)
    layout = monitor.layout
    with _naming(monitor), ExitStack() as stack:
        if monitor.source.is_sql:
            survey = known if isinstance(known, Survey) else Survey()
            opened = open_sql(
                monitor.source, layout, days, settings, connections, series, survey, glance
            )
            cleaners = _cleaners([stack.enter_context(opened).sheet], monitor)
            if layout.series_id in cleaners[0].columns.taken and not glance:
                survey.add_sightings(cleaners[0].snapshots(), through=days.last)
            names = first_names([survey.sighted()], settled_names)
        else:
            only = known.holding(days) if isinstance(known, Catalogue) else None
            cleaners = _cleaners(stack.enter_context(_open_files(monitor, only, layout)), monitor)
            sightings = [known.sighted()] if known else _sightings(cleaners)
            names = first_names(sightings, settled_names)
        for line in _column_notes(cleaner.sheet for cleaner in cleaners):
            log.info("%s: %s", monitor.name, line)
        for rows in _read(cleaners, days, tally, names):
            yield rows.filter(["time", "series", *layout.attributes, *layout.numbers, *ROW_NOTES])
    log.info(
        "%s: read %d rows of %d series for %s", monitor.name, tally.rows, len(tally.series), days
    )
    if tally.bad:
        log.warning("%s: %s", monitor.name, tally.faults())


def read_segments(
    monitor: Monitor,
    days: DayRange,
    settings: Settings,
    connections: Connections,
    known: Catalogue | Survey | None,
    names: dict[str, str],
    ids: Mapping[str, str | None] | None,
) -> Iterator[pd.DataFrame]:
    """Yield the rows of `days` with their dimensions, or nothing if the source has none.

    `names` gives the series of each id. A database may leave out the series that are not in `ids`.
    """
    layout = monitor.segment_layout
    with _naming(monitor), ExitStack() as stack:
        if isinstance(known, Survey):
            header = [name for name, _ in known.columns]
            if header and not (layout.dimensions or find_dimensions(header, layout.dimensions)):
                return
            glance = known.time is not None
            reader = stack.enter_context(
                open_sql(monitor.source, layout, days, settings, connections, None, known, glance)
            )
            if ids:
                reader.narrow_to(ids)
            sheets = [reader.sheet]
        else:
            only = known.holding(days) if known else None
            sheets = stack.enter_context(_open_files(monitor, only, layout))
        if _dimensions(sheets, layout):
            yield from _read(_cleaners(sheets, monitor), days, Tally(lenient=True), names)


def tally_undated(
    monitor: Monitor, days: DayRange, settings: Settings, connections: Connections, survey: Survey
) -> Tally:
    """Count a table's rows whose time is null or far too early, which no bounded statement sees."""
    place = monitor.source, monitor.layout, days, settings, connections
    with _naming(monitor), open_sql(*place, survey=survey, glance=True) as reader:
        counts = reader.count_undated()
        column = f"{reader.sheet.name}, column {reader.columns.title(monitor.layout.time)}"
    fault = f"{column}: is null or before {EARLIEST.year}; correct it"
    return Tally(lenient=True, unplaced=counts, first_unplaced=fault)


def file_dimensions(path: Path, layout: Layout, reading: Reading) -> list[str]:
    """List the layout's dimensions that a file or folder has. Raise if a named one is missing."""
    with local_files(path, "*" if path.is_dir() else None) as files:
        sheets = [open_file(file, name, layout, reading) for name, file in files.items()]
    return _dimensions(sheets, layout)


def read_file(
    path: Path,
    layout: Layout,
    zone: ZoneInfo,
    reading: Reading | None = None,
    say: Callable[[str], None] = log.info,
) -> pd.DataFrame:
    """Read every row of a file or a folder of drops, and `say` which column is taken for what.

    Any bad row is an error. Where there are ids, rows also have `series_id` and their own `name`.
    """
    return _concat(list(file_chunks(path, layout, zone, reading or Reading(), say)))


def file_chunks(
    path: Path, layout: Layout, zone: ZoneInfo, reading: Reading, say: Callable[[str], None]
) -> Iterator[pd.DataFrame]:
    """Yield the rows of `read_file`, a chunk at a time."""
    tally = Tally(lenient=False)
    with local_files(path, "*" if path.is_dir() else None) as files:
        sheets = [open_file(file, name, layout, reading) for name, file in files.items()]
        for line in _column_notes(sheets):
            say(line)
        cleaners = [Cleaner(sheet, reading, zone) for sheet in sheets]
        yield from _read(cleaners, None, tally, _names_in(cleaners))
    tally.refuse_periods(str(path))
    if reading.unit is None:
        tally.refuse_millionths(str(path))
    if not tally.rows:
        raise MihariError(f"{path}: no rows of data; check the dates and filters of the download")


def check_columns(path: Path, layout: Layout, reading: Reading) -> None:
    """Raise `MissingColumnError` unless the file has the layout's columns."""
    with local_files(path, "*" if path.is_dir() else None) as files:
        for name, file in files.items():
            open_file(file, name, layout, reading)


def check_source(
    monitor: Monitor,
    today: date,
    settings: Settings,
    connections: Connections,
    seen: set[SeriesLabels] | None = None,
) -> str:
    """Describe what the source holds for the weeks before `today`, and how a run asks for it.

    Raise if it has no rows for them. The series that it has are added to `seen`.
    """
    seen = set() if seen is None else seen
    days = DayRange(today - timedelta(days=_CHECKED_DAYS), today - timedelta(days=1))
    source = monitor.source
    layout = monitor.segment_layout
    if not source.is_sql:
        with _naming(monitor), _open_files(monitor, None, layout) as sheets:
            name = sheets[0].name if len(sheets) == 1 else f"{len(sheets)} files in {source.folder}"
            return f"{name}: {_summary(monitor, sheets, days, seen)}"
    with _naming(monitor), open_sql(source, layout, days, settings, connections) as reader:
        # The names of these weeks will do, and cost no search of the whole history.
        sheet = replace(reader.sheet, firsts=partial(reader.firsts, days))
        summary = f"{sheet.name}: {_summary(monitor, [sheet], days, seen)}"
        return "\n".join([summary, *describe_statements(reader, days)])


def _dimensions(sheets: list[Sheet], layout: Layout) -> list[str]:
    """List the dimensions that any of the sheets has. Raise if a named one is in none of them."""
    for title in layout.dimensions or ():
        if sheets and not any(find_dimensions(one.columns.header, [title]) for one in sheets):
            fix = suggestion(title, sheets[-1].columns.header)
            raise MissingColumnError(f"{sheets[-1].name}: no column {title!r} to split by; {fix}")
    return list(dict.fromkeys(name for one in sheets for name in one.columns.dimensions))


def _summary(monitor: Monitor, sheets: list[Sheet], days: DayRange, seen: set[SeriesLabels]) -> str:
    tally = Tally(lenient=True)
    cleaners = _cleaners(sheets, monitor)
    ends = []
    for rows in _read(cleaners, days, tally, _names_in(cleaners)):
        ends.append(rows["time"].max())
        seen.update(_labels(monitor, rows))
    faults = f"; {tally.faults()}" if tally.bad else ""
    if not ends:
        raise MihariError(
            f"{sheets[-1].name}: no rows for {days}{faults}, so a daily run has nothing to judge; "
            "check the job that loads it"
        )
    latest = max(ends) if monitor.layout.dated else max(ends).tz_convert(monitor.timezone)
    found = f"{tally.rows:,} rows of {len(tally.series):,} series in the last {len(days)} days"
    dimensions = _dimensions(sheets, monitor.segment_layout)
    split = f", split by {', '.join(dimensions)}" if dimensions else ""
    return f"{found}{split}, the latest on {latest.date()}{faults}"


def _labels(monitor: Monitor, rows: pd.DataFrame) -> Iterator[SeriesLabels]:
    for row in (
        rows.filter(["series", *monitor.layout.attributes]).drop_duplicates().to_dict("records")
    ):
        series = row["series"]
        groups = {name: row[group_column(name)] for name in monitor.layout.groups}
        if site := monitor.site_of(series):
            groups["site"] = site
        name = row.get("name") or monitor.name_of(series)
        yield SeriesLabels(series, name, encode_groups(groups), row.get("series_id") or "")


@contextmanager
def _naming(monitor: Monitor) -> Iterator[None]:
    """Add the monitor's name to errors."""
    try:
        yield
    except MihariError as error:
        error.args = (f"{monitor.name}: {error}",)
        raise


@contextmanager
def _open_files(monitor: Monitor, only: set[str] | None, layout: Layout) -> Iterator[list[Sheet]]:
    source = monitor.source
    location = source.file or source.folder
    assert location is not None
    with local_files(location, source.pattern if source.folder else None, only) as files:
        yield [open_file(file, name, layout, source) for name, file in files.items()]


def _cleaners(sheets: list[Sheet], monitor: Monitor) -> list[Cleaner]:
    return [Cleaner(sheet, monitor.source, monitor.timezone) for sheet in sheets]


def _names_in(cleaners: list[Cleaner]) -> dict[str, str]:
    return first_names(_sightings(cleaners))


def _sightings(cleaners: list[Cleaner]) -> Iterable[pd.DataFrame]:
    return (rows for cleaner in cleaners for rows in cleaner.snapshots())


def _column_notes(sheets: Iterable[Sheet]) -> Iterable[str]:
    """Return a line for the last sheet of each shape."""
    return {str(sheet.columns): f"{sheet.name}: {sheet.columns}" for sheet in sheets}.values()


def _read(
    cleaners: list[Cleaner], days: DayRange | None, tally: Tally, names: dict[str, str]
) -> Iterator[pd.DataFrame]:
    exports: dict[str, list[Iterator[pd.DataFrame]]] = {}
    for cleaner in cleaners:
        chunks = tally.count(cleaner.sheet, cleaner.clean(days, names, segmented=len(cleaners) > 1))
        parts = exports.setdefault(export_of(cleaner.sheet.name), [])
        parts.append(_without_copies(cleaner, chunks, tally))
    drops = [chain.from_iterable(parts) for parts in exports.values()]
    yield from drops[0] if len(cleaners) == 1 else _restated(drops, tally)
    tally.refuse_many_faults()
    if tally.superseded:
        log.info("%d rows were superseded by later files or loads", tally.superseded)


def _without_copies(
    cleaner: Cleaner, chunks: Iterator[pd.DataFrame], tally: Tally
) -> Iterator[pd.DataFrame]:
    """Pass chunks on, or gather them if a loader may have left several copies of a row."""
    if "loaded_at" not in cleaner.columns.taken:
        yield from chunks
    elif gathered := list(chunks):
        latest = latest_copies(_concat(gathered))
        tally.superseded += sum(map(len, gathered)) - len(latest)
        yield latest


def _restated(drops: Iterable[Iterable[pd.DataFrame]], tally: Tally) -> Iterator[pd.DataFrame]:
    """Keep, for each series and time, the rows of the last export that has any.

    An earlier one stays too if later ones hold only other segments, such as another device.
    """
    chunks = [rows.assign(drop=number) for number, drop in enumerate(drops) for rows in drop]
    if not chunks:
        return
    rows = _concat(chunks)
    drop = rows.pop("drop")
    segment = rows.pop("segment")
    cell = rows.groupby(["series", "time"], observed=True, sort=False).ngroup()
    unsplit = segment == ""
    last_alike = drop.groupby([cell, segment], observed=True).transform("max")
    last_unsplit = drop.where(unsplit).groupby(cell).transform("max")
    last = drop.groupby(cell).transform("max")
    replaced = (drop < last_alike) | (drop < last_unsplit) | (unsplit & (drop < last))
    replaced = replaced.groupby([cell, drop]).transform("any")
    tally.superseded += int(replaced.sum())
    yield rows[~replaced].reset_index(drop=True)


def _concat(chunks: list[pd.DataFrame]) -> pd.DataFrame:
    """Concatenate chunks so that keys stay categorical. Rows without ids get an empty one."""
    if any("series_id" in rows for rows in chunks):
        chunks = [rows if "series_id" in rows else _with_no_ids(rows) for rows in chunks]
    keys = [key for key in _KEYS if key in chunks[0]]
    joined = pd.concat([rows.drop(columns=keys) for rows in chunks], ignore_index=True)
    for key in reversed(keys):
        union = union_categoricals([rows[key] for rows in chunks], sort_categories=True)
        joined.insert(1, key, pd.Series(union))
    return joined


def _with_no_ids(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(name=rows["series"], series_id=constant("", len(rows)))
