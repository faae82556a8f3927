"""Builds what learned detectors see of a cell: residuals only, so one model serves all series."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mihari.baseline.baselines import Baselines, Cells
from mihari.core.arrays import Floats


@dataclass(frozen=True)
class View:
    # How many periods, up to the cell's own, it takes in.
    periods: int
    build: Callable[[Baselines, Floats, Cells], Floats]

    def rows(self, baselines: Baselines, cells: Cells, residuals: Floats | None = None) -> Floats:
        """Build a row for each cell. `residuals` may be the baselines' own with some blanked."""
        residuals = baselines.residuals if residuals is None else residuals
        first = cells[1].min(initial=residuals.shape[2]) + 1 - self.periods
        padding = (0, 0), (max(-first, 0), 0), (0, 0)
        by_cell = np.moveaxis(residuals[:, :, max(first, 0) :], 0, -1)
        by_cell = np.pad(by_cell, padding, constant_values=np.nan)
        periods = cells[1][:, None] + np.arange(1 - self.periods, 1) - first
        places = cells[0][:, None] * by_cell.shape[1] + periods
        return self.build(baselines, by_cell.reshape(-1, len(residuals)).take(places, 0), cells)


def _row(baselines: Baselines, recent: Floats, cells: Cells) -> Floats:
    at = cells[0], cells[1] - baselines.start
    runs = [rise.deviation[at] - fall.deviation[at] for fall, rise in baselines.scans]
    return np.column_stack([recent[:, 1], *runs, recent[:, 0]])


def row_columns(baselines: Baselines) -> list[str]:
    names = [baseline.signal.spec.name for baseline in baselines.by_signal]
    return [f"{name}{part}" for part in ("", " over days", " the day before") for name in names]


VIEWS = {
    "row": View(2, _row),
    "window": View(5, lambda baselines, recent, cells: recent.reshape(len(recent), -1)),
    # Four weeks by seven weekdays, one channel per signal, with the cell at the bottom right.
    "image": View(28, lambda baselines, recent, cells: recent.reshape(len(recent), 4, 7, -1)),
}
