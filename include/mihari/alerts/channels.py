"""Sending by a way, and checking that each is open."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from mihari.alerts import mail, outbox, slack
from mihari.alerts.message import Message
from mihari.alerts.routes import Way, ways
from mihari.config.channels import CHANNELS, EmailChannel, SlackChannel
from mihari.config.monitor import Monitor
from mihari.connections import Connections
from mihari.errors import MihariError

log = logging.getLogger(__name__)


class Receipt(NamedTuple):
    message: Message
    posted: slack.Posted | None = None
    file: Path | None = None


def deliver(
    message: Message,
    way: Way,
    connections: Connections,
    outbox_folder: Path,
    now: datetime,
    thread: str | None = None,
) -> Receipt:
    with _naming(way):
        if isinstance(way.target, SlackChannel):
            return Receipt(message, posted=slack.send(message, way.target, connections, thread))
        if isinstance(way.target, EmailChannel):
            mail.send(message, way.target, connections, now)
            return Receipt(message)
        return Receipt(message, file=outbox.write(message, way.channel, outbox_folder, now))


def attach_charts(receipt: Receipt, way: Way, connections: Connections) -> None:
    """Slack takes charts after their message. They are not worth sending that again for."""
    if receipt.posted and isinstance(way.target, SlackChannel):
        try:
            slack.upload_charts(receipt.message, way.target, connections, receipt.posted)
        except MihariError as error:
            log.warning("The message went to %s without its charts: %s", way.name, error)


def check_channels(monitor: Monitor, connections: Connections) -> list[str]:
    """One line for each way, saying what was checked. Sends nothing."""
    lines = []
    for way in (way for channel in CHANNELS for way in ways(monitor, channel)):
        with _naming(way):
            if isinstance(way.target, SlackChannel):
                lines.append(f"{way.name}: {slack.check(way.target, connections)}")
            elif way.target:
                lines.append(f"{way.name}: {mail.check(way.target, connections)}")
    return lines or ["no channel: messages go to the outbox"]


@contextmanager
def _naming(way: Way) -> Iterator[None]:
    try:
        yield
    except MihariError as error:
        raise type(error)(f"monitor {way.monitor.name!r}, {way.name}: {error}") from None
