"""mihari run"""

import uuid
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from mihari.cli import days as options
from mihari.cli.progress import progress
from mihari.config.loading import find_monitor
from mihari.config.settings import Settings

if TYPE_CHECKING:
    import pandas as pd

_LISTED = 20


def run(
    monitor: options.MonitorName, first: options.First = None, last: options.Last = None
) -> None:
    """Run a monitor's steps without a scheduler.

    With no days given, it judges yesterday and sends the findings. With --from or --to it is a
    backfill, which sends nothing.
    """
    found = find_monitor(monitor)
    days = options.complete_days(found, first, last)

    from mihari.orchestration.connections import AirflowConnections
    from mihari.steps.notify import notify
    from mihari.steps.replay import STEPS, replay
    from mihari.steps.run import Run
    from mihari.store.results import open_results

    this = Run(found, days, uuid.uuid4().hex, Settings.from_environment(), AirflowConnections())
    with progress(len(STEPS)) as begin:
        replay(this, begin)
    verdicts = open_results(this.settings).verdicts(found.name, days)
    print(f"{found.name}, {days}: {overview(verdicts)}")
    for channel in ("slack", "email"):
        print(notify(this, channel, datetime.now(UTC), backfill=bool(first or last)))


def overview(verdicts: "pd.DataFrame") -> str:
    """How many verdicts of each status there are, then the latest alerts."""
    counts = ", ".join(f"{n:,} {status}" for status, n in verdicts["status"].value_counts().items())
    alerts = verdicts[verdicts["alert"]].sort_values(["time", "score"])
    lines = [f"{len(verdicts):,} verdicts on {verdicts['series'].nunique():,} series ({counts})"]
    if len(alerts) > _LISTED:
        lines.append(f"The latest {_LISTED} alerts:")
    for alert in alerts.tail(_LISTED).to_dict("records"):
        name = "".join(c if c.isprintable() else " " for c in alert["series"])
        lines.append(f"  {alert['time']}  {name}: {alert['summary']}")
    return "\n".join(lines)
