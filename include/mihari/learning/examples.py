"""The cells of a drill's panel that the combiner learns from, and how much each one counts."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mihari.arrays import Bools, Floats, Ints
from mihari.learning.past import Past
from mihari.learning.views import Cells

_MOST_HISTORY = 30_000
# Healthy cells of the copies teach that the days after a fault are no fault.
_SHARE_OF_COPIES = 0.15
# All faults together weigh this much against all healthy cells.
_FAULT_WEIGHT = 0.3
# Catching a fault on its first day is worth more than catching it later.
_FIRST_DAY = 5.0
# What somebody has looked at counts for this many other cells.
_LABELLED = 5.0
# Healthy cells with less surprise than this teach little, so one in several stands for them all.
_DULL, _ONE_DULL_IN = 2.0, 4


@dataclass(frozen=True)
class Examples:
    # The drill's series by periods. The other arrays have one entry for each chosen cell.
    chosen: Bools
    cells: Cells
    # The drilled fault in the cell, or -1.
    planted: Ints
    # Drilled or labelled.
    fault: Bools
    # Untouched history without a labelled fault.
    history: Bools
    # Perhaps a fault that nobody labelled. It has no weight.
    suspect: Bools
    weight: Floats
    # The group of the drilled fault in the cell, or "".
    group: NDArray[np.str_]

    @classmethod
    def of(cls, past: Past) -> Self:
        drill, copied = past.drill, past.drill.copied[:, None]
        usable, trusted = past.in_drill(past.usable), past.in_drill(past.trusted)
        labelled = past.in_drill(past.usable & past.truth.fault) & ~copied
        vouched = past.in_drill(past.vouched) & ~copied
        kept = min(_MOST_HISTORY / past.usable.sum(), 1)
        luck = np.random.default_rng(0).random(usable.shape)
        history = usable & ~copied & ~labelled & ((luck < kept) | vouched)
        planted = usable & (drill.planted >= 0)
        chosen = history | labelled | planted | trusted & copied & (luck < kept * _SHARE_OF_COPIES)
        row, period = np.nonzero(chosen)
        number, fault = np.where(planted, drill.planted, -1)[chosen], (planted | labelled)[chosen]
        suspect = ~trusted[chosen] & ~fault
        weight = np.where((labelled | vouched)[chosen], _LABELLED, 1.0) * ~suspect
        own = drill.faults.iloc[number[number >= 0]]
        first = period[number >= 0] == own["first"].to_numpy()
        weight[number >= 0] = np.where(first, _FIRST_DAY, 1) / np.sqrt(own["periods"].to_numpy())
        weight[fault] *= _FAULT_WEIGHT * weight[~fault].sum() / weight[fault].sum()
        groups = {kind.name: kind.group or kind.name for kind in past.block.kind.FAULTS}
        group = np.array([*drill.faults["kind"].map(groups), ""])[number]
        return cls(chosen, (row, period), number, fault, history[chosen], suspect, weight, group)

    def weights_by_group(self, surprise: Floats) -> list[Floats]:
        """For each group, its own faults against the healthy cells. Labelled faults are shared."""
        groups = np.unique(self.group[self.planted >= 0])
        dull = ~self.fault & (surprise < _DULL)
        stands_in = np.random.default_rng(0).integers(_ONE_DULL_IN, size=len(dull)) == 0
        weight = self.weight * np.where(dull, stands_in * _ONE_DULL_IN, 1)
        weight[self.fault & (self.planted < 0)] /= len(groups)
        return [weight * np.isin(self.group, ["", group]) for group in groups]
