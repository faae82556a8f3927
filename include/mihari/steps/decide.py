"""Decide and gather: the families' scores and the monitor's rules to verdicts."""

import logging

import pandas as pd

from mihari.baseline.batches import TOTALS_BATCH, Batch
from mihari.causes.evidence import finding_evidence, member_evidence
from mihari.core.days import DayRange
from mihari.core.panel import Panel
from mihari.scoring.blend import verdict_score
from mihari.scoring.combiner import Combiner
from mihari.scoring.decision import feedback_steps
from mihari.scoring.leading import finalize_verdicts
from mihari.scoring.stakes import stake_thresholds
from mihari.scoring.totals import TotalMove, attribute, total_moves
from mihari.scoring.verdicts import draft_verdicts
from mihari.steps.job import Job
from mihari.steps.train import load_models
from mihari.store.workspace import batch_file

log = logging.getLogger(__name__)

_LOGGED_ALERTS = 20


def decide(job: Job, batch: Batch) -> None:
    """Store a batch's draft verdicts. They name any family, or the combiner, that failed."""
    workspace = job.workspace
    for name, frame in _draft(job, batch).items():
        workspace.put_frame(batch_file("decide", batch, name), frame)


def _draft(job: Job, batch: Batch) -> dict[str, pd.DataFrame]:
    monitor = job.monitor
    baselines = job.workspace.baselines(batch)
    scores = job.workspace.scores(batch)
    missing: list[str] = [family for family in monitor.deciding_families if family not in scores]
    stored = load_models(job, batch.days, "combiner") if monitor.learning.combiner else []
    if stored is None:
        missing.append("combiner")
    combiner = Combiner.from_bytes(stored[0].content) if stored else None
    score = verdict_score(baselines, scores, combiner)

    totals, moves = (
        (baselines.panel, []) if batch.number == TOTALS_BATCH else _totals(job, batch.days)
    )
    steps = feedback_steps(baselines, job.read_feedback())
    thresholds = stake_thresholds(baselines, totals, steps)
    taking_part, drivers = attribute(baselines, moves, thresholds)
    draft = draft_verdicts(baselines, scores, score, steps, thresholds, taking_part)
    if batch.number == TOTALS_BATCH:
        job.totals[batch.days] = baselines.panel, total_moves(baselines, draft)
    draft["missing_families"] = ",".join(missing) or None
    return {
        "verdicts": draft,
        "drivers": drivers,
        "evidence": finding_evidence(baselines, draft),
        "members": member_evidence(baselines, moves),
    }


def _totals(job: Job, block: DayRange) -> tuple[Panel | None, list[TotalMove]]:
    """Return the totals' panel and alerts. They are few, so each shard decides them for itself."""
    batch = Batch(block, TOTALS_BATCH)
    if batch not in job.workspace.batches(block):
        return None, []
    if block not in job.totals:
        _draft(job, batch)
    return job.totals[block]


def gather(job: Job, block: DayRange) -> None:
    """Store a block's verdicts, from the drafts of all its batches."""
    verdicts = finalize_verdicts(
        job.monitor, job.frames("decide", "verdicts", block), job.frames("decide", "drivers", block)
    )
    job.workspace.put_frame(f"gather/{block.first}", verdicts)
    counts = ", ".join(f"{n} {status}" for status, n in verdicts["status"].value_counts().items())
    log.info("%s, %s: %s", job.monitor.name, block, counts or "no series")
    for alert in verdicts[verdicts["alert"]].tail(_LOGGED_ALERTS).itertuples():
        log.info("%s %r: %s", alert.time, alert.series, alert.summary)
