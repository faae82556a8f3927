"""`mihari run`: run a monitor's pipeline without a scheduler."""

import uuid
from datetime import UTC, datetime
from typing import Annotated

import typer

from mihari.cli import days as options
from mihari.cli.output import overview, progress
from mihari.config.loading import find_monitor
from mihari.config.settings import Settings
from mihari.core.days import BLOCK_DAYS
from mihari.errors import MihariError
from mihari.steps.pipeline import output_tasks

_ANNOUNCE = "Send the findings of the last three days judged, however old they are."


def run(
    monitor: options.MonitorName,
    first: options.First = None,
    last: options.Last = None,
    announce: Annotated[bool, typer.Option("--announce", help=_ANNOUNCE)] = False,
) -> None:
    """Run a monitor's steps without a scheduler.

    With no days given, it does what the daily run does, except wait: it judges yesterday and the
    days before again, and sends the findings. With --from or --to it is a backfill, which sends
    nothing without --announce. If the monitor already runs daily, its next run sends what the
    backfill found on recent or late days.
    """
    found = find_monitor(monitor)
    days = options.complete_days(found, first, last)

    from mihari.orchestration.connections import AirflowConnections
    from mihari.steps.run import Run
    from mihari.steps.runner import Runner

    now = datetime.now(UTC)
    backfill = bool(first or last)
    this = Run(
        monitor=found,
        days=days,
        id=uuid.uuid4().hex,
        settings=Settings.from_environment(),
        connections=AirflowConnections(),
        extracted=now.astimezone(found.timezone).date(),
        daily=not backfill,
        backfill=backfill,
        announce=announce,
        in_process=True,
    )
    with progress(2 * len(list(days.split(BLOCK_DAYS))) + len(output_tasks(found))) as begin:
        runner = Runner(on_step=begin)
        this = runner.run(this, now)

    for task_id, outcome in runner.outcomes.items():
        if task_id == "publish":
            print(f"{found.name}, {this.days}: {overview(this.job.verdicts())}")
        elif outcome:
            print(outcome)
    if runner.errors:
        lines = (f"{task_id} failed: {problem}" for task_id, problem in runner.problems.items())
        raise MihariError("\n".join(lines))
