"""Tune and retrain: see that the store holds the models of each block."""

from dataclasses import dataclass, field
from datetime import date
from functools import cached_property

import pandas as pd

from mihari.days import DayRange
from mihari.judging.block import BLOCK_DAYS
from mihari.judging.roster import Roster
from mihari.learning.learner import Learner
from mihari.learning.models import Models
from mihari.steps.extract import source_rows
from mihari.steps.labels import every_label
from mihari.steps.run import Run
from mihari.store.ledger import in_effect
from mihari.store.models import ModelStore
from mihari.store.objects import open_objects
from mihari.store.results import open_results


def retrain(run: Run, family: str) -> None:
    models = models_of(run)
    for days in run.days.split(BLOCK_DAYS):
        models.prepare(family, days.first)


def retrain_all(run: Run) -> None:
    """Boundary by boundary, so that all the models of one share its history and its drill."""
    models = models_of(run)
    for days in run.days.split(BLOCK_DAYS):
        for family in run.monitor.families:
            models.prepare(family, days.first)
        models.combiner(run.monitor.families, days.first)
        models.learner.past.cache_clear()


def models_of(run: Run) -> Models:
    objects = open_objects(run.settings.objects_url)
    store = ModelStore(open_results(run.settings), objects, run.monitor.name)
    material = _Material(run)
    return Models(Learner(run.monitor, material.rows, material.labels, store))


@dataclass
class _Material:
    """What models learn from. Each part is read once, and only if it is asked for."""

    run: Run
    _read: dict[date, Roster] = field(default_factory=dict)

    def rows(self, days: DayRange) -> pd.DataFrame:
        if not any(first <= days.first for first in self._read):
            self._read.clear()
            rows = source_rows(self.run, DayRange(days.first, self.run.days.last))
            self._read[days.first] = Roster(self.run.monitor, rows)
        (roster,) = self._read.values()
        return roster.sample(days, self._every_label["series"])

    def labels(self, day: date) -> pd.DataFrame:
        return in_effect(self._every_label, day)

    @cached_property
    def _every_label(self) -> pd.DataFrame:
        return every_label(self.run.monitor, self.run.settings, self.run.connections)
