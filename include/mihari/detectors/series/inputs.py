"""Defines what series detectors take, a deseasonalised series, and what they give."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mihari.baseline.baselines import Baselines
from mihari.baseline.noise import LEAST_DISPERSION
from mihari.baseline.signal import Baseline
from mihari.core.arrays import Bools, Floats, lazy
from mihari.core.elementary import or_zero
from mihari.core.kernels import across_series, inlined

# With fewer earlier values in its window, a detector abstains.
LEAST_HISTORY = 7
# The periods that most detectors look back over, by grain.
WINDOW = {"day": 28, "hour": 168}
DEFAULT_HALFLIFE = 14.0


class Scores(NamedTuple):
    """Holds (rows, judged periods). The flag is the textbook's; it alerts nobody."""

    score: Floats
    flag: Bools

    @classmethod
    def above(cls, score: Floats, threshold: float | Floats) -> "Scores":
        return cls(score, score > threshold)


@dataclass(frozen=True)
class Deseasonalised:
    """Holds (rows, periods) of values, to be judged from the period `start` on."""

    values: Floats
    # The least standard deviation of each value, so that a flat row gives finite scores.
    floor: Floats
    window: int
    start: int = 0

    @classmethod
    def plain(cls, values: Floats, window: int) -> "Deseasonalised":
        """Wrap bare numbers, about whose noise nothing is known."""
        rows = np.atleast_2d(np.asarray(values, dtype=float))
        return cls(rows, np.full(rows.shape, 1e-9), window)

    @property
    def latest(self) -> Floats:
        return self.values[:, self.start :]

    def floored(self, deviation: Floats, history: Floats) -> Floats:
        """Return a scale to divide by, or NaN where too few earlier values support it."""
        scale = np.maximum(deviation, self.floor[:, self.start :])
        return np.where(history >= LEAST_HISTORY, scale, np.nan)


# The root of a Poisson count has a deviation near 0.5, but its zeros lie further out than that.
_COUNT_NOISE = 0.7
# A slot with less than this share of the usual amount is closed, and says nothing of the level.
_CLOSED = 0.1


def deseasonalise(
    baseline: Baseline, window: int, start: int, paced: bool = False
) -> Deseasonalised:
    """Remove the season. A count becomes the root of its rate, over its rhythm if `paced`."""
    # Only the window before `start` is ever looked at. Without a window, all history is.
    first = max(start - window, 0) if window else 0
    signal = baseline.signal
    at = np.s_[:, first:]
    if not signal.spec.is_count:
        rest = signal.amount[at] - baseline.offset[at]
        return Deseasonalised(rest, signal.unit[at], window, start - first)
    amount = signal.amount[at]
    scale = baseline.scale[at]
    exposure = signal.exposure[at]
    if paced and signal.rhythm is not None:
        amount, scale = _summed(amount, scale, exposure, signal.rhythm[at])
    roots, floor = _roots(amount, scale, exposure, signal.unit[at], baseline.levels.level[at])
    return Deseasonalised(roots, floor, window, start - first)


def reseasonalise(values: Floats, baseline: Baseline, start: int) -> Floats:
    """Convert deseasonalised values back to amounts, for the periods from `start` on."""
    if baseline.signal.spec.is_count:
        return np.asarray(np.maximum(values, 0) ** 2 * baseline.scale[:, start:])
    return values + baseline.offset[:, start:]


@across_series
def _roots(
    amount: Floats, scale: Floats, exposure: Floats, unit: Floats, level: Floats
) -> tuple[Floats, Floats]:
    """Take the root of each rate, and give the least noise that it has."""
    roots = np.empty(amount.shape)
    floor = np.empty(amount.shape)
    for t in range(len(amount)):
        for row in range(amount.shape[1]):
            share = 1 / scale[t, row] if scale[t, row] > 0 else np.nan
            seen = _if_open(amount[t, row], scale[t, row], exposure[t, row])
            count_noise = _COUNT_NOISE**2 * unit[t, row] * share
            roots[t, row] = np.sqrt(seen * share)
            floor[t, row] = np.sqrt(count_noise + or_zero(level[t, row]) * (LEAST_DISPERSION / 4))
    return roots, floor


@across_series
def _summed(
    amount: Floats, scale: Floats, exposure: Floats, spans: Floats
) -> tuple[Floats, Floats]:
    amounts = np.empty(amount.shape)
    scales = scale.copy()
    for t in range(len(amount)):
        for row in range(amount.shape[1]):
            amounts[t, row] = _if_open(amount[t, row], scale[t, row], exposure[t, row])
            for u in range(max(0, t - int(spans[t, row]) + 1), t):
                earlier = _if_open(amount[u, row], scale[u, row], exposure[u, row])
                if not np.isnan(earlier * scale[u, row]):
                    amounts[t, row] += earlier
                    scales[t, row] += scale[u, row]
    return amounts, scales


@inlined
def _if_open(amount: float, scale: float, exposure: float) -> float:
    return amount if (scale >= _CLOSED * exposure) | (amount > 0) else np.nan


@dataclass(frozen=True)
class SeriesInputs:
    """Holds what a family's series detectors share."""

    baselines: Baselines
    # The EWM detector's, in days: one for all series, or one for each.
    halflife: float | Floats = DEFAULT_HALFLIFE

    @property
    def window(self) -> int:
        return WINDOW[self.baselines.periods.grain]

    @lazy
    def deseasonalised(self) -> list[Deseasonalised]:
        """Deseasonalise each signal."""
        start = self.baselines.start
        return [deseasonalise(one, self.window, start) for one in self.baselines.by_signal]


def strongest(signals: Iterable[Scores]) -> Scores:
    """Take the highest score of the signals, flagged if any of them is."""
    scores, flags = zip(*signals, strict=True)
    return Scores(np.fmax.reduce(scores), np.logical_or.reduce(flags))


def on_each_signal(
    detector: Callable[[Deseasonalised], Scores],
) -> Callable[[SeriesInputs], Scores]:
    """Make a `detect` function of a detector that takes one signal."""
    return lambda inputs: strongest(map(detector, inputs.deseasonalised))
