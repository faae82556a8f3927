"""List a monitor's labels, feedback, silences and acknowledgements together."""

from datetime import date, datetime
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Connection, FromClause, null, select

from mihari.store.schema import acknowledgements, feedback, incidents, labels, silences

Kind = Literal["label", "feedback", "silence", "acknowledgement"]


class Entry(NamedTuple):
    """One label, feedback, silence or acknowledgement. Times are in UTC."""

    kind: Kind
    id: int
    series: str
    author: str
    recorded_at: datetime
    undone_by: str | None
    # The label, the choice, whether a silence is exact, or the acknowledged incident's id.
    what: Any
    first: date | None
    last: date | None
    note: str | None
    # For a silence of some groups only, as COLUMN=PATTERN.
    group: str | None
    undone_at: datetime | None
    # Whether it was undone by a later entry that took its place.
    replaced: bool = False


def _fields(kind: Kind) -> tuple[FromClause, list[ColumnElement[Any]]]:
    """Return the table, and its columns for an entry's fields after the kind."""
    if kind == "acknowledgement":
        own = acknowledgements.c
        joined = acknowledgements.join(
            incidents, (incidents.c.monitor == own.monitor) & (incidents.c.id == own.incident)
        )
        named = own.id, incidents.c.series, own.author, own.recorded_at, own.retracted_by
        return joined, [*named, own.incident, null(), null(), null(), null(), own.retracted_at]
    table, names = {
        "label": (labels, ("retracted_by", "label", "first", "last", "note", None)),
        "feedback": (feedback, ("retracted_by", "choice", None, None, None, None)),
        "silence": (silences, ("ended_by", "exact", "first", "last", "reason", "group")),
    }[kind]
    undone_at = "ended_at" if kind == "silence" else "retracted_at"
    wanted = "id", "series", "author", "recorded_at", *names, undone_at
    return table, [table.c[name] if name else null() for name in wanted]


def latest_entries(
    connection: Connection, monitor: str, limit: int, series: str | None = None
) -> list[Entry]:
    """List the latest entries first, including those that were undone."""
    entries: list[Entry] = []
    for kind in ("label", "feedback", "silence", "acknowledgement"):
        table, (number, name, *rest) = _fields(kind)
        query = select(number, name, *rest).select_from(table)
        query = query.where(number.table.c.monitor == monitor)
        if series is not None:
            query = query.where(name == series)
        found = connection.execute(query.order_by(number.desc()).limit(limit))
        entries += (Entry(kind, *row) for row in found)
    latest = sorted(entries, key=lambda one: (one.recorded_at, one.id), reverse=True)[:limit]
    # An entry and the one that it replaces are written at the same moment.
    newest = {(one.kind, one.series, one.recorded_at): one.id for one in reversed(latest)}
    return [
        one._replace(replaced=newest.get((one.kind, one.series, one.undone_at), 0) > one.id)
        if one.undone_at
        else one
        for one in latest
    ]


def find_entry(connection: Connection, monitor: str, kind: Kind, number: int) -> Entry | None:
    table, (own, *rest) = _fields(kind)
    query = select(own, *rest).select_from(table).where(own.table.c.monitor == monitor)
    row = connection.execute(query.where(own == number)).first() if abs(number) < 2**31 else None
    return Entry(kind, *row) if row else None
