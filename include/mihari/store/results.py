"""The results store: every monitor's verdicts and scores, and what was delivered."""

from collections.abc import Iterable
from itertools import chain

import pandas as pd
from sqlalchemy import Table, select

from mihari.config.settings import Settings
from mihari.days import DayRange
from mihari.errors import MihariError
from mihari.store import tables
from mihari.store.bands import replace_bands
from mihari.store.database import ResultsDatabase
from mihari.store.days import tally_days
from mihari.store.deliveries import Delivery, DeliveryLog, deliveries_of
from mihari.store.frames import insert_frame, read_frame, rows_of
from mihari.store.incidents import Incidents
from mihari.store.migrate import migrate
from mihari.store.silences import Silences
from mihari.store.upkeep import keep_up


class Results:
    def __init__(self, database: ResultsDatabase) -> None:
        self.database = database

    def replace(
        self,
        monitor: str,
        days: DayRange,
        verdicts: pd.DataFrame,
        scores: Iterable[pd.DataFrame],
        bands: Iterable[pd.DataFrame] = (),
        run: str | None = None,
    ) -> int:
        """Swap a monitor's rows for `days` and update its incidents, all or nothing.

        Returns the number of scores.
        """
        _check_names(monitor, verdicts)
        frames = chain([(tables.verdicts, verdicts)], ((tables.scores, part) for part in scores))
        written = 0
        with self.database.writing(f"results of {monitor}") as connection:
            for table in (tables.verdicts, tables.scores):
                connection.execute(table.delete().where(rows_of(table, monitor, days)))
            for table, frame in frames:
                if len(frame) and not set(frame["day"].unique()) <= set(days):
                    raise ValueError(f"{table.name}: rows outside {days} would never be replaced")
                insert_frame(connection, table, monitor, frame)
                written += len(frame)
            replace_bands(connection, monitor, days, bands)
            tally_days(connection, monitor, days, run)
            alerting = verdicts.loc[verdicts["alert"].astype(bool), "series"]
            keep_up(connection, monitor, days, alerting)
        return written - len(verdicts)

    def verdicts(self, monitor: str, days: DayRange | None = None) -> pd.DataFrame:
        """Ordered by series, then time."""
        return self._read(tables.verdicts, monitor, days)

    def scores(self, monitor: str, days: DayRange | None = None) -> pd.DataFrame:
        """Ordered by series, time, family and detector."""
        return self._read(tables.scores, monitor, days)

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
    """Creates or migrates the tables if need be."""
    database = ResultsDatabase(settings.results_url)
    migrate(database)
    return Results(database)


def _check_names(monitor: str, verdicts: pd.DataFrame) -> None:
    longest = max(verdicts["series"].unique(), key=len, default="")
    if len(longest) > tables.MAX_SERIES_LENGTH:
        raise MihariError(
            f"monitor {monitor!r}: the series {longest[:40]!r}... has a name of {len(longest):,} "
            f"characters. Shorten it in the source to at most {tables.MAX_SERIES_LENGTH}"
        )
