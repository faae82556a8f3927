"""Keeps each mat's recent readings in memory, in order, however they came."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from mihari.core.arrays import Bools, Floats
from mihari.core.kernels import kernel

_NONE = np.empty(0), np.empty(0)


class Merged(NamedTuple):
    """Holds a mat's readings once some have been added."""

    series: str
    times: Floats
    weights: Floats
    # The added ones that it did not have already.
    new: list[tuple[str, float, float]]


class ReadingBuffer:
    def __init__(self) -> None:
        self.mats: dict[str, tuple[Floats, Floats]] = {}
        self.count = 0

    def merged(self, readings: Sequence[tuple[str, float, float]]) -> Iterator[Merged]:
        """Yield what each of these mats would then hold. Nothing changes until `keep`."""
        ordered = sorted(readings)
        added = np.array([reading[1:] for reading in ordered]).reshape(-1, 2)
        starts = [i for i, one in enumerate(ordered) if not i or one[0] != ordered[i - 1][0]]
        for start, end in zip(starts, [*starts[1:], len(ordered)], strict=False):
            series = ordered[start][0]
            times, weights, new = _merge(*self.mats.get(series, _NONE), added[start:end])
            own = zip(ordered[start:end], new.tolist(), strict=True)
            yield Merged(series, times, weights, [reading for reading, is_new in own if is_new])

    def keep(self, mat: Merged) -> None:
        self.mats[mat.series] = mat.times, mat.weights
        self.count += len(mat.new)

    def forget(self, before: float) -> None:
        for series, (times, weights) in list(self.mats.items()):
            first = int(np.searchsorted(times, before))
            self.count -= first
            self.mats[series] = times[first:].copy(), weights[first:].copy()
            if first == len(times):
                del self.mats[series]


@kernel
def _merge(times: Floats, weights: Floats, added: Floats) -> tuple[Floats, Floats, Bools]:
    """Merge readings ordered by time, then weight, and mark those added that were not repeats."""
    size = len(times) + len(added)
    all_times = np.empty(size)
    all_weights = np.empty(size)
    new = np.zeros(len(added), np.bool_)
    old = count = np.searchsorted(times, added[0, 0])
    for i in range(count):
        all_times[i] = times[i]
        all_weights[i] = weights[i]
    for i in range(len(added) + 1):
        reading = (added[i, 0], added[i, 1]) if i < len(added) else (np.inf, 0.0)
        while old < len(times) and (times[old], weights[old]) <= reading:
            all_times[count] = times[old]
            all_weights[count] = weights[old]
            old += 1
            count += 1
        repeats = count > 0 and (all_times[count - 1], all_weights[count - 1]) == reading
        if i < len(added) and not repeats:
            all_times[count], all_weights[count] = reading
            new[i] = True
            count += 1
    return all_times[:count], all_weights[:count], new
