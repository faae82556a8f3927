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
    """Maps `centre` to 0 and `centre + spread` to 1."""

    centre: Floats
    spread: Floats

    @classmethod
    def of_columns(cls, images: Floats) -> Self:
        """The mean image, and one deviation for each channel.

        A pixel that seldom varies would be blown up by a deviation of its own. A flat channel
        keeps its units, and one with no values is ignored.
        """
        known = ~np.isnan(images)
        centre = np.nansum(images, axis=0) / np.maximum(known.sum(axis=0), 1)
        count = known.sum(axis=(0, 1, 2))
        spread = np.sqrt(np.nansum((images - centre) ** 2, axis=(0, 1, 2)) / np.maximum(count, 1))
        flat = spread <= 1e-12 * np.abs(centre).max(axis=(0, 1))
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

    def restored(self, standardised: Floats) -> Floats:
        return self.centre + standardised * np.nan_to_num(self.spread, posinf=0)
