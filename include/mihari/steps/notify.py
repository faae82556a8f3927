"""Notify: note what a channel is owed, send it, and only then record it."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import Enum

from mihari.alerts.channels import Receipt
from mihari.alerts.digest import MessageWriter
from mihari.alerts.dispatch import Dispatcher, Notice
from mihari.alerts.pending import PendingNotifications, last_of
from mihari.alerts.receivers import Receiver, list_receivers
from mihari.config.channels import CHANNELS
from mihari.core.days import RECENT_DAYS, last_complete_day, recent
from mihari.errors import MihariError, UnavailableError
from mihari.steps.run import Run
from mihari.store.deliveries import DeliveryRecord, NotificationState
from mihari.store.results import Results, open_results

log = logging.getLogger(__name__)

_UNLESS = "unless run with --announce or the DAG's parameter 'announce'"


class Outcome(Enum):
    sent = "the channel accepted the message"
    outbox = "the monitor has no channel, so the message was written to the outbox"
    not_configured = "the monitor does not use this channel"
    backfill = f"backfills send nothing, {_UNLESS}"
    left_pending = f"the next daily run sends what is new: backfills send nothing, {_UNLESS}"
    too_old = f"days before the last {RECENT_DAYS} send nothing, {_UNLESS}"
    no_findings = "no alert leads, and no incident that was announced has changed"
    silenced = "the findings are silenced, or came from a backfill"
    already_delivered = "the channel has heard of these incidents, and nothing has changed"
    undeliverable = "the channel did not take the message"


@dataclass(frozen=True)
class NotifyResult:
    channel: str
    outcome: Outcome
    receipts: Sequence[Receipt] = ()

    def __str__(self) -> str:
        files = "".join(f": {receipt.file}" for receipt in self.receipts if receipt.file)
        return f"{self.channel}: {self.outcome.name} ({self.outcome.value}){files}"


def notify(run: Run, channel: str, now: datetime) -> NotifyResult:
    """Send each receiver of a channel what it is owed, by this run or by earlier ones."""
    receivers = list(list_receivers(run.monitor, channel))
    if not receivers:
        return _logged(run, NotifyResult(channel, Outcome.not_configured))
    results = open_results(run.settings)
    states = {state for one in receivers for state in _note(run, results, one, now)}
    if run.is_silent:
        outcome = Outcome.left_pending if "owed" in states else Outcome.backfill
        return _logged(run, NotifyResult(channel, outcome))

    receipts: list[Receipt] = []
    errors = []
    dispatchers = [_dispatcher(run, receiver, now) for receiver in receivers]
    # Notices come last, since giving up on a recipient adds one.
    for sending in (
        *(_send_pending(run, results, one) for one in dispatchers),
        *(one.send_copies() for one in dispatchers),
        *(one.send_notices() for one in dispatchers),
    ):
        try:
            receipts += sending
        except MihariError as error:
            log.error("%s", error)
            errors.append(error)
    if errors:
        # If a retry may help any of the receivers, ask for one.
        raise max(errors, key=lambda error: isinstance(error, UnavailableError))
    if not receipts and not run.announce and not run.is_live(now):
        return _logged(run, NotifyResult(channel, Outcome.too_old))
    return _logged(run, _result(channel, receipts, states))


def notify_failure(
    run: Run, problems: Mapping[str, str | None], now: datetime
) -> list[NotifyResult]:
    """Say once for the run which tasks failed, each with its problem if that is known."""
    dag_run = None if run.in_process else run.id
    message = MessageWriter(run.monitor, run.settings).failure(problems, run.days, dag_run)
    records = [DeliveryRecord(run.days.last, "failure", f"{run.id} {task}") for task in problems]
    return send_notice(run, Notice(message, records), now)


def notify_late(
    run: Run, why: str, now: datetime, linked: bool = True, subject: str | None = None
) -> list[NotifyResult]:
    """Say once for each reason that the run or its data is late. `why` is shown as it is.

    Only a run of the daily DAG can be `linked` to. Reasons of one `subject` count as one.
    """
    dag_run = run.id if linked and not run.in_process else None
    message = MessageWriter(run.monitor, run.settings).late(why, run.days, dag_run)
    records = [DeliveryRecord(run.days.last, "late", subject or why[:200])]
    return send_notice(run, Notice(message, records), now)


def notify_labels_away(run: Run, problem: str, now: datetime) -> list[NotifyResult]:
    """Say once for the day that the table of labels could not be read."""
    message = MessageWriter(run.monitor, run.settings).labels_away(problem, run.days)
    return send_notice(run, Notice(message, [DeliveryRecord(run.days.last, "labels_away")]), now)


def send_notice(run: Run, notice: Notice, now: datetime) -> list[NotifyResult]:
    """Tell those who hear of the pipeline, once. What a channel refuses, later runs send.

    It never raises, as a channel or the results store may be the very trouble.
    """
    return [_logged(run, _send_notice(run, channel, notice, now)) for channel in CHANNELS]


def _note(run: Run, results: Results, receiver: Receiver, now: datetime) -> set[NotificationState]:
    zone = run.monitor.timezone
    own = last_of(run.days) if run.announce else recent(run.days, now, zone)
    with results.deliveries(run.monitor.name, receiver.name).lock() as connection:
        pending = PendingNotifications(results, connection, receiver, last_complete_day(now, zone))
        return pending.note(None if run.is_silent else own, run.announce)


def _send_pending(run: Run, results: Results, dispatcher: Dispatcher) -> Iterator[Receipt]:
    """Send each message in its own transaction, so that a failure takes back no earlier one."""
    receiver = dispatcher.receiver
    is_current = run.announce or run.is_live(dispatcher.now)
    day = run.days.last if is_current else last_complete_day(dispatcher.now, run.monitor.timezone)
    writer = MessageWriter(run.monitor, run.settings)
    while True:
        with dispatcher.deliveries.lock() as connection:
            pending = PendingNotifications(results, connection, receiver, day)
            if not (drafts := pending.drafts()):
                pending.settle()
                return
            draft = drafts[0]
            message = writer.digest(draft.updates, draft.gaps, receiver.route is None)
            if receiver.shows_charts:
                # Matplotlib is slow to import, and most tasks that send anything draw nothing.
                from mihari.reports.message_charts import add_charts

                message = add_charts(message, connection, run.monitor, day)
            notice = Notice(message, draft.records(run.monitor))
            receipt = dispatcher.deliver(connection, notice, draft.thread)
            pending.settle(draft.settles)
        receiver.attach_charts(message, run.connections, receipt)
        yield receipt


def _send_notice(run: Run, channel: str, notice: Notice, now: datetime) -> NotifyResult:
    receivers = [one for one in list_receivers(run.monitor, channel) if one.hears_pipeline]
    if not receivers:
        return NotifyResult(channel, Outcome.not_configured)
    if run.is_silent or recent(run.days, now, run.monitor.timezone) is None:
        return NotifyResult(channel, Outcome.backfill if run.is_silent else Outcome.too_old)
    [receiver] = receivers
    dispatcher = _dispatcher(run, receiver, now)
    try:
        return _result(channel, _queue_and_send(dispatcher, notice), {"settled"})
    except MihariError as error:
        log.error("%s", error)
        return NotifyResult(channel, Outcome.undeliverable)


def _queue_and_send(dispatcher: Dispatcher, notice: Notice) -> list[Receipt]:
    try:
        dispatcher.queue(notice)
    except MihariError as error:
        log.warning("Sending without the delivery log: %s", error)
        return [dispatcher.send_or_keep(notice)]
    return list(dispatcher.send_notices())


def _dispatcher(run: Run, receiver: Receiver, now: datetime) -> Dispatcher:
    return Dispatcher(receiver, run.settings, run.connections, run.id, now)


def _result(channel: str, receipts: list[Receipt], states: set[NotificationState]) -> NotifyResult:
    if receipts:
        only_files = all(receipt.file for receipt in receipts)
        return NotifyResult(channel, Outcome.outbox if only_files else Outcome.sent, receipts)
    if not states:
        return NotifyResult(channel, Outcome.no_findings)
    return NotifyResult(
        channel, Outcome.silenced if states == {"passed"} else Outcome.already_delivered
    )


def _logged(run: Run, result: NotifyResult) -> NotifyResult:
    log.info("%s, %s, %s", run.monitor.name, run.days, result)
    return result
