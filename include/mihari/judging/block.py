"""The unit of judging: the days between two boundaries, with the history before them.

History always starts a fixed time before the boundary, never before the run. A day is therefore
judged from the very same rows by a daily run, a backfill in any order and a replay.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from mihari.arrays import Bools
from mihari.config.monitor import Monitor
from mihari.days import DayRange, boundary
from mihari.expectation.calendar import Calendar, calendar_of
from mihari.expectation.evidence import Evidence
from mihari.expectation.expect import expect
from mihari.expectation.siblings import Siblings
from mihari.kinds.kind import Kind
from mihari.kinds.panel import Panel
from mihari.kinds.registry import KINDS
from mihari.lazy import lazy
from mihari.periods import Periods

BLOCK_DAYS = 28
_HISTORY_DAYS = {"day": 168, "hour": 56}


@dataclass(frozen=True)
class Block:
    monitor: Monitor
    panel: Panel
    first_day: date
    # For a batch: its number, and the rows whose verdicts it gives. The others only lend.
    batch: int = 0
    own: Bools | bool = True

    @classmethod
    def measure(cls, monitor: Monitor, rows: pd.DataFrame, days: DayRange) -> "Block":
        """`days` lie within one block. `rows` may reach beyond what they need."""
        return cls(monitor, measure_panel(monitor, rows, days_needed(monitor, days)), days.first)

    @property
    def kind(self) -> Kind:
        return KINDS[self.monitor.kind]

    @property
    def start(self) -> int:
        return self.panel.periods.first_of(self.first_day)

    @property
    def listed(self) -> Bools:
        """Series by the periods to be judged: the cells that get a verdict here."""
        return np.asarray((self.panel.age[:, self.start :] >= 0) & np.reshape(self.own, (-1, 1)))

    @lazy
    def calendar(self) -> Calendar:
        return calendar_of(self.monitor, self.panel.series, self.panel.periods)

    @lazy
    def evidence(self) -> Evidence:
        panel = self.panel
        itself = np.arange(len(panel.series)) if panel.origin is None else panel.origin
        itself = itself if panel.pool is None else np.where(itself < panel.pool, itself, -1)
        settled = panel.periods.first_of(boundary(panel.periods.days.last, BLOCK_DAYS))
        siblings = Siblings(itself.max(initial=-1) + 1, itself, settled)
        signals = self.kind.signals(panel)
        expectations = [
            expect(s, panel.periods, panel.age, siblings, self.calendar) for s in signals
        ]
        return Evidence(panel.periods, self.start, panel.age, siblings, expectations)


def days_needed(monitor: Monitor, days: DayRange) -> DayRange:
    history = timedelta(days=_HISTORY_DAYS[monitor.grain])
    return DayRange(boundary(days.first, BLOCK_DAYS) - history, days.last)


def measure_panel(monitor: Monitor, rows: pd.DataFrame, days: DayRange) -> Panel:
    periods = Periods(days, monitor.timezone, monitor.grain)
    return KINDS[monitor.kind].measure(rows_within(monitor, rows, days), periods, monitor)


def rows_within(monitor: Monitor, rows: pd.DataFrame, days: DayRange) -> pd.DataFrame:
    if rows["time"].dt.tz is None:
        return rows[rows["time"].between(pd.Timestamp(days.first), pd.Timestamp(days.last))]
    return rows[rows["time"].between(*days.instants(monitor.timezone), inclusive="left")]
