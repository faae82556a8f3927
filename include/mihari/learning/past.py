"""What a monitor has to learn from at a boundary: its history, its labels and a drill."""

from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

import numpy as np
import pandas as pd

from mihari.arrays import Bools, Ints
from mihari.config.monitor import Monitor
from mihari.days import EPOCH, DayRange
from mihari.expectation.evidence import Evidence
from mihari.judging.arrival import with_unloaded_unknown
from mihari.judging.block import Block, measure_panel, rows_within
from mihari.judging.roster import lot
from mihari.learning.drills import Drill, drill
from mihari.learning.hindsight import excursions
from mihari.learning.truth import Truth

_TRAINING_DAYS = {"day": 364, "hour": 84}
_MOST_SERIES = {"day": 200, "hour": 40}
_FAULTS = 4000
# An excursion this many deviations out is taken for a fault that nobody labelled.
_SUSPECT = 3.5
FOLDS = 3


class TooLittleHistoryError(Exception):
    """There is not yet enough to learn from, so the model abstains."""


def training_days(monitor: Monitor, boundary: date) -> DayRange:
    return DayRange(boundary - timedelta(_TRAINING_DAYS[monitor.grain]), boundary - timedelta(1))


@dataclass(frozen=True)
class Past:
    """Masks are series by periods. They hold for the drill's copies through `Panel.origin`."""

    block: Block
    truth: Truth

    @classmethod
    def before(
        cls, boundary: date, monitor: Monitor, rows: pd.DataFrame, labels: pd.DataFrame | None
    ) -> "Past | None":
        """`labels` are those in effect on the day before the boundary."""
        days = training_days(monitor, boundary)
        rows = rows_within(monitor, rows, days)
        if rows.empty:
            return None
        labelled = set() if labels is None else set(labels["series"])
        rows = rows[rows["series"].isin(_sample(rows, labelled, _MOST_SERIES[monitor.grain]))]
        panel = with_unloaded_unknown(measure_panel(monitor, rows, days), monitor)
        columns = ["series", "first", "last", "label"]
        known = pd.DataFrame(columns=columns) if labels is None else labels
        daily = Truth.of(known, list(panel.series), days)
        day = np.asarray((panel.periods.clock - pd.Timestamp(days.first)).days)
        truth = Truth(daily.fault[:, day], daily.normal[:, day], daily.false_alarm[:, day])
        return cls(Block(monitor, panel, days.first), truth)

    @property
    def boundary(self) -> date:
        return self.block.panel.periods.days.last + timedelta(1)

    @property
    def evidence(self) -> Evidence:
        return self.block.evidence

    @cached_property
    def usable(self) -> Bools:
        """Cells that were judged from rows of their own, on days that no calendar sets apart."""
        return self.evidence.judged & self.block.panel.reported & ~self.block.calendar.special

    @cached_property
    def vouched(self) -> Bools:
        """Cells that someone looked at and called healthy."""
        return self.usable & (self.truth.normal | self.truth.false_alarm)

    @cached_property
    def trusted(self) -> Bools:
        """Cells to learn normal from: no labelled fault, and no outlier unless vouched for."""
        suspect = excursions(self.evidence) > _SUSPECT
        return self.usable & ~self.truth.fault & ~suspect | self.vouched

    @cached_property
    def days(self) -> Ints:
        """Each period's day, as a number."""
        return np.asarray((self.block.panel.periods.clock - pd.Timestamp(EPOCH)).days, np.int64)

    @property
    def fold(self) -> Ints:
        """Periods are dealt into folds by the fortnight, as neighbouring days are much alike."""
        return self.days // 14 % FOLDS

    @property
    def kept_back(self) -> Bools:
        """The periods that no learned detector is fitted on."""
        return np.asarray(self.fold == 0)

    @property
    def span(self) -> DayRange | None:
        dates = self.block.panel.periods.dates[self.usable.any(axis=0)]
        return DayRange(dates[0], dates[-1]) if len(dates) else None

    @cached_property
    def drill(self) -> Drill:
        seed = self.block.first_day.toordinal()
        return drill(self.block.panel, self.trusted, self.block.kind.FAULTS, _FAULTS, seed)

    @cached_property
    def drill_block(self) -> Block:
        return replace(self.block, panel=self.drill.panel)

    @property
    def drilled(self) -> Evidence:
        """The evidence on the drill's panel. Its first rows equal `evidence`."""
        return self.drill_block.evidence

    def in_drill(self, cells: Bools) -> Bools:
        return np.asarray(cells[np.asarray(self.drill.panel.origin)] & self.drilled.judged)


def _sample(rows: pd.DataFrame, labelled: set[str], most: int) -> list[str]:
    """Labelled series first, then the same arbitrary ones at every boundary."""

    def rank(name: str) -> tuple[bool, int]:
        return name not in labelled, lot(name)

    return sorted(rows["series"].unique(), key=rank)[:most]
