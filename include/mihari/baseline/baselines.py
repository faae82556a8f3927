"""Computes the baselines of every signal of a panel, for detectors, the combiner and findings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import date

import numpy as np

from mihari.baseline.calendar import Calendar, build_calendar
from mihari.baseline.common_factor import Peers
from mihari.baseline.scan_statistic import LONGEST_ZEROS, ScanStatistic, scan_statistics
from mihari.baseline.signal import Baseline, fit_baseline
from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, Ints, lazy
from mihari.core.days import BLOCK_DAYS, boundary
from mihari.core.panel import Panel
from mihari.core.periods import Periods
from mihari.core.signals import Signal
from mihari.kinds.spec import KindSpec, kind_of

_WARM_UP = {"day": 14, "hour": 48}
# A run is set against the usual level and range of so many days before it.
RANGE_DAYS = 14

# Rows, and periods counted from the start of the panel.
Cells = tuple[Ints, Ints]


@dataclass(frozen=True)
class Baselines:
    """Holds a panel with each signal's baseline. Periods from `start` on are to be judged."""

    monitor: Monitor
    panel: Panel
    start: int
    calendar: Calendar
    by_signal: list[Baseline]
    # Those of the kind's optional signals that the source has. No detector or model sees them.
    optional: list[Baseline] = field(default_factory=list)
    # Set where `every_scan` and `residuals` are read from storage.
    stored_scans: list[tuple[ScanStatistic, ScanStatistic]] | None = None
    stored_residuals: Callable[[], Floats] | None = None

    @property
    def kind(self) -> KindSpec:
        return kind_of(self.monitor.kind)

    @property
    def periods(self) -> Periods:
        return self.panel.periods

    @property
    def earliest(self) -> int:
        """The first period in which a finding's run may begin. A site's closure has no limit."""
        return 0 if self.kind.closure_signal else max(self.start - LONGEST_ZEROS, 0)

    @lazy
    def peers(self) -> Peers:
        return _find_peers(self.panel)

    @lazy
    def residuals(self) -> Floats:
        """Stack the residuals as (signals, series, periods), in standard deviations."""
        if self.stored_residuals:
            return self.stored_residuals()
        return np.stack([baseline.residual.T for baseline in self.by_signal]).swapaxes(1, 2)

    @property
    def judged_residuals(self) -> Floats:
        """The part of `residuals` in the periods to be judged."""
        return np.array([one.residual[:, self.start :] for one in self.by_signal])

    @lazy
    def scans(self) -> list[tuple[ScanStatistic, ScanStatistic]]:
        """For each signal, its strongest fall and rise in the periods to be judged."""
        return self.every_scan[: len(self.by_signal)]

    @property
    def every_signal(self) -> list[Baseline]:
        return [*self.by_signal, *self.optional]

    @lazy
    def every_scan(self) -> list[tuple[ScanStatistic, ScanStatistic]]:
        return self.stored_scans or [scan_statistics(one, self.start) for one in self.every_signal]

    @lazy
    def warm(self) -> Bools:
        """Mark where a series is old enough and has a level, as (series, judged periods)."""
        levels = [~np.isnan(one.levels.level[:, self.start :]) for one in self.by_signal]
        old_enough = self.panel.age[:, self.start :] >= _WARM_UP[self.periods.grain]
        return np.asarray(old_enough & np.any(levels, axis=0))

    @lazy
    def judged(self) -> Bools:
        """Mark the cells that get a score, as (series, judged periods)."""
        return self.warm & ~np.isnan(self.judged_residuals).all(axis=0)

    @property
    def judged_cells(self) -> Cells:
        row, period = np.nonzero(self.judged)
        return row, self.start + period

    @property
    def listed(self) -> Bools:
        """Mark the cells that get a verdict from this batch, as (series, judged periods)."""
        active = self.panel.age[:, self.start :] >= 0
        return active if self.panel.own is None else active & self.panel.own[:, None]

    @lazy
    def usual_levels(self) -> dict[str, Floats]:
        """Keep what `scoring.stakes.usual_levels` has worked out, by signal."""
        return {}

    @lazy
    def named(self) -> dict[str, Baseline]:
        return {one.signal.spec.name: one for one in self.every_signal}


def compute_baselines(
    monitor: Monitor, panel: Panel, first_day: date, with_optional: bool = True
) -> Baselines:
    """Fit every signal's baseline, in order to judge the panel's days from `first_day` on."""
    calendar = build_calendar(monitor, panel)
    peers = _find_peers(panel)
    kind = kind_of(monitor.kind)

    def fit(signals: list[Signal]) -> list[Baseline]:
        return [fit_baseline(one, panel.periods, panel.age, peers, calendar) for one in signals]

    optional = fit(kind.optional_signals(panel)) if with_optional else []
    start = panel.periods.first_of(first_day)
    return Baselines(monitor, panel, start, calendar, fit(kind.signals(panel)), optional)


def _find_peers(panel: Panel) -> Peers:
    itself = np.arange(len(panel.series)) if panel.origin is None else panel.origin
    if panel.reference_size is not None:
        itself = np.where(itself < panel.reference_size, itself, -1)
    settled = panel.periods.first_of(boundary(panel.periods.days.last, BLOCK_DAYS))
    return Peers(itself.max(initial=-1) + 1, itself, settled)
