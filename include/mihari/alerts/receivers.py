"""Receivers: each is one channel of the monitor itself, of a route, or of `alerts.pipeline`."""

import hashlib
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from mihari.alerts.channels import Channel, Receipt, channel_named
from mihari.alerts.message import Message
from mihari.config.channels import CHANNELS, Route
from mihari.config.monitor import Monitor
from mihari.config.planning import WeeklySummary
from mihari.config.section import Section
from mihari.core.connections import Connections
from mihari.core.groups import is_total
from mihari.core.patterns import in_group, matches
from mihari.errors import MihariError
from mihari.incidents.alert import Alert, severity
from mihari.store.objects import FolderObjects

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Receiver:
    monitor: Monitor
    channel: Channel[Any]
    # Its name in the delivery log.
    name: str
    # The channel's section of the monitor file. None for the outbox.
    config: Section | None
    hears_pipeline: bool = False
    hears_findings: bool = True
    route: Route | None = None

    @property
    def has_threads(self) -> bool:
        return self.config is not None and self.channel.has_threads(self.config)

    @property
    def shows_charts(self) -> bool:
        return self.channel.shows_charts(self.config)

    def takes(self, alert: Alert) -> bool:
        """Tell whether this receiver is to hear of an alert."""
        if self.route:
            return self._fits(self.route, alert)
        elsewhere = (r.exclusive and self._fits(r, alert) for r in self.monitor.alerts.routes)
        return self.hears_findings and not any(elsewhere)

    def only_to(self, recipient: str) -> "Receiver | None":
        """Narrow it to one of its recipients, or return None if it has no such recipient."""
        config = self.channel.only_to(self.config, recipient)
        return replace(self, config=config) if config else None

    def send(
        self,
        message: Message,
        connections: Connections,
        outbox: Path,
        now: datetime,
        thread: str | None = None,
    ) -> Receipt:
        """Send a message, or write it to the outbox."""
        with self._naming_errors():
            if self.config is None:
                return Receipt(file=self._write(message, outbox, now))
            return self.channel.send(message, self.config, connections, now, thread)

    def attach_charts(self, message: Message, connections: Connections, receipt: Receipt) -> None:
        """Add charts to a message that was sent. They are not worth sending it again for."""
        if self.config and self.channel.attach_charts:
            try:
                self.channel.attach_charts(message, self.config, connections, receipt)
            except MihariError as error:
                log.warning("The message went to %s without its charts: %s", self.name, error)

    def check(self, connections: Connections) -> str:
        """Try the connection without sending, and say what was checked."""
        with self._naming_errors():
            return f"{self.name}: {self.channel.check(self.config, connections)}"

    def _fits(self, route: Route, alert: Alert) -> bool:
        if route.severity not in ("warning", severity(alert, self.monitor)):
            return False
        if route.group and not in_group(route.group, alert.groups):
            return False
        # A total tells of all its series, so only a route that takes them all may have it.
        return (
            "*" in route.series
            if is_total(alert.series)
            else matches(route.series, alert.series, alert.name)
        )

    def _write(self, message: Message, outbox: Path, now: datetime) -> Path:
        assert self.channel.as_file is not None
        ending, content = self.channel.as_file(message, now)
        # Named after its content, so that a later message about the same day does not replace it.
        digest = hashlib.sha256(repr(message).encode()).hexdigest()[:6]
        stem = re.sub(r"[^\w-]+", "_", f"{message.title} {digest}")
        FolderObjects(outbox).put(f"{stem}.{ending}", content)
        return outbox / f"{stem}.{ending}"

    @contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except MihariError as error:
            raise type(error)(f"monitor {self.monitor.name!r}, {self.name}: {error}") from None


def list_receivers(monitor: Monitor, name: str) -> Iterator[Receiver]:
    """List a channel's receivers: the monitor's own or the outbox, its routes', its pipeline's.

    The outbox has names of its own, so that a channel set up later still gets the message.
    """
    receiver = partial(Receiver, monitor, channel_named(name))
    pipeline = monitor.alerts.pipeline
    if config := getattr(monitor, name):
        yield receiver(name, config, hears_pipeline=not pipeline)
    elif not monitor.has_channel and channel_named(name).as_file:
        yield receiver(f"outbox_{name}", None, hears_pipeline=not pipeline)
    for route in monitor.alerts.routes:
        if config := getattr(route, name):
            yield receiver(f"{name}:{route.name}", config, route=route)
    if pipeline and (config := getattr(pipeline, name)):
        yield receiver(f"{name}:pipeline", config, hears_pipeline=True, hears_findings=False)


def pipeline_receivers(monitor: Monitor) -> list[Receiver]:
    """List the receivers of every channel that hear of trouble with the pipeline."""
    return [one for name in CHANNELS for one in list_receivers(monitor, name) if one.hears_pipeline]


def summary_receivers(monitor: Monitor, summary: WeeklySummary) -> list[Receiver]:
    """List a summary's own channels, or without any the monitor's."""
    if not summary.has_channel:
        every = (one for name in CHANNELS for one in list_receivers(monitor, name))
        return [one for one in every if one.hears_findings and not one.route]
    return [
        Receiver(monitor, channel_named(name), f"{name}:summary:{summary.name}", config)
        for name in CHANNELS
        if (config := getattr(summary, name))
    ]


def configured_receivers(monitor: Monitor) -> list[Receiver]:
    """List the receivers of every channel and summary, without the outbox."""
    found = [one for name in CHANNELS for one in list_receivers(monitor, name) if one.config]
    addressed = (summary for summary in monitor.summaries if summary.has_channel)
    return found + [one for summary in addressed for one in summary_receivers(monitor, summary)]
