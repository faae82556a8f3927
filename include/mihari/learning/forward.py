"""A drill that is judged forward in time, block by block, as daily runs would have judged it.

Faults exist only in the copies. Models learn from the untouched rows, so none has seen one.
"""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mihari.arrays import Bools, Floats, Ints
from mihari.config.monitor import Monitor
from mihari.days import DayRange
from mihari.judging.arrival import with_unloaded_unknown
from mihari.judging.block import BLOCK_DAYS, Block, days_needed, measure_panel
from mihari.kinds.panel import Panel
from mihari.learning.drills import Drill, drill
from mihari.learning.truth import Truth

# A training drill's seed is the ordinal of a date, so it is never this high.
_FIRST_SEED = date.max.toordinal() + 1


@dataclass(frozen=True)
class Stage:
    """One block of a drill: its real series, then their copies."""

    block: Block
    # The place in the drill's panel of each of its rows, and of each period to be judged.
    rows: Ints
    periods: Ints
    # Its series by the periods to be judged: where a fault changed a value.
    changed: Bools

    def put(self, whole: Floats | Bools, own: Floats | Bools) -> None:
        whole[np.ix_(self.rows, self.periods)] = own


@dataclass(frozen=True)
class ForwardDrill:
    """Arrays are the series by the periods of the drill's panel, which begins with history."""

    monitor: Monitor
    rows: pd.DataFrame
    days: DayRange
    drill: Drill
    # Judged periods of the real series without a labelled fault. An alert on one counts as false.
    healthy: Bools

    @classmethod
    def plant(
        cls,
        monitor: Monitor,
        rows: pd.DataFrame,
        days: DayRange,
        wanted: int,
        seed: int,
        labels: pd.DataFrame | None = None,
    ) -> Self:
        """About `wanted` faults, if the days have room for them."""
        block = _measured(monitor, rows, days)
        panel, healthy = block.panel, _healthy(block, labels)
        planted = drill(panel, healthy, block.kind.FAULTS, wanted, _FIRST_SEED + seed)
        # Some are dropped as too small to matter, and the first try shows how many.
        more = wanted * wanted // max(len(_whole_faults(planted).faults), 1)
        planted = drill(panel, healthy, block.kind.FAULTS, more, _FIRST_SEED + seed)
        healthy = healthy[np.asarray(planted.panel.origin)] & ~planted.copied[:, None]
        return cls(monitor, rows, days, _whole_faults(planted), healthy)

    @property
    def parts(self) -> list[DayRange]:
        """The blocks that have anything to judge."""
        dates = self.drill.panel.periods.dates[(self.healthy | self.faulty).any(axis=0)]
        return list(DayRange(dates[0], dates[-1]).split(BLOCK_DAYS))

    @property
    def faulty(self) -> Bools:
        return self.drill.planted >= 0

    def stage(self, part: DayRange) -> Stage:
        """The real series are measured afresh, from the very rows that a run would read."""
        block, whole = _measured(self.monitor, self.rows, part), self.drill.panel
        real = block.panel
        origin = pd.Index(real.series).get_indexer(pd.Index(whole.series)).astype(np.int64)
        rows = np.flatnonzero(origin >= 0)
        periods = whole.periods.first_of(real.periods.days.first) + np.arange(len(real.periods))
        cells, origin = np.ix_(rows, periods), origin[rows]
        changed = self._changed[cells]
        values = {
            name: np.where(changed, whole.values[name][cells], own[origin])
            for name, own in real.values.items()
        }
        panel = Panel(real.series[origin], real.periods, real.reported[origin], values, origin)
        start = block.start
        return Stage(replace(block, panel=panel), rows, periods[start:], changed[:, start:])

    @cached_property
    def _changed(self) -> Bools:
        return _changed(self.drill.panel)


def _measured(monitor: Monitor, rows: pd.DataFrame, days: DayRange) -> Block:
    panel = measure_panel(monitor, rows, days_needed(monitor, days))
    return Block(monitor, with_unloaded_unknown(panel, monitor), days.first)


def _healthy(block: Block, labels: pd.DataFrame | None) -> Bools:
    panel = block.panel
    healthy = np.pad(block.evidence.judged, ((0, 0), (block.start, 0))) & panel.reported
    if labels is not None:
        days = panel.periods.days
        day = np.asarray((panel.periods.clock - pd.Timestamp(days.first)).days)
        healthy &= ~Truth.of(labels, list(panel.series), days).fault[:, day]
    return healthy


def _changed(panel: Panel) -> Bools:
    origin = np.asarray(panel.origin)
    same = [np.isclose(x, x[origin], 1e-12, 0, equal_nan=True) for x in panel.values.values()]
    return np.asarray(~np.all(same, axis=0))


def _whole_faults(planted: Drill) -> Drill:
    """Without those that outlast the days or change nothing, such as a stall on a closed day."""
    faults, number = planted.faults, planted.planted
    ends = (faults["first"] + faults["periods"]).to_numpy() <= number.shape[1]
    kept = ends & np.isin(np.arange(len(faults)), number[_changed(planted.panel)])
    renumbered = np.append(np.where(kept, np.cumsum(kept) - 1, -1), -1)
    return replace(planted, faults=faults[kept].reset_index(drop=True), planted=renumbered[number])
