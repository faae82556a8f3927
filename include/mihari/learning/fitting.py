"""Fit one learned detector on a monitor's past: sample, tune, validate."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mihari.arrays import Bools, Floats
from mihari.detectors.learned.detector import Detector
from mihari.detectors.learned.registry import create
from mihari.detectors.learned.serialisation import from_bytes, to_bytes
from mihari.expectation.evidence import Evidence
from mihari.learning.choosing import choose
from mihari.learning.members import MEMBERS
from mihari.learning.past import Past, TooLittleHistoryError
from mihari.learning.records import Fit, Stored
from mihari.learning.trials import Trial
from mihari.learning.views import ROW, Cells, View, row_columns

LEAST_ROWS = 150
_MOST_ROWS = 2000
_MOST_ROWS_WHILE_TUNING = 800
_CHECKED_ROWS = 500
# A sound model flags few unseen normal rows, and ranks a gross fault above most of them.
_MOST_FLAGGED, _LEAST_SEPARATION, _GROSS = 0.15, 0.7, 8.0
_THRESHOLD_FACTORS = (0.5, 0.7, 1.0, 1.4, 2.0)


@dataclass(frozen=True)
class Fitted:
    """Scores and threshold are in about standard deviations of normal rows."""

    detector: Detector
    threshold: float

    @classmethod
    def load(cls, stored: Stored) -> Self:
        return cls(from_bytes(stored.content), stored.record.parameters["threshold"])

    def score(self, evidence: Evidence, cells: Cells) -> Floats:
        if not len(cells[0]):
            return np.empty(0)
        rows = MEMBERS[self.detector.name].view.of(evidence, cells)
        return self.detector.normalised(rows).astype(np.float64)


def fit_detector(name: str, past: Past) -> Fit:
    member = MEMBERS[name]
    rows = _normal_rows(past, member.view, ~past.kept_back, _MOST_ROWS)
    if len(rows) < LEAST_ROWS:
        raise TooLittleHistoryError(f"{len(rows)} normal rows, and it takes {LEAST_ROWS}")
    unseen = _normal_rows(past, member.view, past.kept_back, _CHECKED_ROWS)
    if len(unseen) < LEAST_ROWS // 5:
        raise TooLittleHistoryError(f"{len(unseen)} normal rows to validate on")
    curves, parameters = {}, {}
    if member.tuned:
        parameter, values = member.tuned
        trial = _unseen_trial(past)
        tried, sample = member.view.of(trial.evidence, trial.cells), rows[:_MOST_ROWS_WHILE_TUNING]
        scores = {v: create(name, **{parameter: v}).fit(sample).score(tried) for v in values}
        tallies = {v: trial.caught(found.astype(np.float64)) for v, found in scores.items()}
        default = create(name).parameters[parameter]
        curves[parameter] = choose(tallies, default)
        parameters[parameter] = curves[parameter].chosen
    detector = create(name, **parameters).fit(rows)
    threshold = float(detector.normalise(np.array([detector.threshold]))[0])
    if past.truth.normal.any() and (trial := _unseen_trial(past)).reviewed:
        found = detector.normalised(member.view.of(trial.evidence, trial.cells))
        tallies = {f * threshold: trial.f1(found > f * threshold) for f in _THRESHOLD_FACTORS}
        curves["threshold"] = choose(tallies, threshold)
        threshold = curves["threshold"].chosen
    metrics: dict[str, Any] = detector.metrics | _validation(detector, unseen)
    if name == "isolation_forest":
        metrics["importance"] = _importance(detector, past)
    metrics["curves"] = metrics.get("curves", {}) | {k: c._asdict() for k, c in curves.items()}
    settings = detector.parameters | {"threshold": threshold}
    return Fit(to_bytes(detector), len(rows), settings, metrics, _fault_in(metrics))


def _fault_in(metrics: dict[str, Any]) -> str | None:
    """Why a fit with these metrics must not be used."""
    if not metrics["unseen_flagged"] <= _MOST_FLAGGED:
        return f"it flags {metrics['unseen_flagged']:.0%} of normal rows that it has not seen"
    if not metrics["separation"] >= _LEAST_SEPARATION:
        return f"it ranks a gross fault above only {metrics['separation']:.0%} of normal rows"
    return None


def _normal_rows(past: Past, view: View, periods: Bools, most: int) -> Floats:
    """A shuffled sample. Outliers are blanked out of the windows that hold them."""
    wanted = past.trusted & periods
    # Windows overlap neither each other by much, nor those that are judged after the boundary.
    wanted[:, wanted.shape[1] - min(view.periods - 1, 4) :] = False
    random = np.random.default_rng(0)
    row, period = np.nonzero(wanted)
    apart = (period + row) % min(view.periods, 5) == 0
    order = random.permutation(len(row))
    chosen = order[apart[order]] if view is not ROW and apart.sum() > 2 * LEAST_ROWS else order
    if not len(chosen):
        return np.empty(0)
    residuals = np.where(past.trusted, past.evidence.residuals, np.nan)
    return view.of(past.evidence, (row[chosen[:most]], period[chosen[:most]]), residuals)


def _unseen_trial(past: Past) -> Trial:
    return Trial.of(past, past.kept_back).thinned(incidents=250, others=1000)


def _validation(detector: Detector, unseen: Floats) -> dict[str, float]:
    gross = unseen + _GROSS * np.random.default_rng(0).choice([-1, 1], unseen.shape)
    normal, faulty = detector.score(unseen), detector.score(gross)
    return {
        "unseen_flagged": float(np.mean(~(normal <= detector.threshold))),
        "separation": float(np.mean(faulty[:, None] > normal)),
    }


def _importance(detector: Detector, past: Past) -> dict[str, float]:
    """The fall in ROC-AUC, on known faults, when each feature is shuffled."""
    from mihari.detectors.learned.importance import permutation_importance

    trial = _unseen_trial(past).thinned(incidents=80, others=300)
    faults = trial.incident >= 0
    if faults.all() or not faults.any():
        return {}
    rows = ROW.of(trial.evidence, trial.cells)
    effects = permutation_importance(detector, rows, faults, repeats=1)
    return dict(zip(row_columns(past.evidence), effects.tolist(), strict=True))
