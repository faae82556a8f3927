"""Which way a monitor's messages take, and whether that way is open."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from mihari.alerts import mail, outbox, slack
from mihari.alerts.message import Message
from mihari.config.monitor import Monitor
from mihari.connections import Connections
from mihari.errors import MihariError


def route(monitor: Monitor, channel: str) -> str | None:
    """The channel's name in the delivery log, or None if the monitor does not use it.

    The outbox has names of its own, so that a channel set up later is still owed the message.
    """
    configured = {"slack": monitor.slack, "email": monitor.email}
    if configured[channel]:
        return channel
    return None if any(configured.values()) else f"outbox_{channel}"


def deliver(
    message: Message,
    monitor: Monitor,
    channel: str,
    connections: Connections,
    outbox_folder: Path,
    now: datetime,
) -> Path | None:
    """Send on a channel that has a route. Returns the file, if that route is the outbox."""
    with _naming(monitor, channel):
        if channel == "slack" and monitor.slack:
            slack.send(message, monitor.slack, connections)
        elif channel == "email" and monitor.email:
            mail.send(message, monitor.email, connections, now)
        else:
            return outbox.write(message, channel, outbox_folder, now)
    return None


def check_channels(monitor: Monitor, connections: Connections) -> list[str]:
    """One line for each channel, saying what was checked. Sends nothing.

    Email logs in to its server. A webhook can only be tried by posting, so Slack is not contacted.
    """
    lines = []
    if monitor.slack:
        with _naming(monitor, "slack"):
            slack.open_webhook(monitor.slack, connections)
        lines.append(f"Slack: {monitor.slack.connection!r} holds a webhook's URL (not contacted)")
    if email := monitor.email:
        with _naming(monitor, "email"), connections.mail_server(email.connection) as server:
            sender = mail.sender_of(email, server)
        lines.append(f"email: the server answers; from {sender} to {', '.join(email.to)}")
    return lines or ["no channel: messages go to the outbox"]


@contextmanager
def _naming(monitor: Monitor, channel: str) -> Iterator[None]:
    try:
        yield
    except MihariError as error:
        raise type(error)(f"monitor {monitor.name!r}, {channel}: {error}") from None
