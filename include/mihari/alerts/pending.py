"""Build the pending messages for one receiver from the stores. Hold that receiver's lock."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property, partial

import pandas as pd
from sqlalchemy import Connection

from mihari.alerts.receivers import Receiver
from mihari.alerts.updates import Situation, Update
from mihari.config.labels import FAULTS
from mihari.config.monitor import Monitor
from mihari.core.days import RECENT_DAYS, DayRange
from mihari.core.groups import is_total
from mihari.incidents.alert import Alert, instant
from mihari.incidents.incident import Incident
from mihari.incidents.returns import LEVEL_MEMORY_DAYS, find_returns
from mihari.incidents.silence import Silence, is_silenced
from mihari.store import ledger, schema
from mihari.store.deliveries import (
    DeliveryRecord,
    Notification,
    NotificationLedger,
    NotificationState,
    alerts_on,
    gaps_on,
    has_no_rows,
    was_held,
)
from mihari.store.incident_sync import figures_of, settled_incidents
from mihari.store.publications import Cursor, Publication, PublicationLog
from mihari.store.results import Results

# How long the ledger remembers what needs no message. It is longer than a daily run looks back.
_REMEMBERED_DAYS = 400
# How long after an incident is over its receivers still hear of a change to it.
FOLLOWED_DAYS = 35


def last_of(days: DayRange) -> DayRange:
    """Return the part of `days` that was recent on the morning after them."""
    return DayRange(max(days.first, days.last - timedelta(days=RECENT_DAYS - 1)), days.last)


def find_gaps(verdicts: pd.DataFrame) -> set[Notification]:
    """Find the days without data, and those judged without a family."""
    silent = verdicts["reason"].eq("data_missing").groupby(verdicts["day"]).all()
    empty_days = set(silent.index[silent])
    judged = verdicts[~verdicts["day"].isin(empty_days)]
    incomplete = judged[["day", "missing_families"]].dropna().drop_duplicates()
    return {
        *(Notification(day, "data_missing") for day in empty_days),
        *(
            Notification(day, "missing_family", family.strip())
            for day, families in incomplete.to_numpy()
            for family in families.split(",")
        ),
    }


def notification_of(alert: Alert) -> Notification:
    return Notification(alert.day, "alert", alert.series, alert.time)


@dataclass
class PendingMessage:
    """The contents of one message."""

    thread: str | None
    updates: list[Update] = field(default_factory=list)
    gaps: list[Notification] = field(default_factory=list)
    settles: list[Notification] = field(default_factory=list)

    def records(self, monitor: Monitor) -> list[DeliveryRecord]:
        # In order of time: if two of these are later joined, the later one has the last say.
        updates = sorted(self.updates, key=lambda one: instant(one.incident.first))
        gaps = [DeliveryRecord(gap.day, gap.topic, gap.subject) for gap in self.gaps]
        return [*(record for one in updates for record in one.records(monitor)), *gaps]


@dataclass(frozen=True)
class PendingNotifications:
    """One receiver's notifications: note a run's, draft the messages, settle what was sent."""

    results: Results
    connection: Connection
    receiver: Receiver
    # The latest day that the messages are about.
    day: date

    def note(self, own: DayRange | None, announce: bool) -> set[NotificationState]:
        """Enter the alerts and gaps of the days published since the last time. Return their states.

        Those of the days `own` are owed whatever published them. On the last of these, or with
        `announce` on all, so are those that were passed over before.
        """
        self._ledger.prune(self._since(_REMEMBERED_DAYS))
        fresh = self._take_publications()
        fresh.update((day, "owed") for day in own or ())
        if not fresh:
            return set()
        days = DayRange(min(fresh), max(fresh))
        alerts, gaps = self._current(days)
        leading = [alert for alert in alerts if alert.leads and alert.day in fresh]
        silenced = {notification_of(alert) for alert in leading if self._is_silenced(alert)}
        revived = set() if own is None else set(own) if announce else {own.last}
        known = self._ledger.states(days)
        states: dict[Notification, NotificationState] = {}
        for one in {*map(notification_of, leading), *(gap for gap in gaps if gap.day in fresh)}:
            new: NotificationState = "passed" if one in silenced else fresh[one.day]
            state = known.get(one, new)
            states[one] = new if state == "passed" and one.day in revived else state
        # An alert that comes back after it was withdrawn is news again.
        self._ledger.forget([one for one in known.keys() - states if one.day in fresh])
        self._ledger.put({one: state for one, state in states.items() if known.get(one) != state})
        return set(states.values())

    def drafts(self) -> list[PendingMessage]:
        """Build the pending messages: the receiver's main one, then one for each thread."""
        alerts, gaps = self._current(self._reach)
        alerts = [alert for alert in alerts if not self._is_silenced(alert)]
        situation = Situation(
            monitor=self.receiver.monitor,
            incidents=self._incidents,
            alerts=alerts,
            pending=[a for a in alerts if a.leads and notification_of(a) in self._owed],
            history=self._history,
            seen={one.id for one in self._incidents if self._is_seen(one)},
            returns=find_returns(
                alerts,
                settled_incidents(self.connection, self._monitor, self._since(LEVEL_MEMORY_DAYS)),
                partial(figures_of, self.connection, self._monitor),
            ),
        )
        drafts: dict[str | None, PendingMessage] = {None: PendingMessage(None)}
        for found, settles in situation.updates():
            if not found.alert and self._is_held_back(found):
                continue
            thread = found.thread if self.receiver.has_threads else None
            draft = drafts.setdefault(thread, PendingMessage(thread))
            draft.updates.append(found)
            draft.settles += map(notification_of, settles)
        main = drafts[None]
        main.gaps = sorted(gaps & self._owed)
        main.settles += main.gaps
        told = {one.incident.id for draft in drafts.values() for one in draft.updates}
        main.gaps += self._given_up(situation, told)
        main.settles += self._pending.keys() - self._owed
        if any(one.alert for one in main.updates):
            main.updates += situation.lesser(self.day, told)
        return [draft for draft in drafts.values() if draft.updates or draft.gaps]

    def settle(self, items: list[Notification] | None = None) -> None:
        """Mark these notifications as settled, or by default all that are pending."""
        self._ledger.put(dict.fromkeys(self._pending if items is None else items, "settled"))

    def _current(self, days: DayRange) -> tuple[list[Alert], set[Notification]]:
        alerts = alerts_on(self.connection, self._monitor, days)
        gaps = (
            find_gaps(gaps_on(self.connection, self._monitor, days))
            if self.receiver.hears_pipeline
            else ()
        )
        return [alert for alert in alerts if self.receiver.takes(alert)], set(gaps)

    def _take_publications(self) -> dict[date, NotificationState]:
        """Move the cursor on, and say of each day that it passes what its new alerts are to be."""
        cursor = Cursor(self.connection, self._monitor, self.receiver.name)
        serial = cursor.get()
        entries = PublicationLog(self.connection, self._monitor).after(
            -1 if serial is None else serial
        )
        cursor.put(entries[-1].serial if entries else serial or 0)
        remembered = (one for one in entries if one.day >= self._since(_REMEMBERED_DAYS))
        return {one.day: self._state_of(one, serial) for one in remembered}

    def _state_of(self, day: Publication, serial: int | None) -> NotificationState:
        # A new receiver is owed only what was first judged lately.
        in_time = serial is not None or (day.judged_on or date.min) > self._since(RECENT_DAYS - 1)
        if not in_time or (day.owed_serial or 0) <= (serial or 0):
            return "passed"
        return "overdue" if day.overdue else "owed"

    def _given_up(self, situation: Situation, told: set[int]) -> list[Notification]:
        """List the first overdue alert of each incident that the receiver would never hear of."""
        overdue = (
            a for a in situation.alerts if self._pending.get(notification_of(a)) == "overdue"
        )
        return sorted(
            min(map(notification_of, own))._replace(topic="given_up")
            for number, own in situation.by_incident(overdue).items()
            if own and number not in told and number not in self._history
        )

    def _is_silenced(self, alert: Alert) -> bool:
        return is_silenced(alert, self._silences)

    def _is_seen(self, incident: Incident) -> bool:
        labels = [
            label
            for first, last, label in self._labels[incident.series]
            if first <= incident.last_day and incident.first_day <= last
        ]
        return bool(incident.acknowledged_by or (labels and labels[-1] not in FAULTS))

    def _is_held_back(self, ending: Update) -> bool:
        """Tell whether an ending is silenced, or must wait for a complete run.

        A run that lacked a family or its data may lose alerts that the next run finds again.
        """
        incident = ending.incident
        if ending.topic != "resolved" and (self._is_incomplete or self._lacks_data(ending)):
            return True
        if ending.topic == "withdrawn" and self._lost_its_rows(incident):
            return True
        day = incident.ended_day or incident.last_day
        return any(
            one.covers(incident.series, day, incident.name, incident.groups)
            for one in self._silences
        )

    def _lacks_data(self, ending: Update) -> bool:
        """Tell whether a day on which the incident was announced or last alerted is held back."""
        incident = ending.incident
        told = [record.day for record in self._history.get(incident.id, ())]
        return any(
            was_held(self.connection, self._monitor, incident.series, DayRange(day, day))
            for day in {*told, incident.last_day}
        )

    def _lost_its_rows(self, incident: Incident) -> bool:
        """Tell whether the rows behind a withdrawn incident are gone, as after a failed reload.

        Those of a total are the rows of any series that was withdrawn with it.
        """
        days = DayRange(incident.first_day, incident.last_day)
        withdrawn = [one for one in self._incidents if one.state == "withdrawn"]
        return any(
            has_no_rows(self.connection, self._monitor, one.series, days)
            for one in (withdrawn if is_total(incident.series) else [incident])
            if one.reason not in schema.ABSENCES
            and one.first_day <= days.last
            and days.first <= one.last_day
        )

    def _since(self, days: int) -> date:
        return self.day - timedelta(days=days)

    @property
    def _monitor(self) -> str:
        return self.receiver.monitor.name

    @property
    def _ledger(self) -> NotificationLedger:
        return NotificationLedger(self.connection, self._monitor, self.receiver.name)

    @property
    def _reach(self) -> DayRange:
        days = [self.day, *(one.day for one in self._pending)]
        return DayRange(min(days), max(days))

    @property
    def _followed_from(self) -> date:
        return min(self._since(FOLLOWED_DAYS), self._reach.first)

    @cached_property
    def _pending(self) -> dict[Notification, NotificationState]:
        return self._ledger.pending()

    @cached_property
    def _owed(self) -> set[Notification]:
        return {one for one, state in self._pending.items() if state == "owed"}

    @cached_property
    def _is_incomplete(self) -> bool:
        last = DayRange(self.day, self.day)
        return bool(find_gaps(gaps_on(self.connection, self._monitor, last)))

    @cached_property
    def _silences(self) -> list[Silence]:
        return self.results.silences(self._monitor).all()

    @cached_property
    def _labels(self) -> dict[str, list[tuple[date, date, str]]]:
        """Return each series' labels that are in effect, oldest first."""
        entries = ledger.Ledger(self.results.database, schema.labels, self._monitor).entries()
        found = defaultdict(list)
        for one in ledger.in_effect(entries, None).to_dict("records"):
            found[one["series"]].append((one["first"], one["last"], one["label"]))
        return found

    @cached_property
    def _incidents(self) -> list[Incident]:
        return self.results.incidents(self._monitor).find(since=self._followed_from)

    @cached_property
    def _history(self) -> dict[int, list[DeliveryRecord]]:
        log = self.results.deliveries(self._monitor, self.receiver.name)
        return log.by_incident(self.connection, self._followed_from)
