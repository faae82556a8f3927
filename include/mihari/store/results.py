"""The results store: every monitor's verdicts and scores, and what was delivered."""

from collections import Counter
from collections.abc import Iterable, Mapping
from datetime import date
from types import MappingProxyType
from typing import NamedTuple

import pandas as pd
from sqlalchemy import Connection, Table, case, func, select

from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.core.groups import WHOLE
from mihari.errors import MihariError
from mihari.store import schema
from mihari.store.causes import replace_causes
from mihari.store.database import ResultsDatabase
from mihari.store.deliveries import Delivery, DeliveryLog, deliveries_of
from mihari.store.frames import read_frame, rows_of
from mihari.store.incident_sync import sync_incidents
from mihari.store.incidents import Incidents
from mihari.store.migrate import migrate
from mihari.store.publications import Occasion, PublicationLog, incomplete_days
from mihari.store.schema import day_counts, verdicts
from mihari.store.scores import replace_scores
from mihari.store.silences import Silences
from mihari.store.upserts import sync_rows


class Results:
    def __init__(self, database: ResultsDatabase) -> None:
        self.database = database

    def replace(
        self,
        monitor: str,
        days: DayRange,
        verdicts: pd.DataFrame,
        bands: Iterable[pd.DataFrame] = (),
        run: str | None = None,
        occasion: Occasion | None = None,
        causes: pd.DataFrame | None = None,
        fingerprints: Mapping[date, str] = MappingProxyType({}),
    ) -> None:
        """Swap a monitor's rows for `days` and update its incidents, all or nothing.

        Rows that are as they were are not written. `bands` may also have earlier days. The
        `occasion` settles whether findings are owed.
        """
        _check_names(monitor, verdicts)
        if not set(verdicts["day"].unique()) <= set(days):
            raise ValueError(f"verdicts outside {days} would never be replaced")
        of_totals = verdicts["series"].astype(str).str.startswith(WHOLE)
        with self.database.writing(f"results of {monitor}") as connection:
            for table, own in ((schema.verdicts, ~of_totals), (schema.totals, of_totals)):
                rows = verdicts[own].reindex(columns=table.columns.keys())
                sync_rows(connection, table, monitor, days, [rows])
            sync_rows(connection, schema.bands, monitor, days, bands)
            replace_causes(connection, monitor, days, causes)
            write_day_counts(connection, monitor, days, run)
            alerting = verdicts.loc[
                verdicts["alert"].astype(bool) | (verdicts["status"] == "ongoing"), "series"
            ]
            sync_incidents(connection, monitor, days, alerting)
            incomplete = incomplete_days(days, verdicts)
            PublicationLog(connection, monitor).record(days, incomplete, occasion, fingerprints)

    def replace_scores(self, monitor: str, days: DayRange, scores: Iterable[pd.DataFrame]) -> None:
        """Swap a monitor's scores for `days`, all or nothing. No alert waits for this lock."""
        with self.database.writing(f"scores of {monitor}") as connection:
            replace_scores(connection, monitor, days, scores)

    def mark_scored(self, monitor: str, fingerprints: Mapping[date, str]) -> None:
        """Let daily runs skip these days for as long as their fingerprints stay the same."""
        with self.database.writing(f"results of {monitor}") as connection:
            PublicationLog(connection, monitor).mark_scored(fingerprints)

    def verdicts(self, monitor: str, days: DayRange | None = None) -> pd.DataFrame:
        """Read the verdicts, ordered by series, then time."""
        return self._read(schema.verdicts, monitor, days)

    def totals(self, monitor: str, days: DayRange | None = None) -> pd.DataFrame:
        """Return the verdicts of the whole monitor's total and its groups', by series and time."""
        return self._read(schema.totals, monitor, days)

    def scores(self, monitor: str, days: DayRange | None = None) -> pd.DataFrame:
        """Ordered by series, time, family and detector."""
        scores = self._read(schema.scores, monitor, days)
        return scores[~scores["series"].astype(str).str.startswith(WHOLE)].reset_index(drop=True)

    def incidents(self, monitor: str) -> Incidents:
        return Incidents(self.database, monitor)

    def silences(self, monitor: str) -> Silences:
        return Silences(self.database, monitor)

    def deliveries_of(self, monitor: str, incident: int) -> list[Delivery]:
        return deliveries_of(self.database, monitor, incident)

    def deliveries(self, monitor: str, channel: str) -> DeliveryLog:
        return DeliveryLog(self.database, monitor, channel)

    def _read(self, table: Table, monitor: str, days: DayRange | None) -> pd.DataFrame:
        columns = [column for column in table.columns if column.name != "monitor"]
        with self.database.reading() as connection:
            frame = read_frame(connection, select(*columns).where(rows_of(table, monitor, days)))
        # Sorted here, because each database has its own idea of alphabetical order.
        order = [column.name for column in columns if column.primary_key]
        return frame.sort_values(order, ignore_index=True)


def open_results(settings: Settings) -> Results:
    """Open the results store, creating or migrating its tables if need be."""
    database = ResultsDatabase(settings.results_url)
    migrate(database)
    return Results(database)


def _check_names(monitor: str, verdicts: pd.DataFrame) -> None:
    longest = max(verdicts["series"].unique(), key=len, default="")
    if len(longest) > schema.MAX_SERIES_LENGTH:
        raise MihariError(
            f"monitor {monitor!r}: the series {longest[:40]!r}... has a name of {len(longest):,} "
            f"characters. Shorten it in the source to at most {schema.MAX_SERIES_LENGTH}"
        )


class DayCounts(NamedTuple):
    day: date
    verdicts: int
    with_data: int
    judged: int
    alerts: int
    missing_families: str | None
    # The run that last published the day.
    run: str | None
    # Series whose move goes on, and totals that alert or go on. Older days have neither count.
    ongoing: int | None
    total_findings: int | None


def write_day_counts(connection: Connection, monitor: str, days: DayRange, run: str | None) -> None:
    """Count each day's verdicts and store the counts, in the transaction that wrote them."""
    column = verdicts.c
    counted = {
        "with_data": column.status != "no_data",
        "judged": column.status.in_(("ok", "alert", "ongoing")),
        "alerts": column.alert,
        "ongoing": column.status == "ongoing",
    }
    query = select(
        column.day,
        func.count().label("verdicts"),
        *(func.count(case((holds, 1))).label(name) for name, holds in counted.items()),
        func.max(column.missing_families).label("missing_families"),
    )
    found = connection.execute(query.where(rows_of(verdicts, monitor, days)).group_by(column.day))
    shared = {"monitor": monitor, "run": run}
    rows = [row._asdict() | shared for row in found]
    troubled = rows_of(schema.totals, monitor, days) & schema.has_finding(schema.totals)
    of_totals = Counter(connection.scalars(select(schema.totals.c.day).where(troubled)))
    rows = [row | {"total_findings": of_totals[row["day"]]} for row in rows]
    connection.execute(day_counts.delete().where(rows_of(day_counts, monitor, days)))
    if rows:
        connection.execute(day_counts.insert(), rows)


def read_day_counts(connection: Connection, monitor: str) -> dict[date, DayCounts]:
    """Read each published day's counts, oldest first."""
    query = select(*(day_counts.c[name] for name in DayCounts._fields))
    query = query.where(day_counts.c.monitor == monitor).order_by(day_counts.c.day)
    return {row.day: DayCounts(*row) for row in connection.execute(query)}
