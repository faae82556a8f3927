"""The EWM detector's halflife and threshold, tuned at each boundary."""

from dataclasses import asdict, dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray

from mihari.arrays import Floats
from mihari.detectors.series.ewm_hotelling import DEFAULT_HALFLIFE, THRESHOLD
from mihari.detectors.series.registry import SERIES_DETECTORS, Inputs
from mihari.learning.choosing import Curve, choose
from mihari.learning.past import Past, TooLittleHistoryError
from mihari.learning.records import Fit, Stored
from mihari.learning.trials import LEAST_INCIDENTS, Trial

HALFLIVES = (2.0, 4.0, 7.0, DEFAULT_HALFLIFE, 28.0, 56.0)
# Chi-square's 95%, 97.5%, 99%, 99.9% and 99.99% points.
_THRESHOLDS = (3.841, THRESHOLD, 6.635, 10.828, 15.137)


@dataclass(frozen=True)
class Tuning:
    halflife: float = DEFAULT_HALFLIFE
    by_series: dict[str, float] = field(default_factory=dict)
    threshold: float = THRESHOLD

    @classmethod
    def load(cls, stored: Stored) -> Self:
        return cls(**stored.record.parameters)

    def halflives(self, series: NDArray[np.object_]) -> Floats:
        return np.array([self.by_series.get(name, self.halflife) for name in series], dtype=float)


def tune(past: Past) -> Fit:
    """The settings are the fit's parameters, and its metrics the curves they were chosen from."""
    trial = Trial.spaced(past)
    if trial.incidents < LEAST_INCIDENTS:
        raise TooLittleHistoryError(f"{trial.incidents} faults to tune on")
    detect = SERIES_DETECTORS["ewm_hotelling"].detect
    scores = {h: detect(Inputs(trial.evidence, h)).score[trial.cells] for h in HALFLIVES}
    curve = choose({h: trial.caught(found) for h, found in scores.items()}, DEFAULT_HALFLIFE)
    curves = {"halflife": curve}
    own = _series_curves(past, trial, scores, curve.chosen) if trial.source == "labels" else {}
    threshold = THRESHOLD
    if trial.reviewed:
        tallies = {limit: trial.f1(scores[curve.chosen] > limit) for limit in _THRESHOLDS}
        curves["threshold"] = choose(tallies, THRESHOLD)
        threshold = curves["threshold"].chosen
    by_series = {name: c.chosen for name, c in own.items() if c.chosen != curve.chosen}
    metrics = {
        "source": trial.source,
        "incidents": trial.incidents,
        "labelled_days": int((past.truth.fault | past.truth.normal | past.truth.false_alarm).sum())
        // past.block.panel.periods.per_day,
        "curves": {name: c._asdict() for name, c in curves.items()},
        "series_curves": {name: c._asdict() for name, c in own.items()},
    }
    return Fit(b"", len(trial.days), asdict(Tuning(curve.chosen, by_series, threshold)), metrics)


def _series_curves(
    past: Past, trial: Trial, scores: dict[float, Floats], monitors: float
) -> dict[str, Curve]:
    """A series with enough incidents of its own may differ from its monitor."""
    curves = {}
    for row in np.unique(trial.cells[0][trial.incident >= 0]):
        cells = trial.cells[0] == row
        own = trial.keep(cells)
        if own.incidents >= LEAST_INCIDENTS and (own.incident < 0).any():
            tallies = {h: own.caught(found[cells]) for h, found in scores.items()}
            curves[past.block.panel.series[row]] = choose(tallies, monitors)
    return curves
