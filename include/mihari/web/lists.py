"""The overview, and a monitor's lists: its incidents, its series and what people have done."""

from dataclasses import dataclass
from datetime import date
from typing import Annotated

from fastapi import APIRouter, Query
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from mihari.config.monitor import Monitor
from mihari.days import last_complete_day
from mihari.errors import MihariError
from mihari.incidents.silence import Silence
from mihari.store.activity import latest_entries
from mihari.store.days import tallies_of
from mihari.store.series import SeriesSearch
from mihari.store.triage import Reviewed, Triage, Wanted
from mihari.web.content.overview import Record
from mihari.web.filters import Filters, Text, as_query
from mihari.web.host import DagRun
from mihari.web.paging import SIZE, PageNumber, Paging
from mihari.web.visit import Reading, Visit, Visiting, read_monitor

router = APIRouter()

_ON_THE_OVERVIEW = 5
_MOST_ACTIVITY_PAGES = 400


@dataclass(frozen=True)
class Board:
    """A monitor as it stands, and a page of its incidents."""

    monitor: Monitor
    record: Record
    run: DagRun | None
    paused: bool
    may_write: bool
    open: int
    pending: int
    silences: list[Silence]
    paging: Paging
    found: list[Reviewed]


@router.get("/")
def overview(visit: Visiting, q: Text = "") -> HTMLResponse:
    monitors, broken = [], {}
    for name, path in visit.files().items():
        if visit.visitor.may_read(name):
            try:
                monitors.append(read_monitor(path))
            except MihariError as error:
                broken[name] = str(error)
    wanted = Wanted("all", q) if q else Wanted()
    with visit.results.database.reading() as connection:
        boards = [_board(visit, connection, one, wanted, 1, _ON_THE_OVERVIEW) for one in monitors]
    return visit.page("overview.html", boards=boards, broken=broken, wanted=wanted)


@router.get("/monitors/{monitor}")
def incidents(visit: Reading, wanted: Filters, page: PageNumber = 1) -> HTMLResponse:
    with visit.results.database.reading() as connection:
        board = _board(visit, connection, visit.monitor, wanted, page, SIZE)
        reasons = Triage(connection, visit.monitor.name).reasons()
    return visit.page(
        "incidents.html", board=board, wanted=wanted, query=as_query(wanted), reasons=reasons
    )


@router.get("/monitors/{monitor}/series")
def series(visit: Reading, q: Text = "", page: PageNumber = 1) -> HTMLResponse:
    name = visit.monitor.name
    with visit.results.database.reading() as connection:
        freshest = Record(tallies_of(connection, name), visit.yesterday).freshest
        search = SeriesSearch(connection, name, freshest.day if freshest else date.min, q)
        paging = Paging(page, search.count())
        found = search.find(SIZE, paging.offset)
    return visit.page("series_list.html", freshest=freshest, q=q, paging=paging, found=found)


@router.get("/monitors/{monitor}/activity")
def activity(
    visit: Reading, page: Annotated[int, Query(ge=1, le=_MOST_ACTIVITY_PAGES)] = 1
) -> HTMLResponse:
    with visit.results.database.reading() as connection:
        entries = latest_entries(connection, visit.monitor.name, page * SIZE + 1)
    paging, silences = Paging(page, len(entries)), visit.results.silences(visit.monitor.name).all()
    return visit.page(
        "activity.html",
        entries=entries[paging.offset : paging.end],
        paging=paging,
        silences=[one for one in silences if one.status(visit.yesterday) in ("active", "planned")],
    )


def _board(
    visit: Visit, connection: Connection, monitor: Monitor, wanted: Wanted, page: int, size: int
) -> Board:
    name, visitor, triage = monitor.name, visit.visitor, Triage(connection, monitor.name)
    yesterday = last_complete_day(visit.host.clock(), monitor.timezone)
    paging = Paging(page, triage.count(wanted))
    return Board(
        monitor,
        Record(tallies_of(connection, name), yesterday),
        visitor.run(name),
        visitor.is_paused(name),
        visitor.may_write(name),
        triage.count(Wanted()),
        triage.count(Wanted(review="pending")),
        visit.results.silences(name).all(),
        paging,
        triage.find(wanted, size, paging.offset),
    )
