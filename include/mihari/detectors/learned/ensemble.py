"""The mean of several detectors' normalised scores.

The members share one split, so this equals the mean of `normalised` from the same detectors
fitted apart with the same seed.

Catches what any member is sure of, and depends less on the shape of the data than each of them.
Misses a mild anomaly that only one member sees.
"""

from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field

from mihari.detectors.learned.algorithm import (
    Algorithm,
    Arrays,
    Floats,
    Learned,
    Scorer,
    filed,
    under,
)
from mihari.detectors.learned.registry import ENSEMBLE_MEMBERS, NAMES, create
from mihari.detectors.learned.scaling import Scaling


def _can_be_member(name: str) -> str:
    allowed = [other for other in NAMES if other != "ensemble"]
    if name not in allowed:
        raise ValueError(f"choose from {', '.join(allowed)}")
    return name


Member = Annotated[str, AfterValidator(_can_be_member)]


class Ensemble(Algorithm):
    members: tuple[Member, ...] = Field(default=ENSEMBLE_MEMBERS, min_length=1)

    def arranged(self, images: Floats) -> Floats:
        return images

    def learn(self, rows: Floats, held_out: Floats) -> Learned:
        arrays: Arrays = {}
        metrics = {}
        for name, member in self._algorithms().items():
            learned = member.learn(member.arranged(rows), member.arranged(held_out))
            scores = member.scorer(learned.arrays)(member.arranged(held_out))
            scaling = Scaling.of_scores(member.as_distance(scores))
            arrays |= filed(name, learned.arrays) | filed(f"{name}.scores", vars(scaling))
            metrics[name] = learned.metrics
        return Learned(arrays, {"members": metrics})

    def extended(self, arrays: Arrays, held_out: Floats) -> Arrays:
        for name, member in self._algorithms().items():
            own = member.extended(under(name, arrays), member.arranged(held_out))
            arrays = arrays | filed(name, own)
        return arrays

    def scorer(self, arrays: Arrays) -> Scorer:
        scorers = [_normalising(name, one, arrays) for name, one in self._algorithms().items()]
        return lambda rows: np.mean([score(rows) for score in scorers], axis=0)

    def _algorithms(self) -> dict[str, Algorithm]:
        return {name: create(name, seed=self.seed).algorithm for name in self.members}


def _normalising(name: str, member: Algorithm, arrays: Arrays) -> Scorer:
    score = member.scorer(under(name, arrays))
    scaling = Scaling(**under(f"{name}.scores", arrays))
    return lambda rows: scaling.apply(member.as_distance(score(member.arranged(rows))))
