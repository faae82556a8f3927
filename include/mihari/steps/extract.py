"""Extract: turn the source's rows into a panel for each batch."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date, timedelta
from functools import partial
from types import MappingProxyType
from typing import cast

import pandas as pd

from mihari.alerts.health import (
    Trouble,
    describe_doubled_history,
    describe_holds,
    describe_mended_names,
    without_repeats,
)
from mihari.baseline.batches import TOTALS_BATCH, Batch, BlockPanels, SeriesIndex, days_needed
from mihari.baseline.calendar import public_holidays
from mihari.core.days import DayRange
from mihari.core.panel import Panel, rows_within
from mihari.kinds.ads.lag import Lag, assume_lag, learn_lag, learn_value_lag, take_snapshot
from mihari.kinds.ads.signals import ARRIVED
from mihari.kinds.spec import kind_of
from mihari.steps.health import store_troubles
from mihari.steps.job import Job
from mihari.steps.restatement import check_history, with_stale_days
from mihari.steps.run import FINGERPRINTS, Run
from mihari.steps.unchanged_days import changed_days, fingerprint_days
from mihari.store.lag_snapshots import LagSnapshots
from mihari.store.objects import open_objects
from mihari.store.overtaken import replace_overtaken
from mihari.store.results import open_results
from mihari.store.workspace import batch_file

log = logging.getLogger(__name__)


def extract(run: Run) -> Run:
    """Read the run's days with their history, and store all that later steps need of the source.

    Return the run, which for a daily one now starts at the first day that has changed.
    """
    monitor = run.monitor
    state = check_history(run)
    if (days := with_stale_days(run, state)) != run.days:
        run = replace(run, days=days)
    index = run.job.read_rows(days_needed(monitor, run.days))
    if not run.daily:
        # Days are often run again because they were restated.
        run.source.forget(run.days.first)
    # A backfill has not read the latest days, and must not replace the snapshot of a run that has.
    if _has_lag(run) and run.extracted and (run.extracted - run.days.last).days <= 1:
        _snapshots(run).record(run.extracted, take_snapshot(index.rows, run.extracted))
    _note_overtaken(run, index.rows)
    lags = measure_lags(run)
    fingerprints = fingerprint_days(run, index, _settled_days(run, lags), state.lost_columns)
    if run.daily:
        run = run.narrowed(changed_days(run, fingerprints, state.stale_from))
    troubles = extract_panels(run.job, partial(_allow, lags, run.extracted), state.lost_columns)
    if state.doubled_on == run.days.last:
        troubles.append(describe_doubled_history(monitor, run.days.last))
    store_troubles(run, troubles)
    run.job.workspace.put_json(FINGERPRINTS, {str(day): x for day, x in fingerprints.items()})
    if monitor.layout.intraday:
        needed = days_needed(monitor, DayRange(run.days.last, run.days.last))
        run.job.workspace.put_frame(
            "extract/rows", rows_within(index.rows, needed, monitor.timezone)
        )
        if index.events is not None:
            run.job.workspace.put_frame("extract/events", index.events)
    return run


def extract_panels(
    job: Job,
    adjust: Callable[[Panel], Panel] = lambda panel: panel,
    lost_columns: Mapping[str, date] = MappingProxyType({}),
) -> list[Trouble]:
    """Store the panel of every batch of every block, after passing it through `adjust`.

    Return what the health checks found.
    """
    # An unknown country should fail this one task, not every later one.
    public_holidays(job.monitor, range(0))
    index = job.read_rows(days_needed(job.monitor, job.days))
    # Scores from an earlier try must not be mistaken for scores of these rows.
    job.workspace.clear()

    totals = kind_of(job.monitor.kind).totals

    def build(panels: BlockPanels, number: int) -> Panel:
        if totals and number == TOTALS_BATCH:
            return adjust(panels.build_totals(totals))
        return adjust(panels.build(index.batch_numbers == number))

    numbers = [*([TOTALS_BATCH] if totals else []), *range(index.batch_count)]
    troubles = list(describe_mended_names(job.monitor, index.names))
    for block in job.blocks:
        panels = BlockPanels(index, block, lost_columns)
        troubles += describe_holds(job.monitor, panels.everyone, panels.holds, block, lost_columns)
        for number in numbers:
            name = batch_file("extract", Batch(block, number), "panel")
            job.workspace.put_panel(name, partial(build, panels, number))
        log.info("%s: %d series reported on %s", job.monitor.name, panels.reporting, block)
    job.workspace.put_json("extract/size", {"series": len(index.names), "batches": numbers})
    return without_repeats(troubles)


def measure_lags(run: Run) -> dict[str, Lag]:
    """Measure the lag of conversions and revenue, if the run allows for one.

    Only extracts of earlier dates count, so all runs on one date agree, in any order.
    """
    if not _has_lag(run) or (extracted := run.extracted) is None:
        return {}
    snapshots = _snapshots(run).before(extracted)
    counts = learn_lag(snapshots)
    if counts is None:
        log.info("%s: too few earlier extracts to measure lag, so it is assumed", run.monitor.name)
        rows = run.job.read_rows(days_needed(run.monitor, run.days)).rows
        counts = assume_lag(take_snapshot(rows, extracted))
    lags = {"conversions": counts, "conversion_value": learn_value_lag(snapshots) or counts}
    for column, lag in lags.items():
        shares = "{:.0%} complete after a day, {:.0%} after 3 and {:.0%} after 7"
        log.info("%s: %s are %s", run.monitor.name, column, shares.format(*lag.complete[[0, 2, 6]]))
    return lags


def lag_allowance(run: Run) -> Callable[[Panel], Panel]:
    """Return what allows for the run's measured lag in a panel."""
    return partial(_allow, measure_lags(run), run.extracted)


def assumed_lag_allowance(index: SeriesIndex, extracted: date | None) -> Callable[[Panel], Panel]:
    """Return what allows for a usual lag in the panels of rows that were read only once."""
    if extracted is None or not kind_of(index.monitor.kind).has_conversion_lag:
        return lambda panel: panel
    lag = assume_lag(take_snapshot(index.rows, extracted))
    return partial(_allow, dict.fromkeys(ARRIVED, lag), extracted)


def _allow(lags: dict[str, Lag], extracted: date | None, panel: Panel) -> Panel:
    for column, lag in lags.items():
        panel = lag.allowed_for(panel, cast(date, extracted), ARRIVED[column])
    return panel


def _settled_days(run: Run, lags: dict[str, Lag]) -> list[date]:
    """List a daily run's days that need no allowance for lag, which would differ tomorrow."""
    today = run.extracted or run.days.last + timedelta(1)
    waiting = max((int((lag.complete < 1).sum()) for lag in lags.values()), default=0)
    return [day for day in run.days if run.daily and (today - day).days > waiting]


def _note_overtaken(run: Run, rows: pd.DataFrame) -> None:
    """Note the run's alerts that are over by now, going by its later days and the day after."""
    monitor = run.monitor
    if find := kind_of(monitor.kind).overtaken:
        after = run.days.last + timedelta(1)
        read_later = partial(run.source.chunks, DayRange(after, after))
        alerts = find(rows_within(rows, run.days, monitor.timezone), read_later, monitor)
        replace_overtaken(open_results(run.settings).database, monitor.name, run.days, alerts)


def _has_lag(run: Run) -> bool:
    return kind_of(run.monitor.kind).has_conversion_lag


def _snapshots(run: Run) -> LagSnapshots:
    return LagSnapshots(open_objects(run.settings.objects_url), run.monitor.name)
