"""The page as a FastAPI app: who is let in, the headers of every answer, and the error pages."""

import logging
from collections.abc import Awaitable, Callable
from importlib.resources import files
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from mihari.errors import MihariError
from mihari.web import actions, details, downloads, lists, models_view, plans
from mihari.web.host import Host, Visitor
from mihari.web.templating import STATIC, paths_of, render

log = logging.getLogger(__name__)

_HEADERS = {
    # Both chart libraries style their drawings inline.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'self'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}
_CACHE_FOR_EVER = "public, max-age=31536000, immutable"
_TITLES = {
    400: "That could not be understood",
    401: "Log in to see this",
    403: "That is not allowed",
    404: "Nothing is here",
    405: "A link changes nothing",
    500: "Something went wrong",
    503: "Mihari cannot show this now",
}
# For the refusals that the framework words itself.
_EXPLAINED = {
    "Not Found": "Check the address, or start from the overview.",
    "Method Not Allowed": "Open the incident or the series, and use its buttons.",
}
# Airflow answers a token that it can no longer read, as after a change of its key, with a 403.
_STALE_TOKEN = "Invalid JWT token"


def create_app(host: Host) -> FastAPI:
    def admit(request: Request, visitor: Annotated[Visitor, Depends(host.admit)]) -> None:
        request.state.visitor = visitor

    # A dependency of the app, so that no route can be added without it.
    app = FastAPI(dependencies=[Depends(admit)], openapi_url=None)
    app.state.host = host
    for module in (lists, plans, details, models_view, downloads, actions):
        app.include_router(module.router)
    app.mount("/static", StaticFiles(directory=STATIC))
    app.mount("/plotly", StaticFiles(directory=str(files("plotly") / "package_data")))
    app.middleware("http")(_with_headers)
    for kind in (HTTPException, RequestValidationError, MihariError, Exception):
        app.add_exception_handler(kind, _error_page)
    return app


async def _with_headers(
    request: Request, answer: Callable[[Request], Awaitable[Response]]
) -> Response:
    response = await answer(request)
    is_file = isinstance(request.scope.get("endpoint"), StaticFiles) and response.status_code < 400
    lasting = is_file and "edition" in request.query_params
    response.headers.update(
        _HEADERS | {"Cache-Control": _CACHE_FOR_EVER if lasting else "no-store"}
    )
    return response


def _error_page(request: Request, error: Exception) -> Response:
    status, text = _explained(error)
    title = _TITLES.get(status, _TITLES[500])
    paths = paths_of(request)
    login = None
    if status == 401 and request.method == "GET" and "html" in request.headers.get("accept", ""):
        return RedirectResponse(paths.login(_path_and_query(str(request.url))), 303)
    if status < 500 and request.method == "POST":
        title = "Nothing was saved"
    if status == 401 and request.method == "POST":
        text = "Your login has expired. Log in, and then do it again."
        form_page = _path_and_query(request.headers.get("referer", ""))
        login = paths.login(form_page if form_page.startswith(paths.home) else paths.home)
    return render(request, "error.html", status, title=title, text=text, login=login, notice=None)


def _path_and_query(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.path}?{parts.query}".rstrip("?")


def _explained(error: Exception) -> tuple[int, str]:
    if isinstance(error, HTTPException):
        if error.status_code == 401 or error.detail == _STALE_TOKEN:
            return 401, "This page is for users of this Airflow."
        return error.status_code, _EXPLAINED.get(error.detail, error.detail)
    if isinstance(error, RequestValidationError):
        return 400, " ".join(f"{one['loc'][-1]}: {one['msg']}." for one in error.errors())
    if isinstance(error, MihariError):
        log.error("%s", error)
        return 503, f"{str(error)[:1].upper()}{str(error)[1:]}"
    return 500, "The API server's log has the details."
