"""Scan: judge the rows of a file by the pipeline's steps, storing and sending nothing."""

from collections.abc import Callable, Iterable
from datetime import date, timedelta

import pandas as pd

from mihari.alerts.health import Trouble
from mihari.baseline.baselines import compute_baselines
from mihari.baseline.batches import BlockPanels, SeriesIndex
from mihari.config.monitor import Monitor
from mihari.core.days import BLOCK_DAYS, DayRange
from mihari.core.groups import WHOLE
from mihari.core.periods import Periods
from mihari.kinds.spec import kind_of
from mihari.scoring.bands import band_frame
from mihari.steps.detect import score_rows
from mihari.steps.extract import assumed_lag_allowance, extract_panels
from mihari.steps.job import Job
from mihari.steps.plan import plan_frames
from mihari.steps.runner import Runner

# Charts show at least this many days, however few were judged.
_CHARTED_DAYS = 56


class Scan:
    def __init__(
        self,
        monitor: Monitor,
        chunks: Iterable[pd.DataFrame],
        last: int | None = None,
        events: pd.DataFrame | None = None,
        extracted: date | None = None,
    ) -> None:
        """Take raw rows. With `last`, only that many final periods are judged.

        `extracted` is the date on which the rows were saved. Without it, no day is still growing.
        """
        rows = kind_of(monitor.kind).reduce(chunks, monitor)
        self.index = SeriesIndex(monitor, rows, events)
        self._allow_for_lag = assumed_lag_allowance(self.index, extracted)
        periods = Periods(self.index.span, monitor.timezone, monitor.grain)
        # Hours after the last row have not happened yet.
        final = int(periods.locate(rows["time"].nlargest(1))[0])
        first = 0 if last is None else max(final - last + 1, 0)
        self._times = periods.labels[first : final + 1]
        # What the health checks found, once the periods are judged.
        self.troubles: list[Trouble] = []
        self.job = Job.in_memory(self.index, DayRange(periods.dates[first], periods.days.last))

    def verdicts(self, on_step: Callable[[str], None] = lambda step: None) -> pd.DataFrame:
        """Judge the periods, and return their verdicts and the totals', by series and time."""
        self.troubles = extract_panels(self.job, self._allow_for_lag)
        Runner(strict=True, on_step=on_step).judge(self.job)
        verdicts = self.job.verdicts()
        wanted = verdicts[verdicts["time"].isin(self._times)]
        return wanted.sort_values(["series", "day"], kind="stable")

    def plan(self) -> pd.DataFrame | None:
        """Return the paces or covers of the judged days, if there are any."""
        frames = list(plan_frames(self.job)) if self.job.monitor.plan else []
        return pd.concat(frames).sort_values(["series", "day"]) if frames else None

    def scores(self) -> pd.DataFrame:
        """Return every detector's scores of the series, once the periods are judged."""
        rows = pd.concat(score_rows(self.job)).drop(columns="day")
        wanted = rows["time"].isin(self._times) & ~rows["series"].astype(str).str.startswith(WHOLE)
        return rows[wanted].sort_values(["series", "time"], kind="stable")

    def bands(self, series: list[str]) -> pd.DataFrame:
        """Compute the bands of a few series and totals for charts. All would not fit in memory."""
        span = self.index.span
        first = max(span.first, min(self.job.days.first, span.last - timedelta(_CHARTED_DAYS)))
        frames = []
        for block in DayRange(first, span.last).split(BLOCK_DAYS):
            panel = BlockPanels(self.index, block).build(self.index.among(series))
            baselines = compute_baselines(self.job.monitor, self._allow_for_lag(panel), block.first)
            frames.append(band_frame(baselines, series))
        for block, (panel, _) in self.job.totals.items():
            # Summing the totals again would take as long as reading every series.
            start = first if block.first == self.job.days.first else block.first
            frames.append(band_frame(compute_baselines(self.job.monitor, panel, start), series))
        return pd.concat(frames)
