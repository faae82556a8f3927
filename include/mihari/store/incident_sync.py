"""Bring incidents into line with the verdicts, in the transaction that wrote those."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import date
from functools import partial
from itertools import count
from typing import Any

from sqlalchemy import Connection, Row, bindparam, func, select

from mihari.core.days import DayRange
from mihari.incidents.alert import Alert, instant
from mihari.incidents.incident import Incident, reconciled
from mihari.incidents.spans import Quiet, spans
from mihari.store.deliveries import read_alerts
from mihari.store.publications import PublicationLog
from mihari.store.schema import (
    FIGURES,
    deliveries,
    has_finding,
    incidents,
    next_id,
    running_alerts,
    verdict_table,
    verdicts,
)

# Keeps a query's parameters within every database's limit.
_BATCH = 500
_FOLLOWED = ("score", "signal", "observed", "season")
_FIELDS = [column.name for column in incidents.c if column.name != "monitor"]


def sync_incidents(
    connection: Connection, monitor: str, days: DayRange, alerting: Iterable[str]
) -> None:
    """Update the incidents after `days` were written. Hold the lock of the monitor's results.

    `alerting` names the series that now alert on those days. Only those, and series whose
    incidents touch the days, are read, and only from where they can have changed. So the cost
    does not grow with history.
    """
    starts = _starts(connection, monitor, days)
    by_day = defaultdict(list)
    for series in sorted({*alerting, *starts}):
        by_day[starts[series][0] if series in starts else days.first].append(series)
    new_ids = count(next_id(connection, incidents, monitor))
    renumbered: set[date] = set()
    for day, names in sorted(by_day.items()):
        for at in range(0, len(names), _BATCH):
            batch = names[at : at + _BATCH]
            floors = {name: starts[name][1] for name in batch if name in starts}
            before = _numbers(connection, monitor, batch, day)
            _rebuild(connection, monitor, batch, day, floors, new_ids)
            renumbered |= {one.day for one in _numbers(connection, monitor, batch, day) - before}
    PublicationLog(connection, monitor).touch(renumbered)


def settled_incidents(connection: Connection, monitor: str, since: date) -> list[Incident]:
    """Read the incidents that have ended since a day, and whose baseline had followed them."""
    query = select(*(incidents.c[name] for name in _FIELDS)).where(incidents.c.ended_day >= since)
    query = query.filter_by(monitor=monitor, state="resolved").where(
        incidents.c.level_signal.is_not(None)
    )
    return [Incident(**row._asdict()) for row in connection.execute(query)]


def figures_of(connection: Connection, monitor: str, alert: Alert) -> dict[str, Any]:
    """Read the figures of an alert's verdict. One that was raised within its day has none."""
    table = verdict_table(alert.series)
    query = select(*(table.c[name] for name in (*_FOLLOWED, *FIGURES)))
    row = connection.execute(
        query.filter_by(monitor=monitor, series=alert.series, time=alert.time)
    ).first()
    return row._asdict() if row else {}


def _numbers(
    connection: Connection, monitor: str, names: Collection[str], day: date
) -> set[Row[Any]]:
    """Read which incident each of these series' verdicts belongs to, from `day` on."""
    column = verdicts.c
    query = select(column.day, column.series, column.time, column.incident).where(
        column.monitor == monitor,
        column.series.in_(names),
        column.time >= day.isoformat(),
        column.incident.is_not(None),
    )
    return set(connection.execute(query))


def _starts(connection: Connection, monitor: str, days: DayRange) -> dict[str, tuple[date, str]]:
    """Find, for each series, the start of its earliest incident that reaches into `days`."""
    column = incidents.c
    query = select(column.series, column.first_day, column.first).where(
        column.monitor == monitor,
        column.first_day <= days.last,
        (column.state == "open")
        | (column.ending == "closed")
        | ((column.state == "resolved") & (column.ended_day >= days.first)),
    )
    rows = sorted(connection.execute(query), key=lambda row: instant(row.first), reverse=True)
    return {
        series: (day, time) if day < days.first else (days.first, "") for series, day, time in rows
    }


def _rebuild(
    connection: Connection,
    monitor: str,
    names: Collection[str],
    day: date,
    floors: dict[str, str],
    new_ids: Iterator[int],
) -> None:
    """Rebuild these series' incidents from `day`. `floors` omits an earlier incident's hours."""

    def in_reach(series: str, time: str) -> bool:
        return not floors.get(series) or instant(time) >= instant(floors[series])

    judged = defaultdict(list)
    known = defaultdict(list)
    for series, period in _judged(connection, monitor, names, day):
        if in_reach(series, period.time):
            judged[series].append(period)
    for incident in _known(connection, monitor, names, day):
        if in_reach(incident.series, incident.last):
            known[incident.series].append(incident)
    announced = _announced(connection, monitor, names, day)
    latest = _latest_day(connection, monitor) or day
    figures = partial(figures_of, connection, monitor)
    found = {series: list(spans(judged[series], latest, figures)) for series in names}
    before = {incident.id: incident for own in known.values() for incident in own}
    current = [
        incident
        for series in names
        for incident in reconciled(known[series], found[series], announced, new_ids)
    ]
    _write(connection, monitor, [one for one in current if one != before.get(one.id)], before)
    _number_verdicts(connection, monitor, current)


def _judged(
    connection: Connection, monitor: str, names: Collection[str], day: date
) -> Iterator[tuple[str, Alert | Quiet]]:
    column = running_alerts.c
    recent = column.monitor == monitor, column.day >= day, column.series.in_(names)
    running = read_alerts(connection, running_alerts, *recent)
    yield from ((alert.series, alert) for alert in running)
    # A theft by night may be lost in its day's total, and still makes that day no healthy one.
    troubled = {(alert.series, alert.day) for alert in running}
    for table in set(map(verdict_table, names)):
        column = table.c
        # By time, not day, so that the index of series serves.
        own = column.monitor == monitor, column.series.in_(names), column.time >= day.isoformat()
        for alert in read_alerts(connection, table, *own, has_finding(table)):
            yield alert.series, alert
        figures = select(
            *(column[name] for name in ("series", "time", "day", *_FOLLOWED, *FIGURES))
        )
        for row in connection.execute(figures.where(*own, column.status == "ok")):
            if (row.series, row.day) not in troubled:
                yield row.series, Quiet(row.time, row.day, row._asdict())


def _latest_day(connection: Connection, monitor: str) -> date | None:
    query = select(func.max(verdicts.c.day)).where(verdicts.c.monitor == monitor)
    day: date | None = connection.scalar(query)
    return day


def _known(
    connection: Connection, monitor: str, names: Collection[str], day: date
) -> list[Incident]:
    column = incidents.c
    query = select(*(column[name] for name in _FIELDS)).where(
        column.monitor == monitor, column.series.in_(names), column.last_day >= day
    )
    return [Incident(**row._asdict()) for row in connection.execute(query)]


def _announced(
    connection: Connection, monitor: str, names: Collection[str], day: date
) -> dict[int, str]:
    own = select(incidents.c.id).where(
        incidents.c.monitor == monitor, incidents.c.series.in_(names), incidents.c.last_day >= day
    )
    column = deliveries.c
    query = select(column.incident, column.time, column.topic, column.delivered_at).where(
        column.monitor == monitor, column.incident.in_(own), column.topic.in_(("opened", "listed"))
    )
    rows = sorted(connection.execute(query), key=lambda r: (r.topic != "opened", r.delivered_at))
    return {row.incident: row.time for row in reversed(rows)}


def _write(
    connection: Connection, monitor: str, changed: list[Incident], known: Collection[int]
) -> None:
    column = incidents.c
    rows = [{name: getattr(incident, name) for name in _FIELDS} for incident in changed]
    if new := [row | {"monitor": monitor} for row in rows if row["id"] not in known]:
        connection.execute(incidents.insert(), new)
    own = incidents.update().where(column.monitor == monitor)
    if old := [row | {"number": row["id"]} for row in rows if row["id"] in known]:
        connection.execute(own.where(column.id == bindparam("number")), old)
    for joined in (incident for incident in changed if incident.merged_into):
        redirects = own.where(column.series == joined.series, column.merged_into == joined.id)
        connection.execute(redirects.values(merged_into=joined.merged_into))


def _number_verdicts(connection: Connection, monitor: str, current: list[Incident]) -> None:
    """Write each incident's id into the verdicts that are its alerts."""
    rows = defaultdict(list)
    for one in current:
        if one.state in ("open", "resolved"):
            rows[verdict_table(one.series)].append(
                {"own": one.series, "number": one.id, "start": one.first, "end": one.last}
            )
    for table, own in rows.items():
        column = table.c
        spanned = column.time.between(bindparam("start"), bindparam("end"))
        where = (
            column.monitor == monitor,
            column.series == bindparam("own"),
            spanned,
            has_finding(table),
        )
        connection.execute(table.update().where(*where).values(incident=bindparam("number")), own)
