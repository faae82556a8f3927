"""Store and read the parts that explain findings."""

import pandas as pd
from sqlalchemy import Connection, select

from mihari.causes.parts import Diagnosis, Part
from mihari.core.days import DayRange
from mihari.store.frames import insert_frame, rows_of
from mihari.store.schema import causes, verdict_table


def replace_causes(
    connection: Connection, monitor: str, days: DayRange, parts: pd.DataFrame | None
) -> None:
    """Swap the parts of some days, in the transaction that writes their verdicts."""
    connection.execute(causes.delete().where(rows_of(causes, monitor, days)))
    if parts is not None:
        insert_frame(connection, causes, monitor, parts)


def read_diagnosis(connection: Connection, monitor: str, series: str, time: str) -> Diagnosis:
    """Read all that explains one verdict. It is empty for one that has no finding."""
    table = verdict_table(series)
    own = {"monitor": monitor, "series": series, "time": time}
    query = select(table.c.day, table.c.since, table.c.why, table.c.segment).filter_by(**own)
    if (verdict := connection.execute(query).first()) is None:
        return Diagnosis()
    parts = select(*(causes.c[name] for name in Part._fields)).filter_by(day=verdict.day, **own)
    rows = connection.execute(parts.order_by(causes.c.number))
    return Diagnosis(verdict.why, verdict.segment, tuple(Part(*row) for row in rows), verdict.since)
