"""Routes for the overview, and for a monitor's lists of incidents, series and activity."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, NamedTuple

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from mihari.config.monitor import Monitor
from mihari.core.days import last_complete_day
from mihari.errors import MihariError
from mihari.incidents.silence import Silence
from mihari.store.activity import latest_entries
from mihari.store.results import read_day_counts
from mihari.store.series import SeriesSearch, SeriesSummary
from mihari.store.series_names import read_series_names
from mihari.store.triage import IncidentFilter, ReviewedIncident, Triage
from mihari.web.content.outlook import read_outlook
from mihari.web.content.overview import Record
from mihari.web.context import Context, MonitorReader, RequestContext, read_monitor
from mihari.web.filters import Filters, Text, as_query, default_filter, with_titles
from mihari.web.host import DagRun
from mihari.web.paging import SIZE, PageNumber, Paging
from mihari.web.templating import paths_of

router = APIRouter()

_ON_THE_OVERVIEW = 5
_TOTALS_SHOWN = 8
_MOST_ACTIVITY_PAGES = 400


@dataclass(frozen=True)
class Board:
    """A monitor's current state, and a page of its incidents."""

    monitor: Monitor
    record: Record
    run: DagRun | None
    paused: bool
    may_write: bool
    # These two leave out minor incidents.
    open: int
    pending: int
    # How many minor incidents the filter hides.
    hidden: int
    silences: list[Silence]
    paging: Paging
    found: list[ReviewedIncident]


class Totals(NamedTuple):
    """The first few totals of a day, and how many there are."""

    found: list[SeriesSummary]
    number: int


@router.get("/")
def overview(context: Context, q: Text = "") -> HTMLResponse:
    monitors = []
    broken = {}
    for name, path in context.files().items():
        if context.visitor.may_read(name):
            try:
                monitors.append(read_monitor(path))
            except MihariError as error:
                broken[name] = str(error)
    wanted = default_filter(q)
    with context.results.database.reading() as connection:
        boards = [_board(context, connection, one, wanted, 1, _ON_THE_OVERVIEW) for one in monitors]
        paths = paths_of(context.request)
        outlooks = {
            one.monitor.name: read_outlook(connection, one.monitor, paths, freshest.day)
            for one in boards
            if (freshest := one.record.freshest) and not q
        }
    return context.page(
        "overview.html", boards=boards, outlooks=outlooks, broken=broken, wanted=wanted
    )


@router.get("/monitors/{monitor}")
def incidents(context: MonitorReader, wanted: Filters, page: PageNumber = 1) -> HTMLResponse:
    with context.results.database.reading() as connection:
        board = _board(context, connection, context.monitor, wanted, page, SIZE)
        reasons = Triage(connection, context.monitor.name).reasons()
        freshest = board.record.freshest
        day = freshest.day if freshest else date.min
        totals = _first_totals(SeriesSearch(connection, context.monitor.name, day))
    return context.page(
        "incidents.html",
        board=board,
        wanted=wanted,
        usual=default_filter(wanted.text, wanted.day),
        query=as_query(wanted),
        reasons=reasons,
        totals=totals,
    )


@router.get("/monitors/{monitor}/series")
def series(
    context: MonitorReader, q: Text = "", totals: bool = False, page: PageNumber = 1
) -> HTMLResponse:
    name = context.monitor.name
    with context.results.database.reading() as connection:
        freshest = Record(read_day_counts(connection, name), context.yesterday).freshest
        search = SeriesSearch(connection, name, freshest.day if freshest else date.min, q, totals)
        paging = Paging(page, search.count())
        found = search.find(SIZE, paging.offset)
        above = Totals([], 0) if totals or paging.offset else _first_totals(search)
    return context.page(
        "series_list.html",
        freshest=freshest,
        q=q,
        of_totals=totals,
        totals=above,
        paging=paging,
        found=found,
    )


@router.get("/monitors/{monitor}/activity")
def activity(
    context: MonitorReader, page: Annotated[int, Query(ge=1, le=_MOST_ACTIVITY_PAGES)] = 1
) -> HTMLResponse:
    name = context.monitor.name
    every = context.results.silences(name).all()
    silences = [one for one in every if one.status(context.yesterday) in ("active", "planned")]
    with context.results.database.reading() as connection:
        entries = latest_entries(connection, name, page * SIZE + 1)
        paging = Paging(page, len(entries))
        entries = entries[paging.offset : paging.end]
        keys = {one.series for one in entries} | {one.series for one in silences}
        names = read_series_names(connection, name, keys).names
    return context.page(
        "activity.html", entries=entries, paging=paging, silences=silences, names=names
    )


def _first_totals(search: SeriesSearch) -> Totals:
    search = replace(search, of_totals=True)
    return Totals(search.find(_TOTALS_SHOWN), search.count())


def _board(
    context: RequestContext,
    connection: Connection,
    monitor: Monitor,
    wanted: IncidentFilter,
    page: int,
    size: int,
) -> Board:
    name = monitor.name
    visitor = context.visitor
    triage = Triage(connection, name)
    wanted = with_titles(wanted, triage, monitor)
    yesterday = last_complete_day(context.host.clock(), monitor.timezone)
    paging = Paging(page, triage.count(wanted))
    return Board(
        monitor=monitor,
        record=Record(read_day_counts(connection, name), yesterday),
        run=visitor.run(name),
        paused=visitor.is_paused(name),
        may_write=visitor.may_write(name),
        open=triage.count(IncidentFilter(minor=False)),
        pending=triage.count(IncidentFilter(review="pending", minor=False)),
        hidden=0 if wanted.minor else triage.count(replace(wanted, minor=True)) - paging.total,
        silences=context.results.silences(name).all(),
        paging=paging,
        found=triage.find(wanted, size, paging.offset),
    )
