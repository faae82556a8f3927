"""Decide: the families' scores and the monitor's rules to verdicts."""

import logging

import pandas as pd

from mihari.errors import MihariError
from mihari.judging.verdicts import verdicts
from mihari.steps.bands import band_rows
from mihari.steps.labels import feedback_of
from mihari.steps.retrain import models_of
from mihari.steps.run import Run
from mihari.steps.workspace import Workspace

log = logging.getLogger(__name__)

_LOGGED_ALERTS = 20


def decide(run: Run) -> None:
    """A family that failed is left out, and the verdicts say so."""
    workspace, models = Workspace(run), models_of(run)
    feedback = feedback_of(run.monitor, run.settings)
    frames = []
    for block in workspace.blocks():
        scores = workspace.family_scores(block.first_day)
        if not scores:
            raise MihariError(f"{run.monitor.name}: every family failed; see their tasks' logs")
        frames.append(verdicts(block, scores, models.verdict_score(block, scores), feedback))
        workspace.put_bands(block, band_rows(run, block))
    found = pd.concat(frames, ignore_index=True)
    workspace.put_verdicts(found)
    counts = ", ".join(f"{n} {status}" for status, n in found["status"].value_counts().items())
    log.info("%s, %s: %s", run.monitor.name, run.days, counts or "no series")
    for alert in found[found["alert"]].tail(_LOGGED_ALERTS).itertuples():
        log.info("%s %r: %s", alert.time, alert.series, alert.summary)
