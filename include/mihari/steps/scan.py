"""Scan: judge the rows of a file, storing and sending nothing."""

import os
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from itertools import chain

import pandas as pd

from mihari.config.monitor import Monitor
from mihari.days import DayRange
from mihari.detectors import create
from mihari.judging.bands import bands
from mihari.judging.batches import Batches
from mihari.judging.block import BLOCK_DAYS, Block
from mihari.judging.gathering import gathered
from mihari.judging.roster import Roster
from mihari.judging.verdicts import draft_verdicts
from mihari.kinds.registry import KINDS
from mihari.learning.learner import Learner
from mihari.learning.members import members_of
from mihari.learning.models import Models
from mihari.periods import Periods

# Charts show at least this many days, however few were judged.
_CHARTED_DAYS = 56
# Each holds a batch in memory.
_MOST_THREADS = 3


@dataclass(frozen=True)
class Scan:
    monitor: Monitor
    # Raw rows, whole or in chunks.
    source: pd.DataFrame | Iterable[pd.DataFrame]
    # Keep to this many final periods.
    last: int | None = None

    @cached_property
    def rows(self) -> pd.DataFrame:
        chunks = [self.source] if isinstance(self.source, pd.DataFrame) else self.source
        return KINDS[self.monitor.kind].reduce(chunks, self.monitor)

    @property
    def parts(self) -> list[DayRange]:
        """The days to judge, block by block."""
        return list(DayRange(self._periods.dates[self._first], self._whole.last).split(BLOCK_DAYS))

    def fit(self, part: DayRange) -> None:
        """The networks take as long as all the rest, so they get a thread of their own."""
        models, families = self.models, self.monitor.families
        # This imports their libraries, which two threads cannot safely do at once.
        for name in chain.from_iterable(map(members_of, families)):
            create(name)
        with ThreadPoolExecutor(1) as thread:
            jobs = [thread.submit(models.prepare, f, part.first) for f in families if f == "neural"]
            for family in (family for family in families if family != "neural"):
                models.prepare(family, part.first)
            models.combiner(families, part.first)
            for job in jobs:
                job.result()
        models.learner.past.cache_clear()

    def verdicts(self, part: DayRange) -> pd.DataFrame:
        self.fit(part)
        batches = Batches(self._roster, part)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_THREADS)) as threads:
            drafts = threads.map(lambda n: self._draft(batches.block(n)), range(batches.count))
            found = gathered(self.monitor, drafts)
        return found[found["time"].isin(self._periods.labels[self._first : self._final + 1])]

    def bands(self, series: list[str]) -> pd.DataFrame:
        whole = self._whole
        first = max(whole.first, min(self.parts[0].first, whole.last - timedelta(_CHARTED_DAYS)))
        parts = DayRange(first, whole.last).split(BLOCK_DAYS)
        return pd.concat(bands(Batches(self._roster, p).block_of(series), series) for p in parts)

    @cached_property
    def models(self) -> Models:
        roster = self._roster
        return Models(Learner(self.monitor, lambda days: roster.sample(days, ())))

    def _draft(self, block: Block) -> pd.DataFrame:
        families: tuple[str, ...] = self.monitor.families
        scores = {family: self.models.scores(block, family) for family in families}
        return draft_verdicts(block, scores, self.models.verdict_score(block, scores))

    @cached_property
    def _roster(self) -> Roster:
        return Roster(self.monitor, self.rows)

    @property
    def _first(self) -> int:
        return 0 if self.last is None else max(self._final - self.last + 1, 0)

    @cached_property
    def _whole(self) -> DayRange:
        ends = self.rows["time"].min(), self.rows["time"].max()
        if not self.monitor.layout.dated:
            ends = (
                ends[0].tz_convert(self.monitor.timezone),
                ends[1].tz_convert(self.monitor.timezone),
            )
        return DayRange(ends[0].date(), ends[1].date())

    @cached_property
    def _periods(self) -> Periods:
        return Periods(self._whole, self.monitor.timezone, self.monitor.grain)

    @cached_property
    def _final(self) -> int:
        """The last period with a row. Hours after it have not happened yet."""
        return int(self._periods.locate(self.rows["time"].nlargest(1))[0])
