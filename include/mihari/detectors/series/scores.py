"""What series detectors take and give."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mihari.arrays import Bools, Floats

# With fewer earlier values in its window, a detector abstains.
LEAST_HISTORY = 7


class Scores(NamedTuple):
    """Rows by the periods to be judged. The flag is the textbook's; it alerts nobody."""

    score: Floats
    flag: Bools

    @classmethod
    def above(cls, score: Floats, threshold: float | Floats) -> "Scores":
        return cls(score, score > threshold)


@dataclass(frozen=True)
class Traces:
    """Rows of values over time, to be judged from the period `start` on."""

    values: Floats
    # The least standard deviation of each value, so that a flat row gives finite scores.
    floor: Floats
    window: int
    start: int = 0

    @classmethod
    def plain(cls, values: Floats, window: int) -> "Traces":
        """Traces for bare numbers, about whose noise nothing is known."""
        rows = np.atleast_2d(np.asarray(values, dtype=float))
        return cls(rows, np.full(rows.shape, 1e-9), window)

    @property
    def latest(self) -> Floats:
        return self.values[:, self.start :]

    def floored(self, deviation: Floats, history: Floats) -> Floats:
        """A scale to divide by, or NaN where too few earlier values support it."""
        scale = np.maximum(deviation, self.floor[:, self.start :])
        return np.where(history >= LEAST_HISTORY, scale, np.nan)
