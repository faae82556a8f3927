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
from mihari.judging.families import FamilyScores
from mihari.judging.surprise import departure, surprise
from mihari.learning.boosting import Trees
from mihari.learning.calibration import Calibration, as_deviate
from mihari.learning.features import feature_table

# The share of the false alarms that is kept for the surprise score.
_FOR_SURPRISE = 0.1
# Until a monitor has a combiner, a surprise of 4 counts as one period in a hundred.
_UNCALIBRATED = Calibration(np.zeros(1), np.zeros(1), np.log(99) / 4)
# A period that is about as expected scores little more than its departure, whatever came before.
_MOST_ABOVE_DEPARTURE = 0.5


@dataclass(frozen=True)
class Combiner:
    trees: Trees
    # For each of LEARNED_FAMILIES, what its mean score is multiplied by and added to the trees'.
    weights: Floats
    learned: Calibration
    general: Calibration

    def rarity(self, raw: Floats, surprising: Floats) -> Floats:
        return np.maximum(
            self.learned.rarity(raw) + np.log(1 - _FOR_SURPRISE),
            self.general.rarity(surprising) + np.log(_FOR_SURPRISE),
        )

    def raw(self, evidence: Evidence, scores: dict[str, FamilyScores]) -> Floats:
        judged = evidence.judged
        raw = unsaturated(surprise(evidence, scores))
        raw[judged] += self.trees.predict(feature_table(evidence, scores, judged).rows)
        for family, weight in zip(LEARNED_FAMILIES, self.weights, strict=True):
            if weight:
                raw += weight * family_mean([found.score for found in scores[family].values()])
        return raw

    def to_bytes(self) -> bytes:
        content = io.BytesIO()
        np.savez(content, *self.trees, self.weights, *self.learned, *self.general)
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        with np.load(io.BytesIO(content)) as stored:
            a = list(stored.values())
        return cls(Trees(*a[:4]), a[4], Calibration(*a[5:8]), Calibration(*a[8:]))


def verdict_score(
    evidence: Evidence, scores: dict[str, FamilyScores], combiner: Combiner | None
) -> Floats:
    """The normal deviate of the share of healthy series-days that would score as high."""
    surprising = surprise(evidence, scores)
    if combiner is None:
        rarity = _UNCALIBRATED.rarity(surprising)
    else:
        rarity = combiner.rarity(combiner.raw(evidence, scores), surprising)
    return capped(rarity, departure(evidence), evidence.periods.per_day)


def capped(rarity: Floats, departed: Floats, per_day: int) -> Floats:
    return np.minimum(as_deviate(rarity - np.log(per_day)), departed + _MOST_ABOVE_DEPARTURE)


def unsaturated(surprising: Floats) -> Floats:
    """Trees are flat beyond their last cut. This is added to them, so that scores still rank."""
    return np.asarray(0.3 * np.log1p(surprising))


def family_mean(normalised: list[Floats]) -> Floats:
    return np.asarray(np.mean(np.nan_to_num(np.clip(normalised, 0, 6)), axis=0))
