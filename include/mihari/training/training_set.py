"""Builds what a monitor trains on at a boundary: a year of history, labels and planted faults."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from mihari.baseline.baselines import Baselines, compute_baselines
from mihari.baseline.batches import SeriesIndex, measure_sound_panel
from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.days import EPOCH, DayRange
from mihari.core.kernels import kernel
from mihari.core.panel import Panel
from mihari.core.periods import Periods
from mihari.training.label_grid import LabelGrid
from mihari.training.planting import PlantedFaults, plant_faults

_TRAINING_DAYS = {"day": 364, "hour": 84}
_MOST_SERIES = {"day": 200, "hour": 40}
_FAULTS = 4000
# A departure this many deviations out is an outlier, if it is back within so many periods.
_OUTLIER = 3.5
_AFTER = 4
FOLDS = 3


class TooLittleHistoryError(Exception):
    """Says that there is not yet enough to learn from, so the model abstains."""


def training_days(monitor: Monitor, boundary: date) -> DayRange:
    """Return the days that the models of a boundary learn from."""
    return DayRange(boundary - timedelta(_TRAINING_DAYS[monitor.grain]), boundary - timedelta(1))


@dataclass(frozen=True)
class TrainingSet:
    """Holds a sample of series before a boundary. Masks are (series, periods).

    Only the panel is stored. The rest takes a second to compute and is a hundred times as large.
    """

    monitor: Monitor
    panel: Panel
    labels: LabelGrid

    @classmethod
    def from_panel(cls, monitor: Monitor, panel: Panel, labels: pd.DataFrame) -> Self:
        """Lay the labels in effect on the panel's last day over it."""
        return cls(monitor, panel, LabelGrid.from_panel(labels, panel))

    @property
    def boundary(self) -> date:
        return self.panel.periods.days.last + timedelta(1)

    @cached_property
    def baselines(self) -> Baselines:
        return self.baselines_of(self.panel)

    @cached_property
    def usable(self) -> Bools:
        """Mark cells that were judged from their own rows, on days that no calendar sets apart."""
        return self.baselines.judged & self.panel.reported & ~self.baselines.calendar.special

    @cached_property
    def labelled_normal(self) -> Bools:
        """Mark the cells that someone looked at and called healthy."""
        return self.usable & (self.labels.normal | self.labels.false_alarm)

    @cached_property
    def clean(self) -> Bools:
        """Mark the cells with no labelled fault, and no outlier unless labelled normal."""
        outliers = outlier_deviations(self.baselines) > _OUTLIER
        return self.usable & ~self.labels.fault & ~outliers | self.labelled_normal

    @cached_property
    def days(self) -> Ints:
        """Number each period's day."""
        return np.asarray((self.panel.periods.clock - pd.Timestamp(EPOCH)).days, np.int64)

    @property
    def fold(self) -> Ints:
        """Assign each period a fold, by the fortnight, as neighbouring days are alike."""
        return self.days // 14 % FOLDS

    @property
    def holdout(self) -> Bools:
        """Mark the periods that no learned detector is fitted on."""
        return np.asarray(self.fold == 0)

    @property
    def span(self) -> DayRange | None:
        """Find the days from the first usable cell to the last, if there is one."""
        dates = self.panel.periods.dates[self.usable.any(axis=0)]
        return DayRange(dates[0], dates[-1]) if len(dates) else None

    @cached_property
    def drill(self) -> PlantedFaults:
        """Plant faults in copies of the series, which follow the originals."""
        seed = self.panel.periods.days.first.toordinal()
        return plant_faults(self.panel, self.clean, self.baselines.kind.faults, _FAULTS, seed)

    @cached_property
    def drilled(self) -> Baselines:
        """Compute the baselines of the drill's panel. Their first rows equal `baselines`."""
        return self.baselines_of(self.drill.panel)

    def baselines_of(self, panel: Panel) -> Baselines:
        """Compute the baselines of a panel of these periods, all of which are to be judged."""
        return compute_baselines(self.monitor, panel, panel.periods.days.first, with_optional=False)

    def in_drill(self, cells: Bools) -> Bools:
        """Extend a mask to the drill's copies."""
        return np.asarray(cells[np.asarray(self.drill.panel.origin)] & self.drilled.judged)


def sample_panel(index: SeriesIndex, boundary: date, labels: pd.DataFrame) -> Panel:
    """Build the panel to train on: labelled series first, then the same ones at every boundary."""
    monitor = index.monitor
    days = training_days(monitor, boundary)
    rows = index.sample(days, set(labels["series"]), _MOST_SERIES[monitor.grain])
    if rows.empty:
        periods = Periods(days, monitor.timezone, monitor.grain)
        return Panel(np.array([], object), periods, np.zeros((0, len(periods)), bool), {})
    return measure_sound_panel(monitor, rows, days, index.events)


def outlier_deviations(baselines: Baselines) -> Floats:
    """Find for each cell the deviation of the largest departure that covers it and came back.

    Training knows what happened next. A large departure that came back was probably a fault that
    nobody labelled. One that stayed was probably a decision, such as a new budget.
    """
    found = np.zeros(baselines.panel.age.shape)
    for baseline, pair in zip(baselines.by_signal, baselines.scans, strict=True):
        signal = baseline.signal
        amount = signal.amount - baseline.offset
        for scan in pair:
            _mark(
                found=found,
                deviation=scan.deviation,
                periods=scan.periods,
                amount=amount,
                scale=baseline.scale,
                level=baseline.levels.level,
                is_count=signal.spec.is_count,
            )
    return found


@kernel
def _mark(
    found: Floats,
    deviation: Floats,
    periods: Floats,
    amount: Floats,
    scale: Floats,
    level: Floats,
    is_count: bool,
) -> None:
    for row in range(amount.shape[0]):
        for t in range(amount.shape[1]):
            if deviation[row, t] > 2:
                first = t - int(periods[row, t]) + 1
                during = _rate(amount[row, first : t + 1], scale[row, first : t + 1], is_count)
                later = slice(t + 1, t + 1 + _AFTER)
                after = _rate(amount[row, later], scale[row, later], is_count)
                before = np.sqrt(level[row, first]) if is_count else level[row, first]
                if abs(after - before) < abs(during - before) / 2:
                    for u in range(first, t + 1):
                        found[row, u] = max(found[row, u], deviation[row, t])


@kernel
def _rate(amount: Floats, scale: Floats, is_count: bool) -> float:
    known = ~np.isnan(amount * scale)
    rate = amount[known].sum() / scale[known].sum()
    return float(np.sqrt(rate) if is_count else rate)
