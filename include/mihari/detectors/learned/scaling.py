"""Standardising rows on the way in, and scores on the way out."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from mihari.detectors.learned.algorithm import Floats

# In deviations. Further than this makes no difference, and its square still fits a float32.
FARTHEST = 1e6
# Values beyond this count as infinite: their squares would overflow.
LARGEST = 1e150
SMALLEST_SCORE_SPREAD = 1e-3


@dataclass(frozen=True)
class Scaling:
    """Maps `centre` to 0 and `centre + spread` to 1, along the last axis."""

    centre: Floats
    spread: Floats

    @classmethod
    def of_columns(cls, values: Floats) -> Self:
        """Mean and deviation. A flat column keeps its units; one with no values is ignored."""
        columns = values.reshape(-1, values.shape[-1])
        known = np.abs(columns) < LARGEST
        count = np.maximum(known.sum(axis=0), 1)
        centre = np.where(known, columns, 0).sum(axis=0) / count
        spread = np.sqrt((np.where(known, columns - centre, 0) ** 2).sum(axis=0) / count)
        flat = spread <= 1e-12 * np.abs(centre)
        return cls(centre, np.select([~known.any(axis=0), flat], [np.inf, 1.0], spread))

    @classmethod
    def of_scores(cls, scores: Floats) -> Self:
        """Put the median at 0 and the 99% point at 2.33, where a normal variable has them."""
        median, high = np.quantile(scores, [0.5, 0.99])
        spread = max((high - median) / NormalDist().inv_cdf(0.99), SMALLEST_SCORE_SPREAD)
        return cls(np.array([median]), np.array([spread]))

    def apply(self, values: Floats) -> Floats:
        return (values - self.centre) / self.spread

    def standardised(self, values: Floats) -> Floats:
        """Like `apply`, but finite: a missing value becomes the centre, and infinity just far."""
        scaled = self.apply(np.clip(values, -LARGEST, LARGEST))
        return np.clip(np.nan_to_num(scaled), -FARTHEST, FARTHEST)
