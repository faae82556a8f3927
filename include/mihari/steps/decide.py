"""Decide: the families' scores and the monitor's rules to verdicts."""

import logging

import pandas as pd

from mihari.errors import MihariError
from mihari.judging.block import BLOCK_DAYS
from mihari.judging.gathering import gathered
from mihari.judging.verdicts import draft_verdicts
from mihari.steps.bands import band_rows
from mihari.steps.labels import feedback_of
from mihari.steps.retrain import models_of
from mihari.steps.run import Run
from mihari.steps.workspace import Workspace

log = logging.getLogger(__name__)

_LOGGED_ALERTS = 20


def decide(run: Run) -> None:
    draft(run)
    gather(run)


def draft(run: Run) -> None:
    """A family that failed is left out, and the verdicts say so."""
    workspace, models = Workspace(run), models_of(run)
    feedback = feedback_of(run.monitor, run.settings)
    for block in workspace.blocks():
        scores = workspace.family_scores(block)
        if not scores:
            raise MihariError(f"{run.monitor.name}: every family failed; see their tasks' logs")
        score = models.verdict_score(block, scores)
        workspace.put_draft(block, draft_verdicts(block, scores, score, feedback))
        workspace.put_bands(block, band_rows(run, block, workspace.size.series))


def gather(run: Run) -> None:
    workspace = Workspace(run)
    frames = [gathered(run.monitor, workspace.drafts(days)) for days in run.days.split(BLOCK_DAYS)]
    found = pd.concat(frames, ignore_index=True)
    workspace.put_verdicts(found)
    counts = ", ".join(f"{n} {status}" for status, n in found["status"].value_counts().items())
    log.info("%s, %s: %s", run.monitor.name, run.days, counts or "no series")
    for alert in found[found["alert"]].tail(_LOGGED_ALERTS).itertuples():
        log.info("%s %r: %s", alert.time, alert.series, alert.summary)
