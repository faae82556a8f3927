"""Read what a summary adds up: daily figures, and the incidents of a range of days."""

from collections import Counter
from datetime import date
from typing import NamedTuple

import pandas as pd
from sqlalchemy import Connection, func, select

from mihari.config.labels import FAULTS
from mihari.core.days import DayRange
from mihari.core.groups import belongs_to
from mihari.incidents.incident import Incident
from mihari.store import ledger, schema
from mihari.store.frames import read_frame, rows_of
from mihari.store.results import Results


class CostedIncident(NamedTuple):
    incident: Incident
    # The part of its stake that falls within the range.
    stake: float


def read_figures(
    connection: Connection, monitor: str, series: str, days: DayRange, signal: str
) -> pd.DataFrame:
    """Read a series' or total's plain figures by period, with `day` and a column for `signal`."""
    table = schema.verdict_table(series)
    columns = [table.c[name] for name in ("day", "signal", "observed", *schema.FIGURES)]
    query = select(*columns).where(rows_of(table, monitor, days), table.c.series == series)
    frame = read_frame(connection, query)
    if signal not in frame:
        frame[signal] = frame["observed"].where(frame["signal"] == signal)
    return frame


def first_series(connection: Connection, monitor: str, days: DayRange, most: int) -> list[str]:
    """List the first few series, by key, that have a verdict on the last judged of some days."""
    column = schema.verdicts.c
    own = rows_of(schema.verdicts, monitor, days)
    last = connection.scalar(select(func.max(column.day)).where(own))
    query = select(column.series).distinct().where(own, column.day == last)
    return list(connection.scalars(query.order_by(column.series).limit(most)))


def count_unmeasured(
    connection: Connection, monitor: str, total: str, days: DayRange
) -> Counter[date]:
    """Count, for each day, the mats of a total whose use was not measured."""
    column = schema.verdicts.c
    query = select(column.day, column.groups).where(
        rows_of(schema.verdicts, monitor, days), column.observed.is_(None)
    )
    return Counter(day for day, groups in connection.execute(query) if belongs_to(groups, total))


def incidents_within(
    results: Results, monitor: str, total: str, days: DayRange
) -> list[CostedIncident]:
    """List the incidents of a total and its series that matter, the costliest first.

    Left out are those that are minor, unsure, silenced, or labelled as no fault.
    """
    silences = results.silences(monitor).all()
    entries = ledger.Ledger(results.database, schema.labels, monitor).entries()
    labels = ledger.in_effect(entries, None)

    def matters(one: Incident) -> bool:
        own = labels[labels["series"] == one.series]
        said = own.loc[(own["first"] <= one.last_day) & (own["last"] >= one.first_day), "label"]
        return (said.empty or said.iloc[-1] in FAULTS) and not any(
            silence.covers(one.series, one.last_day, one.name, one.groups) for silence in silences
        )

    found = [
        one
        for one in results.incidents(monitor).find(("open", "resolved"), since=days.first)
        if one.first_day <= days.last and one.last_day >= days.first
        if one.leads and one.severity != "minor" and belongs_to(one.groups, total) and matters(one)
    ]
    with results.database.reading() as connection:
        costed = [CostedIncident(one, _stake(connection, monitor, one, days)) for one in found]
    return sorted(costed, key=lambda one: (-one.stake, one.incident.id))


def _stake(connection: Connection, monitor: str, incident: Incident, days: DayRange) -> float:
    if days.first <= incident.first_day and incident.last_day <= days.last:
        return incident.stake or 0
    table = schema.verdict_table(incident.series)
    query = select(func.sum(table.c.stake)).where(rows_of(table, monitor, days))
    return connection.scalar(query.filter_by(series=incident.series, incident=incident.id)) or 0
