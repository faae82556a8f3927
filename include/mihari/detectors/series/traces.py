"""A signal as the one-variable detectors see it: without season or shared move, and less skewed."""

import numpy as np

from mihari.arrays import Floats, divide, kernel
from mihari.detectors.series.scores import Traces
from mihari.expectation.expect import Expectation
from mihari.expectation.noise import LEAST_SPREAD

# The root of a Poisson count has a deviation near 0.5, but its zeros lie further out than that.
_COUNT_NOISE = 0.7
# A slot with less than this share of the usual amount is closed, and says nothing of the level.
_CLOSED = 0.1


def traces_of(expectation: Expectation, window: int, start: int, paced: bool = False) -> Traces:
    """A count becomes the root of its rate. `paced` first sums it over the signal's rhythm."""
    # Only the window before `start` is ever looked at. Without a window, all history is.
    first = max(start - window, 0) if window else 0
    signal, at = expectation.signal, np.s_[:, first:]
    amount, scale = signal.amount[at] - expectation.offset[at], expectation.scale[at]
    if not signal.traits.counted:
        return Traces(amount, signal.unit[at], window, start - first)
    amount = np.where((scale >= _CLOSED * signal.exposure[at]) | (amount > 0), amount, np.nan)
    if paced and signal.rhythm is not None:
        amount, scale = _summed(amount, scale, signal.rhythm[at])
    count_noise = _COUNT_NOISE**2 * divide(signal.unit[at], scale)
    floor = np.sqrt(count_noise + np.nan_to_num(expectation.levels.level[at]) * LEAST_SPREAD / 4)
    return Traces(np.sqrt(divide(amount, scale)), floor, window, start - first)


def amounts_of(values: Floats, expectation: Expectation, start: int) -> Floats:
    """Values on the scale of `traces_of` back to amounts, for the periods from `start` on."""
    if expectation.signal.traits.counted:
        return np.asarray(np.maximum(values, 0) ** 2 * expectation.scale[:, start:])
    return values + expectation.offset[:, start:]


@kernel
def _summed(amount: Floats, scale: Floats, spans: Floats) -> tuple[Floats, Floats]:
    amounts, scales = amount.copy(), scale.copy()
    for row in range(amount.shape[0]):
        for t in range(amount.shape[1]):
            for u in range(max(0, t - int(spans[row, t]) + 1), t):
                if not np.isnan(amount[row, u] * scale[row, u]):
                    amounts[row, t] += amount[row, u]
                    scales[row, t] += scale[row, u]
    return amounts, scales
