"""The route for all of a monitor's budgets or stock."""

from fastapi import APIRouter, HTTPException
from fastapi.responses import HTMLResponse

from mihari.reports.plan_panels import plan_title
from mihari.web.content.outlook import read_plan
from mihari.web.context import MonitorReader
from mihari.web.filters import Text
from mihari.web.paging import SIZE, PageNumber, Paging
from mihari.web.templating import paths_of

router = APIRouter()


@router.get("/monitors/{monitor}/plan")
def plan(context: MonitorReader, q: Text = "", page: PageNumber = 1) -> HTMLResponse:
    monitor = context.monitor
    if monitor.plan is None:
        raise HTTPException(404, f"{monitor.name} has neither budgets nor stock.")
    with context.results.database.reading() as connection:
        paths = paths_of(context.request)
        view = read_plan(connection, monitor, paths, SIZE, page, q)
    paging = Paging(page, view.total if view else 0)
    return context.page("plan.html", heading=plan_title(monitor), view=view, paging=paging, q=q)
