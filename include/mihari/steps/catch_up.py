"""Catch up: widen a daily run to the days that were never judged, or were judged without data."""

import logging
from collections.abc import Collection, Mapping
from datetime import date, timedelta

from sqlalchemy import Connection, func, select

from mihari.core.days import DayRange
from mihari.steps.run import Run
from mihari.store.publications import Publication, PublicationLog
from mihari.store.results import open_results
from mihari.store.schema import HAS_NO_ROWS, day_counts, verdicts

log = logging.getLogger(__name__)

# A longer gap is no outage, but something like a trial on an old export.
MOST_MISSED_DAYS = 366
# A day that lacked a family or its scores is judged again by every run up to the first age, and
# weekly up to the second. One that lacked data is read as often, and judged if its rows changed.
DAILY_RETRY_DAYS = 35
WEEKLY_RETRY_DAYS = 92

_DAY = timedelta(days=1)
# Keeps a query's parameters within every database's limit.
_MOST_SERIES = 500


def days_to_judge(run: Run) -> DayRange:
    """Widen a daily run to the days that may have been restated, were missed, or lacked a family.

    A new monitor has missed no day, and has none to judge again.
    """
    if not run.daily:
        return run.days
    oldest = run.days.first - timedelta(days=MOST_MISSED_DAYS + 1)
    with open_results(run.settings).database.reading() as connection:
        published = PublicationLog(connection, run.monitor.name).since(oldest)
        with_data = _days_with_data(connection, run, oldest)
        lacking = day_counts.c.monitor == run.monitor.name, day_counts.c.missing_families != ""
        without_family = set(connection.scalars(select(day_counts.c.day).where(*lacking)))
    unscored = {day for day, one in published.items() if one.lacks_scores}
    restated = run.days.last - timedelta(days=run.monitor.rejudge_days)
    starts = {
        "they may have been restated": next((day for day in published if day >= restated), None),
        "some were never judged": _first_gap(published, with_data, run),
        "some lacked a family": _first_due_again(published, without_family, run),
        "some lack scores": _first_due_again(published, unscored, run),
    }
    first = min([run.days.first, *filter(None, starts.values())])
    starts["series that had no rows have some now"] = _first_reloaded(run, first - _DAY)
    for reason, day in starts.items():
        if day and day < run.days.first:
            log.info("Also judging the days from %s: %s", day, reason)
            first = min(first, day)
    return DayRange(first, run.days.last)


def has_run_before(run: Run) -> bool:
    """Tell whether any day before the run's has verdicts."""
    earlier = select(day_counts.c.day).filter_by(monitor=run.monitor.name)
    with open_results(run.settings).database.reading() as connection:
        return bool(connection.scalar(earlier.where(day_counts.c.day < run.days.first).limit(1)))


def _days_with_data(connection: Connection, run: Run, oldest: date) -> list[date]:
    """List the days before the run's on which any series had data, from `oldest` on."""
    column = day_counts.c
    earlier = column.monitor == run.monitor.name, column.day < run.days.first, column.with_data > 0
    days = sorted(connection.scalars(select(column.day).where(*earlier)))
    if days and days[-1] < oldest:
        log.warning(
            "Nothing was judged since %s, too long ago to catch up on. To judge the days "
            "between, use 'mihari run %s --from DAY --to DAY'",
            days[-1],
            run.monitor.name,
        )
    return [day for day in days if day >= oldest]


def _first_gap(
    published: Mapping[date, Publication], with_data: list[date], run: Run
) -> date | None:
    """Find the first day that was never published, or that began a silence which still lasts."""
    if not with_data:
        return None
    between = DayRange(with_data[0], with_data[-1])
    return next((day for day in between if day not in published), between.last + _DAY)


def _first_due_again(
    published: Mapping[date, Publication], days: Collection[date], run: Run
) -> date | None:
    """Find the first of some days that is due another try."""
    for one in (one for one in published.values() if one.day in days):
        age = (run.days.last - one.day).days
        rested = (run.days.last + _DAY - (one.published_on or one.day)).days >= 7
        if age <= (WEEKLY_RETRY_DAYS if rested else DAILY_RETRY_DAYS):
            return one.day
    return None


def _first_reloaded(run: Run, day: date) -> date | None:
    """Find since when the series were absent that had no rows on `day` and have some by now.

    A series whose load failed looks like one that stopped. One day of the source tells which.
    """
    column = verdicts.c
    database = open_results(run.settings).database
    own = column.monitor == run.monitor.name
    with database.reading() as connection:
        query = select(column.series).where(own, column.day == day, HAS_NO_ROWS)
        absent = set(connection.scalars(query))
    back = sorted(absent & _active_series(run, day)) if absent else []
    if not back:
        return None
    query = select(func.max(column.day)).group_by(column.series)
    query = query.where(
        own,
        column.series.in_(back[:_MOST_SERIES]),
        column.day.between(day - timedelta(days=WEEKLY_RETRY_DAYS), day),
        column.status != "no_data",
        func.coalesce(HAS_NO_ROWS, False).is_(False),
    )
    with database.reading() as connection:
        last_seen: date = min(connection.scalars(query), default=day - _DAY)
    return min(last_seen + _DAY, day)


def _active_series(run: Run, day: date) -> set[str]:
    """Read which series have a figure other than zero on a day."""
    active: set[str] = set()
    for rows in run.source.chunks(DayRange(day, day)):
        figures = rows[rows.columns.intersection(list(run.monitor.layout.numbers))]
        active.update(rows.loc[figures.fillna(0).ne(0).any(axis=1), "series"].unique())
    return active
