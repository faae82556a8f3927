"""The context of a request: the user who has logged in, and the monitor that they may read."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from mihari.config.loading import load_monitor, monitor_files
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.days import last_complete_day
from mihari.errors import MihariError
from mihari.incidents.silence import Silence
from mihari.store.results import Results, open_results
from mihari.store.triage import IncidentFilter, ReviewedIncident, Triage
from mihari.web.content.series_history import SeriesHistory
from mihari.web.host import Host, Visitor
from mihari.web.paths import series_of
from mihari.web.signing import Signer
from mihari.web.templating import paths_of, render

NOTICE_COOKIE = "mihari_notice"


@dataclass(frozen=True)
class RequestContext:
    request: Request
    host: Host
    visitor: Visitor

    @cached_property
    def signer(self) -> Signer:
        return Signer(self.host.secret, self.visitor.name)

    @property
    def results(self) -> Results:
        return _results(self.host.settings)

    @property
    def lacks_its_frame(self) -> bool:
        """Whether it was opened in a window of its own, as from a message, and can be framed."""
        return (
            self.host.frames_any_page and self.request.headers.get("sec-fetch-dest") == "document"
        )

    def files(self) -> dict[str, Path]:
        """Return every monitor's file by name, whether or not the user may read it."""
        if not self.host.monitors.is_dir():
            raise HTTPException(
                503,
                "The API server has no folder of monitors. Give it include/monitors beside the "
                "dags folder, or set MIHARI_MONITORS for it.",
            )
        return {path.stem: path for path in monitor_files(self.host.monitors)}

    def own(self, address: str, otherwise: str) -> str:
        """Return an address from the request if it is one of this page's, or else `otherwise`."""
        inside = address.startswith(paths_of(self.request).home) and address.isprintable()
        return address if inside else otherwise

    def page(self, template: str, **values: Any) -> HTMLResponse:
        sealed = self.request.cookies.get(NOTICE_COOKIE)
        url = self.request.url
        response = render(
            self.request,
            template,
            visitor=self.visitor,
            token=self.signer.token(),
            notice=self.signer.notice(sealed) if sealed else None,
            here=f"{url.path}?{url.query}".rstrip("?"),
            **values,
        )
        if sealed:
            response.delete_cookie(NOTICE_COOKIE, paths_of(self.request).home)
        return response


@dataclass(frozen=True)
class MonitorContext(RequestContext):
    monitor: Monitor

    @property
    def yesterday(self) -> date:
        return last_complete_day(self.host.clock(), self.monitor.timezone)

    @cached_property
    def may_write(self) -> bool:
        return self.visitor.may_write(self.monitor.name)

    def page(self, template: str, **values: Any) -> HTMLResponse:
        return super().page(
            template,
            monitor=self.monitor,
            may_write=self.may_write,
            yesterday=self.yesterday,
            **values,
        )

    def incident(self, connection: Connection, number: int) -> ReviewedIncident:
        """Return the incident of that id, or the one that it has joined."""
        triage = Triage(connection, self.monitor.name)
        if (survivor := triage.survivor(number)) is None:
            raise HTTPException(404, f"{self.monitor.name} has no incident {number}.")
        return triage.find(IncidentFilter("all", number=survivor))[0]

    def history(self, connection: Connection, key: str, about: date | None = None) -> SeriesHistory:
        series = series_of(key)
        found = series is not None and SeriesHistory.load(connection, self.monitor, series, about)
        if not found:
            raise HTTPException(404, f"{self.monitor.name} has no verdict on such a series.")
        return found

    def silences(self, history: SeriesHistory) -> list[Silence]:
        """List the silences that cover a series yesterday, or will. The earliest comes first."""
        groups = history.verdicts[-1].groups if history.verdicts else None
        covering = (
            one
            for one in self.results.silences(self.monitor.name).all()
            if one.covers(history.series, max(self.yesterday, one.first), history.name, groups)
        )
        return sorted(covering, key=lambda one: one.first)


def read_monitor(path: Path) -> Monitor:
    return _monitor(path, path.stat().st_mtime_ns)


def _context(request: Request) -> RequestContext:
    return RequestContext(request, request.app.state.host, request.state.visitor)


Context = Annotated[RequestContext, Depends(_context)]


def _reading(context: Context, monitor: str) -> MonitorContext:
    """Load the monitor in the path. One that may not be read looks like one that is absent."""
    path = context.files().get(monitor)
    if path is None or not context.visitor.may_read(monitor):
        raise HTTPException(404, "There is no such monitor, or you may not read its DAG.")
    try:
        return MonitorContext(context.request, context.host, context.visitor, read_monitor(path))
    except MihariError as error:
        raise HTTPException(503, f"This monitor's file has to be mended. {error}") from None


MonitorReader = Annotated[MonitorContext, Depends(_reading)]


@lru_cache(maxsize=256)
def _monitor(path: Path, modified: int) -> Monitor:
    return load_monitor(path)


@lru_cache(maxsize=1)
def _results(settings: Settings) -> Results:
    return open_results(settings)
