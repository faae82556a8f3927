"""Find the model that judges a day, and train it if the store lacks it."""

import hashlib
import json
import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from mihari.config.monitor import Monitor
from mihari.core.days import BLOCK_DAYS, DayRange, boundary
from mihari.detectors.families import FamilyModel, FittedDetector, Tuning
from mihari.detectors.learned.serialisation import from_bytes
from mihari.detectors.registry import LEARNED_DETECTORS
from mihari.errors import UnreadableModelError
from mihari.kinds.spec import kind_of
from mihari.scoring.combiner import Combiner
from mihari.scoring.features import list_features
from mihari.training.model_store import (
    ModelKey,
    ModelRecord,
    ModelStore,
    StoredModel,
    TrainingResult,
)
from mihari.training.train_combiner import train_combiner
from mihari.training.train_detector import train_detector
from mihari.training.training_set import TooLittleHistoryError, TrainingSet
from mihari.training.tuning import tune

log = logging.getLogger(__name__)

# Raise it when the meaning of a feature changes. A change of their names is noticed without it.
_FORMAT = 1
# The monitor keys that change what a model learns from. Channels and sensitivity do not.
_SHAPING = {
    "kind",
    "source",
    "timezone",
    "grain",
    "aggregate",
    "mats",
    "holidays",
    "events",
    "events_from",
}


class ModelSpec(NamedTuple):
    name: str
    family: str
    every_days: int
    train: Callable[[TrainingSet], TrainingResult]
    # What else it depends on, such as the names of its features.
    inputs: tuple[str, ...]


def model_version(monitor: Monitor, labels: pd.DataFrame, inputs: Sequence[str] = ()) -> str:
    """Fingerprint what a model depends on, apart from the source's rows.

    Workers may hold the monitor's files in different folders, so only a file's name counts.
    """
    said = labels[["series", "first", "last", "label"]].values.tolist()
    text = json.dumps(
        [_FORMAT, monitor.model_dump(include=_SHAPING), monitor.source.hidden_parts, said, inputs],
        default=lambda value: value.name if isinstance(value, Path) else str(value),
    )
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def load_family_model(stored: StoredModel) -> FamilyModel:
    """Load a tuning or a learned detector, or raise `UnreadableModelError`."""
    record = stored.record
    if record.name == "tuning":
        return Tuning(**record.parameters)
    return FittedDetector(_load_detector(stored.content), record.parameters["threshold"])


# Each batch asks for the same detectors, and loading one rebuilds its index or compiles it.
_load_detector = lru_cache(maxsize=2 * len(LEARNED_DETECTORS))(from_bytes)


@dataclass(frozen=True)
class Trainer:
    """Trains a monitor's models at fixed boundaries, so that any order of runs gives the same."""

    monitor: Monitor
    store: ModelStore
    # Gives the labels that were in effect on a day.
    labels: Callable[[date], pd.DataFrame]
    # Gives the training set of a boundary, or None if the source has no rows before it.
    training_set: Callable[[date], TrainingSet | None]

    def family_models(self, family: str, day: date) -> list[StoredModel]:
        """Return the models that a family judges the day with, training any that are missing."""
        found = (self._model(spec, day) for spec in self._family_specs(family))
        return [model for model in found if model]

    def combiner(self, day: date, failed: Collection[str] = ()) -> StoredModel | None:
        """Return the day's combiner, training it if it is missing.

        If it must be trained and some families' training has `failed`, it is trained without them
        and stored apart. The next run in which they succeed then trains the whole one.
        """
        if not self._has_combiner(day):
            return None
        spec = self._combiner_spec()
        if failed and self._untrained(spec, day):
            spec = self._combiner_spec(failed)
        return self._model(spec, day)

    def boundaries_to_train(self, day: date) -> set[date]:
        """List the boundaries whose training sets may be needed to have the day's models."""
        monitor = self.monitor
        combiners = self._untrained(self._combiner_spec(), day) if self._has_combiner(day) else []
        # A combiner is trained on the deciding families' scores, by the models of its boundary.
        others = (
            self._untrained(spec, on)
            for family in monitor.families
            for spec in self._family_specs(family)
            for on in ({day, *combiners} if family in monitor.deciding_families else {day})
        )
        return set(combiners).union(*others)

    def _has_combiner(self, day: date) -> bool:
        learning = self.monitor.learning
        if learning.combiner and self.monitor.learns_from_labels_only:
            return not self.labels(boundary(day, learning.every_days) - timedelta(1)).empty
        return learning.combiner

    def _model(self, spec: ModelSpec, day: date) -> StoredModel | None:
        """Return the model in force on the day, or None if it abstains.

        Without enough history at its boundary, it is tried again at each following block. One
        that fails its validation gives way to that of the boundary before.
        """
        tries, fallback = _candidates(spec, day)
        for start in tries:
            model = self._stored_or_trained(spec, start)
            if model.record.status == "rejected":
                model = self._stored_or_trained(spec, fallback)
                return model if model.record.status == "fitted" else None
            if model.record.status == "fitted":
                return model
        return None

    def _untrained(self, spec: ModelSpec, day: date) -> list[date]:
        """List the boundaries at which `_model` may have to train."""
        tries, fallback = _candidates(spec, day)
        untrained = []
        rejected = False
        for start in tries:
            stored = self.store.get(self._key(spec, start))
            if stored and _is_final(stored):
                rejected = stored.record.status == "rejected"
                break
            untrained.append(start)
        if untrained or rejected:
            stored = self.store.get(self._key(spec, fallback))
            if not (stored and _is_final(stored)):
                untrained.append(fallback)
        return untrained

    def _stored_or_trained(self, spec: ModelSpec, day: date) -> StoredModel:
        model = self.store.get(self._key(spec, day))
        if not (model and _is_final(model)):
            model = self.store.put(self._train(spec, day), replacing=model)
        _report(self.monitor, model.record)
        return model

    def _train(self, spec: ModelSpec, day: date) -> StoredModel:
        version = self._key(spec, day).version
        record = ModelRecord(
            spec.name, day, spec.family, version=version, fitted_at=datetime.now(UTC)
        )
        try:
            training_set = self.training_set(day)
            if training_set is None or (span := training_set.span) is None:
                raise TooLittleHistoryError("no period before the boundary could be judged")
            result = spec.train(training_set)
        except TooLittleHistoryError as error:
            note = f"too little history: {error}"
            return StoredModel(b"", replace(record, status="abstained", note=note))
        record = replace(
            record,
            trained_from=span.first,
            trained_to=span.last,
            rows=result.rows,
            parameters=result.parameters,
            metrics=result.metrics,
        )
        if result.failure:
            return StoredModel(b"", replace(record, status="rejected", note=result.failure))
        return StoredModel(result.content, record)

    def _key(self, spec: ModelSpec, day: date) -> ModelKey:
        labels = self.labels(day - timedelta(1))
        return ModelKey(spec.name, day, model_version(self.monitor, labels, spec.inputs))

    def _family_specs(self, family: str) -> list[ModelSpec]:
        learning = self.monitor.learning
        every = learning.networks_every_days if family == "neural" else learning.every_days
        signals = tuple(spec.name for spec in kind_of(self.monitor.kind).signal_specs)
        tuning = [ModelSpec("tuning", family, every, tune, signals)] if family == "ewm" else []
        return tuning + [
            ModelSpec(name, family, every, partial(train_detector, name), signals)
            for name, detector in LEARNED_DETECTORS.items()
            if detector.family == family
        ]

    def _combiner_spec(self, failed: Collection[str] = ()) -> ModelSpec:
        learning = self.monitor.learning
        families: list[str] = [one for one in self.monitor.deciding_families if one not in failed]

        def train(training_set: TrainingSet) -> TrainingResult:
            stored = {name: self.family_models(name, training_set.boundary) for name in families}
            models = {name: list(map(load_family_model, own)) for name, own in stored.items()}
            return train_combiner(training_set, models)

        features = [feature.name for feature in list_features(self.monitor)]
        inputs = (*families, *features)
        return ModelSpec("combiner", "verdict", learning.every_days, train, inputs)


def _candidates(spec: ModelSpec, day: date) -> tuple[list[date], date]:
    """Return the boundaries at which a day's model is tried, and the one to fall back on."""
    first = boundary(day, spec.every_days)
    tries = [block.first for block in DayRange(first, day).split(BLOCK_DAYS)]
    return tries, first - timedelta(spec.every_days)


def _is_final(model: StoredModel) -> bool:
    """Tell whether a stored model needs no training. History may come after an abstention."""
    record = model.record
    if record.status != "fitted":
        return record.status == "rejected"
    try:
        if record.name == "combiner":
            Combiner.from_bytes(model.content)
        else:
            load_family_model(model)
    except UnreadableModelError as error:
        log.warning("%s of %s: %s", record.name, record.boundary, error)
        return False
    return True


def _report(monitor: Monitor, record: ModelRecord) -> None:
    which = f"{monitor.name}: {record.name} of {record.boundary}"
    if record.status == "rejected":
        log.warning("%s failed its validation and is not used: %s", which, record.note)
    elif record.status == "abstained":
        log.info("%s abstains, with %s", which, record.note)
    else:
        span = f"{record.trained_from} to {record.trained_to}"
        log.info("%s learned from %d rows of %s", which, record.rows, span)
