"""Detect: one family scores every series."""

import logging

import numpy as np

from mihari.judging.families import score_family
from mihari.steps.run import Run
from mihari.steps.workspace import Workspace

log = logging.getLogger(__name__)


def detect(run: Run, family: str) -> None:
    workspace = Workspace(run)
    for block in workspace.blocks():
        scores = score_family(block.evidence, family)
        workspace.put_scores(block, family, scores)
        for detector, (score, flag) in scores.items():
            scored = np.count_nonzero(~np.isnan(score))
            log.info(
                "%s scored %d periods from %s and flagged %d",
                *(detector, scored, block.first_day, flag.sum()),
            )
