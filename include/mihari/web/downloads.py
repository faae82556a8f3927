"""Routes that give results as CSV that is safe in a spreadsheet."""

import codecs
import io
from collections.abc import Callable, Iterable, Iterator
from dataclasses import fields
from datetime import date

import pandas as pd
from fastapi import APIRouter, HTTPException
from fastapi.responses import StreamingResponse

from mihari.core.days import DayRange
from mihari.core.spreadsheet import write_csv
from mihari.incidents.incident import Incident
from mihari.store.triage import Triage
from mihari.web.context import MonitorReader
from mihari.web.filters import Day, Filters, with_titles

router = APIRouter(prefix="/monitors/{monitor}")

_MOST_DAYS = 366
_INCIDENT_COLUMNS = [field.name for field in fields(Incident) if field.name != "merged_into"]


@router.get("/incidents.csv")
def incidents(context: MonitorReader, wanted: Filters) -> StreamingResponse:
    with context.results.database.reading() as connection:
        triage = Triage(connection, context.monitor.name)
        found = triage.find(with_titles(wanted, triage, context.monitor))
    frame = pd.DataFrame([vars(one.incident) for one in found], columns=_INCIDENT_COLUMNS)
    frame["label"] = [one.label for one in found]
    frame["labelled_by"] = [one.labelled_by for one in found]
    return _csv(f"{context.monitor.name}-incidents", [frame])


@router.get("/verdicts.csv")
def verdicts(context: MonitorReader, first: Day, last: Day) -> StreamingResponse:
    return _day_by_day(context.monitor.name, "verdicts", context.results.verdicts, first, last)


@router.get("/totals.csv")
def totals(context: MonitorReader, first: Day, last: Day) -> StreamingResponse:
    return _day_by_day(context.monitor.name, "totals", context.results.totals, first, last)


@router.get("/series/{key}/verdicts.csv")
def series(context: MonitorReader, key: str) -> StreamingResponse:
    with context.results.database.reading() as connection:
        frame = context.history(connection, key).frame
    return _csv(f"{context.monitor.name}-series", [frame])


def _day_by_day(
    monitor: str, what: str, read: Callable[[str, DayRange], pd.DataFrame], first: date, last: date
) -> StreamingResponse:
    """Stream rows a day at a time, so that their size does not matter."""
    if not 0 <= (last - first).days < _MOST_DAYS:
        raise HTTPException(400, f"Choose from 1 to {_MOST_DAYS} days, the first before the last.")
    days = (read(monitor, DayRange(day, day)) for day in DayRange(first, last))
    return _csv(f"{monitor}-{what}-{first}-to-{last}", days)


def _csv(name: str, frames: Iterable[pd.DataFrame]) -> StreamingResponse:
    """Stream frames as one CSV file. `name` must hold no user's text."""
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(_encoded(frames), headers=headers, media_type="text/csv")


def _encoded(frames: Iterable[pd.DataFrame]) -> Iterator[bytes]:
    for place, frame in enumerate(frames):
        text = io.StringIO()
        write_csv(frame, text)
        content = text.getvalue().encode()
        # Without the mark, Excel reads Japanese in the machine's own encoding.
        yield content.partition(b"\n")[2] if place else codecs.BOM_UTF8 + content
