"""One incident, one series, and the look ahead before a series' sensitivity is changed."""

from datetime import date, timedelta
from typing import Any

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from mihari.days import DayRange
from mihari.errors import MihariError
from mihari.incidents.silence import Silence
from mihari.store.days import tallies_of
from mihari.store.series import Verdict
from mihari.store.triage import Reviewed
from mihari.web.chart import series_chart, weight_chart
from mihari.web.content.preview import Direction, Sensitivity, changed
from mihari.web.content.story import Story
from mihari.web.content.weights import weights_of
from mihari.web.filters import Day, Time, day_of
from mihari.web.paths import key_of
from mihari.web.templating import paths_of
from mihari.web.visit import MonitorVisit, Reading

router = APIRouter(prefix="/monitors/{monitor}")

_WEIGHT_DAYS = 14
_LATEST_PERIODS = 7


@router.get("/incidents/{number}")
def incident(visit: Reading, number: int, time: Time = "") -> Response:
    # Messages link here. In a window of its own, the page goes back into Airflow's navigation.
    if visit.host.frames_any_page and visit.request.headers.get("sec-fetch-dest") == "document":
        paths = paths_of(visit.request)
        return RedirectResponse(paths.framed(paths.incident(visit.monitor.name, number)), 303)
    with visit.results.database.reading() as connection:
        reviewed = visit.incident(connection, number)
        found = reviewed.incident
        story = visit.story(connection, key_of(found.series), found.last_day)
        return visit.page(
            "incident.html",
            **_told(visit, story, story.at(time or found.last), reviewed),
            periods=story.during(found),
            deliveries=visit.results.deliveries_of(visit.monitor.name, found.id),
        )


@router.get("/series/{key}")
def series(visit: Reading, key: str, time: Time = "") -> HTMLResponse:
    with visit.results.database.reading() as connection:
        story = visit.story(connection, key, day_of(time))
        shown = story.at(time)
        end = story.verdicts.index(shown) + 1 + _LATEST_PERIODS // 2 if shown else 0
        periods = story.verdicts[:end][-_LATEST_PERIODS:]
        return visit.page("series.html", **_told(visit, story, shown), periods=periods)


@router.get("/series/{key}/alert/{direction}")
def preview(visit: Reading, key: str, direction: Direction, back: str = "") -> HTMLResponse:
    with visit.results.database.reading() as connection:
        story = visit.story(connection, key)
        now = Sensitivity.of(visit.monitor, visit.host.settings, story.series)
        then = now.moved(direction)
        return visit.page(
            "preview.html",
            story=story,
            direction=direction,
            now=now,
            then=then,
            changed=changed(story.verdicts, now, then) if then else [],
            back=visit.own(back, paths_of(visit.request).series(visit.monitor.name, story.series)),
        )


@router.get("/series/{key}/weights")
def weights(visit: Reading, key: str, last: Day) -> JSONResponse:
    """Asked for once the page has loaded, since it reads the monitor's source."""
    if visit.monitor.kind != "mats":
        raise HTTPException(404, "Only mats have readings.")
    with visit.results.database.reading() as connection:
        mat = visit.story(connection, key).series
    days = DayRange(last - timedelta(_WEIGHT_DAYS - 1), last)
    span = {"first": str(days.first), "last": str(days.last)}
    try:
        found = weights_of(visit.monitor, mat, days, visit.host.settings, visit.host.connections)
    except MihariError as error:
        return JSONResponse(span | {"problem": f"The source could not be read. {error}"}, 503)
    if found is None:
        return JSONResponse(span | {"problem": f"The source has no reading of it from {days}."})
    return JSONResponse(span | weight_chart(found))


def _told(
    visit: MonitorVisit, story: Story, shown: Verdict | None, reviewed: Reviewed | None = None
) -> dict[str, Any]:
    """What the pages of an incident and of a series share. `shown` is the period in focus."""
    name, day = visit.monitor.name, shown.day if shown else story.days.last
    tally = tallies_of(story.connection, name).get(day)
    return {
        "story": story,
        "shown": shown,
        "reviewed": reviewed,
        "chart": series_chart(story, shown, reviewed.incident if reviewed else None),
        "scores": story.scores(shown) if shown else {},
        "run": visit.visitor.run(name, tally.run) if tally and tally.run else None,
        "sensitivity": Sensitivity.of(visit.monitor, visit.host.settings, story.series),
        "silences": _silences(visit, story, visit.yesterday),
        "weights_until": min(day + timedelta(2), visit.yesterday + timedelta(1)),
    }


def _silences(visit: MonitorVisit, story: Story, day: date) -> list[Silence]:
    """Those that cover the series on that day, or will."""
    every = visit.results.silences(visit.monitor.name).all()
    return [one for one in every if one.covers(story.series, max(day, one.first), story.name)]
