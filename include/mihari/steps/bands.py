"""A block's bands, as rows for the page's charts."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from mihari.judging.bands import chart_figures
from mihari.judging.block import Block
from mihari.judging.verdicts import keys
from mihari.steps.run import Run
from mihari.store.bands import last_banded_before, packed
from mihari.store.results import open_results

_LEAD_IN_DAYS = {"day": 56, "hour": 14}
_MOST_LEAD_IN_ROWS = 300_000


def band_rows(run: Run, block: Block, series: int) -> pd.DataFrame:
    """With the days before the run that have none yet, so that a first alert has its context.

    `series` counts those of all batches.
    """
    if block.first_day == run.days.first:
        block = _starting_on(_lead_in(run, block, series), block)
    listed = block.listed
    figures = {signal: found.T for signal, found in chart_figures(block, listed)}
    columns = packed(list(figures), np.stack(list(figures.values()), axis=1))
    return pd.DataFrame({**keys(block, listed), **columns})


def _lead_in(run: Run, block: Block, series: int) -> date:
    rows_a_day = max(series, 1) * block.panel.periods.per_day
    days = min(_LEAD_IN_DAYS[run.monitor.grain], _MOST_LEAD_IN_ROWS // rows_a_day)
    with open_results(run.settings).database.reading() as connection:
        last = last_banded_before(connection, run.monitor.name, block.first_day) or date.min
    return max(block.first_day - timedelta(days), last + timedelta(1))


def _starting_on(day: date, block: Block) -> Block:
    """Expectations cover the history too, so they are handed on and not worked out again."""
    longer = replace(block, first_day=day)
    vars(longer)["evidence"] = replace(block.evidence, start=longer.start)
    return longer
