"""What learned detectors see of a cell. All of it is residuals, so one model serves all series."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mihari.arrays import Floats, Ints
from mihari.expectation.evidence import Evidence

# Rows, and periods counted from the start of the history.
Cells = tuple[Ints, Ints]


@dataclass(frozen=True)
class View:
    # How many periods, up to the cell's own, it takes in.
    periods: int
    build: Callable[[Evidence, Floats, Cells], Floats]

    def of(self, evidence: Evidence, cells: Cells, residuals: Floats | None = None) -> Floats:
        """`residuals` may be the evidence's own with some blanked out."""
        residuals = evidence.residuals if residuals is None else residuals
        periods = cells[1][:, None] + np.arange(1 - self.periods, 1)
        recent = np.where(periods >= 0, residuals[:, cells[0][:, None], periods.clip(0)], np.nan)
        return self.build(evidence, np.moveaxis(recent, 0, -1), cells)


def _row(evidence: Evidence, recent: Floats, cells: Cells) -> Floats:
    at = cells[0], cells[1] - evidence.start
    runs = [rise.deviation[at] - fall.deviation[at] for fall, rise in evidence.stretches]
    return np.column_stack([recent[:, 1], *runs, recent[:, 0]])


def row_columns(evidence: Evidence) -> list[str]:
    names = [expectation.signal.traits.name for expectation in evidence.expectations]
    return [f"{name}{part}" for part in ("", " over days", " the day before") for name in names]


ROW = View(2, _row)
WINDOW = View(5, lambda evidence, recent, cells: recent.reshape(len(recent), -1))
# Four weeks by seven weekdays, one channel per signal, with the cell at the bottom right.
IMAGE = View(28, lambda evidence, recent, cells: recent.reshape(len(recent), 4, 7, -1))
