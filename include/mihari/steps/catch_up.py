"""Widening a scheduled run to the days that were missed while Airflow was down or failing."""

import logging
from datetime import date, timedelta

from sqlalchemy import func, select

from mihari.days import DayRange
from mihari.steps.run import Run
from mihari.store.results import open_results
from mihari.store.tables import verdicts

log = logging.getLogger(__name__)

# A longer gap is no outage, but something like a trial on an old export.
MOST_MISSED_DAYS = 366


def with_missed_days(run: Run) -> DayRange:
    """The run's days, starting the day after the last one published. A new monitor missed none."""
    published = _last_published_before(run)
    missed = (run.days.first - published).days - 1 if published else 0
    if missed > MOST_MISSED_DAYS:
        log.warning(
            "Nothing was published since %s, too long ago to catch up on. To judge the days "
            "between, use 'mihari run %s --from DAY --to DAY'",
            published,
            run.monitor.name,
        )
        return run.days
    if missed:
        log.info("Also judging the %d days missed since %s", missed, published)
    return DayRange(run.days.first - timedelta(days=missed), run.days.last)


def _last_published_before(run: Run) -> date | None:
    earlier = (verdicts.c.monitor == run.monitor.name) & (verdicts.c.day < run.days.first)
    with open_results(run.settings).database.reading() as connection:
        day: date | None = connection.scalar(select(func.max(verdicts.c.day)).where(earlier))
    return day
