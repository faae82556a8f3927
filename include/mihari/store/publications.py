"""The log of published days, written with their verdicts, and how far each reader has got in it.

Each publication gives a day a higher serial number. A receiver or a destination keeps the last
number that it has dealt with, so whichever run comes next finds all that it has yet to get.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from typing import NamedTuple

import pandas as pd
from sqlalchemy import ColumnElement, Connection, func, select

from mihari.core.days import DayRange
from mihari.store.schema import cursors, day_counts, publications

# A day that was there to be judged for longer than this is not announced any more.
OWED_DAYS = 28
# Precedes a day's fingerprint until its scores are stored too, so that it matches no other.
_UNSCORED = "unscored "


class Publication(NamedTuple):
    """The latest publication of one day. Its dates are local."""

    day: date
    serial: int = 0
    # Whether it was judged without some of its data, or without a family.
    incomplete: bool = False
    published_on: date | None = None
    # When it was first judged, or last judged after being incomplete.
    judged_on: date | None = None
    # The latest publication whose findings were owed to the receivers.
    owed_serial: int | None = None
    # Whether that one came too late, so that they are only to be told how many there were.
    overdue: bool = False
    # Of all that its verdicts rest on. Without one, a daily run cannot take it for unchanged.
    fingerprint: str | None = None

    @property
    def lacks_scores(self) -> bool:
        return (self.fingerprint or "").startswith(_UNSCORED)


@dataclass(frozen=True)
class Occasion:
    """When days are published and by what kind of run, which settles whether findings are owed."""

    today: date
    # Whether the run keeps up with the present, unlike a backfill or a run for an old day.
    live: bool
    # How many days back a backfill counts as a rerun of recent days.
    recent_days: int

    def owes(self, day: date, before: Publication | None, watched: bool) -> bool:
        """Tell whether a day's findings are owed. It is `watched` if it follows a day that was."""
        age = (self.today - day).days
        if self.live:
            return watched or age <= OWED_DAYS
        if before and before.incomplete:
            return watched
        return watched and age <= (self.recent_days if before else OWED_DAYS)

    def is_overdue(self, day: date, before: Publication | None) -> bool:
        """Tell whether a day is too old to announce. One that waited for its data never is."""
        return not (before and before.incomplete) and (self.today - day).days > OWED_DAYS


def incomplete_days(days: DayRange, verdicts: pd.DataFrame) -> set[date]:
    """Find the days with no verdict, or with one that lacked its data, a signal or a family."""
    marks = verdicts.reindex(columns=["reason", "held", "missing_families"]).astype("string")
    lacking = (
        marks["reason"].eq("data_missing")
        | marks["reason"].str.startswith("held_")
        | marks["held"].notna()
        | marks["missing_families"].notna()
    )
    empty = set(days) - set(verdicts["day"].unique())
    return empty | set(verdicts.loc[lacking.fillna(False), "day"].unique())


@dataclass(frozen=True)
class PublicationLog:
    """One monitor's log. To write it, hold the lock of the monitor's results."""

    connection: Connection
    monitor: str

    def since(self, day: date) -> dict[date, Publication]:
        """Read the publications of that day and later ones, in order of day."""
        return {one.day: one for one in sorted(self._read(publications.c.day >= day))}

    def after(self, serial: int) -> list[Publication]:
        """List the days published after that serial number, in the order of their numbers."""
        return sorted(self._read(publications.c.serial > serial), key=lambda one: one.serial)

    def last_day_with_verdicts(self, serial: int) -> date | None:
        """Find the latest day that has verdicts, among those published up to a serial number."""
        judged = select(day_counts.c.day).where(day_counts.c.monitor == self.monitor)
        query = select(func.max(publications.c.day)).where(
            self._own, publications.c.serial <= serial, publications.c.day.in_(judged)
        )
        day: date | None = self.connection.scalar(query)
        return day

    def record(
        self,
        days: DayRange,
        incomplete: Collection[date],
        occasion: Occasion | None,
        fingerprints: Mapping[date, str],
    ) -> None:
        """Enter days that were just written. Without an occasion, nothing is owed for them.

        Those with a fingerprint, even an empty one, lack their scores until `mark_scored`.
        """
        known = self.since(days.first)
        owed = select(func.min(publications.c.day)).where(publications.c.owed_serial.is_not(None))
        watched_from = self.connection.scalar(owed.where(self._own)) or date.max
        entries = []
        for serial, day in enumerate(days, self._last_serial() + 1):
            before = known.get(day)
            fingerprint = _UNSCORED + fingerprints[day] if day in fingerprints else None
            one = (before or Publication(day))._replace(
                serial=serial, incomplete=day in incomplete, fingerprint=fingerprint
            )
            if occasion:
                one = one._replace(published_on=occasion.today)
                if before is None or before.incomplete:
                    one = one._replace(judged_on=occasion.today)
                if occasion.owes(day, before, watched=day >= watched_from):
                    one = one._replace(owed_serial=serial, overdue=occasion.is_overdue(day, before))
            entries.append(one)
        self.connection.execute(
            publications.delete().where(
                self._own, publications.c.day.between(days.first, days.last)
            )
        )
        rows = [one._asdict() | {"monitor": self.monitor} for one in entries]
        self.connection.execute(publications.insert(), rows)

    def touch(self, days: Iterable[date]) -> None:
        """Enter days whose verdicts were changed in place, so that they are copied again."""
        for serial, day in enumerate(sorted(days), self._last_serial() + 1):
            this = publications.update().where(self._own, publications.c.day == day)
            self.connection.execute(this.values(serial=serial))

    def mark_scored(self, fingerprints: Mapping[date, str]) -> None:
        """Note that all scores are stored, of the days that were last published with these."""
        for day, fingerprint in fingerprints.items():
            this = publications.c.day == day, publications.c.fingerprint == _UNSCORED + fingerprint
            update = publications.update().where(self._own, *this)
            self.connection.execute(update.values(fingerprint=fingerprint or None))

    def _last_serial(self) -> int:
        return self.connection.scalar(select(func.max(publications.c.serial)).where(self._own)) or 0

    def _read(self, where: ColumnElement[bool]) -> list[Publication]:
        query = select(*(publications.c[name] for name in Publication._fields))
        return [Publication(*row) for row in self.connection.execute(query.where(self._own, where))]

    @property
    def _own(self) -> ColumnElement[bool]:
        return publications.c.monitor == self.monitor


@dataclass(frozen=True)
class Cursor:
    """A reader's place in a monitor's log. Hold that reader's lock."""

    connection: Connection
    monitor: str
    reader: str

    def get(self) -> int | None:
        """Return the last serial number that it has dealt with, or None for a new reader."""
        serial: int | None = self.connection.scalar(select(cursors.c.serial).where(self._own))
        return serial

    def put(self, serial: int) -> None:
        self.connection.execute(cursors.delete().where(self._own))
        row = {"monitor": self.monitor, "reader": self.reader, "serial": serial}
        self.connection.execute(cursors.insert(), row)

    @property
    def _own(self) -> ColumnElement[bool]:
        return (cursors.c.monitor == self.monitor) & (cursors.c.reader == self.reader)


def leading_run(entries: list[Publication], most: int) -> list[Publication]:
    """Take entries from the start for as long as their days follow each other, up to `most`."""
    first = entries[0].day
    breaks = (n for n, one in enumerate(entries[:most]) if one.day != first + timedelta(n))
    return entries[: next(breaks, most)]
