"""What each task does. The docstrings show in Airflow's UI, so they are written for the operator.

Steps are imported inside the tasks, so that parsing a DAG file loads no numeric library.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, date, datetime
from typing import TYPE_CHECKING

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import get_current_context

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.days import DayRange
from mihari.errors import MihariError, UnavailableError
from mihari.orchestration.run_days import run_days

if TYPE_CHECKING:
    from mihari.steps.run import Run

log = logging.getLogger(__name__)


def extract(monitor: Monitor) -> None:
    """Reads the days to judge from the source, with the history that they need.

    **If it fails:** the log names the connection, column or row at fault. Fix that, confirm with
    `mihari check`, and clear this task with those downstream.
    """
    from mihari.steps.catch_up import with_missed_days
    from mihari.steps.extract import extract

    context = get_current_context()
    days = _days_due(monitor)
    if context["dag_run"].run_type == "scheduled":
        days = with_missed_days(_run(monitor, days))
    # Settled once, since publishing changes which days count as missed.
    context["ti"].xcom_push("days", [str(days.first), str(days.last)])
    extract(_run(monitor, days))


def detect(monitor: Monitor, family: str) -> None:
    """Scores every series with this family's detectors.

    **If it fails:** the verdicts come from the other families and say so, and the run is marked as
    failed. Clear this task with those downstream to judge the days with every family.
    """
    from mihari.steps.detect import detect

    detect(_extracted_run(monitor), family)


def decide(monitor: Monitor) -> None:
    """Combines the families' scores and the monitor's rules into one verdict per series and period.

    It runs once every family has finished, if at least one of them succeeded.
    """
    from mihari.steps.decide import decide

    decide(_extracted_run(monitor))


def publish(monitor: Monitor) -> None:
    """Replaces these days' verdicts and scores in the results store and the monitor's destination.

    **If it fails:** check that the database is up and writable, then clear this task with those
    downstream. Running it twice doubles no row.
    """
    from mihari.steps.publish import publish

    publish(_extracted_run(monitor))


def notify(monitor: Monitor, channel: str) -> None:
    """Sends the findings as one message. Backfills, and days without findings, send nothing.

    **If it fails:** the verdicts are already published. Check the channel's connection with
    `mihari check`, then clear this task.
    """
    from mihari.steps.notify import notify

    notify(_extracted_run(monitor), channel, datetime.now(UTC), _is_backfill())


def watch(monitor: Monitor) -> None:
    """Fails if any other task failed, so that the run shows as failed, and tells the team.

    **If it fails:** its log names those tasks. The fault is in them, not here.
    """
    ti = get_current_context()["ti"]
    states = ti.get_task_states(dag_id=ti.dag_id, run_ids=[ti.run_id])[ti.run_id]
    problems = {
        task_id: ti.xcom_pull(task_ids=task_id, key="problem") or "see the task's log"
        for task_id, state in sorted(states.items())
        if state == "failed"
    }
    if not problems:
        log.info("No task failed")
        return
    from mihari.steps.notify import notify_failure

    summary = "\n".join(f"{task_id} failed: {problem}" for task_id, problem in problems.items())
    log.error("%s", summary)
    notify_failure(_extracted_run(monitor), problems, datetime.now(UTC), _is_backfill())
    raise AirflowFailException(summary)


@contextmanager
def failing_at_once_on_bad_input() -> Iterator[None]:
    """No retry mends a missing column. The message is also kept for the watcher to pass on."""
    try:
        yield
    except MihariError as error:
        log.error("%s", error)
        get_current_context()["ti"].xcom_push("problem", str(error))
        if isinstance(error, UnavailableError):
            raise
        raise AirflowFailException(str(error)) from None


def _is_backfill() -> bool:
    return bool(get_current_context()["dag_run"].run_type == "backfill")


def _days_due(monitor: Monitor) -> DayRange:
    return run_days(get_current_context()["dag_run"], monitor.timezone)


def _extracted_run(monitor: Monitor) -> "Run":
    """The run as `extract` settled it. If that failed before it could, the days that were due."""
    days = get_current_context()["ti"].xcom_pull(task_ids="extract", key="days")
    return _run(monitor, DayRange(*map(date.fromisoformat, days)) if days else _days_due(monitor))


def _run(monitor: Monitor, days: DayRange) -> "Run":
    from mihari.orchestration.connections import AirflowConnections
    from mihari.steps.run import Run

    run_id = get_current_context()["dag_run"].run_id
    return Run(monitor, days, run_id, Settings.from_environment(), AirflowConnections())
