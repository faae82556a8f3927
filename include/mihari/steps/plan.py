"""Plan: pace each batch's budgets, or work out its mats' days of cover."""

from collections.abc import Iterator

import pandas as pd

from mihari.baseline.batches import TOTALS_BATCH, Batch
from mihari.planning.pacing import pace_budgets
from mihari.planning.stock import cover_stock
from mihari.steps.job import Job
from mihari.store.workspace import batch_file


def plan(job: Job, batch: Batch) -> None:
    """Store a batch's paces or covers. One that can have none loads no baselines."""
    job.workspace.put_frame(batch_file("plan", batch, "rows"), _rows(job, batch))


def _rows(job: Job, batch: Batch) -> pd.DataFrame:
    of_totals = batch.number == TOTALS_BATCH
    if not job.plans:
        return pd.DataFrame()
    if job.monitor.plan == "stock":
        return pd.DataFrame() if of_totals else cover_stock(job.workspace.baselines(batch))
    budgets = [one for one in job.budgets if (one.campaign is None) == of_totals]
    return pace_budgets(job.workspace.baselines(batch), budgets) if budgets else pd.DataFrame()


def plan_frames(job: Job) -> Iterator[pd.DataFrame]:
    """Yield the paces or covers of each batch that has any."""
    return (frame for frame in job.frames("plan", "rows") if len(frame))
