"""Which days a DAG run judges."""

from datetime import UTC, date, datetime, time
from typing import Protocol
from zoneinfo import ZoneInfo

from mihari.days import DayRange, last_complete_day


class DagRun(Protocol):
    @property
    def run_type(self) -> str: ...
    @property
    def run_after(self) -> datetime: ...
    @property
    def logical_date(self) -> datetime | None: ...


def run_days(dag_run: DagRun, zone: ZoneInfo) -> DayRange:
    """A run for 5 December judges 5 December, but never a day that had not ended when it was due.

    The clock is not read, so a run that is cleared a week later judges the same days.
    """
    complete = last_complete_day(dag_run.run_after, zone)
    if dag_run.logical_date is None:
        return DayRange(complete, complete)
    if dag_run.run_type in ("scheduled", "backfill"):
        # The logical date is the schedule's previous tick: Friday, for Monday's run on weekdays.
        return DayRange(min(dag_run.logical_date.astimezone(zone).date(), complete), complete)
    day = min(_day_meant(dag_run.logical_date, zone), complete)
    return DayRange(day, day)


def _day_meant(logical_date: datetime, zone: ZoneInfo) -> date:
    """Airflow reads a bare date as midnight UTC, which west of London is the day before."""
    in_utc = logical_date.astimezone(UTC)
    return in_utc.date() if in_utc.time() == time() else logical_date.astimezone(zone).date()
