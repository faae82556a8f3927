"""Baseline: compute each batch's baselines once, and the bands that charts draw from them."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from mihari.baseline.baselines import Baselines, compute_baselines
from mihari.baseline.batches import Batch
from mihari.scoring.bands import chart_figures
from mihari.scoring.verdicts import cell_keys
from mihari.steps.job import Job
from mihari.store.bands import packed
from mihari.store.workspace import batch_file

# A first run also stores bands for some days before its own, so that its charts have context.
_LEAD_IN_DAYS = {"day": 56, "hour": 14}
_MOST_LEAD_IN_ROWS = 300_000


def baseline(job: Job, batch: Batch) -> None:
    """Store a batch's baselines, and its bands if the job keeps those."""
    baselines = compute_baselines(job.monitor, job.workspace.batch_panel(batch), batch.days.first)
    job.workspace.put_baselines(batch, baselines)
    job.on_baselines(baselines)
    if job.last_banded_day:
        if batch.days.first == job.days.first:
            first = _lead_in(job, baselines.periods.per_day, job.last_banded_day())
            baselines = replace(baselines, start=baselines.periods.first_of(first))
        job.workspace.put_frame(batch_file("baseline", batch, "bands"), _band_rows(baselines))


def _lead_in(job: Job, per_day: int, last_banded: date | None) -> date:
    rows_a_day = max(job.workspace.get_json("extract/size")["series"], 1) * per_day
    days = min(_LEAD_IN_DAYS[job.monitor.grain], _MOST_LEAD_IN_ROWS // rows_a_day)
    return max(job.days.first - timedelta(days), (last_banded or date.min) + timedelta(1))


def _band_rows(baselines: Baselines) -> pd.DataFrame:
    figures = {signal: found.T for signal, found in chart_figures(baselines, baselines.listed)}
    columns = packed(list(figures), np.stack(list(figures.values()), axis=1))
    return pd.DataFrame({**cell_keys(baselines), **columns})
