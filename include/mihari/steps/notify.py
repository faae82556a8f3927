"""Notify: note what a channel is owed, send it, and only then record it."""

import logging
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from enum import Enum

from mihari.alerts.channels import Receipt, attach_charts, deliver
from mihari.alerts.digest import Writer
from mihari.alerts.message import Message
from mihari.alerts.news import RECENT_DAYS, last_of, recent
from mihari.alerts.owed import Owed
from mihari.alerts.routes import Way, ways
from mihari.config.channels import CHANNELS
from mihari.days import DayRange
from mihari.errors import MihariError, UnavailableError
from mihari.steps.charts import Charts
from mihari.steps.run import Run
from mihari.store.deliveries import Told
from mihari.store.news import Standing
from mihari.store.results import Results, open_results

log = logging.getLogger(__name__)

_UNLESS = "unless run with --announce or the DAG's parameter 'announce'"


class Reason(Enum):
    sent = "the channel accepted the message"
    outbox = "the monitor has no channel, so the message was written to the outbox"
    not_configured = "the monitor does not use this channel"
    backfill = f"backfills send nothing, {_UNLESS}"
    too_old = f"days before the last {RECENT_DAYS} send nothing, {_UNLESS}"
    no_findings = "no alert leads, and no incident that was announced has changed"
    silenced = "the findings are silenced, or came from a backfill"
    already_delivered = "the channel has heard of these incidents, and nothing has changed"
    undeliverable = "the channel did not take the message"


@dataclass(frozen=True)
class Decision:
    channel: str
    reason: Reason
    receipts: Sequence[Receipt] = ()

    def __str__(self) -> str:
        files = "".join(f": {receipt.file}" for receipt in self.receipts if receipt.file)
        return f"{self.channel}: {self.reason.name} ({self.reason.value}){files}"


def notify(
    run: Run, channel: str, now: datetime, backfill: bool, announce: bool = False
) -> Decision:
    """Tell "slack" or "email", by each of its ways, what it is owed by this run or earlier ones.

    To `announce` is to treat the run's own last days as news, however old they are.
    """
    open_ways = list(ways(run.monitor, channel))
    days = last_of(run.days) if announce else recent(run.days, now, run.monitor.timezone)
    backfill = backfill and not announce
    if not open_ways or days is None:
        return _logged(run, _silent(channel, open_ways, backfill))
    results, standings = open_results(run.settings), set[Standing]()
    for way in open_ways:
        with results.deliveries(run.monitor.name, way.name).turn() as connection:
            standings.update(Owed(results, connection, way, days).note(backfill, announce).values())
    if backfill:
        return _logged(run, Decision(channel, Reason.backfill))
    receipts, errors, charts = list[Receipt](), list[MihariError](), Charts(run, results)
    for way in open_ways:
        try:
            receipts += _send_owed(run, results, way, days, charts, now)
        except MihariError as error:
            log.error("%s", error)
            errors.append(error)
    if errors:
        # If a retry may help any of the ways, ask for one.
        raise max(errors, key=lambda error: isinstance(error, UnavailableError))
    return _logged(run, _outcome(channel, receipts, standings))


def notify_failure(
    run: Run, failed_task_ids: Collection[str], now: datetime, backfill: bool
) -> list[Decision]:
    """Say once for the run that these tasks failed. A mapping gives each task's problem too."""
    problems: dict[str, str | None] = dict.fromkeys(failed_task_ids)
    if isinstance(failed_task_ids, Mapping):
        problems.update(failed_task_ids)
    message = Writer(run.monitor, run.settings).failure(problems, run.days, run.id)
    told = [Told(run.days.last, "failure", f"{run.id} {task}") for task in problems]
    return [_logged(run, _trouble(run, c, message, told, now, backfill)) for c in CHANNELS]


def notify_late(
    run: Run, why: str, now: datetime, backfill: bool, linked: bool = True
) -> list[Decision]:
    """Say once for each reason that the run or its data is late. `why` is shown as it is.

    Only a run of the daily DAG can be `linked` to.
    """
    message = Writer(run.monitor, run.settings).late(why, run.days, run.id if linked else None)
    told = [Told(run.days.last, "late", why[:200])]
    return [_logged(run, _trouble(run, c, message, told, now, backfill)) for c in CHANNELS]


def _send_owed(
    run: Run, results: Results, way: Way, days: DayRange, charts: Charts, now: datetime
) -> Iterator[Receipt]:
    """Each message has its own transaction, so a failure takes back none that went before."""
    deliveries = results.deliveries(run.monitor.name, way.name)
    while True:
        with deliveries.turn() as connection:
            owed = Owed(results, connection, way, days)
            if not (drafts := owed.drafts()):
                owed.settle()
                return
            draft = drafts[0]
            message = Writer(run.monitor, run.settings).digest(draft.updates, draft.gaps)
            if way.shows_charts:
                message = charts.added_to(message)
            receipt = _send(run, way, message, now, draft.thread)
            thread = receipt.posted.thread if receipt.posted else None
            told = [one._replace(thread=thread) for one in draft.told(run.monitor)]
            deliveries.record(connection, told, run.id, now)
            owed.settle(draft.settles)
        attach_charts(receipt, way, run.connections)
        yield receipt


def _trouble(
    run: Run, channel: str, message: Message, told: list[Told], now: datetime, backfill: bool
) -> Decision:
    """A channel or the results store may be the very thing that failed, so neither raises."""
    open_ways = [way for way in ways(run.monitor, channel) if way.hears_pipeline]
    if not open_ways or backfill or recent(run.days, now, run.monitor.timezone) is None:
        return _silent(channel, open_ways, backfill)
    [way], receipts = open_ways, []
    try:
        with ExitStack() as stack:
            try:
                deliveries = open_results(run.settings).deliveries(run.monitor.name, way.name)
                connection = stack.enter_context(deliveries.turn())
            except MihariError as error:
                log.warning("Sending without the delivery log: %s", error)
                return _outcome(channel, [_send(run, way, message, now)], set())
            if set(told) <= set(deliveries.on(connection, run.days.last)):
                return Decision(channel, Reason.already_delivered)
            receipts.append(_send(run, way, message, now))
            deliveries.record(connection, told, run.id, now)
    except MihariError as error:
        log.error("%s", error)
    return (
        _outcome(channel, receipts, set()) if receipts else Decision(channel, Reason.undeliverable)
    )


def _send(
    run: Run, way: Way, message: Message, now: datetime, thread: str | None = None
) -> Receipt:
    receipt = deliver(message, way, run.connections, run.settings.outbox, now, thread)
    log.info("To %s: %s", way.name, message.as_text(shown=5).rstrip())
    return receipt


def _silent(channel: str, open_ways: list[Way], backfill: bool) -> Decision:
    if not open_ways:
        return Decision(channel, Reason.not_configured)
    return Decision(channel, Reason.backfill if backfill else Reason.too_old)


def _outcome(channel: str, receipts: list[Receipt], standings: set[Standing]) -> Decision:
    if receipts:
        filed = all(receipt.file for receipt in receipts)
        return Decision(channel, Reason.outbox if filed else Reason.sent, receipts)
    if not standings:
        return Decision(channel, Reason.no_findings)
    return Decision(
        channel, Reason.silenced if standings == {"passed"} else Reason.already_delivered
    )


def _logged(run: Run, decision: Decision) -> Decision:
    log.info("%s, %s, %s", run.monitor.name, run.days, decision)
    return decision
