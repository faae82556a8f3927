"""Data health: keep what `extract` found wrong with the source, and tell the team."""

import logging
from collections import Counter
from datetime import datetime

from pydantic import TypeAdapter

from mihari.alerts.dispatch import Notice
from mihari.alerts.health import Trouble, describe_unplaced
from mihari.steps.notify import send_notice
from mihari.steps.run import Run
from mihari.store.deliveries import DeliveryRecord

log = logging.getLogger(__name__)

_FILE = "extract/troubles"
_TROUBLES = TypeAdapter(list[Trouble])


def store_troubles(run: Run, troubles: list[Trouble]) -> None:
    """Store what the checks found, with the rows that the run's readings could not place."""
    tallies = [max(run.source.tallies, key=lambda tally: tally.unplaced.total())]
    if run.daily and (undated := run.source.count_undated(run.days)):
        tallies.append(undated)
    counts = sum((tally.unplaced for tally in tallies), Counter[str]())
    fault = next((tally.first_unplaced for tally in tallies if tally.unplaced), "")
    found = [*troubles, *describe_unplaced(run.monitor, counts, fault)]
    run.job.workspace.put_json(_FILE, _TROUBLES.dump_python(found, mode="json"))
    if not found:
        run.mark_idle("data_health", "Nothing was held back")


def report_troubles(run: Run, now: datetime) -> str:
    """Tell each trouble that the team has not heard of. Return a line on each, for the operator."""
    troubles = _TROUBLES.validate_python(run.job.workspace.get_json(_FILE))
    lines = [f"{trouble.headline}: {' '.join(trouble.notes)}" for trouble in troubles]
    for trouble, line in zip(troubles, lines, strict=True):
        log.warning("%s: %s", run.monitor.name, line)
        records = [DeliveryRecord(trouble.day, trouble.topic, one) for one in trouble.subjects]
        send_notice(run, Notice(trouble.message(run.monitor), records), now)
    return "\n".join(lines)
