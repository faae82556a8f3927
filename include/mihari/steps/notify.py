"""Notify: decide what a channel is owed, send it as one message, and only then record it."""

import logging
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import Enum
from pathlib import Path

from mihari.alerts.channels import deliver, route
from mihari.alerts.message import Message
from mihari.alerts.news import RECENT_DAYS, message_of, news, recent
from mihari.alerts.wording import failure_message
from mihari.config.channels import CHANNELS
from mihari.errors import MihariError
from mihari.steps.run import Run
from mihari.store.deliveries import DeliveryLog, Told
from mihari.store.results import open_results

log = logging.getLogger(__name__)


class Reason(Enum):
    sent = "the channel accepted the message"
    outbox = "the monitor has no channel, so the message was written to the outbox"
    not_configured = "the monitor does not use this channel"
    backfill = "backfills send nothing"
    too_old = f"only the last {RECENT_DAYS} complete days are announced"
    no_findings = "there is nothing to tell"
    already_delivered = "the channel has had all of this before"
    undeliverable = "the channel did not take the message"


@dataclass(frozen=True)
class Decision:
    channel: str
    reason: Reason
    message: Message | None = None
    file: Path | None = None

    def __str__(self) -> str:
        place = f": {self.file}" if self.file else ""
        return f"{self.channel}: {self.reason.name} ({self.reason.value}){place}"


def notify(run: Run, channel: str, now: datetime, backfill: bool) -> Decision:
    """Tell "slack" or "email" what the run's published verdicts hold that it has not heard."""
    return _logged(run, _notify(run, channel, now, backfill))


def notify_failure(
    run: Run, failed_task_ids: Collection[str], now: datetime, backfill: bool
) -> list[Decision]:
    """Tell every channel that these tasks failed. A mapping gives each task's problem too.

    A channel or the results store may be the very thing that failed, so neither stops the rest.
    """
    problems = dict.fromkeys(failed_task_ids, "see the task's log")
    if isinstance(failed_task_ids, Mapping):
        problems.update(failed_task_ids)
    return [_logged(run, _notify_failure(run, c, problems, now, backfill)) for c in CHANNELS]


def _notify(run: Run, channel: str, now: datetime, backfill: bool) -> Decision:
    way, days = route(run.monitor, channel), recent(run.days, now, run.monitor.timezone)
    if way is None or backfill or days is None:
        return _silent(channel, way, backfill)
    if days != run.days:
        log.info("Days before %s are left out: %s", days.first, Reason.too_old.name)
    results = open_results(run.settings)
    verdicts = results.verdicts(run.monitor.name, days)
    log.info(
        "Read %d verdicts for %s, with %d alerts", len(verdicts), days, verdicts["alert"].sum()
    )
    if not (to_tell := news(verdicts)):
        return Decision(channel, Reason.no_findings)
    deliveries = results.deliveries(run.monitor.name, way)
    if not (untold := to_tell - deliveries.told(days)):
        return Decision(channel, Reason.already_delivered)
    decision = _send(run, channel, message_of(run.monitor.name, verdicts, untold), now)
    deliveries.record(untold, run.id, now)
    return decision


def _notify_failure(
    run: Run, channel: str, problems: Mapping[str, str], now: datetime, backfill: bool
) -> Decision:
    way = route(run.monitor, channel)
    if way is None or backfill or recent(run.days, now, run.monitor.timezone) is None:
        return _silent(channel, way, backfill)
    told = {Told(run.days.last, "failure", f"{run.id} {task}") for task in problems}
    deliveries: DeliveryLog | None = None
    try:
        deliveries = open_results(run.settings).deliveries(run.monitor.name, way)
        if told <= deliveries.told(run.days):
            return Decision(channel, Reason.already_delivered)
    except MihariError as error:
        log.warning("Sending without the delivery log: %s", error)
    decision = Decision(channel, Reason.undeliverable)
    try:
        decision = _send(run, channel, failure_message(run.monitor.name, problems, run.days), now)
        if deliveries:
            deliveries.record(told, run.id, now)
    except MihariError as error:
        log.error("%s", error)
    return decision


def _silent(channel: str, way: str | None, backfill: bool) -> Decision:
    if way is None:
        return Decision(channel, Reason.not_configured)
    return Decision(channel, Reason.backfill if backfill else Reason.too_old)


def _send(run: Run, channel: str, message: Message, now: datetime) -> Decision:
    file = deliver(message, run.monitor, channel, run.connections, run.settings.outbox, now)
    return Decision(channel, Reason.outbox if file else Reason.sent, message, file)


def _logged(run: Run, decision: Decision) -> Decision:
    log.info("%s, %s, %s", run.monitor.name, run.days, decision)
    if decision.message:
        log.info("%s", decision.message.as_text(shown=5).rstrip())
    return decision
