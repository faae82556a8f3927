"""Known faults and other days, on which a detector's settings are tried."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mihari.arrays import Bools, Floats, Ints
from mihari.expectation.evidence import Evidence
from mihari.learning.past import Past
from mihari.learning.views import Cells

# With fewer labelled incidents, drills stand in for them.
LEAST_INCIDENTS = 12
_LEAST_NORMAL = 200
# One in so many of a drill's faults is kept where they must be far apart.
_SPACING = 5
# Shares of other days on which a detector may alert. Three rates are steadier than one.
_ALERT_RATES = np.array([0.01, 0.02, 0.04])


@dataclass(frozen=True)
class Tally:
    """An objective as a ratio of sums, kept by day so that days can be split and resampled."""

    days: Ints
    earned: Floats
    possible: Floats


@dataclass(frozen=True)
class Trial:
    source: Literal["labels", "drills"]
    evidence: Evidence
    cells: Cells
    days: Ints
    # For each cell, its incident's number, or -1 if it is no known fault.
    incident: Ints
    # Whether the other cells were labelled normal, so that an alert on one is surely false.
    reviewed: bool = False

    @classmethod
    def of(cls, past: Past, periods: Bools | bool = True) -> "Trial":
        """On labels if there are enough of them, else on the drill."""
        return cls._on_labels(past, periods) or cls._on_drill(
            past, past.drilled, past.drill.planted, periods
        )

    @classmethod
    def spaced(cls, past: Past) -> "Trial":
        """The same, with months between drilled faults, for trying how long to remember.

        At a drill's usual pace, a long memory would always hold some fault, and so always lose.
        """
        if labelled := cls._on_labels(past, True):
            return labelled
        panel, planted = past.drill.panel, past.drill.planted
        planted = np.where(planted % _SPACING == 0, planted, -1)
        values = {n: np.where(planted >= 0, x, x[panel.origin]) for n, x in panel.values.items()}
        block = replace(past.block, panel=replace(panel, values=values))
        return cls._on_drill(past, block.evidence, planted, True)

    @classmethod
    def _on_labels(cls, past: Past, periods: Bools | bool) -> "Trial | None":
        numbers, _ = past.truth.incidents()
        faults = past.truth.fault & past.usable
        if len(np.unique(numbers[faults])) < LEAST_INCIDENTS:
            return None
        reviewed = bool((past.truth.normal & past.usable).sum() >= _LEAST_NORMAL)
        others = past.vouched if reviewed else past.usable & ~faults
        row, period = np.nonzero(faults | others & periods)
        incident = np.where(faults, numbers, -1)[row, period]
        return cls("labels", past.evidence, (row, period), past.days[period], incident, reviewed)

    @classmethod
    def _on_drill(
        cls, past: Past, evidence: Evidence, planted: Ints, periods: Bools | bool
    ) -> "Trial":
        trusted = past.trusted[np.asarray(past.drill.panel.origin)] & evidence.judged
        row, period = np.nonzero(trusted & ((planted >= 0) | ~past.drill.copied[:, None]) & periods)
        return cls("drills", evidence, (row, period), past.days[period], planted[row, period])

    @property
    def incidents(self) -> int:
        return len(np.unique(self.incident[self.incident >= 0]))

    def keep(self, wanted: Bools | Ints) -> "Trial":
        cells = self.cells[0][wanted], self.cells[1][wanted]
        rest = self.days[wanted], self.incident[wanted], self.reviewed
        return Trial(self.source, self.evidence, cells, *rest)

    def thinned(self, incidents: int, others: int) -> "Trial":
        return self.keep(self.sample(incidents, others))

    def sample(self, incidents: int, others: int) -> Bools:
        """An even sample of at most so many incidents and other cells."""
        fault, random = self.incident >= 0, np.random.default_rng(0)
        chosen = random.permutation(np.unique(self.incident[fault]))[:incidents]
        wanted = np.isin(self.incident, chosen)
        wanted[random.permutation(np.flatnonzero(~fault))[:others]] = True
        return wanted

    def caught(self, scores: Floats) -> Tally:
        """Incidents caught at fixed alert rates. This needs no day to be proven normal."""
        scores, fault = np.nan_to_num(scores, nan=-np.inf), self.incident >= 0
        _, first, number = np.unique(self.incident[fault], return_index=True, return_inverse=True)
        peaks = np.full(len(first), -np.inf)
        np.maximum.at(peaks, number, scores[fault])
        cuts = np.quantile(np.append(scores[~fault], -np.inf), 1 - _ALERT_RATES, method="higher")
        caught = (peaks[:, None] > cuts).mean(axis=1)
        return Tally(self.days[fault][first], caught, np.ones(len(first)))

    def f1(self, flags: Bools) -> Tally:
        """2 × hits / (flags + faults), by cell."""
        fault = self.incident >= 0
        return Tally(self.days, np.where(flags & fault, 2.0, 0.0), flags.astype(float) + fault)
