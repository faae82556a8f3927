"""What Airflow loads through this package's entry point: the page, and the order of tasks."""

import asyncio
import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from airflow.plugins_manager import AirflowPlugin
from airflow.task.priority_strategy import PriorityWeightStrategy

from mihari.alerts.links import PAGE

if TYPE_CHECKING:
    from airflow.models.taskinstance import TaskInstance

# Airflow gives its other tasks a weight of 1 or more.
_BEHIND_EVERYTHING = 0
_CURRENT = 10


def run_weight(run_id: str, now: datetime) -> int:
    """Airflow asks before a task is tied to its run, so the run's id is all there is to go by.

    A backfill that redoes a scheduled run keeps that run's id. Its age gives it away.
    """
    scheduled = re.match(r"scheduled__(\d{4}-\d\d-\d\d)", run_id)
    is_old = scheduled and scheduled[1] < str(now.date() - timedelta(days=1))
    return _BEHIND_EVERYTHING if is_old or run_id.startswith("backfill__") else _CURRENT


class BackfillsLast(PriorityWeightStrategy):
    """Among equal weights Airflow starts the oldest day first, so today's run would come last."""

    def get_weight(self, ti: "TaskInstance") -> int:
        # A task's own weight is 1, or 0 if no message waits for it.
        own = ti.task.priority_weight if ti.task else 1
        return run_weight(ti.run_id or "", datetime.now(UTC)) + own - 1


class Page:
    """Built at its first request, since the scheduler and every task load this module too."""

    def __init__(self) -> None:
        self._app: Any = None

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        # In a thread, so that the imports do not hold up the tasks that call the same server.
        self._app = self._app or await asyncio.to_thread(_build_page)
        await self._app(scope, receive, send)


def _build_page() -> Any:
    from mihari.orchestration.connections import AirflowConnections
    from mihari.web.airflow_host import airflow_host
    from mihari.web.app import create_app

    return create_app(airflow_host(AirflowConnections()))


class BareAddress:
    """Sends `/mihari` on to the page. A mounted app is only given the paths below its own."""

    def __init__(self, app: Any) -> None:
        self._app = app

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        root = scope.get("root_path", "")
        if scope["type"] == "http" and scope["path"] in (f"/{PAGE}", f"{root}/{PAGE}"):
            location = (b"location", quote(f"{root}/plugin/{PAGE}").encode())
            await send({"type": "http.response.start", "status": 307, "headers": [location]})
            await send({"type": "http.response.body"})
        else:
            await self._app(scope, receive, send)


# Relative addresses, so that they hold when Airflow is served under a path.
_VIEW = {
    "name": "Mihari",
    "href": f"{PAGE}/",
    "icon": f"{PAGE}/static/icon.svg",
    "url_route": PAGE,
    "destination": "nav",
    "nav_top_level": True,
}


class MihariPlugin(AirflowPlugin):
    name = "mihari"
    fastapi_apps = [{"name": "Mihari", "app": Page(), "url_prefix": f"/{PAGE}"}]  # noqa: RUF012
    fastapi_root_middlewares = [{"name": "Mihari", "middleware": BareAddress}]  # noqa: RUF012
    external_views = [_VIEW]  # noqa: RUF012
    priority_weight_strategies = [BackfillsLast]  # noqa: RUF012 (Airflow declares it so)
