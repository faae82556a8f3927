"""Store each receiver's pending notifications, and the log of what it was sent.

A notification is entered before anything is sent, so an outage loses nothing. A delivery is
recorded only after the channel has accepted it.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from typing import Literal, NamedTuple

import pandas as pd
from sqlalchemy import ColumnElement, Connection, Table, bindparam, func, or_, select

from mihari.core.days import DayRange
from mihari.incidents.alert import Alert
from mihari.store.database import ResultsDatabase
from mihari.store.frames import read_frame, rows_of
from mihari.store.incidents import SURVIVOR
from mihari.store.overtaken import still_holds
from mihari.store.schema import (
    HAS_NO_ROWS,
    deliveries,
    has_finding,
    incidents,
    news,
    running_alerts,
    totals,
    verdict_table,
    verdicts,
)
from mihari.store.types import stored_time


class DeliveryRecord(NamedTuple):
    """One thing that a message says."""

    day: date
    topic: str
    # The incident's series, the family that was missing, or the run and task that failed.
    subject: str = ""
    incident: int | None = None
    # The alert that was shown, and the incident's span as it was then.
    time: str | None = None
    reason: str | None = None
    loss: float | None = None
    first: str | None = None
    last: str | None = None
    # Slack's id of the message that holds its thread.
    thread: str | None = None


class Delivery(NamedTuple):
    channel: str
    topic: str
    run: str
    # In UTC.
    delivered_at: datetime


_RECORD_COLUMNS = [deliveries.c[name] for name in DeliveryRecord._fields]
_OF_INCIDENTS = deliveries.join(
    incidents,
    (incidents.c.monitor == deliveries.c.monitor) & (incidents.c.id == deliveries.c.incident),
)


@dataclass(frozen=True)
class DeliveryLog:
    database: ResultsDatabase
    monitor: str
    channel: str

    @contextmanager
    def lock(self) -> Iterator[Connection]:
        """Hold the receiver's lock from drafting to recording, so that two runs never both send."""
        with self.database.writing(f"deliveries of {self.monitor} to {self.channel}") as connection:
            yield connection

    def on(self, connection: Connection, day: date) -> list[DeliveryRecord]:
        query = select(*_RECORD_COLUMNS).where(self._own, deliveries.c.day == day)
        return [DeliveryRecord(*row) for row in connection.execute(query)]

    def since(self, connection: Connection, firsts: Mapping[str, date]) -> list[DeliveryRecord]:
        """Read the records of some topics, each from its own first day on."""
        column = deliveries.c
        wanted = or_(*((column.topic == one) & (column.day >= day) for one, day in firsts.items()))
        query = select(*_RECORD_COLUMNS).where(self._own, wanted)
        return [DeliveryRecord(*row) for row in connection.execute(query)]

    def by_incident(self, connection: Connection, since: date) -> dict[int, list[DeliveryRecord]]:
        """Read the records of incidents not over before `since`, by surviving id, oldest first."""
        over = func.coalesce(incidents.c.ended_day, incidents.c.last_day)
        current = incidents.c.state.in_(("open", "merged")) | (over >= since)
        query = (
            select(SURVIVOR, *_RECORD_COLUMNS).select_from(_OF_INCIDENTS).where(self._own, current)
        )
        found = defaultdict(list)
        for number, *fields in connection.execute(query.order_by(deliveries.c.id)):
            found[number].append(DeliveryRecord(*fields))
        return found

    def record(
        self, connection: Connection, records: Sequence[DeliveryRecord], run: str, now: datetime
    ) -> None:
        last = connection.scalar(select(func.max(deliveries.c.id)).where(self._own)) or 0
        shared = {
            "monitor": self.monitor,
            "channel": self.channel,
            "run": run,
            "delivered_at": stored_time(now),
        }
        rows = [one._asdict() | shared | {"id": n} for n, one in enumerate(records, last + 1)]
        connection.execute(deliveries.insert(), rows)

    @property
    def _own(self) -> ColumnElement[bool]:
        return (deliveries.c.monitor == self.monitor) & (deliveries.c.channel == self.channel)


def deliveries_of(database: ResultsDatabase, monitor: str, incident: int) -> list[Delivery]:
    """List what was sent where about an incident and those that joined it, oldest first."""
    own = incidents.c.monitor == monitor
    with database.reading() as connection:
        # Those that joined it are of its series. Finding them first spares a long join.
        series = connection.scalar(select(incidents.c.series).where(own).filter_by(id=incident))
        joined = (
            select(incidents.c.id).where(own, SURVIVOR.in_([incident])).filter_by(series=series)
        )
        query = select(*(deliveries.c[name] for name in Delivery._fields))
        query = query.where(deliveries.c.monitor == monitor).order_by(deliveries.c.id)
        found = [
            Delivery(*row)
            for number in connection.scalars(joined).all()
            for row in connection.execute(query.filter_by(incident=number))
        ]
    return sorted(found, key=lambda one: (one.delivered_at, one.channel))


# Owed: pending. Overdue: found too late, and pending only as a count. Passed: silenced, or found
# by a backfill of history. Settled: sent, or needed no message.
NotificationState = Literal["owed", "overdue", "passed", "settled"]
PENDING = ("owed", "overdue")


class Notification(NamedTuple):
    day: date
    # alert, data_missing or missing_family. A message calls an overdue alert given_up.
    topic: str
    # The series, or the family.
    subject: str = ""
    time: str = ""


_KEY = [news.c[name] for name in Notification._fields]


@dataclass(frozen=True)
class NotificationLedger:
    """The state of each of one receiver's notifications. Hold that receiver's lock."""

    connection: Connection
    monitor: str
    channel: str

    def states(self, days: DayRange) -> dict[Notification, NotificationState]:
        return self._read(news.c.day.between(days.first, days.last))

    def pending(self) -> dict[Notification, NotificationState]:
        return self._read(news.c.state.in_(PENDING))

    def prune(self, before: date) -> None:
        """Forget those of earlier days, unless they are pending."""
        old = news.c.day < before, news.c.state.not_in(PENDING)
        self.connection.execute(news.delete().where(self._own, *old))

    def put(self, states: Mapping[Notification, NotificationState]) -> None:
        self.forget(states)
        shared = {"monitor": self.monitor, "channel": self.channel}
        if rows := [one._asdict() | shared | {"state": state} for one, state in states.items()]:
            self.connection.execute(news.insert(), rows)

    def forget(self, items: Collection[Notification]) -> None:
        if items:
            this = (column == bindparam(column.name) for column in _KEY)
            rows = [one._asdict() for one in items]
            self.connection.execute(news.delete().where(self._own, *this), rows)

    def _read(self, where: ColumnElement[bool]) -> dict[Notification, NotificationState]:
        rows = self.connection.execute(select(news.c.state, *_KEY).where(self._own, where))
        return {Notification(*key): state for state, *key in rows}

    @property
    def _own(self) -> ColumnElement[bool]:
        return (news.c.monitor == self.monitor) & (news.c.channel == self.channel)


def alerts_on(connection: Connection, monitor: str, days: DayRange) -> list[Alert]:
    """Read the alerts that a receiver may hear of."""
    daily = [
        alert
        for table in (verdicts, totals)
        for alert in read_alerts(
            connection, table, rows_of(table, monitor, days), has_finding(table), still_holds(table)
        )
    ]
    return daily + running_alerts_on(connection, monitor, days)


def running_alerts_on(connection: Connection, monitor: str, days: DayRange) -> list[Alert]:
    """Those that were raised before their day had ended."""
    return read_alerts(connection, running_alerts, rows_of(running_alerts, monitor, days))


def read_alerts(connection: Connection, table: Table, *where: ColumnElement[bool]) -> list[Alert]:
    """Read alerts from a table of verdicts, of totals or of alerts within the day."""
    query = select(*(table.c[name] for name in Alert._fields if name in table.c)).where(*where)
    return [Alert(**row._asdict()) for row in connection.execute(query)]


def was_held(connection: Connection, monitor: str, series: str, days: DayRange) -> bool:
    """Tell whether any of a series' data on those days is held back or missing."""
    table = verdict_table(series)
    unjudged = table.c.held.is_not(None) | (table.c.status == "no_data")
    query = select(table.c.day).where(rows_of(table, monitor, days), table.c.series == series)
    return connection.scalar(query.where(unjudged).limit(1)) is not None


def has_no_rows(connection: Connection, monitor: str, series: str, days: DayRange) -> bool:
    """Tell whether a series was judged to have stopped on any of those days."""
    query = select(verdicts.c.day).where(rows_of(verdicts, monitor, days), HAS_NO_ROWS)
    return connection.scalar(query.where(verdicts.c.series == series).limit(1)) is not None


def gaps_on(connection: Connection, monitor: str, days: DayRange) -> pd.DataFrame:
    """Read each distinct day, reason and missing_families of the verdicts."""
    query = select(verdicts.c.day, verdicts.c.reason, verdicts.c.missing_families).distinct()
    return read_frame(connection, query.where(rows_of(verdicts, monitor, days)))
