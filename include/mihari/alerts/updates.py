"""What one channel should hear about one incident, given what it has heard."""

from collections.abc import Sequence
from dataclasses import dataclass

from mihari.config.monitor import Monitor
from mihari.incidents.alert import Alert, instant, is_rule, is_worse, severity
from mihari.incidents.incident import Incident
from mihari.store.deliveries import Told

_SHOWN = ("opened", "worsened", "reminder")


@dataclass(frozen=True)
class Update:
    # opened, listed, worsened, reminder, resolved, withdrawn or corrected
    topic: str
    incident: Incident
    # The alert to show. A note on how an incident ended has none.
    alert: Alert | None = None
    # What the channel last heard, for an incident that has been announced.
    before: Told | None = None
    thread: str | None = None

    def told(self, monitor: Monitor) -> list[Told]:
        incident, alert = self.incident, self.alert
        told = Told(incident.last_day, self.topic, incident.series, incident.id, incident.last)
        told = told._replace(first=incident.first, last=incident.last)
        if alert:
            told = told._replace(
                day=alert.day, time=alert.time, reason=alert.reason, loss=_loss(alert, monitor)
            )
        # A finding that is already over says so, and needs no further note.
        over = self.topic == "opened" and incident.state == "resolved"
        return [told, told._replace(topic="resolved")] if over else [told]


def update(
    incident: Incident, owed: Sequence[Alert], history: Sequence[Told], monitor: Monitor, seen: bool
) -> Update | None:
    """`owed` holds its leading alerts that the channel has not yet been weighed against.

    It is `seen` once someone has acknowledged it, or labelled it a false alarm.
    """
    said = [told for told in history if told.topic != "listed"]
    if not said:
        return Update("opened", incident, _worst(owed, monitor)) if owed and not seen else None
    standing = next(told for told in reversed(said) if told.topic != "corrected")
    if standing.topic == "resolved":
        owed = [alert for alert in owed if instant(alert.time) > instant(standing.last or "")]
    if owed and standing.topic not in _SHOWN:
        return Update("opened", incident, _worst(owed, monitor))
    topic, alert = _follow_up(incident, owed, said, standing.topic, monitor, seen)
    return Update(topic, incident, alert, said[-1], _thread(incident, said)) if topic else None


def _follow_up(
    incident: Incident,
    owed: Sequence[Alert],
    said: list[Told],
    standing: str,
    monitor: Monitor,
    seen: bool,
) -> tuple[str | None, Alert | None]:
    if standing == "withdrawn" or incident.lapsed:
        return None, None
    if incident.state != "open" and incident.state != standing:
        return incident.state, None
    shown = [told for told in said if told.topic in _SHOWN]
    if worse := [alert for alert in owed if _is_worse(alert, shown, monitor)]:
        return "worsened", _worst(worse, monitor)
    latest = max(owed, key=lambda alert: instant(alert.time), default=None)
    if latest and not seen and _is_due(latest, shown, monitor):
        return "reminder", latest
    first, last = instant(said[-1].first or ""), instant(said[-1].last or "")
    shortened = instant(incident.first) > first or instant(incident.last) < last
    return "corrected" if shortened else None, None


def _is_worse(alert: Alert, shown: list[Told], monitor: Monitor) -> bool:
    new_fault = alert.reason not in {told.reason for told in shown}
    if new_fault and severity(alert.reason, monitor) == "critical":
        return True
    # Within a day, each spell with the box off is news, unless the daily run has told of it.
    if alert.reason == "removed" and "T" in alert.time:
        return (str(alert.day), "removed") not in {(told.time, told.reason) for told in shown}
    if is_rule(alert.reason, monitor):
        alike = [told for told in shown if told.reason == alert.reason]
    else:
        alike = [told for told in shown if not is_rule(told.reason, monitor)]
    return is_worse(alert.reason, _loss(alert, monitor), (told.loss or 0 for told in alike))


def _loss(alert: Alert, monitor: Monitor) -> float:
    """A rule's stake may cover one period or many, so a rule is followed by its own figure."""
    return alert.gap if is_rule(alert.reason, monitor) else alert.loss


def _is_due(alert: Alert, shown: list[Told], monitor: Monitor) -> bool:
    """Counted in days judged, so a run that starts a minute early does not wait another day."""
    waited = (alert.day - max(told.day for told in shown)).days
    # Most campaigns that stop were meant to.
    return alert.reason != "stopped" and waited >= monitor.alerts.repeat_days


def _worst(alerts: Sequence[Alert], monitor: Monitor) -> Alert:
    def badness(alert: Alert) -> tuple[bool, float, float, str]:
        critical = severity(alert.reason, monitor) == "critical"
        return critical, alert.stake or 0, alert.score or 0, alert.time

    return max(alerts, key=badness)


def _thread(incident: Incident, said: list[Told]) -> str | None:
    """Its own latest announcement's, or else that of an incident that joined it."""
    opened = [told for told in said if told.topic == "opened"]
    return ([told for told in opened if told.incident == incident.id] or opened)[-1].thread
