"""What each task does. The docstrings show in Airflow's UI, so they are written for the operator.

Steps are imported inside the tasks, so that parsing a DAG file loads no numeric library.
"""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, date, datetime, timedelta
from typing import TYPE_CHECKING

from airflow.providers.common.compat.sdk import AirflowFailException
from airflow.sdk import get_current_context

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.days import DayRange, last_complete_day
from mihari.errors import MihariError, UnavailableError
from mihari.orchestration.run_days import announces, is_daily, is_silent, run_days

if TYPE_CHECKING:
    from mihari.steps.run import Run

log = logging.getLogger(__name__)

_LATE_START = timedelta(hours=1)


def wait_for_data(monitor: Monitor) -> bool:
    """Waits until yesterday is loaded in full, holding no worker between two looks.

    When the monitor's `wait.hours` are over, it reports late data, and the run goes on with what
    can be judged. Backfills and older days do not wait. To stop waiting, mark this task successful.

    **If it fails:** the log names the connection, column or query at fault. Fix that, confirm with
    `mihari check`, and clear this task with those downstream.
    """
    context, now = get_current_context(), datetime.now(UTC)
    if not _is_daily(monitor):
        log.info("Only the daily run waits")
        return True
    from mihari.steps.notify import notify_late
    from mihari.steps.wait import look

    run, started = _run(monitor, _days_due(monitor)), context["dag_run"].start_date or now
    if not context.get("task_reschedule_count"):
        _report_late_start(run, now)
    if run.days.last < last_complete_day(started, monitor.timezone):
        log.info("%s is over a day old, so it is judged as it is", run.days.last)
        return True
    arrival = look(run)
    if not arrival.final and now < started + timedelta(hours=monitor.wait.hours):
        return False
    if complaint := arrival.complaint(monitor.language):
        notify_late(run, complaint, now, backfill=False)
    _settle_days(arrival.judged(run.days))
    return True


def extract(monitor: Monitor) -> None:
    """Reads the days to judge from the source, with the history that they need.

    **If it fails:** the log names the connection, column or row at fault. Fix that, confirm with
    `mihari check`, and clear this task with those downstream.
    """
    from mihari.steps.catch_up import with_earlier_days
    from mihari.steps.extract import extract

    days = _days_settled_by("wait_for_data", monitor)
    if _is_daily(monitor):
        days = with_earlier_days(_run(monitor, days))
    # Settled once, since publishing changes which days count as missed.
    _settle_days(days)
    extract(replace(_run(monitor, days), extracted=datetime.now(monitor.timezone).date()))


def tune(monitor: Monitor) -> None:
    """Chooses the EWM halflife against labels, or against drills until there are enough labels.

    It does so once for each boundary. On other days it finds its choice stored and returns.

    **If it fails:** the verdicts come from the other families and say so. Clear this task with
    those downstream.
    """
    retrain(monitor, "ewm")


def retrain(monitor: Monitor, family: str) -> None:
    """Fits this family's models on the days before the latest boundary, unless they are stored.

    The log says if a model abstains for want of history, or failed its validation and is not used.

    **If it fails:** the verdicts come from the other families and say so. Check that the object
    store is reachable, then clear this task with those downstream.
    """
    from mihari.steps.retrain import retrain

    retrain(_extracted_run(monitor), family)


def detect(monitor: Monitor, family: str) -> None:
    """Scores every series with this family's detectors.

    **If it fails:** the verdicts come from the other families and say so, and the run is marked as
    failed. Clear this task with those downstream to judge the days with every family.
    """
    from mihari.steps.detect import detect

    detect(_extracted_run(monitor), family)


def decide(monitor: Monitor) -> None:
    """Combines the families' scores and the monitor's rules into one verdict per series and period.

    It runs once every family has finished, if at least one of them succeeded. After a boundary it
    first fits the combiner, on drills and labels.
    """
    from mihari.steps.decide import decide

    decide(_extracted_run(monitor))


def draft(monitor: Monitor) -> None:
    """Combines the families' scores and the monitor's rules, for the series of one shard.

    It runs once every family has finished, if at least one of them succeeded. After a boundary it
    first fits the combiner, on drills and labels.
    """
    from mihari.steps.decide import draft

    draft(_extracted_run(monitor))


def gather(monitor: Monitor) -> None:
    """Joins the shards' verdicts, and settles which findings lead and which share a cause.

    **If it fails:** check that the object store is reachable, then clear this task with those
    downstream.
    """
    from mihari.steps.decide import gather

    gather(_extracted_run(monitor))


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

    announce = announces(get_current_context()["dag_run"])
    notify(_extracted_run(monitor), channel, datetime.now(UTC), _is_backfill(), announce)


def baselines(monitor: Monitor) -> None:
    """Publishes each mat's expected use by the hour, for `mihari serve` and the intraday DAG.

    **If it fails:** those go on with the last baselines for up to a week. Check that the source
    and the object store are reachable, then clear this task.
    """
    from mihari.steps.baselines import publish_baselines

    today = datetime.now(monitor.timezone).date()
    publish_baselines(replace(_extracted_run(monitor), extracted=today))


def prune(monitor: Monitor) -> None:
    """Deletes old working files, scores and model files. Only the daily run does so.

    **If it fails:** no result or message is affected, and the next daily run tries again.
    """
    if not _is_daily(monitor):
        log.info("Only the daily run prunes")
        return
    from mihari.steps.prune import prune

    prune(_extracted_run(monitor), datetime.now(UTC))


def watch(monitor: Monitor) -> None:
    """Fails if any other task failed, so that the run shows as failed, and tells the team.

    **If it fails:** its log names those tasks. The fault is in them, not here.
    """
    ti = get_current_context()["ti"]
    states = ti.get_task_states(dag_id=ti.dag_id, run_ids=[ti.run_id])[ti.run_id]
    problems = {
        task_id: _problem_of(task_id) or "see the task's log"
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


def _problem_of(task: str) -> str | None:
    """Airflow calls a shard's task by its id and its index, as in `decide_3`."""
    task_id, _, index = task.rpartition("_")
    pull = get_current_context()["ti"].xcom_pull
    problem: str | None = (
        pull(task_ids=task_id, key="problem", map_indexes=int(index))
        if index.isdigit()
        else pull(task_ids=task, key="problem")
    )
    return problem


def _report_late_start(run: "Run", now: datetime) -> None:
    """A run that was cleared is late on purpose, and so is the first after a monitor is added."""
    from mihari.kinds.words import Phrase
    from mihari.steps.catch_up import has_run_before
    from mihari.steps.notify import notify_late

    dag_run = get_current_context()["dag_run"]
    delay = now - dag_run.run_after
    first_try = dag_run.run_type == "scheduled" and not getattr(dag_run, "clear_number", 0)
    if first_try and delay > _LATE_START and has_run_before(run):
        due = dag_run.run_after.astimezone(run.monitor.timezone)
        why = Phrase(
            "The run due at {due:%Y-%m-%d %H:%M} started {hours:hour} late.",
            "{due:%Y-%m-%d %H:%M}に予定された実行が、{hours}時間遅れて始まりました。",
        ).say(run.monitor.language, due=due, hours=round(delay / timedelta(hours=1), 1))
        notify_late(run, why, now, backfill=False)


def _is_backfill() -> bool:
    return is_silent(get_current_context()["dag_run"])


def _is_daily(monitor: Monitor) -> bool:
    return is_daily(get_current_context()["dag_run"], monitor.timezone)


def _settle_days(days: DayRange) -> None:
    get_current_context()["ti"].xcom_push("days", [str(days.first), str(days.last)])


def _days_settled_by(task_id: str, monitor: Monitor) -> DayRange:
    """If that task settled none, the days that were due."""
    days = get_current_context()["ti"].xcom_pull(task_ids=task_id, key="days")
    return DayRange(*map(date.fromisoformat, days)) if days else _days_due(monitor)


def _days_due(monitor: Monitor) -> DayRange:
    return run_days(get_current_context()["dag_run"], monitor.timezone)


def _extracted_run(monitor: Monitor) -> "Run":
    return _run(monitor, _days_settled_by("extract", monitor))


def _run(monitor: Monitor, days: DayRange) -> "Run":
    from mihari.orchestration.connections import AirflowConnections
    from mihari.steps.run import Run

    context = get_current_context()
    run = Run(
        monitor, days, context["dag_run"].run_id, Settings.from_environment(), AirflowConnections()
    )
    index = context["ti"].map_index
    return replace(
        run, daily=_is_daily(monitor), shard=None if index is None or index < 0 else index
    )
