"""One monitor to one DAG."""

import inspect
import re
from collections.abc import Callable
from contextlib import nullcontext
from datetime import timedelta
from functools import partial
from typing import Any

from airflow.providers.standard.operators.python import PythonOperator
from airflow.providers.standard.sensors.python import PythonSensor
from airflow.sdk import DAG, Asset, Param, TaskGroup
from airflow.timetables.interval import CronDataIntervalTimetable

from mihari.config.monitor import Monitor
from mihari.core.process import tune_process
from mihari.orchestration import tasks
from mihari.orchestration.schedule import checked_schedule
from mihari.steps.pipeline import all_tasks

_DEFAULTS = {
    "owner": "mihari",
    "retries": 3,
    "retry_delay": timedelta(minutes=2),
    "retry_exponential_backoff": True,
    "max_retry_delay": timedelta(minutes=20),
    # By name: Airflow would store an instance's address, and see a new DAG version at each parse.
    "weight_rule": "mihari.orchestration.plugin.BackfillsLast",
}

# No message waits for these tasks or for a family without a say, so the others go first.
_UNHURRIED = ("publish_scores", "prune")

_ANNOUNCE = "Send the findings of this run's last three days, however old, even for a range"

_DOC = """\
### The {kind} monitor `{name}`

{description}

Reads the source, gives each series a verdict, publishes the verdicts and sends the findings.
Days are those of the time zone `{zone}`.

| Run | Judges | Sends |
|---|---|---|
| Scheduled, or triggered with no date | Yesterday, the {again} days before, and any missed | Yes |
| Triggered for an earlier date | That day | If the day is recent, or with `announce` |
| Triggered with `start` and `end` | Those days, in one pass | Only with `announce` |
| Backfill | The day of each logical date | Only with `announce` |

Running a day again replaces its rows. What a rerun finds on recent or late days goes out with the
next daily run. If the run failed, the log of `watcher` says where and why.
"""


def build_dag(monitor: Monitor) -> DAG:
    with DAG(
        f"{monitor.name}_daily",
        description=monitor.description or f"Finds what went wrong in {monitor.kind}",
        doc_md=_DOC.format(
            kind=monitor.kind,
            name=monitor.name,
            description=_as_text(monitor.description),
            zone=monitor.timezone,
            again=monitor.rejudge_days,
        ),
        # With data intervals, the run that judges 5 December has 5 December as its logical date.
        schedule=CronDataIntervalTimetable(checked_schedule(monitor), monitor.timezone.key),
        # One run judges all the days missed in an outage, in one pass and with one message.
        catchup=False,
        max_active_runs=1,
        default_args=_DEFAULTS,
        params={
            "start": _day_param("To replay a range of days and send nothing: its first day"),
            "end": _day_param("The last day of the range. By default, yesterday"),
            "announce": Param(False, _ANNOUNCE, type="boolean"),
        },
        tags={"mihari", monitor.kind},
    ) as dag:
        _add_tasks(dag, monitor)
    return dag


def _add_tasks(dag: DAG, monitor: Monitor) -> None:
    operators = {"extract": _operator("extract", partial(tasks.extract, monitor), tasks.extract)}
    _sensor(monitor) >> operators["extract"]
    groups: dict[str, TaskGroup] = {
        name: TaskGroup(name, tooltip=f"The {name} detectors") for name in monitor.families
    }

    for task in all_tasks(monitor):
        family, _, name = task.id.rpartition(".")
        with groups[family] if family else nullcontext():
            operators[task.id] = _operator(
                name,
                partial(tasks.run_step, monitor, task),
                task.function,
                minutes=task.timeout_minutes,
                rule="all_done_min_one_success" if task.tolerant else "all_success",
                shards=monitor.shards if task.scope == "batch" else 1,
                retried=task.retried,
            )
        operators[task.id].set_upstream([operators[upstream] for upstream in task.upstream])
        if task.id.partition(".")[0] in (*monitor.other_families, *_UNHURRIED):
            operators[task.id].priority_weight = 0
    operators["publish"].add_outlets([verdicts_asset(monitor)])

    # Leaf tasks decide a run's state, so the only leaf is the one that looks at every task.
    leaves = dag.leaves
    watch = partial(tasks.watch, monitor)
    _operator("watcher", watch, tasks.watch, minutes=15, rule="all_done").set_upstream(leaves)


def verdicts_asset(monitor: Monitor) -> Asset:
    """Named after the monitor, not its database: that one's URL may hold a password."""
    return Asset(f"{monitor.name}_verdicts", f"mihari://verdicts/{monitor.name}", group="mihari")


def _operator(
    task_id: str,
    work: Callable[[], None],
    documented: Callable[..., object],
    minutes: int = 60,
    rule: str = "all_success",
    shards: int = 1,
    retried: bool = True,
) -> Any:
    """Make a task that shows the docstring of `documented`. With several `shards` it is mapped."""

    # Not op_args: Airflow would render those as templates and store them, secrets and all.
    def call() -> None:
        tune_process()
        with tasks.failing_at_once_on_bad_input():
            work()

    settings: dict[str, Any] = {
        "task_id": task_id,
        "python_callable": call,
        "doc_md": inspect.getdoc(documented),
        "execution_timeout": timedelta(minutes=minutes),
        "trigger_rule": rule,
        "retries": _DEFAULTS["retries"] if retried else 0,
    }
    if shards == 1:
        return PythonOperator(**settings)
    return PythonOperator.partial(**settings).expand(op_args=[[] for _ in range(shards)])


def _sensor(monitor: Monitor) -> PythonSensor:
    def call() -> bool:
        tune_process()
        with tasks.failing_at_once_on_bad_input():
            return tasks.wait_for_data(monitor)

    return PythonSensor(
        task_id="wait_for_data",
        python_callable=call,
        doc_md=inspect.getdoc(tasks.wait_for_data),
        mode="reschedule",
        poke_interval=timedelta(minutes=5),
        # The task ends its own wait, so that the run goes on. Airflow's timeout would fail it.
        timeout=timedelta(days=7),
        execution_timeout=timedelta(minutes=30),
    )


def _day_param(description: str) -> Param:
    return Param(None, description, type=["null", "string"], format="date")


def _as_text(words: str) -> str:
    r"""Escape Markdown.

    >>> print(_as_text("[Sale](x) <b>"))
    \[Sale\]\(x\) \<b\>
    """
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", words)
