"""Send one receiver's messages, and keep for another try whatever did not arrive."""

import hashlib
import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import NamedTuple

from pydantic import TypeAdapter
from sqlalchemy import Connection

from mihari.alerts.channels import Receipt
from mihari.alerts.digest import MessageWriter
from mihari.alerts.message import Message
from mihari.alerts.receivers import Receiver, pipeline_receivers
from mihari.config.settings import Settings
from mihari.core.connections import Connections
from mihari.errors import MihariError, UnavailableError
from mihari.store.deliveries import DeliveryLog, DeliveryRecord
from mihari.store.objects import Objects, open_objects
from mihari.store.results import open_results
from mihari.store.unsent_messages import Retry, RetryQueue

log = logging.getLogger(__name__)

# How long a recipient whom the mail server defers is tried. Mail servers give up after five days.
RECIPIENT_PATIENCE = timedelta(days=7)


class Notice(NamedTuple):
    """A finished message, and what the delivery log is to hold once it has been sent."""

    message: Message
    records: Sequence[DeliveryRecord] = ()


_STORED = TypeAdapter(Notice)


@dataclass(frozen=True)
class Dispatcher:
    """Sends to one receiver, for one run at one moment."""

    receiver: Receiver
    settings: Settings
    connections: Connections
    run_id: str
    now: datetime

    @cached_property
    def deliveries(self) -> DeliveryLog:
        return open_results(self.settings).deliveries(
            self.receiver.monitor.name, self.receiver.name
        )

    def send(self, message: Message, thread: str | None = None) -> Receipt:
        """Send a message, and record nothing."""
        receipt = self.receiver.send(
            message, self.connections, self.settings.outbox, self.now, thread
        )
        log.info("To %s: %s", self.receiver.name, message.as_text(shown=5).rstrip())
        return receipt

    def deliver(self, connection: Connection, notice: Notice, thread: str | None = None) -> Receipt:
        """Send a message and record it, with a copy for each recipient who did not get it."""
        receipt = self.send(notice.message, thread)
        records = [one._replace(thread=receipt.thread) for one in notice.records]
        self.deliveries.record(connection, records, self.run_id, self.now)
        # A report of a lost message that is lost in its turn must not breed more.
        if any(one.topic != "given_up" for one in records):
            findings = tuple(replace(one, chart=None) for one in notice.message.findings)
            copy = Notice(replace(notice.message, findings=findings))
            for recipient in receipt.deferred:
                self._queue(connection).add(self._retry(copy, recipient, self.now))
            # One who was refused for good is given up at once.
            for recipient in receipt.refused:
                expired = self.now - RECIPIENT_PATIENCE
                self._queue(connection).add(self._retry(copy, recipient, expired))
        return receipt

    def queue(self, notice: Notice) -> None:
        """Keep a notice until it is sent, unless the same has been sent or is waiting."""
        with self.deliveries.lock() as connection:
            sent = self.deliveries.on(connection, notice.records[0].day)
            if not set(notice.records) <= {one._replace(thread=None) for one in sent}:
                self._queue(connection).add(self._retry(notice, None, self.now))

    def send_or_keep(self, notice: Notice) -> Receipt:
        """Send a notice while the results store is away. If it is refused, keep it as an object."""
        retry = self._retry(notice, None, self.now)
        try:
            return self.send(notice.message)
        except MihariError:
            self._objects.put(self._folder + retry.key, retry.content.encode())
            raise

    def send_notices(self) -> Iterator[Receipt]:
        """Send the notices that are waiting. Several go as one message, which dates each."""
        self._queue_kept()
        with self.deliveries.lock() as connection:
            queue = self._queue(connection)
            if not (waiting := [one for one in queue.all() if one.recipient is None]):
                return
            notices = [_STORED.validate_json(one.content) for one in waiting]
            messages = [one.message for one in notices]
            message = self._writer.delayed(messages) if messages[1:] else messages[0]
            records = [record for one in notices for record in one.records]
            receipt = self.deliver(connection, Notice(message, records))
            queue.remove(waiting)
        yield receipt

    def send_copies(self) -> Iterator[Receipt]:
        """Try each recipient who missed a message. Raise if any is still deferred."""
        with self.deliveries.lock() as connection:
            waiting = [one for one in self._queue(connection).all() if one.recipient]
        deferred: set[str] = set()
        for retry in waiting:
            recipient = str(retry.recipient)
            if self.now - retry.queued_at >= RECIPIENT_PATIENCE:
                self._give_up(retry)
            elif recipient not in deferred:
                try:
                    yield from self._send_copy(retry)
                except MihariError as error:
                    log.warning("%s", error)
                    deferred.add(recipient)
        if deferred:
            raise UnavailableError(
                f"monitor {self.receiver.monitor.name!r}, {self.receiver.name}: a message has not "
                f"reached {', '.join(sorted(deferred))} yet, and will be tried again"
            )

    def _queue_kept(self) -> None:
        try:
            for entry in self._objects.list(self._folder):
                if content := self._objects.get(entry.key):
                    self.queue(_STORED.validate_json(content))
                self._objects.delete(entry.key)
        except MihariError as error:
            # The object store may be the very trouble that a waiting notice tells of.
            log.warning("Could not look for notices that were kept: %s", error)

    def _send_copy(self, retry: Retry) -> list[Receipt]:
        with self.deliveries.lock() as connection:
            queue = self._queue(connection)
            receiver = self.receiver.only_to(str(retry.recipient))
            receipts = []
            # Another run may have sent it meanwhile, or the recipient may have been removed.
            if receiver and retry in queue.all():
                message = _STORED.validate_json(retry.content).message
                receipts.append(replace(self, receiver=receiver).send(message))
            queue.remove([retry])
        return receipts

    def _give_up(self, retry: Retry) -> None:
        """Queue a report for those who hear of the pipeline, and only then drop the copy."""
        lost = _STORED.validate_json(retry.content).message
        day = self.now.astimezone(self.receiver.monitor.timezone).date()
        report = Notice(
            self._writer.given_up(lost, str(retry.recipient)),
            [DeliveryRecord(day, "given_up", f"{retry.recipient}: {lost.headline}")],
        )
        log.error("%s", " ".join(report.message.notes))
        for receiver in pipeline_receivers(self.receiver.monitor):
            replace(self, receiver=receiver).queue(report)
        with self.deliveries.lock() as connection:
            self._queue(connection).remove([retry])

    def _retry(self, notice: Notice, recipient: str | None, queued_at: datetime) -> Retry:
        identity = repr([recipient, list(notice.records) or notice.message])
        key = hashlib.sha256(identity.encode()).hexdigest()
        return Retry(key, recipient, _STORED.dump_json(notice).decode(), queued_at)

    def _queue(self, connection: Connection) -> RetryQueue:
        return RetryQueue(connection, self.receiver.monitor.name, self.receiver.name)

    @cached_property
    def _objects(self) -> Objects:
        return open_objects(self.settings.objects_url)

    @property
    def _folder(self) -> str:
        return f"notices/{self.receiver.monitor.name}/{self.receiver.name}/"

    @property
    def _writer(self) -> MessageWriter:
        return MessageWriter(self.receiver.monitor, self.settings)
