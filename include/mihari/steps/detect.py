"""Detect: one family scores a batch, with the models that its training step chose."""

import logging
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mihari.baseline.baselines import Baselines
from mihari.baseline.batches import Batch
from mihari.config.judging import TRAINED_FAMILIES
from mihari.detectors.families import FamilyScores, score_family
from mihari.errors import MihariError
from mihari.scoring.verdicts import cell_keys
from mihari.steps.job import Job
from mihari.steps.train import load_models
from mihari.store.workspace import batch_file
from mihari.training.trainer import load_family_model

log = logging.getLogger(__name__)

_KEYS = ["series", "time", "day", "copy"]


def detect(job: Job, batch: Batch, family: str) -> None:
    """Store a family's scores of a batch."""
    models = load_models(job, batch.days, family) if family in TRAINED_FAMILIES else []
    if models is None:
        raise MihariError(
            f"{job.monitor.name}: this run has no models of {family!r}. "
            "Clear the run from 'training_set' on"
        )
    baselines = job.workspace.baselines(batch)
    scores = score_family(baselines, family, map(load_family_model, models))
    job.workspace.put_frame(_rows_file(batch, family), _score_frame(baselines, family, scores))
    if family in job.monitor.deciding_families:
        job.workspace.put_scores(batch, family, scores)
    for detector, (score, flag) in scores.items():
        scored = np.count_nonzero(~np.isnan(score))
        log.info(
            "%s scored %d periods of %s and flagged %d", detector, scored, batch.days, flag.sum()
        )


def wide_scores(job: Job) -> Iterator[pd.DataFrame]:
    """Yield each batch's keys, with "FAMILY DETECTOR score" and "... flag" for each detector.

    A family that failed has no columns.
    """
    for batch in _batches(job):
        found = (job.workspace.find_frame(_rows_file(batch, one)) for one in job.monitor.families)
        if frames := [frame for frame in found if frame is not None]:
            values = (frame.drop(columns=_KEYS, errors="ignore") for frame in frames[1:])
            yield pd.concat([frames[0], *values], axis="columns")


def has_all_scores(job: Job) -> bool:
    """Tell whether every family has scored every batch."""
    families = job.monitor.families
    return all(job.workspace.has(_rows_file(one, x)) for one in _batches(job) for x in families)


def score_rows(job: Job) -> Iterator[pd.DataFrame]:
    """Yield the scores with a row for each, a frame for each batch and detector."""
    for wide in wide_scores(job):
        keys = wide.filter(_KEYS)
        for column in wide.filter(regex=" score$"):
            family, detector, _ = str(column).split()
            flag = wide[f"{family} {detector} flag"]
            rows = keys.assign(family=family, detector=detector, score=wide[column], flag=flag)
            yield rows[rows["score"].notna()]


def _batches(job: Job) -> Iterator[Batch]:
    return (batch for block in job.blocks for batch in job.workspace.batches(block))


def _rows_file(batch: Batch, family: str) -> str:
    return batch_file("detect", batch, f"rows/{family}")


def _score_frame(baselines: Baselines, family: str, scores: FamilyScores) -> pd.DataFrame:
    listed = baselines.listed
    columns = {
        f"{family} {detector} {part}": values[listed]
        for detector, found in scores.items()
        for part, values in found._asdict().items()
    }
    return pd.DataFrame(cell_keys(baselines) | columns)
