"""Scoring a block with the models of its own time."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import date
from functools import partial

import numpy as np

from mihari.arrays import Floats
from mihari.config.families import LEARNED_FAMILIES
from mihari.detectors.series.scores import Scores
from mihari.expectation.evidence import Evidence
from mihari.judging.block import Block
from mihari.judging.families import FamilyScores, score_family
from mihari.learning.combiner import Combiner, verdict_score
from mihari.learning.combining import Scorer, fault_in_combiner, fit_combiner
from mihari.learning.fitting import Fitted, fit_detector
from mihari.learning.learner import Learner, Recipe
from mihari.learning.members import members_of
from mihari.learning.past import Past
from mihari.learning.records import Fit
from mihari.learning.tuning import Tuning, tune
from mihari.learning.views import Cells


@dataclass(frozen=True)
class Models:
    learner: Learner

    def prepare(self, family: str, day: date) -> None:
        """Tune or fit what the family needs for the day, unless that is on the shelf."""
        if family == "ewm":
            self.tuning(day)
        self.detectors(family, day)

    def tuning(self, day: date) -> Tuning:
        every = self.learner.monitor.learning.every_days
        recipe = Recipe("tuning", "ewm", every, tune, Tuning.load)
        return self.learner.model(recipe, day) or Tuning()

    def detectors(self, family: str, day: date) -> dict[str, Fitted]:
        """Those of the family's learned detectors that do not abstain."""
        learning = self.learner.monitor.learning
        every = learning.networks_every_days if family == "neural" else learning.every_days
        recipes = [
            Recipe(name, family, every, partial(fit_detector, name), Fitted.load)
            for name in members_of(family)
        ]
        return {r.name: found for r in recipes if (found := self.learner.model(r, day))}

    def combiner(self, families: Collection[str], day: date) -> Combiner | None:
        """A day on which a family failed is judged by a combiner that never had that family."""
        learning, present = self.learner.monitor.learning, sorted(families)
        if not learning.combiner:
            return None
        recipe = Recipe(
            *("combiner", "verdict", learning.every_days, partial(self._fit_combiner, present)),
            lambda stored: Combiner.from_bytes(stored.content),
            variant=" ".join([*present, str(learning.networks_every_days)]),
        )
        return self.learner.model(recipe, day)

    def scores(self, block: Block, family: str) -> FamilyScores:
        evidence = block.evidence
        if family not in LEARNED_FAMILIES:
            return self._series_scores(block, family, block.first_day)
        row, period = np.nonzero(evidence.judged)
        found = {}
        for name, fitted in self.detectors(family, block.first_day).items():
            score = np.full(evidence.judged.shape, np.nan)
            score[row, period] = fitted.score(evidence, (row, evidence.start + period))
            found[name] = Scores.above(score, fitted.threshold)
        return found

    def verdict_score(self, block: Block, scores: dict[str, FamilyScores]) -> Floats:
        return verdict_score(block, scores, self.combiner(scores, block.first_day))

    def _series_scores(self, block: Block, family: str, day: date) -> FamilyScores:
        evidence = block.evidence
        if family != "ewm":
            return score_family(evidence, family)
        tuning = self.tuning(day)
        found = score_family(evidence, family, tuning.halflives(block.panel.series))
        return {
            name: Scores.above(scores.score, tuning.threshold) for name, scores in found.items()
        }

    def _fit_combiner(self, families: list[str], past: Past) -> Fit:
        def series_scores() -> dict[str, FamilyScores]:
            plain = [family for family in families if family not in LEARNED_FAMILIES]
            return {f: self._series_scores(past.drill_block, f, past.boundary) for f in plain}

        def learned_scores(family: str, evidence: Evidence, cells: Cells) -> list[Floats]:
            detectors = self.detectors(family, past.boundary).values()
            return [fitted.score(evidence, cells) for fitted in detectors]

        learned: dict[str, Scorer] = {
            f: partial(learned_scores, f) for f in families if f in LEARNED_FAMILIES
        }
        combiner, metrics = fit_combiner(past, series_scores, learned)
        rows, fault = metrics.pop("rows"), fault_in_combiner(metrics)
        return Fit(combiner.to_bytes(), rows, {"families": families}, metrics, fault)
