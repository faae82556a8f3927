"""The pipeline as a graph of tasks. Airflow and the in-process runner both follow it.

The functions' docstrings show in Airflow's UI, so they are written for the operator. Each imports
its step when called, so that parsing a DAG file loads no numeric library.
"""

from __future__ import annotations

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import TYPE_CHECKING, Literal

from mihari.config.channels import CHANNELS
from mihari.config.judging import TRAINED_FAMILIES
from mihari.config.monitor import Monitor
from mihari.core.days import DayRange
from mihari.steps.run import IDLE, Run

if TYPE_CHECKING:
    from mihari.baseline.batches import Batch
    from mihari.steps.job import Job

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Task:
    """One node of the graph that follows `extract`."""

    id: str
    function: Callable[..., object]
    # What one call works on: (job, block), (job, batch) or (run, now). Shards share the batches.
    scope: Literal["block", "batch", "run"]
    upstream: tuple[str, ...]
    # Further arguments of the function.
    arguments: tuple[str, ...] = ()
    # Whether it runs when only some of the upstream tasks succeeded.
    tolerant: bool = False
    timeout_minutes: int = 60
    # Whether Airflow tries it again, which the tasks downstream then wait for.
    retried: bool = True

    def execute(self, run: Run, now: datetime, shard: int | None = None) -> None:
        """Run it on all of a run's days, and on all series or those of one shard."""
        if why := run.why_idle(self.id):
            log.info("%s", why)
            return
        if self.scope == "run":
            self.function(run, now, *self.arguments)
            return
        job = run.job
        if self.function is training_set:
            for task in training_tasks(run.monitor):
                job.workspace.clear(IDLE + task.id)
        for block in job.blocks:
            for part in job.workspace.batches(block, shard) if self.scope == "batch" else [block]:
                self.function(job, part, *self.arguments)
            job.training_sets.clear()
        if self.function is training_set and run.daily:
            _choose_stored_models(run, now)


def training_tasks(monitor: Monitor) -> list[Task]:
    """List the tasks that see to a block's models."""
    families = [
        Task(_training_id(family), retrain, "block", ("training_set",), (family,))
        for family in monitor.families
        if family in TRAINED_FAMILIES
    ]
    deciding = (task.id for task in families if task.arguments[0] in monitor.deciding_families)
    upstream = ("training_set", *deciding)
    combiner = Task("train_combiner", train_combiner, "block", upstream, tolerant=True)
    tasks = [*families, combiner] if monitor.learning.combiner else families
    reading = Task("training_set", training_set, "block", ("extract",))
    return [reading, *tasks] if tasks or monitor.labels else []


def batch_tasks(monitor: Monitor) -> list[Task]:
    """List the tasks that take a batch from its panel to draft verdicts."""
    detects = []
    for family in monitor.families:
        training = (_training_id(family),) if family in TRAINED_FAMILIES else ()
        detects.append(
            Task(f"{family}.detect", detect, "batch", ("baseline", *training), (family,))
        )
    combiner = ("train_combiner",) if monitor.learning.combiner else ()
    deciding = (f"{family}.detect" for family in monitor.deciding_families)
    upstream = ("baseline", *deciding, *combiner)
    return [
        Task("baseline", baseline, "batch", ("extract",)),
        *detects,
        Task("decide", decide, "batch", upstream, tolerant=True),
        *([Task("plan", plan, "batch", ("baseline",))] if monitor.plan else []),
    ]


def gather_task() -> Task:
    return Task("gather", gather, "block", ("decide",))


def output_tasks(monitor: Monitor) -> list[Task]:
    """List the tasks that report on the data, store the verdicts and act on them."""
    after = ("publish",)
    notifications = [
        Task(f"notify_{channel}", notify, "run", after, (channel,), timeout_minutes=15)
        for channel in CHANNELS
    ]
    intraday = (
        [Task("baselines", hourly_baselines, "run", after)] if monitor.layout.intraday else []
    )
    explaining = (
        [Task("explain", explain, "run", ("gather",), timeout_minutes=15, retried=False)]
        if monitor.layout.segmented
        else []
    )
    judged = ("gather", *(task.id for task in explaining))
    publishing = Task("publish", publish, "run", judged, tolerant=bool(explaining))
    health = Task("data_health", data_health, "run", ("extract",), timeout_minutes=15)
    exporting = Task("export", export, "run", after)
    pruning = Task("prune", prune, "run", after)
    scored = (*after, *(f"{family}.detect" for family in monitor.other_families))
    scores = Task("publish_scores", publish_scores, "run", scored, tolerant=True)
    planning = _plan_tasks(monitor)
    return [
        health,
        *explaining,
        publishing,
        *notifications,
        *planning,
        exporting,
        *intraday,
        scores,
        pruning,
    ]


def _plan_tasks(monitor: Monitor) -> list[Task]:
    """List the tasks that tell of budgets, stock and weeks. No alert waits for any of them."""
    tasks = [Task("publish_plan", publish_plan, "run", ("plan",))] if monitor.plan else []
    upstream = ("publish", *(task.id for task in tasks))
    summarising = Task("summary", summary, "run", upstream, timeout_minutes=15)
    return [*tasks, summarising] if monitor.summaries else tasks


def all_tasks(monitor: Monitor) -> list[Task]:
    """List every task after `extract`, each after those that it depends on."""
    return [*training_tasks(monitor), *batch_tasks(monitor), gather_task(), *output_tasks(monitor)]


def _choose_stored_models(run: Run, now: datetime) -> None:
    """If no model has to be trained, do the other training tasks' work while all is loaded here."""
    from mihari.steps.train import needs_training

    if not needs_training(run.job):
        for task in training_tasks(run.monitor)[1:]:
            task.execute(run, now)
            run.mark_idle(task.id, "Every model is stored. The log of training_set lists them")


def _training_id(family: str) -> str:
    return f"{family}.{'tune' if family == 'ewm' else 'retrain'}"


def data_health(run: Run, now: datetime) -> object:
    """Tells the team what `extract` held back and why, such as a day that was loaded twice.

    Each cause is told once. Held series and signals are judged when their data is mended.

    **If it fails:** no verdict is affected. Check that the object store is reachable, then clear
    this task.
    """
    from mihari.steps.health import report_troubles

    return report_troubles(run, now)


def training_set(job: Job, block: DayRange) -> None:
    """Reads the labels and, if a model has to be trained, the history before its boundary.

    If the table of labels is away, it goes on with the labels that were last read.

    **If it fails:** the verdicts come from the families that need no model, and say so. The log
    names the connection or column at fault. Fix that, and clear this task with those downstream.
    """
    from mihari.steps import train

    train.training_set(job, block)


def retrain(job: Job, block: DayRange, family: str) -> None:
    """Trains this family's models, or tunes the EWM halflife, unless the model store has them.

    The log says if a model abstains for want of history, or failed its validation and is not used.

    **If it fails:** the verdicts come from the other families, and name this one if it has a say.
    Check that the object store is reachable, then clear this task with those downstream.
    """
    from mihari.steps import train

    train.retrain(job, block, family)


def train_combiner(job: Job, block: DayRange) -> None:
    """Trains the monitor's own trees on planted faults and labels, unless they are stored.

    Ads need none until there are labels.

    **If it fails:** the verdicts come from the other parts of the score, and name `combiner` among
    the missing families. Clear this task with those downstream.
    """
    from mihari.steps import train

    train.train_combiner(job, block)


def baseline(job: Job, batch: Batch) -> None:
    """Computes what is expected of every signal, and how far from that each period was.

    **If it fails:** check that the object store is reachable and has room, then clear this task
    with those downstream.
    """
    from mihari.steps.baseline import baseline

    baseline(job, batch)


def detect(job: Job, batch: Batch, family: str) -> None:
    """Scores every series with this family's detectors.

    **If it fails:** the verdicts come from the other families, and name this one if it has a say.
    The run is marked as failed. Clear this task with those downstream.
    """
    from mihari.steps.detect import detect

    detect(job, batch, family)


def decide(job: Job, batch: Batch) -> None:
    """Combines the families' scores and the monitor's rules into one verdict per series and period.

    It runs once every family with a say has finished, and does without any that failed.

    **If it fails:** the log names the task whose output it lacks. Clear the run from that task on.
    """
    from mihari.steps.decide import decide

    decide(job, batch)


def gather(job: Job, block: DayRange) -> None:
    """Joins the verdicts of all series, and settles which findings lead and which share a cause.

    **If it fails:** check that the object store is reachable, then clear this task with those
    downstream.
    """
    from mihari.steps.decide import gather

    gather(job, block)


def explain(run: Run, now: datetime) -> None:
    """Splits each finding by factor, and looks in the source for the segments behind it.

    If the source is away or slower than the monitor's `lookup_seconds`, it goes on without them.

    **If it fails:** the findings are published and sent without their causes. To add those to the
    tables and the page, clear this task with those downstream.
    """
    from mihari.steps.explain import explain

    explain(run)


def publish(run: Run, now: datetime) -> None:
    """Replaces these days' verdicts in the results store, and notes what is owed.

    **If it fails:** check that the database is up and writable, then clear this task with those
    downstream. Running it twice doubles no row.
    """
    from mihari.steps.publish import publish

    publish(run, now)


def publish_scores(run: Run, now: datetime) -> None:
    """Stores every family's scores, once the last has finished. No alert waits for that.

    **If it fails:** no verdict or message is affected. Check that the database is up and writable.
    The next daily run judges these days again and stores theirs, or clear this task.
    """
    from mihari.steps.publish import publish_scores

    publish_scores(run)


def export(run: Run, now: datetime) -> None:
    """Copies to the monitor's destination, if it has one, every day that is not there as published.

    **If it fails:** no verdict or message is affected. Check the destination with `mihari check`.
    The next run copies all that is missing, or clear this task.
    """
    if run.monitor.destination is None:
        log.info("%s has no destination", run.monitor.name)
        return
    from mihari.steps.export import export

    export(run)


def notify(run: Run, now: datetime, channel: str) -> object:
    """Sends all that the channel is owed, by this run or earlier ones. Backfills send nothing.

    **If it fails:** the verdicts are already published. Check the channel's connection with
    `mihari check`, then clear this task, or leave the message to the next run.
    """
    from mihari.steps.notify import notify

    return notify(run, channel, now)


def plan(job: Job, batch: Batch) -> None:
    """Projects the month's spend against each budget, or works out each mat's days of cover.

    **If it fails:** no verdict or alert is affected. The log names the list of budgets if that is
    at fault. Confirm with `mihari check`, then clear this task with those downstream.
    """
    from mihari.steps.plan import plan

    plan(job, batch)


def publish_plan(run: Run, now: datetime) -> object:
    """Stores the pacing or stock, then tells each channel what is new. Backfills send nothing.

    **If it fails:** no verdict or alert is affected. Check the channels with `mihari check`, then
    clear this task, or leave it to the next run, which sends whatever still holds.
    """
    from mihari.steps.publish_plan import publish_plan

    return publish_plan(run, now)


def summary(run: Run, now: datetime) -> object:
    """Sends each weekly summary once its week is judged. Backfills send nothing.

    **If it fails:** no verdict or alert is affected. Check the channels with `mihari check`, then
    clear this task, or leave the summary to the next run.
    """
    from mihari.steps.summary import send_summaries

    return send_summaries(run, now)


def hourly_baselines(run: Run, now: datetime) -> None:
    """Publishes each mat's expected use by the hour, for `mihari serve` and the intraday DAG.

    **If it fails:** those go on with the last baselines for up to a week. Check that the object
    store is reachable, then clear this task.
    """
    from mihari.steps.hourly_baselines import publish_hourly_baselines

    publish_hourly_baselines(run)


def prune(run: Run, now: datetime) -> None:
    """Deletes old working files, scores, model files and messages in the outbox.

    Only the daily run does so.

    **If it fails:** no result or message is affected, and the next daily run tries again.
    """
    from mihari.steps.prune import prune

    prune(run, now)
