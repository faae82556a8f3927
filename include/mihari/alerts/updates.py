"""Choose what one receiver should hear about its incidents, given what it has heard. No I/O."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from functools import cached_property
from typing import cast

from mihari.config.monitor import Monitor
from mihari.core.groups import belongs_to, is_total
from mihari.incidents.alert import Alert, instant, is_rule, is_worse, severity
from mihari.incidents.incident import Incident
from mihari.incidents.returns import Return
from mihari.incidents.spans import rise_of
from mihari.kinds.spec import find_quantity, kind_of
from mihari.store.deliveries import DeliveryRecord

FINDING_TOPICS = ("opened", "worsened", "changed", "reminder")
# While a total's trouble goes on, one of its series is news at once only with this share of the
# daily loss. The others are told together, when this many days have passed since the total was.
_STANDS_OUT = 0.5
_SPREADING_DAYS = 3


@dataclass(frozen=True)
class Update:
    # One of FINDING_TOPICS, or listed, returned, resolved, withdrawn or corrected.
    topic: str
    incident: Incident
    # The alert to show. A note on how an incident ended has none.
    alert: Alert | None = None
    # What the receiver last heard, for an incident that has been announced.
    before: DeliveryRecord | None = None
    thread: str | None = None
    # The reason by which the receiver knows the incident.
    known_as: str | None = None
    # The reason by which it was announced, if that was another kind of trouble.
    began_as: str | None = None
    # Whether the incident is known to have been this kind of trouble from its start.
    unbroken: bool = False
    # For the topic `returned`: the earlier incident that its alert undoes.
    undoes: Return | None = None

    def records(self, monitor: Monitor) -> list[DeliveryRecord]:
        """Return what the delivery log is to hold once this has been sent."""
        incident = self.incident
        record = DeliveryRecord(
            day=incident.last_day,
            topic=self.topic,
            subject=incident.series,
            incident=incident.id,
            time=incident.last,
            first=incident.first,
            last=incident.last,
        )
        if alert := self.alert:
            loss = _loss(alert, monitor)
            record = record._replace(day=alert.day, time=alert.time, reason=alert.reason, loss=loss)
        # A finding that has already recovered says so, and needs no further note.
        over = self.topic == "opened" and incident.ending == "recovered"
        return [record, record._replace(topic="resolved")] if over else [record]


@dataclass(frozen=True)
class Situation:
    """What there is to tell one receiver, and what it has been told."""

    monitor: Monitor
    incidents: Sequence[Incident]
    # The alerts that it takes and nobody has silenced, and those of them that are still pending.
    alerts: Sequence[Alert]
    pending: Sequence[Alert]
    # By incident id, oldest first.
    history: Mapping[int, Sequence[DeliveryRecord]]
    # The ids of incidents that someone has acknowledged, or labelled a false alarm.
    seen: Collection[int] = ()
    # The alerts that only undo an earlier incident.
    returns: Mapping[Alert, Return] = field(default_factory=dict)

    def updates(self) -> list[tuple[Update, list[Alert]]]:
        """List the updates, each with the pending alerts that it settles."""
        news = [alert for alert in self.pending if self._is_news(alert)]
        pending = self.by_incident(alert for alert in news if alert not in self.returns)
        back = self.by_incident(alert for alert in news if alert in self.returns)
        found = []
        for incident in self.incidents:
            own = pending[incident.id]
            history = self.history.get(incident.id, [])
            if any(record.topic in FINDING_TOPICS for record in history):
                # An incident that has been told gets no note, so the move must be weighed here.
                own += back[incident.id]
            if own and all(self._only_sums_up(incident, alert) for alert in own):
                continue
            if one := update(incident, own, history, self.monitor, incident.id in self.seen):
                found.append((one, own))
            elif (undoing := back[incident.id]) and not (history or incident.closed_by):
                undoes = self.returns[undoing[-1]]
                # After a recovery, the note on that has said it.
                if undoes.settled.ending == "new_level":
                    found.append(
                        (Update("returned", incident, undoing[-1], undoes=undoes), undoing)
                    )
        updated = {one.incident.id for one, _ in found}
        for incident in self.incidents:
            if is_total(incident.series) and incident.id not in updated and pending[incident.id]:
                found = self._under_total(incident, pending[incident.id], found)
        updated = {one.incident.id for one, _ in found}
        found = [(one, own) for one, own in found if not self._total_reminds(one, updated)]
        # Notes that matter little wait for a message that is sent anyway.
        return found if any(self._is_worth_a_message(one) for one, _ in found) else []

    def lesser(self, day: date, covered: Collection[int]) -> list[Update]:
        """List the day's alerts that are too uncertain for a message, but worth a line in one."""
        alerts = (a for a in self.alerts if not a.leads and a.day == day and a.severity != "minor")
        by_incident = self.by_incident(a for a in alerts if a not in self.returns)
        return [
            Update("listed", one, max(by_incident[one.id], key=lambda alert: alert.score or 0))
            for one in self.incidents
            if by_incident[one.id] and one.id not in covered and one.id not in self.history
        ]

    def _is_worth_a_message(self, one: Update) -> bool:
        """Tell whether an update is more than the end of a minor incident or a total's part."""
        if one.topic != "resolved":
            return True
        return one.incident.severity != "minor" and not self._open_totals(one.incident)

    def _only_sums_up(self, total: Incident, alert: Alert) -> bool:
        """Tell whether a total was found late, when most of its stake had been told by series."""
        drivers = alert.named_drivers
        if not drivers or total.id in self.history:
            return False
        told = {
            record.subject
            for records in self.history.values()
            for record in records
            if record.topic in FINDING_TOPICS and record.day >= total.first_day
        }
        known = sum(one.stake for one in drivers if one.series in told)
        return known > max(alert.full_stake, sum(one.stake for one in drivers)) / 2

    def _total_reminds(self, one: Update, updated: Collection[int]) -> bool:
        """Tell whether a reminder would repeat what was lately said of the series' total."""
        if one.topic != "reminder" or one.alert is None:
            return False
        theme = kind_of(self.monitor.kind).theme
        return any(
            theme(record.reason) == theme(one.known_as)
            and (one.alert.day - record.day).days < self.monitor.alerts.repeat_days
            for total in self._open_totals(one.incident)
            if total.id not in updated
            for record in self.history[total.id]
            if record.topic in FINDING_TOPICS
        )

    def _open_totals(self, incident: Incident) -> list[Incident]:
        """List the open incidents, known to the receiver, of the totals that a series is in."""
        return [
            other
            for other in self._told_totals
            if other.id != incident.id and belongs_to(incident.groups, other.series)
        ]

    @cached_property
    def _told_totals(self) -> list[Incident]:
        told = (one for one in self.incidents if one.state == "open" and one.id in self.history)
        return [
            one
            for one in told
            if is_total(one.series) and self.history[one.id][-1].topic != "returned"
        ]

    def by_incident(self, alerts: Iterable[Alert]) -> dict[int, list[Alert]]:
        """Sort alerts by the id of their incident."""
        by_series = defaultdict(list)
        for alert in alerts:
            by_series[alert.series].append(alert)
        found = defaultdict(list)
        for one in self.incidents:
            if one.state != "withdrawn" and one.series in by_series:
                first = instant(one.first)
                last = instant(one.last)
                found[one.id] = [
                    a for a in by_series[one.series] if first <= instant(a.time) <= last
                ]
        return found

    def _is_news(self, alert: Alert) -> bool:
        """Tell whether an alert is more than a second look at days whose incident has ended."""
        until = self._ended_until.get(alert.series)
        if until is None or not instant(alert.since or alert.time) <= until < instant(alert.time):
            return True
        if alert.stake is None:
            # Without a cost to compare, it is enough that the period itself is not back to normal.
            return alert.gap >= abs(rise_of(alert))
        # One period's ratio says little, but a volume that has doubled or halved is a new fault.
        far_off = alert.gap > min(alert.observed or 0, alert.expected or 0)
        return alert.stake >= alert.loss or (far_off and not find_quantity(str(alert.signal)).ratio)

    @cached_property
    def _ended_until(self) -> dict[str, datetime]:
        ended = (one for one in self.incidents if one.state == "resolved")
        told = (
            one
            for one in ended
            if any(r.topic in FINDING_TOPICS for r in self.history.get(one.id, ()))
        )
        return {one.series: instant(one.last) for one in sorted(told, key=lambda one: one.last_day)}

    def _under_total(
        self, total: Incident, pending: list[Alert], found: list[tuple[Update, list[Alert]]]
    ) -> list[tuple[Update, list[Alert]]]:
        """Keep a total's trouble, which has been told, from making a message every day.

        The series that join it wait for a few days, and then come under a reminder of the total.
        """
        shown = [one for one in self.history.get(total.id, ()) if one.topic in FINDING_TOPICS]
        alert = max(pending, key=lambda one: instant(one.time))
        parts = [one for one, _ in found if one.alert and is_behind(one.alert, alert, self.monitor)]
        if not (shown and parts):
            return found
        if (alert.day - shown[-1].day).days >= _SPREADING_DAYS:
            reminder = _following("reminder", total, alert, shown, self.monitor)
            return [*found, (reminder, pending)]
        small = [one for one in parts if cast(Alert, one.alert).loss < _STANDS_OUT * alert.loss]
        return [(one, own) for one, own in found if one not in small]


def is_behind(alert: Alert, total: Alert, monitor: Monitor) -> bool:
    """Tell whether an alert is part of a total's: the same trouble, in its series or groups."""
    theme = kind_of(monitor.kind).theme
    alike = theme(alert.reason) == theme(total.reason) and alert.day == total.day
    return alike and alert.series != total.series and belongs_to(alert.groups, total.series)


def update(
    incident: Incident,
    pending: Sequence[Alert],
    history: Sequence[DeliveryRecord],
    monitor: Monitor,
    seen: bool,
) -> Update | None:
    """Choose one incident's update. `pending` holds its leading alerts not yet weighed."""
    if incident.closed_by:
        return None
    heard = [record for record in history if record.topic not in ("listed", "returned")]
    if not heard:
        if not pending or (seen and not incident.worsened):
            return None
        # Whoever acknowledged it saw a smaller fault than it now is.
        return _announcing("worsened" if seen else "opened", incident, pending, monitor)
    latest_told = next(record for record in reversed(heard) if record.topic != "corrected")
    if latest_told.topic == "resolved":
        pending = [
            alert for alert in pending if instant(alert.time) > instant(latest_told.last or "")
        ]
    if pending and latest_told.topic not in FINDING_TOPICS:
        return _announcing("opened", incident, pending, monitor)
    topic, alert = _follow_up(incident, pending, heard, latest_told.topic, monitor, seen)
    return _following(topic, incident, alert, heard, monitor) if topic else None


def _follow_up(
    incident: Incident,
    pending: Sequence[Alert],
    heard: list[DeliveryRecord],
    latest_told: str,
    monitor: Monitor,
    seen: bool,
) -> tuple[str | None, Alert | None]:
    if latest_told == "withdrawn" or incident.lapsed:
        return None, None
    if incident.state != "open" and incident.state != latest_told:
        return incident.state, None
    shown = [record for record in heard if record.topic in FINDING_TOPICS]
    if worse := [alert for alert in pending if _is_worse(alert, shown, monitor)]:
        worst = _worst(worse, monitor)
        return "worsened" if _alike(worst, _named(shown)[-1:], monitor) else "changed", worst
    same = (alert for alert in pending if _alike(alert, shown, monitor))
    latest = max(same, key=lambda alert: instant(alert.time), default=None)
    if latest and not seen and _is_due(latest, shown, monitor):
        return "reminder", latest
    first = instant(heard[-1].first or "")
    last = instant(heard[-1].last or "")
    shortened = instant(incident.first) > first or instant(incident.last) < last
    return "corrected" if shortened else None, None


def _alike(alert: Alert, shown: list[DeliveryRecord], monitor: Monitor) -> list[DeliveryRecord]:
    theme = kind_of(monitor.kind).theme
    return [record for record in shown if theme(record.reason) == theme(alert.reason)]


def _is_worse(alert: Alert, shown: list[DeliveryRecord], monitor: Monitor) -> bool:
    """Tell whether an alert is trouble of a new kind, a graver form of it, or twice as costly."""
    known = kind_of(monitor.kind).reasons.get(alert.reason or "")
    alike = _alike(alert, shown, monitor)
    if not alike and known and known.follows and alert.observed:
        alike = [one for one in shown if kind_of(monitor.kind).theme(one.reason) == known.follows]
    if not alike:
        # A rule may alert on the very fault that was told, so what follows one must cost more.
        if is_rule(alert.reason, monitor) or not all(is_rule(one.reason, monitor) for one in shown):
            return not (known and known.good_news)
        return bool(known and known.critical)
    if (
        known
        and known.critical
        and alert.observed in (0, None)
        and all(one.reason != alert.reason for one in shown)
    ):
        return True
    # Within a day, each theft or spell with the box off is news, unless the daily run has told it.
    if alert.reason in ("excess", "removed") and "T" in alert.time:
        return (str(alert.day), alert.reason) not in {(one.time, one.reason) for one in shown}
    losses = [record.loss or 0 for record in alike]
    if "T" not in alert.time:
        # A day's loss is no news for being the sum of those told within it.
        losses.append(sum(one.loss or 0 for one in alike if f"{alert.day}T" in (one.time or "")))
    return is_worse(alert.reason, _loss(alert, monitor), losses)


def _loss(alert: Alert, monitor: Monitor) -> float:
    """Measure what a period costs. A rule, whose stake may cover many, goes by its figure."""
    return (
        alert.gap if is_rule(alert.reason, monitor) else max(alert.loss, _own_spend(alert, monitor))
    )


def _own_spend(alert: Alert, monitor: Monitor) -> float:
    """Return the period's own stake if it is spend, which unlike a count is exact."""
    return (
        (alert.stake or 0)
        if alert.signal == kind_of(monitor.kind).spend and alert.total_stake
        else 0
    )


def _is_due(alert: Alert, shown: list[DeliveryRecord], monitor: Monitor) -> bool:
    """Tell whether a reminder is due. It counts days judged, so an early run is no delay."""
    waited = (alert.day - max(record.day for record in shown)).days
    # Most campaigns that stop were meant to.
    return alert.reason != "stopped" and waited >= monitor.alerts.repeat_days


def _worst(alerts: Sequence[Alert], monitor: Monitor) -> Alert:
    def badness(alert: Alert) -> tuple[bool, float, float, str]:
        return (
            severity(alert, monitor) == "critical",
            alert.full_stake,
            alert.score or 0,
            alert.time,
        )

    return max(alerts, key=badness)


def _named(shown: list[DeliveryRecord]) -> list[DeliveryRecord]:
    """Select the records that gave an incident a name. A reminder does not rename it."""
    return [record for record in shown if record.topic != "reminder"] or shown


def _announcing(
    topic: str, incident: Incident, pending: Sequence[Alert], monitor: Monitor
) -> Update:
    """Make an update on an incident that is new to the receiver."""
    themes = {kind_of(monitor.kind).theme(alert.reason) for alert in pending}
    whole = any(alert.time == incident.first for alert in pending)
    return Update(topic, incident, _worst(pending, monitor), unbroken=whole and len(themes) == 1)


def _following(
    topic: str,
    incident: Incident,
    alert: Alert | None,
    heard: list[DeliveryRecord],
    monitor: Monitor,
) -> Update:
    """Make an update on an incident that the receiver has heard of."""
    shown = [record for record in heard if record.topic in FINDING_TOPICS]
    named = _named(shown)
    theme = kind_of(monitor.kind).theme
    return Update(
        topic=topic,
        incident=incident,
        alert=alert,
        before=heard[-1],
        thread=_thread(incident, shown),
        known_as=named[-1].reason,
        began_as=None if theme(named[0].reason) == theme(named[-1].reason) else named[0].reason,
        unbroken=alert is not None and _alike(alert, shown, monitor) == shown,
    )


def _thread(incident: Incident, shown: list[DeliveryRecord]) -> str | None:
    """Return the thread of its latest announcement, or else that of an incident that joined it."""
    opened = [record for record in shown if record.topic == "opened"] or shown[:1]
    return ([record for record in opened if record.incident == incident.id] or opened)[-1].thread
