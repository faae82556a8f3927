"""Runs of the real steps over a file of rows, with embedded stores."""

import uuid
from dataclasses import replace
from datetime import UTC, datetime

from mihari.baseline.batches import TOTALS_BATCH
from mihari.config.kinds import dimension_column, dimensions_among
from mihari.config.settings import Settings
from mihari.orchestration.connections import AirflowConnections
from mihari.steps.extract import extract
from mihari.steps.hourly_baselines import publish_hourly_baselines
from mihari.steps.pipeline import all_tasks
from mihari.steps.publish import publish, publish_scores
from mihari.steps.run import Run
from mihari.steps.runner import Runner
from tests.support.judging import monitor_of


def write_rows(rows, kind, path):
    layout = monitor_of(kind).layout
    titles = {dimension_column(name): name for name in dimensions_among(rows.columns)}
    titles |= {"time": layout.time, "series": layout.series}
    rows.rename(columns=titles).to_csv(path, index=False)
    return path


def run_on(rows, kind, days, home, **monitor_keys):
    home.mkdir(exist_ok=True)
    source = {"file": write_rows(rows, kind, home / "rows.csv")}
    monitor = monitor_of(kind, source=source, **monitor_keys)
    return Run(monitor, days, uuid.uuid4().hex, Settings.at(home), AirflowConnections())


def replay(run):
    """Extract, judge and publish in this process, and raise at the first failure."""
    run = replace(run, in_process=True)
    run = extract(run)
    Runner(strict=True).judge(run.job)
    publish(run, datetime.now(UTC))
    publish_scores(run)
    if run.monitor.layout.intraday:
        publish_hourly_baselines(run)


def extracted_panel(run):
    """What `extract` stored, for a run of one block and one batch of series."""
    [batch] = (one for one in run.job.workspace.batches(run.days) if one.number != TOTALS_BATCH)
    return run.job.workspace.batch_panel(batch)


def run_tasks(run, *task_ids, shard=None, now=None):
    """Run tasks as Airflow does: each with nothing in memory from the one before."""
    tasks = {task.id: task for task in all_tasks(run.monitor)}
    for task_id in task_ids:
        if task_id == "extract":
            extract(replace(run))
        else:
            tasks[task_id].execute(replace(run), now or datetime.now(UTC), shard)
