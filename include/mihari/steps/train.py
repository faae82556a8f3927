"""The training steps: build each boundary's training set, then train what the model store lacks.

Each training step notes which models judge its block, so `detect` and `decide` only load them.
"""

import logging
from datetime import date, timedelta
from functools import cache, partial
from threading import Lock

from mihari.config.judging import TRAINED_FAMILIES
from mihari.core.days import DayRange
from mihari.steps.job import LABEL_COLUMNS, Job
from mihari.store.ledger import in_effect
from mihari.training.model_store import ModelKey, StoredModel
from mihari.training.trainer import Trainer
from mihari.training.training_set import TrainingSet, sample_panel, training_days

log = logging.getLogger(__name__)

_LABELS = "training_set/labels"
# Threads that train side by side must end up with the same training set.
_loading = Lock()


def training_set(job: Job, block: DayRange) -> None:
    """Store the labels, and a training set for each boundary that may need one."""
    job.workspace.put_frame(_LABELS, job.read_labels()[LABEL_COLUMNS])
    trainer = _trainer(job)
    for day in sorted(trainer.boundaries_to_train(block.first)):
        if not job.workspace.has(_set_file(day)):
            index = job.read_rows(training_days(job.monitor, day))
            labels = trainer.labels(day - timedelta(1))
            job.workspace.put_panel(_set_file(day), partial(sample_panel, index, day, labels))
            log.info("%s: stored the training set of %s", job.monitor.name, day)


def needs_training(job: Job) -> bool:
    """Tell whether any model of the job's days has yet to be trained."""
    return any(_trainer(job).boundaries_to_train(block.first) for block in job.blocks)


def retrain(job: Job, block: DayRange, family: str) -> None:
    """Train or tune a family's models for the block, unless they are stored."""
    _note_models(job, block, family, _trainer(job).family_models(family, block.first))


def train_combiner(job: Job, block: DayRange) -> None:
    """Train the block's combiner, unless it is stored."""
    trained = (family for family in job.monitor.deciding_families if family in TRAINED_FAMILIES)
    failed = [name for name in trained if not job.workspace.has(_models_file(block, name))]
    combiner = _trainer(job).combiner(block.first, failed)
    _note_models(job, block, "combiner", [combiner] if combiner else [])


def load_models(job: Job, block: DayRange, owner: str) -> list[StoredModel] | None:
    """Load the models of a family or of "combiner", or return None if their training failed."""
    keys = job.workspace.find_json(_models_file(block, owner))
    if keys is None:
        return None
    found = [job.models.get(ModelKey(name, date.fromisoformat(day), v)) for name, day, v in keys]
    return [model for model in found if model] if all(found) else None


def _note_models(job: Job, block: DayRange, owner: str, models: list[StoredModel]) -> None:
    keys = [list(map(str, model.record.key)) for model in models]
    job.workspace.put_json(_models_file(block, owner), keys)


def _trainer(job: Job) -> Trainer:
    labels = cache(partial(in_effect, job.workspace.get_frame(_LABELS)))

    def load_set(day: date) -> TrainingSet | None:
        with _loading:
            if day not in job.training_sets:
                panel = job.workspace.get_panel(_set_file(day), training_days(job.monitor, day))
                known = labels(day - timedelta(1))
                found = TrainingSet.from_panel(job.monitor, panel, known)
                job.training_sets[day] = found if len(panel.series) else None
            return job.training_sets[day]

    return Trainer(job.monitor, job.models, labels, load_set)


def _set_file(day: date) -> str:
    return f"training_set/{day}"


def _models_file(block: DayRange, owner: str) -> str:
    return f"retrain/{block.first}/{owner}"
