"""Detect: one family scores every series."""

import logging

import numpy as np

from mihari.judging.block import Block
from mihari.judging.families import FamilyScores
from mihari.steps.retrain import models_of
from mihari.steps.run import Run
from mihari.steps.workspace import Workspace

log = logging.getLogger(__name__)


def detect(run: Run, *families: str) -> None:
    workspace, models = Workspace(run), models_of(run)
    for block in workspace.blocks():
        for family in families:
            scores = models.scores(block, family)
            workspace.put_scores(block, family, scores)
            _report(block, scores)


def _report(block: Block, scores: FamilyScores) -> None:
    for detector, (score, flag) in scores.items():
        scored = np.count_nonzero(~np.isnan(score))
        log.info(
            "%s scored %d periods from %s and flagged %d",
            *(detector, scored, block.first_day, flag.sum()),
        )
