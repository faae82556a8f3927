"""Summary: send each weekly summary that the monitor asks for, once its week is judged."""

import logging
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from functools import cache

from sqlalchemy import Connection

from mihari.alerts.dispatch import Dispatcher, Notice
from mihari.alerts.receivers import summary_receivers
from mihari.config.planning import WEEKDAYS, WeeklySummary
from mihari.core.days import DayRange
from mihari.core.text import counted
from mihari.reports.summary import Summary, summarise
from mihari.steps.publish_plan import Drafter, may_send, send_drafts
from mihari.steps.run import Run
from mihari.store.deliveries import DeliveryRecord
from mihari.store.results import Results, open_results, read_day_counts

log = logging.getLogger(__name__)

# A week with days missing or held waits so long for them. Then it is sent, and says what it lacks.
_PATIENCE_DAYS = 2


def send_summaries(run: Run, now: datetime) -> str:
    """Send the summaries that are due and not yet delivered. Return a line for the operator."""
    if not may_send(run, now):
        return ""
    drafters = [
        (receiver, draft)
        for wanted in run.monitor.summaries
        for draft in [_drafter(run, wanted)]
        for receiver in summary_receivers(run.monitor, wanted)
    ]
    sent = send_drafts(run, drafters, now)
    return f"summary: sent {counted(sent, 'message')}" if sent else ""


def last_week(wanted: WeeklySummary, judged: date) -> DayRange:
    """Find the latest of a summary's weeks that ends by a day.

    >>> print(last_week(WeeklySummary(weekday="monday"), date(2026, 3, 11)))
    2026-03-02 to 2026-03-08
    """
    last = judged - timedelta((judged.weekday() + 1 - WEEKDAYS.index(wanted.weekday)) % 7)
    return DayRange(last - timedelta(6), last)


def _drafter(run: Run, wanted: WeeklySummary) -> Drafter:
    week = last_week(wanted, run.days.last)
    record = DeliveryRecord(week.last, "summary", wanted.name)
    results = open_results(run.settings)
    ready = cache(lambda: _ready_summary(run, results, wanted, week))

    def draft(dispatcher: Dispatcher, connection: Connection) -> Iterator[Notice]:
        # A later week's summary stands for an earlier one's.
        told = dispatcher.deliveries.since(connection, {"summary": week.last})
        if all(one.subject != wanted.name for one in told) and (summary := ready()):
            yield Notice(summary.message(), [record])

    return draft


def _ready_summary(
    run: Run, results: Results, wanted: WeeklySummary, week: DayRange
) -> Summary | None:
    """Sum up a week, unless it began before the monitor did or is still waiting for data."""
    with results.database.reading() as connection:
        first_judged = min(read_day_counts(connection, run.monitor.name), default=date.max)
    if week.first < first_judged:
        log.info("No summary %r yet: not all of %s was judged", wanted.name, week)
        return None
    summary = summarise(results, run.monitor, wanted, week)
    if not summary.totals.figures:
        log.warning("No summary %r: it has no figures for %s; check its group", wanted.name, week)
        return None
    lacking = summary.totals.missing_days or summary.totals.partial_figures
    if lacking and (run.days.last - week.last).days < _PATIENCE_DAYS:
        log.info("The summary %r waits for the missing days of %s", wanted.name, week)
        return None
    return summary
