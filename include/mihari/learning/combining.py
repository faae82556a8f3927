"""Fit the combiner on a monitor's past, and measure it on fortnights that it has not seen."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from mihari.arrays import Bools, Floats, Ints
from mihari.config.families import LEARNED_FAMILIES
from mihari.detectors.series.registry import SERIES_DETECTORS
from mihari.expectation.evidence import Evidence
from mihari.judging.families import FamilyScores
from mihari.judging.sensitivity import threshold
from mihari.judging.surprise import departure, surprise
from mihari.learning.boosting import Binned, Trees, boost
from mihari.learning.calibration import Calibration
from mihari.learning.catches import catches, summary
from mihari.learning.choosing import choose
from mihari.learning.combiner import FOR_ODDS, Combiner, Raw, any_fault, capped, family_mean
from mihari.learning.examples import Examples
from mihari.learning.features import RESIDUALS, Table, feature_table
from mihari.learning.odds.model import Odds
from mihari.learning.past import FOLDS, Past, TooLittleHistoryError
from mihari.learning.trials import Trial
from mihari.learning.views import Cells

_LEAST_HEALTHY, _LEAST_FAULTS = 400, 100
_TREES = 40
_WEIGHTS = (0.0, 0.25, 0.5)
# Gives the normalised scores of a learned family's detectors. None of them, if it abstains.
Scorer = Callable[[Evidence, Cells], list[Floats]]


def fit_combiner(
    past: Past, series_scores: Callable[[], dict[str, FamilyScores]], learned: dict[str, Scorer]
) -> tuple[Combiner, dict[str, Any]]:
    """`series_scores` gives the series detectors' scores on the drill's panel."""
    if (healthy := past.trusted.sum() // past.block.panel.periods.per_day) < _LEAST_HEALTHY:
        raise TooLittleHistoryError(f"{healthy} normal series-days, and it takes {_LEAST_HEALTHY}")
    if (folds := len(np.unique(past.fold[past.trusted.any(axis=0)]))) < 2:
        raise TooLittleHistoryError(f"normal periods in {folds} fortnight, and it takes 2")
    if (faults := len(past.drill.faults)) < _LEAST_FAULTS:
        raise TooLittleHistoryError(f"room for {faults} drills, and it takes {_LEAST_FAULTS}")
    fit = _Fit(past, series_scores(), Examples.of(past))
    cells, odds = fit.examples.cells, Odds.fit(past.block, past.usable & ~past.truth.fault)
    trees, unseen = fit.cross_fitted()
    raw = Raw.of(unseen, fit.surprise, odds and odds.of(past.drilled, cells))
    weights = np.array([fit.weight_of(learned.get(f), raw.learned) for f in LEARNED_FAMILIES])
    for family, weight in zip(LEARNED_FAMILIES, weights, strict=True):
        if weight:
            raw.learned[:] += weight * family_mean(learned[family](past.drilled, cells))
    history, planted = fit.examples.history, fit.examples.planted >= 0
    faulty = _truly_faulty(past.evidence)
    combiner = Combiner(
        *(trees, weights),
        # It is in log odds, and no more than exp(-x) of healthy periods can have log odds x.
        Calibration.of(raw.learned[history], raw.learned[planted], faulty, slope=1.0),
        Calibration.of(raw.general[history], raw.general[planted], faulty),
        odds,
    )
    return combiner, fit.metrics(combiner, raw)


def _truly_faulty(evidence: Evidence) -> float:
    """The share of history's fault-like periods that are taken to be faults.

    Where a level wanders, as a budget does, many of them are somebody's decision.
    """
    return 0.7 if any(e.signal.traits.wanders for e in evidence.expectations) else 0.95


def fault_in_combiner(metrics: dict[str, Any]) -> str | None:
    caught = metrics["drill"]["by_detector"]
    if caught["verdict"] < 0.9 * caught["surprise"]:
        return "it catches {verdict:.0%} of drills, and surprise alone {surprise:.0%}".format(
            **caught
        )
    return None


@dataclass(frozen=True)
class _Fit:
    past: Past
    scores: dict[str, FamilyScores]
    examples: Examples

    @cached_property
    def table(self) -> Table:
        return feature_table(self.past.drilled, self.scores, self.examples.chosen)

    @cached_property
    def surprise(self) -> Floats:
        return surprise(self.past.drilled, self.scores)[self.examples.cells]

    @cached_property
    def fold(self) -> Ints:
        return self.past.fold[self.examples.cells[1]]

    def cross_fitted(self) -> tuple[list[Trees], Floats]:
        """Each group's mean over the folds, and each example's score by models it is new to."""
        rows, examples = self.table.rows, self.examples
        table, raw = Binned.of(rows, self.table.rising), np.zeros(len(rows))
        weights, by_fold = examples.weights_by_group(self.surprise), []
        for fold in range(FOLDS):
            models, unseen = [], self.fold == fold
            for weight in weights:
                seen = ~unseen & (weight > 0)
                models.append(
                    boost(table.keep(seen), examples.fault[seen], weight[seen], _TREES, fold)
                )
            raw[unseen] = any_fault(models, rows[unseen])
            by_fold.append(models)
        return [Trees.mean(list(models)) for models in zip(*by_fold, strict=True)], raw

    def weight_of(self, scorer: Scorer | None, raw: Floats) -> float:
        """A learned family counts only if it helps on periods that it was not fitted on."""
        examples = self.examples
        cells, days = examples.cells, self.past.days[examples.cells[1]]
        whole = Trial("drills", self.past.drilled, cells, days, examples.planted)
        unseen = (self.fold == 0) & ((examples.planted >= 0) | examples.history & ~examples.suspect)
        wanted = np.flatnonzero(unseen)[whole.keep(unseen).sample(incidents=400, others=2000)]
        trial = whole.keep(wanted)
        if not (scorer and len(wanted) and (found := scorer(trial.evidence, trial.cells))):
            return 0.0
        tallies = {w: trial.caught(raw[wanted] + w * family_mean(found)) for w in _WEIGHTS}
        return choose(tallies, default=0.0).chosen

    def metrics(self, combiner: Combiner, raw: Raw) -> dict[str, Any]:
        past, truth = self.past, self.past.truth
        return {
            "rows": int((self.examples.weight > 0).sum()),
            "family_weights": self._shares(combiner),
            "labelled_faults": int((truth.fault & past.usable).sum()),
            "labelled_healthy": int(past.vouched.sum()),
            "drill": self._drill(combiner, raw),
        }

    def _shares(self, combiner: Combiner) -> dict[str, float]:
        """Each part's rough share of the learned score. The trees' is split by what they gained."""
        shares = {"odds": FOR_ODDS} if combiner.odds else {}
        gains = np.sum([trees.gain for trees in combiner.trees], axis=0)
        gains *= (1 - sum(shares.values())) / (gains.sum() or 1)
        for family in (RESIDUALS, *self.scores):
            shares[family] = float(gains[np.equal(self.table.families, family)].sum())
        shares |= zip(LEARNED_FAMILIES, combiner.weights.tolist(), strict=True)
        return {name: share / (sum(shares.values()) or 1) for name, share in shares.items()}

    def _drill(self, combiner: Combiner, raw: Raw) -> dict[str, Any]:
        past, examples, cells = self.past, self.examples, self.examples.cells
        per_day = past.block.panel.periods.per_day
        score = capped(combiner.rarity(raw), departure(past.drilled)[cells], per_day)
        alert = score > threshold(past.block.monitor.false_alarms_per_100)
        healthy = examples.history & ~examples.suspect
        rate = float(alert[healthy].mean())
        others = {"verdict": score, "surprise": self.surprise} | {
            name: self.scores[detector.family][name].score[cells]
            for name, detector in SERIES_DETECTORS.items()
            if detector.family in self.scores
        }

        def delays(flags: Bools) -> Floats:
            return catches(past.drill.faults, examples.planted, cells[1], flags)

        def share_caught(found: Floats) -> float:
            found = np.nan_to_num(found, nan=-1.0)
            cut = np.quantile(found[healthy], 1 - max(rate, 0.005))
            return float(np.isfinite(delays(found > cut)).mean())

        return summary(past.drill.faults, delays(alert) / per_day) | {
            "false_alarms_per_100": 100 * per_day * rate,
            "by_detector": {name: share_caught(found) for name, found in others.items()},
        }
