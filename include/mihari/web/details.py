"""Routes for one incident, one series, and the preview of a change in sensitivity."""

from datetime import date, timedelta
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.store.results import read_day_counts
from mihari.store.triage import ReviewedIncident
from mihari.web.chart import series_chart, weight_chart
from mihari.web.content.causes import causes_card
from mihari.web.content.preview import Direction, Sensitivity, changed
from mihari.web.content.series_history import SeriesHistory
from mihari.web.content.weights import weights_of
from mihari.web.context import MonitorContext, MonitorReader
from mihari.web.filters import Day, Time, day_of
from mihari.web.paths import key_of, with_query
from mihari.web.templating import paths_of

router = APIRouter(prefix="/monitors/{monitor}")

_WEIGHT_DAYS = 14


@router.get("/incidents/{number}")
def incident(context: MonitorReader, number: int, time: Time = "") -> Response:
    if context.lacks_its_frame:
        paths = paths_of(context.request)
        path = with_query(paths.incident(context.monitor.name, number), time=time)
        return RedirectResponse(paths.framed(path), 303)
    with context.results.database.reading() as connection:
        reviewed = context.incident(connection, number)
        found = reviewed.incident
        history = context.history(connection, key_of(found.series), found.last_day)
        headline = history.headline(found)
        # While it is open, the latest period matters most.
        focus = headline.time if headline and found.state != "open" else found.last
        return context.page(
            "incident.html",
            **_shared_values(context, history, time or focus, reviewed),
            headline=headline,
            periods=history.during(found),
            deliveries=context.results.deliveries_of(context.monitor.name, found.id),
        )


@router.get("/series/{key}")
def series(context: MonitorReader, key: str, time: Time = "") -> HTMLResponse:
    with context.results.database.reading() as connection:
        history = context.history(connection, key, day_of(time))
        values = _shared_values(context, history, time)
        return context.page("series.html", periods=history.around(values["focus"]), **values)


@router.get("/series/{key}/alert/{direction}")
def preview(context: MonitorReader, key: str, direction: Direction, back: str = "") -> HTMLResponse:
    with context.results.database.reading() as connection:
        history = context.history(connection, key)
        now = Sensitivity.load(context.monitor, context.host.settings, history.series)
        then = now.moved(direction)
        series_path = paths_of(context.request).series(context.monitor.name, history.series)
        return context.page(
            "preview.html",
            history=history,
            direction=direction,
            now=now,
            then=then,
            changed=changed(history.verdicts, now, then) if then else None,
            back=context.own(back, series_path),
        )


@router.get("/series/{key}/weights")
def weights(context: MonitorReader, key: str, last: Day) -> JSONResponse:
    """Return a mat's readings. The page asks after it has loaded, since this reads the source."""
    if not context.monitor.layout.intraday:
        raise HTTPException(404, "Only mats have readings.")
    with context.results.database.reading() as connection:
        mat = context.history(connection, key).series
    days = DayRange(last - timedelta(_WEIGHT_DAYS - 1), last)
    span = {"first": str(days.first), "last": str(days.last)}
    try:
        found = weights_of(
            context.monitor, mat, days, context.host.settings, context.host.connections
        )
    except MihariError as error:
        return JSONResponse(span | {"problem": f"The source could not be read. {error}"}, 503)
    if found is None:
        return JSONResponse(span | {"problem": f"The source has no reading of it from {days}."})
    return JSONResponse(span | weight_chart(found))


def _shared_values(
    context: MonitorContext,
    history: SeriesHistory,
    time: str,
    reviewed: ReviewedIncident | None = None,
) -> dict[str, Any]:
    """Collect what the incident and series pages share, about a period or else the latest."""
    name = context.monitor.name
    shown = history.at(time)
    focus = shown.time if shown else history.period_of(time) or str(history.days.last)
    day = date.fromisoformat(focus[:10])
    counts = read_day_counts(history.connection, name).get(day)
    return {
        "history": history,
        "focus": focus,
        "shown": shown,
        "figures": [] if shown and shown.has_finding else history.figures(focus),
        "reviewed": reviewed,
        "chart": series_chart(history, focus, reviewed.incident if reviewed else None),
        "scores": history.scores(shown) if shown else {},
        "behind": history.behind(shown) if shown else [],
        "causes": shown
        and causes_card(history.connection, context.monitor, history.series, shown.time),
        "run": context.visitor.run(name, counts.run) if counts and counts.run else None,
        "sensitivity": Sensitivity.load(context.monitor, context.host.settings, history.series),
        "silences": context.silences(history),
        "weights_until": min(day + timedelta(2), context.yesterday + timedelta(1)),
    }
