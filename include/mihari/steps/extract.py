"""Extract: the source's rows to one panel for each batch of each block."""

import logging
from dataclasses import replace
from functools import partial
from itertools import chain

import pandas as pd

from mihari.config.monitor import Monitor
from mihari.days import DayRange
from mihari.errors import MihariError
from mihari.expectation.calendar import public_holidays
from mihari.judging.batches import Batches
from mihari.judging.block import BLOCK_DAYS, days_needed, rows_within
from mihari.judging.roster import Roster
from mihari.kinds.registry import KINDS
from mihari.steps.history import History, forget_history
from mihari.steps.lag import lag_allowance
from mihari.steps.run import Run
from mihari.steps.workspace import Size, Workspace

log = logging.getLogger(__name__)


def extract(run: Run) -> None:
    # An unknown country should fail this one task, not that of every family.
    public_holidays(run.monitor, range(0))
    rows = source_rows(run, days_needed(run.monitor, run.days))
    if not run.daily:
        # Days are often run again because they were restated.
        forget_history(run, run.days.first)
    allow_for_lag = lag_allowance(run, rows)
    workspace = Workspace(run)
    # Scores from an earlier try must not be mistaken for scores of these rows.
    workspace.clear()
    roster = Roster(run.monitor, rows)
    for days in run.days.split(BLOCK_DAYS):
        batches = Batches(roster, days)
        for block in map(batches.block, range(batches.count)):
            workspace.put_block(replace(block, panel=allow_for_lag(block.panel)))
        log.info("%s: %d series reported on %s", run.monitor.name, batches.reporting, days)
    workspace.put_size(Size(len(roster.names), batches.count))


def source_rows(run: Run, days: DayRange) -> pd.DataFrame:
    """The reduced rows of `days`."""
    history = History(run)
    rows = history.rows("rows", days, partial(_reduced, run.monitor, history))
    if rows.empty:
        raise MihariError(
            f"{run.monitor.name}: the source has no rows from {days}. Check its table or query "
            "with 'mihari check', or judge days that it has with --from and --to"
        )
    return rows


def _reduced(monitor: Monitor, history: History, days: DayRange) -> pd.DataFrame:
    kind = KINDS[monitor.kind]
    chunks = history.chunks(DayRange(kind.first_day_needed(days.first), days.last))
    first = next(chunks, pd.DataFrame())
    if first.empty:
        return first
    return rows_within(monitor, kind.reduce(chain([first], chunks), monitor), days)
