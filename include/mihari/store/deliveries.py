"""What each channel has been told, so that a retry or a rerun sends only what is owed."""

from collections.abc import Set
from dataclasses import dataclass
from datetime import UTC, date, datetime
from typing import NamedTuple

from sqlalchemy import Connection, select

from mihari.days import DayRange
from mihari.store.database import ResultsDatabase
from mihari.store.frames import rows_of
from mihari.store.tables import deliveries


class Told(NamedTuple):
    """One thing that a channel should hear once."""

    day: date
    topic: str
    # The series of a finding, the family that was missing, or the run that failed.
    subject: str = ""
    time: str = ""


@dataclass(frozen=True)
class DeliveryLog:
    database: ResultsDatabase
    monitor: str
    channel: str

    def told(self, days: DayRange) -> set[Told]:
        with self.database.reading() as connection:
            return self._told(connection, days)

    def record(self, told: Set[Told], run: str, now: datetime) -> None:
        """Call only after the channel has accepted the message."""
        days = DayRange(min(told).day, max(told).day)
        shared = {
            "monitor": self.monitor,
            "channel": self.channel,
            "run": run,
            "delivered_at": now.astimezone(UTC).replace(tzinfo=None),
        }
        with self.database.writing(f"deliveries of {self.monitor}") as connection:
            # Another run of the same day may have got here first.
            if new := told - self._told(connection, days):
                connection.execute(deliveries.insert(), [one._asdict() | shared for one in new])

    def _told(self, connection: Connection, days: DayRange) -> set[Told]:
        query = select(*(deliveries.c[name] for name in Told._fields)).where(
            rows_of(deliveries, self.monitor, days), deliveries.c.channel == self.channel
        )
        return {Told(*row) for row in connection.execute(query)}
