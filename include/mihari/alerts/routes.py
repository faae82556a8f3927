"""The ways that a monitor's messages take."""

from collections.abc import Iterator
from dataclasses import dataclass

from mihari.config.channels import EmailChannel, Route, SlackChannel
from mihari.config.monitor import Monitor
from mihari.incidents.alert import Alert, severity
from mihari.incidents.silence import matches


@dataclass(frozen=True)
class Way:
    monitor: Monitor
    channel: str
    # Its name in the delivery log.
    name: str
    # None for the outbox.
    target: SlackChannel | EmailChannel | None
    hears_pipeline: bool = False
    hears_findings: bool = True
    route: Route | None = None

    @property
    def has_threads(self) -> bool:
        return isinstance(self.target, SlackChannel) and self.target.channel is not None

    @property
    def shows_charts(self) -> bool:
        return self.has_threads or self.channel == "email"

    def takes(self, alert: Alert) -> bool:
        if self.route:
            return self._fits(self.route, alert)
        elsewhere = (r.exclusive and self._fits(r, alert) for r in self.monitor.alerts.routes)
        return self.hears_findings and not any(elsewhere)

    def _fits(self, route: Route, alert: Alert) -> bool:
        severe = route.severity in ("warning", severity(alert.reason, self.monitor))
        return severe and matches(route.series, alert.series, alert.name)


def ways(monitor: Monitor, channel: str) -> Iterator[Way]:
    """For "slack" or "email": the monitor's own channel or the outbox, its routes, its pipeline's.

    The outbox has names of its own, so that a channel set up later is still owed the message.
    """
    pipeline = monitor.alerts.pipeline
    if target := getattr(monitor, channel):
        yield Way(monitor, channel, channel, target, hears_pipeline=not pipeline)
    elif not (monitor.slack or monitor.email):
        yield Way(monitor, channel, f"outbox_{channel}", None, hears_pipeline=not pipeline)
    for route in monitor.alerts.routes:
        if target := getattr(route, channel):
            yield Way(monitor, channel, f"{channel}:{route.name}", target, route=route)
    if pipeline and (target := getattr(pipeline, channel)):
        name = f"{channel}:pipeline"
        yield Way(monitor, channel, name, target, hears_pipeline=True, hears_findings=False)
