"""The route for all of a monitor's budgets or stock."""

from fastapi import APIRouter, HTTPException, Response
from fastapi.responses import RedirectResponse

from mihari.reports.plan_panels import plan_title
from mihari.web.content.outlook import read_plan
from mihari.web.context import MonitorReader
from mihari.web.filters import Text
from mihari.web.paging import SIZE, PageNumber, Paging
from mihari.web.templating import paths_of

router = APIRouter()


@router.get("/monitors/{monitor}/plan")
def plan(context: MonitorReader, q: Text = "", page: PageNumber = 1) -> Response:
    monitor = context.monitor
    if monitor.plan is None:
        raise HTTPException(404, f"{monitor.name} has neither budgets nor stock.")
    paths = paths_of(context.request)
    if context.lacks_its_frame:
        path = paths.monitor(monitor.name, "plan", q=q, page=page if page > 1 else None)
        return RedirectResponse(paths.framed(path), 303)
    with context.results.database.reading() as connection:
        view = read_plan(connection, monitor, paths, SIZE, page, q)
    paging = Paging(page, view.total if view else 0)
    return context.page("plan.html", heading=plan_title(monitor), view=view, paging=paging, q=q)
