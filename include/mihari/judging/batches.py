"""A block's series in batches, each of which is judged alone and in bounded memory.

Whatever a series borrows from others, such as the weekday pattern or the shared move, comes from
the pool: a sample of capped size, which heads every batch. So no verdict depends on which batch a
series is in. A small monitor is its own pool.
"""

import math
from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import cached_property

import numpy as np

from mihari.arrays import Bools, Ints
from mihari.config.display import display
from mihari.config.monitor import Monitor
from mihari.days import DayRange, boundary
from mihari.judging.arrival import unloaded_cells, with_unknown
from mihari.judging.block import BLOCK_DAYS, Block, days_needed, rows_within
from mihari.judging.roster import Roster, lot
from mihari.kinds.panel import Panel
from mihari.kinds.registry import KINDS

# A mat looks for its twins in the pool, and has only one signal to work out.
POOL_SERIES = {"ads": 300, "mats": 2000, "metrics": 300}
BATCH_SERIES = 2000


def batch_count(monitor: Monitor, series: int) -> int:
    """The same number for each shard."""
    return monitor.shards * max(math.ceil(series / (BATCH_SERIES * monitor.shards)), 1)


def batch_numbers(monitor: Monitor, series: Iterable[str], count: int) -> Ints:
    """The mats of a site stay together, since they are also judged together."""
    return np.array([lot(display(monitor, s).site or s) % count for s in series], dtype=np.int64)


class Batches:
    """For `days`, which lie within one block."""

    def __init__(self, roster: Roster, days: DayRange) -> None:
        monitor = roster.monitor
        self.count = batch_count(monitor, len(roster.names))
        self._roster, self._days = roster, days
        self._everyone = roster.attendance(days_needed(monitor, days))
        self._present: Bools = np.asarray(self._everyone.reported.any(axis=1))
        self._unloaded = unloaded_cells(self._everyone, monitor)
        self._pool = self._drawn_pool()

    @property
    def reporting(self) -> int:
        """How many series reported on the days."""
        start = self._everyone.periods.first_of(self._days.first)
        return int(self._everyone.reported[:, start:].any(axis=1).sum())

    def block(self, number: int) -> Block:
        return self._block(self._numbers == number, number)

    def block_of(self, series: Collection[str]) -> Block:
        return self._block(self._roster.among(series), 0)

    @cached_property
    def _numbers(self) -> Ints:
        return batch_numbers(self._roster.monitor, self._roster.names, self.count)

    def _block(self, own: Bools, number: int) -> Block:
        monitor, everyone = self._roster.monitor, self._everyone
        places = np.flatnonzero(self._pool | own & self._present)
        rows = rows_within(monitor, self._roster.rows_of(places), everyone.periods.days)
        panel = KINDS[monitor.kind].measure(rows, everyone.periods, monitor, everyone.loaded)
        panel = with_unknown(panel, monitor, self._unloaded[places])
        order = np.argsort(~self._pool[places], kind="stable")
        panel = replace(_rearranged(panel, order), pool=int(self._pool.sum()))
        return Block(monitor, panel, self._days.first, number, own[places][order])

    def _drawn_pool(self) -> Bools:
        """Series from before the boundary by lot, then later ones as they arrived.

        A new series thus never displaces another, and a replay has the pool of each daily run.
        """
        settled = self._everyone.periods.first_of(boundary(self._days.first, BLOCK_DAYS))
        arrival = np.maximum(self._everyone.reported.argmax(axis=1), settled - 1)
        order = np.lexsort((self._roster.lots, arrival))
        pool = np.zeros(len(order), bool)
        pool[order[self._present[order]][: POOL_SERIES[self._roster.monitor.kind]]] = True
        return pool


def _rearranged(panel: Panel, rows: Ints) -> Panel:
    values = {name: cells[rows] for name, cells in panel.values.items()}
    return replace(panel, series=panel.series[rows], reported=panel.reported[rows], values=values)
