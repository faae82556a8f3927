"""Defines what each detector's file supplies. `Detector` adds scaling, a split and a threshold."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from mihari.errors import MihariError

Floats = NDArray[np.floating[Any]]
Arrays = dict[str, Floats]
Scorer = Callable[[Floats], Floats]


@dataclass(frozen=True)
class Learned:
    """Holds the arrays that make up a model, and JSON-able figures about its training."""

    arrays: Arrays
    metrics: dict[str, Any] = field(default_factory=dict)


class Algorithm(BaseModel):
    """Learns and scores rows, which arrive standardised and finite. Fields are its parameters."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    seed: int = Field(default=0, ge=0, lt=2**32)
    quantile: float = Field(default=0.99, gt=0, le=1)

    @classmethod
    def configured(cls, name: str, parameters: dict[str, Any]) -> Self:
        try:
            return cls(**parameters)
        except ValidationError as error:
            problem = error.errors()[0]
            raise MihariError(
                f"Detector {name}: {problem['loc'][0]}={problem['input']!r}: {problem['msg']}. "
                f"Its parameters are: {', '.join(cls.model_fields)}."
            ) from None

    @abstractmethod
    def learn(self, rows: Floats, held_out: Floats) -> Learned:
        """Learn from `rows`. `held_out` may only decide when to stop."""

    @abstractmethod
    def scorer(self, arrays: Arrays) -> Scorer:
        """Rebuild the scoring function from what `learn` returned."""

    def arranged(self, images: Floats) -> Floats:
        """Turn (rows, height, width, channels) into the shape that this algorithm works on."""
        return images.reshape(len(images), -1)

    def extended(self, arrays: Arrays, held_out: Floats) -> Arrays:
        """Take in the held-out rows once they have been scored, if the model is just its rows."""
        return arrays

    def as_distance(self, scores: Floats) -> Floats:
        """Undo any squaring, so that detectors grow alike when their scores are normalised."""
        return scores


def with_prefix(folder: str, arrays: Arrays) -> Arrays:
    """Prefix the names, so that several sets of arrays can share one dictionary."""
    return {f"{folder}/{key}": array for key, array in arrays.items()}


def without_prefix(folder: str, arrays: Arrays) -> Arrays:
    """Select the arrays that `with_prefix` put in this folder, under their own names."""
    prefix = f"{folder}/"
    return {key.removeprefix(prefix): one for key, one in arrays.items() if key.startswith(prefix)}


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
    def from_columns(cls, images: Floats) -> Self:
        """Measure the mean image, and one deviation for each channel.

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
    def from_scores(cls, scores: Floats) -> Self:
        """Put the median at 0 and the 99% point at 2.33, where a normal variable has them."""
        median, high = np.quantile(scores, [0.5, 0.99])
        spread = max((high - median) / NormalDist().inv_cdf(0.99), SMALLEST_SCORE_SPREAD)
        return cls(np.array([median]), np.array([spread]))

    def apply(self, values: Floats) -> Floats:
        return (values - self.centre) / self.spread

    def standardised(self, values: Floats) -> Floats:
        """Scale to finite values: a missing one becomes the centre, and infinity just far."""
        scaled = self.apply(np.clip(values, -LARGEST, LARGEST))
        scaled[np.isnan(scaled)] = 0
        return np.clip(scaled, -FARTHEST, FARTHEST, out=scaled)

    def restored(self, standardised: Floats) -> Floats:
        return self.centre + standardised * np.nan_to_num(self.spread, posinf=0)
