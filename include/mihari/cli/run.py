"""mihari run"""

import uuid
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated

import typer

from mihari.cli import days as options
from mihari.cli.overview import overview
from mihari.cli.progress import progress
from mihari.config.loading import find_monitor
from mihari.config.settings import Settings

if TYPE_CHECKING:
    from mihari.steps.run import Run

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
    nothing without --announce.
    """
    found = find_monitor(monitor)
    days = options.complete_days(found, first, last)

    from mihari.orchestration.connections import AirflowConnections
    from mihari.steps.notify import notify
    from mihari.steps.prune import prune
    from mihari.steps.replay import STEPS, replay
    from mihari.steps.run import Run
    from mihari.store.results import open_results

    settings, today = Settings.from_environment(), datetime.now(found.timezone).date()
    this = Run(found, days, uuid.uuid4().hex, settings, AirflowConnections(), today)
    backfill = bool(first or last)
    if not backfill:
        this = _as_daily(this)
    with progress(len(STEPS)) as begin:
        replay(this, begin)
    verdicts = open_results(this.settings).verdicts(found.name, this.days)
    print(f"{found.name}, {this.days}: {overview(verdicts)}")
    for channel in ("slack", "email"):
        print(notify(this, channel, datetime.now(UTC), backfill, announce))
    if not backfill:
        prune(this, datetime.now(UTC))


def _as_daily(run: "Run") -> "Run":
    from mihari.steps.catch_up import with_earlier_days
    from mihari.steps.notify import notify_late
    from mihari.steps.wait import look

    run = replace(run, daily=True)
    arrival = look(run)
    if complaint := arrival.complaint(run.monitor.language):
        print(complaint)
        notify_late(run, complaint, datetime.now(UTC), backfill=False)
    run = replace(run, days=arrival.judged(run.days))
    return replace(run, days=with_earlier_days(run))
