"""What Airflow's scheduler loads from this package, through its entry point."""

import re
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from airflow.plugins_manager import AirflowPlugin
from airflow.task.priority_strategy import PriorityWeightStrategy

if TYPE_CHECKING:
    from airflow.models.taskinstance import TaskInstance

# Airflow gives its other tasks a weight of 1 or more.
_BEHIND_EVERYTHING, _CURRENT = 0, 10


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
        return run_weight(ti.run_id or "", datetime.now(UTC))


class MihariPlugin(AirflowPlugin):
    name = "mihari"
    priority_weight_strategies = [BackfillsLast]  # noqa: RUF012 (Airflow declares it so)
