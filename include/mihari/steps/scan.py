"""Scan: judge the rows of a file by the pipeline's steps, storing and sending nothing."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import date, timedelta

import pandas as pd

from mihari.alerts.health import Trouble
from mihari.baseline.baselines import Baselines, compute_baselines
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
# Up to so many series, keeping the bands of all is quicker than computing a few again.
_MOST_KEPT_SERIES = 150


class Scan:
    def __init__(
        self,
        monitor: Monitor,
        chunks: Iterable[pd.DataFrame],
        last: int | None = None,
        events: pd.DataFrame | None = None,
        extracted: date | None = None,
        charted: bool = False,
    ) -> None:
        """Take raw rows. With `last`, only that many final periods are judged.

        `extracted` is the date on which the rows were saved. Without it, no day is still growing.
        `charted` says that `bands` will be called, which is then quicker.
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
        span = self.index.span
        lead_in = span.last - timedelta(_CHARTED_DAYS)
        self._charted_from = max(span.first, min(self.job.days.first, lead_in))
        self._kept_bands: list[pd.DataFrame] = []
        is_small = len(self.index.names) <= _MOST_KEPT_SERIES
        if charted and is_small and self._charted_from == self.job.days.first:
            self.job = replace(self.job, on_baselines=self._keep_bands)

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
        """Return the bands of a few series and totals for charts, once the periods are judged."""
        if not self._kept_bands:
            return self._recompute_bands(series)
        every = pd.concat(self._kept_bands)
        return every[every["series"].isin(series)]

    def _keep_bands(self, baselines: Baselines) -> None:
        self._kept_bands.append(band_frame(baselines, list(baselines.panel.series)))

    def _recompute_bands(self, series: list[str]) -> pd.DataFrame:
        """Compute the bands of a few series again, where all would not have fitted in memory."""
        first = self._charted_from
        frames = []
        for block in DayRange(first, self.index.span.last).split(BLOCK_DAYS):
            panel = BlockPanels(self.index, block).build(self.index.among(series))
            baselines = compute_baselines(self.job.monitor, self._allow_for_lag(panel), block.first)
            frames.append(band_frame(baselines, series))
        for block, (panel, _) in self.job.totals.items():
            # Summing the totals again would take as long as reading every series.
            start = first if block.first == self.job.days.first else block.first
            frames.append(band_frame(compute_baselines(self.job.monitor, panel, start), series))
        return pd.concat(frames)
