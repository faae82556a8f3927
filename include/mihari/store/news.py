"""What a channel is owed. It is noted before anything is sent, so that an outage loses nothing."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

import pandas as pd
from sqlalchemy import ColumnElement, Connection, bindparam, select

from mihari.days import DayRange
from mihari.incidents.alert import Alert
from mihari.store.frames import read_frame, rows_of
from mihari.store.incident_tables import news, running_alerts
from mihari.store.tables import verdicts

# Passed: a backfill found it, or it was silenced. Settled: it was sent, or needed no message.
Standing = Literal["owed", "passed", "settled"]


class News(NamedTuple):
    day: date
    # alert, data_missing or missing_family
    topic: str
    # The series, or the family.
    subject: str = ""
    time: str = ""


_KEY = [news.c[name] for name in News._fields]


@dataclass(frozen=True)
class NewsBook:
    """Use within the channel's turn."""

    connection: Connection
    monitor: str
    channel: str

    def standings(self) -> dict[News, Standing]:
        rows = self.connection.execute(select(news.c.state, *_KEY).where(self._own))
        return {News(*key): state for state, *key in rows}

    def put(self, standings: Mapping[News, Standing]) -> None:
        self.forget(standings)
        shared = {"monitor": self.monitor, "channel": self.channel}
        if rows := [one._asdict() | shared | {"state": state} for one, state in standings.items()]:
            self.connection.execute(news.insert(), rows)

    def forget(self, items: Collection[News]) -> None:
        if items:
            this = (column == bindparam(column.name) for column in _KEY)
            rows = [one._asdict() for one in items]
            self.connection.execute(news.delete().where(self._own, *this), rows)

    @property
    def _own(self) -> ColumnElement[bool]:
        return (news.c.monitor == self.monitor) & (news.c.channel == self.channel)


def alerts_on(connection: Connection, monitor: str, days: DayRange) -> list[Alert]:
    query = select(*(verdicts.c[name] for name in Alert._fields))
    query = query.where(rows_of(verdicts, monitor, days), verdicts.c.alert)
    daily = [Alert(*row) for row in connection.execute(query)]
    return daily + running_alerts_on(connection, monitor, days)


def running_alerts_on(connection: Connection, monitor: str, days: DayRange) -> list[Alert]:
    """Those that were raised before their day had ended."""
    query = select(*(running_alerts.c[name] for name in Alert._fields))
    query = query.where(rows_of(running_alerts, monitor, days))
    return [Alert(*row) for row in connection.execute(query)]


def gaps_on(connection: Connection, monitor: str, days: DayRange) -> pd.DataFrame:
    """Each distinct day, reason and missing_families of the verdicts."""
    query = select(verdicts.c.day, verdicts.c.reason, verdicts.c.missing_families).distinct()
    return read_frame(connection, query.where(rows_of(verdicts, monitor, days)))
