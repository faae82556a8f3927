"""Publish the plan: store a run's pacing or stock, and tell each receiver what is new of it."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime

from sqlalchemy import Connection

from mihari.alerts.dispatch import Dispatcher, Notice
from mihari.alerts.plan_notices import TOLD_PACES, PlanNotices, as_alert
from mihari.alerts.receivers import Receiver, list_receivers
from mihari.config.channels import CHANNELS
from mihari.core.text import counted
from mihari.errors import MihariError, UnavailableError
from mihari.incidents.silence import is_silenced
from mihari.planning.pacing import Pace
from mihari.planning.plans import Row
from mihari.planning.stock import LISTED, Cover
from mihari.steps.plan import plan_frames
from mihari.steps.run import Run
from mihari.store.deliveries import DeliveryRecord
from mihari.store.plans import PlanTable, replace_plan
from mihari.store.results import open_results

log = logging.getLogger(__name__)

# Lists what a receiver is still owed, going by its delivery log. It is called under its lock.
Drafter = Callable[[Dispatcher, Connection], Iterable[Notice]]


def publish_plan(run: Run, now: datetime) -> str:
    """Replace the run's days, and send the news of the last. Return a line for the operator."""
    monitor = run.monitor
    row = Pace if monitor.plan == "pacing" else Cover
    database = open_results(run.settings).database
    written = replace_plan(database, monitor.name, row, run.days, plan_frames(run.job))
    log.info("Wrote %d rows of %s for %s to %s", written, monitor.plan, run.days, database)
    if not may_send(run, now):
        return ""
    writer = PlanNotices(monitor, run.settings)
    if row is Pace:
        draft = _drafter(run, Pace, TOLD_PACES, writer, writer.pacing)
    else:
        draft = _drafter(run, Cover, LISTED, writer, writer.stock)
    receivers = [one for name in CHANNELS for one in list_receivers(monitor, name)]
    sent = send_drafts(run, [(one, draft) for one in receivers if one.hears_findings], now)
    return f"{monitor.plan}: sent {counted(sent, 'message')}" if sent else ""


def may_send(run: Run, now: datetime) -> bool:
    """Tell whether a run is to speak of its last day. Backfills and old days are silent."""
    return run.announce or run.is_live(now)


def send_drafts(run: Run, drafters: Iterable[tuple[Receiver, Drafter]], now: datetime) -> int:
    """Send each receiver what it is owed, and count the messages. A failure holds up no other."""
    sent = 0
    errors = []
    for receiver, draft in drafters:
        dispatcher = Dispatcher(receiver, run.settings, run.connections, run.id, now)
        try:
            sent += sum(1 for _ in _deliver(dispatcher, draft))
            sent += len(list(dispatcher.send_copies()))
        except MihariError as error:
            log.error("%s", error)
            errors.append(error)
    if errors:
        # If a retry may help any of the receivers, ask for one.
        raise max(errors, key=lambda error: isinstance(error, UnavailableError))
    return sent


def _deliver(dispatcher: Dispatcher, draft: Drafter) -> Iterator[Notice]:
    """Send each message in its own transaction, so that a failure takes back no earlier one."""
    while True:
        with dispatcher.deliveries.lock() as connection:
            if (notice := next(iter(draft(dispatcher, connection)), None)) is None:
                return
            dispatcher.deliver(connection, notice)
        yield notice


def _drafter(
    run: Run,
    row: type[Row],
    statuses: Sequence[str],
    writer: PlanNotices,
    write: Callable[[Sequence[Row], Iterable[DeliveryRecord]], Iterable[Notice]],
) -> Drafter:
    """Read the last day's rows that are not silenced. A day that a later one overtook has none."""
    results = open_results(run.settings)
    day = run.days.last
    silences = results.silences(run.monitor.name).all()
    with results.database.reading() as connection:
        table = PlanTable(connection, run.monitor.name, row)
        rows = table.on(day, statuses) if run.announce or table.latest_day() == day else []
    alerts = [(one, as_alert(one)) for one in rows]
    alerts = [(one, alert) for one, alert in alerts if not is_silenced(alert, silences)]

    def draft(dispatcher: Dispatcher, connection: Connection) -> Iterable[Notice]:
        own = [one for one, alert in alerts if dispatcher.receiver.takes(alert)]
        return write(own, dispatcher.deliveries.since(connection, writer.remembered_from(day)))

    return draft
