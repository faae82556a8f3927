"""A monitor's models by day: taken from the shelf, or fitted on what came before their boundary."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache, partial
from threading import Lock
from typing import Generic, NamedTuple, TypeVar

import pandas as pd

from mihari.config.monitor import Monitor
from mihari.days import DayRange, boundary
from mihari.errors import UnreadableModelError
from mihari.judging.block import BLOCK_DAYS
from mihari.learning.past import Past, TooLittleHistoryError, training_days
from mihari.learning.records import Fit, ModelRecord, Stored
from mihari.learning.shelf import MemoryShelf, Shelf, version_of

log = logging.getLogger(__name__)

Model = TypeVar("Model")


class Recipe(NamedTuple, Generic[Model]):
    name: str
    family: str
    every_days: int
    fit: Callable[[Past], Fit]
    load: Callable[[Stored], Model]
    # What else it depends on, apart from the monitor, its rows and its labels.
    variant: str = ""


@dataclass
class Learner:
    monitor: Monitor
    # Gives at least the rows of these days.
    rows: Callable[[DayRange], pd.DataFrame]
    # Gives the labels in effect on a day.
    labels: Callable[[date], pd.DataFrame | None] = lambda day: None
    shelf: Shelf = field(default_factory=MemoryShelf)
    # Only to note in a record when it was fitted.
    clock: Callable[[], datetime] = lambda: datetime.now(UTC)

    def __post_init__(self) -> None:
        # Not a method: a cycle would keep these large arrays until the collector comes by.
        self.past = lru_cache(maxsize=2)(partial(_past, self.monitor, self.rows, self.labels))
        # Threads may fit side by side. One that needs what another is making waits for it.
        self._fitting: dict[tuple[str, str, date], Lock] = {}
        self._reading = Lock()
        self._settled: dict[tuple[str, str, date], tuple[ModelRecord, object]] = {}

    def model(self, recipe: Recipe[Model], day: date) -> Model | None:
        """The model of the day's own time, or None if it abstains.

        Without enough history at its boundary, it is tried again at each following block. One
        that fails its validation gives way to that of the boundary before.
        """
        first = boundary(day, recipe.every_days)
        for start in DayRange(first, day).split(BLOCK_DAYS):
            record, model = self._at(recipe, start.first)
            if record.status == "rejected":
                return self._at(recipe, first - timedelta(recipe.every_days))[1]
            if model is not None:
                return model
        return None

    def _at(self, recipe: Recipe[Model], day: date) -> tuple[ModelRecord, Model | None]:
        key = recipe.name, recipe.variant, day
        with self._fitting.setdefault(key, Lock()):
            if key not in self._settled:
                self._settled[key] = self._settle(recipe, day)
                self._report(self._settled[key][0])
        return self._settled[key]  # type: ignore[return-value]

    def _settle(self, recipe: Recipe[Model], day: date) -> tuple[ModelRecord, Model | None]:
        version = version_of(self.monitor, self.labels(day - timedelta(1)), recipe.variant)
        stored = self.shelf.get(recipe.name, day, version)
        # History may have been loaded since an abstention, so that is never final.
        if stored and stored.record.status != "abstained":
            try:
                return _loaded(recipe, stored)
            except UnreadableModelError as error:
                log.warning("%s of %s: %s", recipe.name, day, error)
        content, record = self._fit(recipe, day)
        return _loaded(
            recipe, self.shelf.put(recipe.name, day, version, content, record, self.clock(), stored)
        )

    def _fit(self, recipe: Recipe[Model], day: date) -> tuple[bytes, ModelRecord]:
        record = ModelRecord(recipe.name, day, recipe.family)
        try:
            with self._reading:
                past = self.past(day)
            if past is None or (span := past.span) is None:
                raise TooLittleHistoryError("no period before the boundary could be judged")
            fit = recipe.fit(past)
        except TooLittleHistoryError as error:
            return b"", replace(record, status="abstained", note=f"too little history: {error}")
        record = replace(record, trained_from=span.first, trained_to=span.last, rows=fit.rows)
        record = replace(record, parameters=fit.parameters, metrics=fit.metrics)
        if fit.fault:
            return b"", replace(record, status="rejected", note=fit.fault)
        return fit.content, record

    def _report(self, record: ModelRecord) -> None:
        which = f"{self.monitor.name}: {record.name} of {record.boundary}"
        if record.status == "rejected":
            log.warning("%s failed its validation and is not used: %s", which, record.note)
        elif record.status == "abstained":
            log.info("%s abstains, with %s", which, record.note)
        else:
            log.info(
                "%s learned from %d rows of %s to %s",
                *(which, record.rows, record.trained_from, record.trained_to),
            )


def _past(
    monitor: Monitor,
    rows: Callable[[DayRange], pd.DataFrame],
    labels: Callable[[date], pd.DataFrame | None],
    day: date,
) -> Past | None:
    return Past.before(day, monitor, rows(training_days(monitor, day)), labels(day - timedelta(1)))


def _loaded(recipe: Recipe[Model], stored: Stored) -> tuple[ModelRecord, Model | None]:
    return stored.record, recipe.load(stored) if stored.record.status == "fitted" else None
