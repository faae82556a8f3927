"""The verdict's score: a learned score, with a general one beside it that no drill has shaped.

Each is turned into its rarity among the monitor's own healthy periods. The two share the false
alarms that are allowed, so a fault that was never drilled still alerts if it is far enough out.
"""

import io
from dataclasses import dataclass
from typing import NamedTuple, Self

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

# The share of the false alarms that is kept for the general score.
_FOR_GENERAL = 0.15
# Where a kind has odds, they count for this much of the learned score and the trees for the rest.
FOR_ODDS = 0.4
# Trees are flat beyond their last cut. Some surprise is added to them, so that scores still rank.
_SURPRISE_IN_LEARNED, _SURPRISE_IN_GENERAL = 0.3, 2.0
# Until a monitor has a combiner, a surprise of 4 counts as one period in a hundred. Odds cope
# better with heavy tails, so beside them it takes 1.5 times the residual that 3% of days exceed.
_RARE_SURPRISE, _OVER_TAIL, _TAIL = 4.0, 1.5, 0.03
# A period that is about as expected scores little more than its departure, whatever came before.
_MOST_ABOVE_DEPARTURE = 0.5


class Raw(NamedTuple):
    """The two scores of some cells, before they are calibrated."""

    learned: Floats
    general: Floats

    @classmethod
    def of(cls, trees: Floats, surprising: Floats, odds: Floats | None) -> Self:
        """Trees know what this monitor's health looks like. Odds know what faults look like."""
        logged = np.log1p(surprising)
        learned, general = trees + _SURPRISE_IN_LEARNED * logged, _SURPRISE_IN_GENERAL * logged
        if odds is None:
            return cls(learned, general)
        return cls(learned + FOR_ODDS * (odds[0] - trees), general + np.logaddexp(odds[1], 0))


@dataclass(frozen=True)
class Combiner:
    # One model for each group of faults.
    trees: list[Trees]
    # For each of LEARNED_FAMILIES, what its mean score is multiplied by and added to the trees'.
    weights: Floats
    learned: Calibration
    general: Calibration
    odds: Odds | None

    def rarity(self, raw: Raw) -> Floats:
        return _side_by_side(self.learned.rarity(raw.learned), self.general.rarity(raw.general))

    def raw(self, evidence: Evidence, scores: dict[str, FamilyScores]) -> Raw:
        """For the judged cells."""
        judged = evidence.judged
        trees = any_fault(self.trees, feature_table(evidence, scores, judged).rows)
        odds = self.odds and self.odds.of(evidence, _judged_cells(evidence))
        learned, general = Raw.of(trees, surprise(evidence, scores)[judged], odds)
        for family, weight in zip(LEARNED_FAMILIES, self.weights, strict=True):
            if weight:
                learned += weight * family_mean([s.score[judged] for s in scores[family].values()])
        return Raw(learned, general)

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
    rarity = np.full(evidence.judged.shape, np.nan)
    rarity[evidence.judged] = (
        combiner.rarity(combiner.raw(evidence, scores))
        if combiner
        else _untrained_rarity(block, surprise(evidence, scores)[evidence.judged])
    )
    return capped(rarity, departure(evidence), evidence.periods.per_day)


def _untrained_rarity(block: Block, surprising: Floats) -> Floats:
    """Odds need no drills, and no more than exp(-x) of healthy periods can have log odds x."""
    evidence, rarity = block.evidence, np.log(99) * surprising / _RARE_SURPRISE
    if (odds := Odds.untrained(block)) is None:
        return np.asarray(rarity)
    history = evidence.residuals[:, : evidence.siblings.pool, : evidence.siblings.settled]
    furthest = np.fmax.reduce(np.abs(history))
    tail = np.quantile(np.append(furthest[~np.isnan(furthest)], 0), 1 - _TAIL)
    rarity /= max(_OVER_TAIL * tail / _RARE_SURPRISE, 1)
    known, other = odds.of(evidence, _judged_cells(evidence))
    return np.asarray(np.maximum(rarity, _side_by_side(known, other)))


def _side_by_side(learned: Floats, general: Floats) -> Floats:
    shared_out = learned + np.log(1 - _FOR_GENERAL), general + np.log(_FOR_GENERAL)
    return np.asarray(np.maximum(*shared_out))


def _judged_cells(evidence: Evidence) -> Cells:
    row, period = np.nonzero(evidence.judged)
    return row, evidence.start + period


def any_fault(models: list[Trees], rows: Floats) -> Floats:
    rows = np.ascontiguousarray(rows)
    return np.asarray(np.logaddexp.reduce([trees.predict(rows) for trees in models]))


def capped(rarity: Floats, departed: Floats, per_day: int) -> Floats:
    return np.minimum(as_deviate(rarity - np.log(per_day)), departed + _MOST_ABOVE_DEPARTURE)


def family_mean(normalised: list[Floats]) -> Floats:
    return np.asarray(np.mean(np.nan_to_num(np.clip(normalised, 0, 6)), axis=0))
