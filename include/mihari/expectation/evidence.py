"""Everything that detectors are given: each signal of each series, with its expectation."""

from dataclasses import dataclass

import numpy as np

from mihari.arrays import Bools, Floats, Ints
from mihari.expectation.expect import Expectation
from mihari.expectation.siblings import Siblings
from mihari.expectation.stretch import Stretch, stretches
from mihari.lazy import lazy
from mihari.periods import Periods

_WARM_UP = {"day": 14, "hour": 48}


@dataclass(frozen=True)
class Evidence:
    periods: Periods
    # Periods before this one are history. Those from it on are to be judged.
    start: int
    age: Ints
    siblings: Siblings
    expectations: list[Expectation]

    @lazy
    def residuals(self) -> Floats:
        """Signals by series by periods."""
        return np.stack([expectation.residual for expectation in self.expectations])

    @lazy
    def stretches(self) -> list[tuple[Stretch, Stretch]]:
        """For each signal, its strongest fall and rise in the periods to be judged."""
        return [stretches(expectation, self.start) for expectation in self.expectations]

    @lazy
    def warm(self) -> Bools:
        """Series by periods to be judged: whether the series is old enough and has a level."""
        levels = [~np.isnan(e.levels.level[:, self.start :]) for e in self.expectations]
        old_enough = self.age[:, self.start :] >= _WARM_UP[self.periods.grain]
        return np.asarray(old_enough & np.any(levels, axis=0))

    @lazy
    def judged(self) -> Bools:
        return self.warm & ~np.isnan(self.residuals[:, :, self.start :]).all(axis=0)
