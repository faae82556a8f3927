"""What each channel has been told. A row is written only after the channel has accepted it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, func, select

from mihari.store.database import ResultsDatabase
from mihari.store.incident_tables import incidents
from mihari.store.incidents import SURVIVOR
from mihari.store.tables import deliveries
from mihari.store.types import stored_time


class Told(NamedTuple):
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


_TOLD = [deliveries.c[name] for name in Told._fields]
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
    def turn(self) -> Iterator[Connection]:
        """Held from deciding what to send until it is recorded, so that two runs take turns."""
        with self.database.writing(f"deliveries of {self.monitor} to {self.channel}") as connection:
            yield connection

    def on(self, connection: Connection, day: date) -> list[Told]:
        query = select(*_TOLD).where(self._own, deliveries.c.day == day)
        return [Told(*row) for row in connection.execute(query)]

    def by_incident(self, connection: Connection, since: date) -> dict[int, list[Told]]:
        """Oldest first, under the surviving id, for incidents that were not over before `since`."""
        over = func.coalesce(incidents.c.ended_day, incidents.c.last_day)
        current = incidents.c.state.in_(("open", "merged")) | (over >= since)
        query = select(SURVIVOR, *_TOLD).select_from(_OF_INCIDENTS).where(self._own, current)
        found = defaultdict(list)
        for number, *fields in connection.execute(query.order_by(deliveries.c.id)):
            found[number].append(Told(*fields))
        return found

    def record(self, connection: Connection, told: Sequence[Told], run: str, now: datetime) -> None:
        last = connection.scalar(select(func.max(deliveries.c.id)).where(self._own)) or 0
        shared = {
            "monitor": self.monitor,
            "channel": self.channel,
            "run": run,
            "delivered_at": stored_time(now),
        }
        rows = [one._asdict() | shared | {"id": n} for n, one in enumerate(told, last + 1)]
        connection.execute(deliveries.insert(), rows)

    @property
    def _own(self) -> ColumnElement[bool]:
        return (deliveries.c.monitor == self.monitor) & (deliveries.c.channel == self.channel)


def deliveries_of(database: ResultsDatabase, monitor: str, incident: int) -> list[Delivery]:
    """What was sent where about an incident and those that joined it, oldest first."""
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
