"""A monitor's reduced rows, indexed by series."""

import hashlib
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array

from mihari.arrays import Bools, Ints
from mihari.config.monitor import Monitor
from mihari.days import DayRange
from mihari.judging.block import rows_within
from mihari.kinds.panel import Panel
from mihari.periods import Periods

# More than any model learns from.
_SAMPLED_SERIES = 1000


def lot(name: str) -> int:
    """An arbitrary number that a name has in every process, for drawing samples."""
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest())


class Roster:
    """A series' place is its position among the `names`, which are in order."""

    def __init__(self, monitor: Monitor, rows: pd.DataFrame) -> None:
        self.monitor, self.rows = monitor, rows
        series = pd.Categorical(rows["series"])
        names = np.asarray(series.categories, dtype=object)
        order = np.argsort(names)
        self.names: NDArray[np.object_] = names[order]
        self._places = np.argsort(order).astype(np.int32)[series.codes]
        codes, times = pd.factorize(rows["time"])
        self._time_codes, self._times = codes.astype(np.int32), pd.DataFrame({"time": times})
        # A sparse matrix of series by rows is built by a counting sort, in linear time.
        cells = self._places, np.arange(len(rows), dtype=np.int32)
        self._index = csr_array((np.ones(len(rows), bool), cells), (len(names), len(rows)))

    @cached_property
    def lots(self) -> NDArray[np.uint64]:
        return np.array([lot(name) for name in self.names], dtype=np.uint64)

    def rows_of(self, places: Ints) -> pd.DataFrame:
        return self.rows.take(self._index[places].indices)

    def attendance(self, days: DayRange) -> Panel:
        """A panel of every series that says who reported when, and has no values."""
        periods = Periods(days, self.monitor.timezone, self.monitor.grain)
        inside = rows_within(self.monitor, self._times, days)
        # Rows of other days go to a spare last column.
        period = np.full(len(self._times), len(periods), np.int32)
        period[inside.index] = periods.locate(inside["time"])
        reported = np.zeros((len(self.names), len(periods) + 1), bool)
        reported[self._places, period[self._time_codes]] = True
        return Panel(self.names, periods, reported[:, :-1], {})

    def sample(self, days: DayRange, labelled: Collection[str]) -> pd.DataFrame:
        """Rows to learn from: of the labelled series, and of the lowest lots that `days` have."""
        if len(self.names) <= _SAMPLED_SERIES:
            return self.rows
        present = np.flatnonzero(self.attendance(days).reported.any(axis=1))
        chosen = self.among(labelled)
        chosen[present[np.argsort(self.lots[present])[:_SAMPLED_SERIES]]] = True
        return self.rows_of(np.flatnonzero(chosen))

    def among(self, names: Collection[str]) -> Bools:
        return np.array(pd.Index(self.names, dtype=object).isin(list(names)))
