"""Choose a setting on earlier days, and keep it only if it also wins on later ones."""

from typing import NamedTuple

import numpy as np

from mihari.arrays import Floats
from mihari.learning.trials import Tally

_LATER_SHARE = 0.4
_LEAST_GAIN = 0.01
# The gain must hold in this share of resamples of the later days.
_CONFIDENCE = 0.9
_RESAMPLES = 200


class Curve(NamedTuple):
    """The objective of each candidate, from 0 to 1, on the earlier and on the later days."""

    values: list[float]
    earlier: list[float]
    later: list[float]
    default: float
    chosen: float


def choose(tallies: dict[float, Tally], default: float) -> Curve:
    """`tallies` holds every candidate, the default included, over the same days."""
    values, days = list(tallies), tallies[default].days
    distinct, day = np.unique(days, return_inverse=True)
    # Candidates by earned and possible by days.
    sums = np.array(
        [
            [np.bincount(day, x, len(distinct)) for x in (tally.earned, tally.possible)]
            for tally in tallies.values()
        ],
        dtype=float,
    )
    earlier, later = np.split(sums, [round((1 - _LATER_SHARE) * len(distinct))], axis=2)
    before, after = _objective(earlier.sum(axis=2)), _objective(later.sum(axis=2))
    best, usual = int(before.argmax()), values.index(default)
    real = before[best] > before[usual] and after[best] - after[usual] >= _LEAST_GAIN
    chosen = values[best] if real and _holds_up(later[[best, usual]]) else default
    return Curve(values, before.tolist(), after.tolist(), default, chosen)


def _objective(sums: Floats) -> Floats:
    return sums[:, 0] / np.maximum(sums[:, 1], 1e-9)


def _holds_up(pair: Floats) -> bool:
    days = pair.shape[2]
    draws = np.random.default_rng(0).multinomial(days, np.full(days, 1 / days), _RESAMPLES)
    winner, default = _objective(pair @ draws.T)
    return bool(days > 2 and (winner > default).mean() >= _CONFIDENCE)
