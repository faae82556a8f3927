"""What each detector's file supplies. `Detector` adds scaling, the split and the threshold."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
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
    """The arrays that make up a model, and JSON-able figures about its training."""

    arrays: Arrays
    metrics: dict[str, Any] = field(default_factory=dict)


class Algorithm(BaseModel):
    """The fields are the parameters. Rows arrive standardised and finite."""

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


def filed(folder: str, arrays: Arrays) -> Arrays:
    """Prefix the names, so that several sets of arrays can share one dictionary."""
    return {f"{folder}/{key}": array for key, array in arrays.items()}


def under(folder: str, arrays: Arrays) -> Arrays:
    """The arrays that were `filed` in this folder."""
    prefix = f"{folder}/"
    return {key.removeprefix(prefix): one for key, one in arrays.items() if key.startswith(prefix)}
