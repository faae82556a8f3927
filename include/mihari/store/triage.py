"""Search incidents, with their labels and acknowledgements, a page at a time."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, Select, case, func, select

from mihari.config.labels import FAULTS
from mihari.incidents.incident import Incident
from mihari.store.incidents import SURVIVOR
from mihari.store.schema import acknowledgements, incidents, labels
from mihari.store.search import mentions, words_of

States = Literal["open", "resolved", "withdrawn", "all"]
Review = Literal["", "pending", "real", "false_alarm", "acknowledged"]

_column = incidents.c
_FIELDS = [column for column in _column if column.name != "monitor"]
_SEARCHED = [_column[name] for name in ("name", "series", "summary", "at_stake", "cause")]
_DAY = re.compile(r"(19\d\d|2[01]\d\d)[-/.](\d\d?)[-/.](\d\d?)")


@dataclass(frozen=True)
class IncidentFilter:
    state: States = "open"
    # Words that it must all show. One that is a date may also be one of its days.
    text: str = ""
    reason: str = ""
    review: Review = ""
    # A day between its first signs and its last alert.
    day: date | None = None
    series: str | None = None
    number: int | None = None
    # Whether to include those too small to have been sent.
    minor: bool = True
    # The title that is shown for each reason, to search those too.
    titles: Mapping[str, str] = field(default_factory=dict)


class ReviewedIncident(NamedTuple):
    incident: Incident
    # The latest stored label in effect on any of its days.
    label_id: int | None
    label: str | None
    labelled_by: str | None

    @property
    def judgement(self) -> str | None:
        return self.label and ("real" if self.label in FAULTS else "false_alarm")

    @property
    def pending(self) -> bool:
        return not (self.label or self.incident.acknowledged_by)


class Judgement(NamedTuple):
    day: date
    real: bool
    detectors: str | None


@dataclass(frozen=True)
class Triage:
    connection: Connection
    monitor: str

    def count(self, wanted: IncidentFilter) -> int:
        query = select(func.count()).select_from(incidents).where(*self._conditions(wanted))
        return self.connection.scalar(query) or 0

    def find(
        self, wanted: IncidentFilter, limit: int | None = None, offset: int = 0
    ) -> list[ReviewedIncident]:
        """Return a page of incidents: open ones, the unreviewed and worst first; then the rest."""
        is_open = _column.state == "open"
        order = (
            case((~is_open, 2), (self._pending, 0), else_=1),
            case((~is_open, _column.last_day)).desc(),
            _column.leads.desc(),
            case((_column.severity == "critical", 0), else_=1),
            func.coalesce(_column.stake, 0).desc(),
            func.coalesce(_column.score, 0).desc(),
            _column.id,
        )
        # Only the ids are sorted, and only the chosen rows are looked into.
        ranked = select(_column.id).where(*self._conditions(wanted)).order_by(*order)
        chosen = ranked.limit(limit).offset(offset).subquery()
        label_columns = (self._label(labels.c[name]) for name in ("id", "label", "author"))
        query = select(*_FIELDS, *label_columns).join_from(
            incidents, chosen, _column.id == chosen.c.id
        )
        rows = self.connection.execute(query.where(self._own).order_by(*order)).all()
        acknowledged = self.connection.execute(self._acknowledged())
        authors = {row.survivor: row.author for row in acknowledged}
        return [
            ReviewedIncident(Incident(*row[:-3], acknowledged_by=authors.get(row[0])), *row[-3:])  # type: ignore[misc]
            for row in rows
        ]

    def survivor(self, number: int) -> int | None:
        """Return that id, or the one its incident has joined, or None if there is no such one."""
        query = select(SURVIVOR).where(self._own, _column.id == number)
        return self.connection.scalar(query) if 0 < number < 2**31 else None

    def reasons(self) -> list[str]:
        query = select(_column.reason).where(self._own, _column.reason.is_not(None)).distinct()
        return sorted(self.connection.scalars(query))

    def judgements(self) -> list[Judgement]:
        """List the labelled incidents by first day. A withdrawn one did alert, so it counts."""
        labelled = select(labels.c.series).where(labels.c.monitor == self.monitor)
        query = select(_column.first_day, self._label(labels.c.label), _column.detectors)
        query = query.where(self._own, _column.state != "merged", _column.series.in_(labelled))
        return [
            Judgement(day, label in FAULTS, detectors)
            for day, label, detectors in self.connection.execute(query)
            if label
        ]

    def missed_since(self, day: date) -> int:
        column = labels.c
        query = select(func.count()).where(column.monitor == self.monitor, column.last >= day)
        query = query.where(column.label == "missed", column.retracted_at.is_(None))
        return self.connection.scalar(query) or 0

    def _conditions(self, wanted: IncidentFilter) -> list[ColumnElement[bool]]:
        state = _column.state != "merged"
        where = [self._own, state if wanted.state == "all" else _column.state == wanted.state]
        equal = {"reason": wanted.reason or None, "series": wanted.series, "id": wanted.number}
        where += [_column[name] == value for name, value in equal.items() if value is not None]
        where += [_shows(word, wanted.titles) for word in words_of(wanted.text)]
        if not wanted.minor:
            where.append(_column.leads | (func.coalesce(_column.severity, "") != "minor"))
        if wanted.day:
            where.append(_covers(wanted.day))
        if wanted.review:
            reviews = {
                "pending": self._pending,
                "real": self._label(labels.c.label).in_(FAULTS),
                "false_alarm": self._label(labels.c.label).not_in(FAULTS),
                "acknowledged": self._is_acknowledged,
            }
            where.append(reviews[wanted.review])
        return where

    @property
    def _own(self) -> ColumnElement[bool]:
        return _column.monitor == self.monitor

    @property
    def _pending(self) -> ColumnElement[bool]:
        return self._label(labels.c.id).is_(None) & ~self._is_acknowledged

    @property
    def _is_acknowledged(self) -> ColumnElement[bool]:
        return _column.id.in_(select(self._acknowledged().order_by(None).subquery().c.survivor))

    def _label(self, wanted: ColumnElement[Any]) -> ColumnElement[Any]:
        column = labels.c
        query = select(wanted).where(
            column.monitor == self.monitor,
            column.series == _column.series,
            column.retracted_at.is_(None),
            column.first <= _column.last_day,
            column.last >= _column.first_day,
        )
        latest = query.order_by(column.effective.desc(), column.id.desc()).limit(1)
        return latest.correlate(incidents).scalar_subquery()

    def _acknowledged(self) -> Select[Any]:
        """Select each surviving incident's id and who acknowledged it, the first author last."""
        column = acknowledgements.c
        own = incidents.alias().c
        survivor = func.coalesce(own.merged_into, own.id).label("survivor")
        return (
            select(survivor, column.author)
            .where(column.monitor == self.monitor, column.retracted_at.is_(None))
            .where(own.monitor == self.monitor, own.id == column.incident)
            .order_by(column.id.desc())
        )


def _shows(word: str, titles: Mapping[str, str]) -> ColumnElement[bool]:
    titled = [reason for reason, title in titles.items() if word.casefold() in title.casefold()]
    shown = _column.reason.in_(titled) | mentions(_SEARCHED, word)
    return shown | _covers(day) if (day := _as_day(word)) else shown


def _covers(day: date) -> ColumnElement[bool]:
    has_begun = (_column.first_day <= day) | (_column.since < str(day + timedelta(1)))
    return has_begun & (_column.last_day >= day)


def _as_day(word: str) -> date | None:
    """Read a word as a date, if it is one.

    >>> _as_day("2026/3/9"), _as_day("2026-02-30")
    (datetime.date(2026, 3, 9), None)
    """
    parts = _DAY.fullmatch(word)
    try:
        return date(*map(int, parts.groups())) if parts else None
    except ValueError:
        return None
