"""Messages that are kept as they were written, until a channel or one of its recipients takes them.

Findings are not among them while a whole channel is away: those are drafted anew for each try.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, select

from mihari.store.schema import retries
from mihari.store.types import stored_time


class Retry(NamedTuple):
    key: str
    # The one recipient who has yet to get it, or None for all.
    recipient: str | None
    content: str
    queued_at: datetime


@dataclass(frozen=True)
class RetryQueue:
    """One receiver's queue. Hold that receiver's lock."""

    connection: Connection
    monitor: str
    channel: str

    def all(self) -> list[Retry]:
        """List what is queued, oldest first."""
        query = select(*(retries.c[name] for name in Retry._fields)).where(self._own)
        rows = self.connection.execute(query.order_by(retries.c.queued_at, retries.c.key))
        return [Retry(*row)._replace(queued_at=row.queued_at.replace(tzinfo=UTC)) for row in rows]

    def add(self, retry: Retry) -> None:
        """Queue a message, unless one with its key is waiting."""
        if not self.connection.scalar(
            select(retries.c.key).where(self._own).filter_by(key=retry.key)
        ):
            own = {"monitor": self.monitor, "channel": self.channel}
            row = retry._replace(queued_at=stored_time(retry.queued_at))._asdict() | own
            self.connection.execute(retries.insert(), row)

    def remove(self, done: Iterable[Retry]) -> None:
        for one in done:
            self.connection.execute(retries.delete().where(self._own, retries.c.key == one.key))

    @property
    def _own(self) -> ColumnElement[bool]:
        return (retries.c.monitor == self.monitor) & (retries.c.channel == self.channel)
