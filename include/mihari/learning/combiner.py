"""The verdict's score: a learned combiner, with the general surprise score beside it.

Each is turned into its rarity among the monitor's own healthy periods. The two share the false
alarms that are allowed, so a fault that was never drilled still alerts if it is far enough out.
"""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np

from mihari.arrays import Floats
from mihari.config.families import LEARNED_FAMILIES
from mihari.expectation.evidence import Evidence
from mihari.judging.block import Block
from mihari.judging.families import FamilyScores
from mihari.judging.surprise import departure, surprise
from mihari.learning.boosting import Trees
from mihari.learning.calibration import Calibration, as_deviate
from mihari.learning.features import feature_table
from mihari.learning.odds.model import Odds
from mihari.learning.views import Cells

# The share of the false alarms that is kept for the surprise score.
_FOR_SURPRISE = 0.1
# Where a kind has odds, they count for this much of the learned score and the trees for the rest.
_FOR_ODDS = 0.4
# Until a monitor has a combiner, a surprise of 4 counts as one period in a hundred.
_UNCALIBRATED = Calibration(np.zeros(1), np.zeros(1), np.log(99) / 4)
# Beside untrained odds, its tail is taken as a power law, and a surprise of 9 alerts by itself.
_HEAVY_TAILED = Calibration(np.log([10.0]), np.log([1100.0]), 3.0)
# A period that is about as expected scores little more than its departure, whatever came before.
_MOST_ABOVE_DEPARTURE = 0.5


@dataclass(frozen=True)
class Combiner:
    # One model for each group of faults.
    trees: list[Trees]
    # For each of LEARNED_FAMILIES, what its mean score is multiplied by and added to the trees'.
    weights: Floats
    learned: Calibration
    # Of the logarithm of surprise, as real accounts have heavy tails.
    general: Calibration
    odds: Odds | None

    def rarity(self, raw: Floats, surprising: Floats) -> Floats:
        return _side_by_side(self.learned.rarity(raw), self.general.rarity(np.log1p(surprising)))

    def raw(self, evidence: Evidence, scores: dict[str, FamilyScores]) -> Floats:
        judged = evidence.judged
        raw = unsaturated(surprise(evidence, scores))
        learned = any_fault(self.trees, feature_table(evidence, scores, judged).rows)
        raw[judged] += with_odds(learned, self.odds, evidence, _judged_cells(evidence))
        for family, weight in zip(LEARNED_FAMILIES, self.weights, strict=True):
            if weight:
                raw += weight * family_mean([found.score for found in scores[family].values()])
        return raw

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        trees = [np.stack(arrays) for arrays in zip(*self.trees, strict=True)]
        np.savez(content, *trees, self.weights, *self.learned, *self.general, *self.odds or ())
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content)) as stored:
            a = list(stored.values())
        odds = Odds(*a[11:]) if a[11:] else None
        trees = [Trees(*arrays) for arrays in zip(*a[:4], strict=True)]
        return cls(trees, a[4], Calibration(*a[5:8]), Calibration(*a[8:11]), odds)


def verdict_score(
    block: Block, scores: dict[str, FamilyScores], combiner: Combiner | None
) -> Floats:
    """The normal deviate of the share of healthy series-days that would score as high."""
    evidence = block.evidence
    surprising = surprise(evidence, scores)
    if combiner is None:
        rarity = _untrained_rarity(block, surprising)
    else:
        rarity = combiner.rarity(combiner.raw(evidence, scores), surprising)
    return capped(rarity, departure(evidence), evidence.periods.per_day)


def _untrained_rarity(block: Block, surprising: Floats) -> Floats:
    """Odds need no drills, and no more than exp(-x) of healthy periods can have log odds x."""
    if (odds := Odds.untrained(block)) is None:
        return _UNCALIBRATED.rarity(surprising)
    general, learned = _HEAVY_TAILED.rarity(np.log1p(surprising)), np.full(surprising.shape, np.nan)
    learned[block.evidence.judged] = odds.of(block.evidence, _judged_cells(block.evidence))
    return _side_by_side(learned, general)


def _side_by_side(learned: Floats, general: Floats) -> Floats:
    return np.maximum(learned + np.log(1 - _FOR_SURPRISE), general + np.log(_FOR_SURPRISE))


def _judged_cells(evidence: Evidence) -> Cells:
    row, period = np.nonzero(evidence.judged)
    return row, evidence.start + period


def any_fault(models: list[Trees], rows: Floats) -> Floats:
    rows = np.ascontiguousarray(rows)
    return np.asarray(np.logaddexp.reduce([trees.predict(rows) for trees in models]))


def with_odds(trees: Floats, odds: Odds | None, evidence: Evidence, cells: Cells) -> Floats:
    """The trees know what this monitor's health looks like. The odds know what faults look like."""
    return trees if odds is None else trees + _FOR_ODDS * (odds.of(evidence, cells) - trees)


def capped(rarity: Floats, departed: Floats, per_day: int) -> Floats:
    return np.minimum(as_deviate(rarity - np.log(per_day)), departed + _MOST_ABOVE_DEPARTURE)


def unsaturated(surprising: Floats) -> Floats:
    """Trees are flat beyond their last cut. This is added to them, so that scores still rank."""
    return np.asarray(0.3 * np.log1p(surprising))


def family_mean(normalised: list[Floats]) -> Floats:
    return np.asarray(np.mean(np.nan_to_num(np.clip(normalised, 0, 6)), axis=0))
