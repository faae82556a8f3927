"""Train the combiner, and measure it on fortnights that it has not seen."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mihari.baseline.baselines import Baselines, Cells
from mihari.core.arrays import Bools, Floats, Ints
from mihari.detectors.families import FamilyModel, FamilyScores, score_family
from mihari.scoring.blend import WEIGHTS, Parts, surprise
from mihari.scoring.boosting import any_fault, boost, gains
from mihari.scoring.calibration import Calibration
from mihari.scoring.combiner import Combiner
from mihari.scoring.decision import threshold
from mihari.scoring.features import Feature, feature_matrix, list_features
from mihari.training.model_store import TrainingResult
from mihari.training.planting import catch_delays, summarise_delays
from mihari.training.training_set import FOLDS, TooLittleHistoryError, TrainingSet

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
_DULL = 2.0
_ONE_DULL_IN = 4
_LEAST_HEALTHY = 400
_LEAST_FAULTS = 100


@dataclass(frozen=True)
class CombinerExamples:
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
    def from_training_set(cls, training_set: TrainingSet) -> Self:
        drill = training_set.drill
        copied = training_set.drill.panel.copied[:, None]
        usable = training_set.in_drill(training_set.usable)
        clean = training_set.in_drill(training_set.clean)
        labelled = training_set.in_drill(training_set.usable & training_set.labels.fault) & ~copied
        labelled_normal = training_set.in_drill(training_set.labelled_normal) & ~copied
        kept = min(_MOST_HISTORY / training_set.usable.sum(), 1)
        draw = np.random.default_rng(0).random(usable.shape)
        history = usable & ~copied & ~labelled & ((draw < kept) | labelled_normal)
        planted = usable & (drill.planted >= 0)
        chosen = history | labelled | planted | clean & copied & (draw < kept * _SHARE_OF_COPIES)
        row, period = np.nonzero(chosen)
        number = np.where(planted, drill.planted, -1)[chosen]
        fault = (planted | labelled)[chosen]
        suspect = ~clean[chosen] & ~fault
        weight = np.where((labelled | labelled_normal)[chosen], _LABELLED, 1.0) * ~suspect
        own = drill.faults.iloc[number[number >= 0]]
        first = period[number >= 0] == own["first"].to_numpy()
        weight[number >= 0] = np.where(first, _FIRST_DAY, 1) / np.sqrt(own["periods"].to_numpy())
        weight[fault] *= _FAULT_WEIGHT * weight[~fault].sum() / weight[fault].sum()
        groups = {kind.name: kind.group or kind.name for kind in training_set.baselines.kind.faults}
        group = np.array([*drill.faults["kind"].map(groups), ""])[number]
        return cls(chosen, (row, period), number, fault, history[chosen], suspect, weight, group)

    def weights_by_group(self, surprise: Floats) -> list[Floats]:
        """Weigh each group's own faults against the healthy cells. Labelled faults are shared."""
        groups = np.unique(self.group[self.planted >= 0])
        dull = ~self.fault & (surprise < _DULL)
        stands_in = np.random.default_rng(0).integers(_ONE_DULL_IN, size=len(dull)) == 0
        weight = self.weight * np.where(dull, stands_in * _ONE_DULL_IN, 1)
        weight[self.fault & (self.planted < 0)] /= len(groups)
        return [weight * np.isin(self.group, ["", group]) for group in groups]


def train_combiner(
    training_set: TrainingSet, models: Mapping[str, Sequence[FamilyModel]]
) -> TrainingResult:
    """Train the trees and calibrate. `models` are those of each family that has a say."""
    _require_history(training_set)
    drilled = training_set.drilled
    scores = {family: score_family(drilled, family, own) for family, own in models.items()}
    examples = CombinerExamples.from_training_set(training_set)
    features = list_features(training_set.monitor)
    names = [feature.name for feature in features]
    surprising = surprise(drilled, scores)[examples.cells]
    trees, unseen = _cross_fit(
        rows=feature_matrix(drilled, scores, examples.chosen, names),
        rising=np.array([feature.rising for feature in features]),
        fault=examples.fault,
        weights=examples.weights_by_group(surprising),
        fold=training_set.fold[examples.cells[1]],
    )

    calibration = Calibration.fit(
        history=unseen[examples.history],
        faults=unseen[examples.planted >= 0],
        faulty=_truly_faulty(training_set.baselines),
    )
    parts = Parts.from_cells(drilled, scores, examples.cells, calibration.tail_log_odds(unseen))
    drill = _drill_figures(training_set, examples, scores, parts.score(), surprising)
    return TrainingResult(
        content=Combiner(names, trees, calibration).to_bytes(),
        rows=int((examples.weight > 0).sum()),
        parameters={"families": sorted(models)},
        metrics={
            "family_weights": _shares(parts, features, gains(trees)),
            "labelled_faults": int((training_set.labels.fault & training_set.usable).sum()),
            "labelled_healthy": int(training_set.labelled_normal.sum()),
            "drill": drill,
        },
        failure=_validation_failure(**drill["by_detector"]),
    )


def _require_history(training_set: TrainingSet) -> None:
    clean = training_set.clean
    if (healthy := clean.sum() // training_set.panel.periods.per_day) < _LEAST_HEALTHY:
        raise TooLittleHistoryError(f"{healthy} normal series-days, and it takes {_LEAST_HEALTHY}")
    if (folds := len(np.unique(training_set.fold[clean.any(axis=0)]))) < 2:
        raise TooLittleHistoryError(f"normal periods in {folds} fortnight, and it takes 2")
    if (faults := len(training_set.drill.faults)) < _LEAST_FAULTS:
        raise TooLittleHistoryError(f"room for {faults} drills, and it takes {_LEAST_FAULTS}")


def _validation_failure(verdict: float, surprise: float, **others: float) -> str | None:
    """Say why a combiner must not be used, given the share of drills that each score catches."""
    if verdict < 0.9 * surprise:
        return f"it catches {verdict:.0%} of drills, and surprise alone {surprise:.0%}"
    return None


def _truly_faulty(baselines: Baselines) -> float:
    """Choose the share of history's fault-like periods that are taken to be faults.

    Where a level wanders, as a budget does, many of them are somebody's decision.
    """
    return 0.7 if any(baseline.signal.spec.wanders for baseline in baselines.by_signal) else 0.95


def _cross_fit(
    rows: Floats, rising: Bools, fault: Bools, weights: list[Floats], fold: Ints
) -> tuple[list[list[str]], Floats]:
    """Fit each group's trees without each fold, and score each example by those new to it."""

    def fit(weight: Floats, left_out: int) -> str:
        seen = (fold != left_out) & (weight > 0)
        return boost(rows[seen], rising, fault[seen], weight[seen], seed=left_out)

    trees = [[fit(weight, left_out) for left_out in range(FOLDS)] for weight in weights]
    unseen = np.zeros(len(rows))
    for left_out in np.unique(fold):
        own = fold == left_out
        unseen[own] = any_fault([[models[left_out]] for models in trees], rows[own])
    return trees, unseen


def _shares(parts: Parts, features: list[Feature], gain: Floats) -> dict[str, float]:
    """Estimate each part's share of the score. The trees' is split among families by their gain."""
    shares = {name: WEIGHTS[name] for name in parts.averaged}
    of_trees = shares.pop("trees") / (gain.sum() or 1)
    for feature, own in zip(features, gain.tolist(), strict=True):
        shares[feature.family] = shares.get(feature.family, 0) + of_trees * own
    return {name: float(share / sum(shares.values())) for name, share in shares.items()}


def _drill_figures(
    training_set: TrainingSet,
    examples: CombinerExamples,
    scores: dict[str, FamilyScores],
    verdict: Floats,
    surprising: Floats,
) -> dict[str, Any]:
    """Measure what the verdict catches, and what each detector does with as many false alarms."""
    faults = training_set.drill.faults
    per_day = training_set.panel.periods.per_day
    alert = verdict > threshold(training_set.monitor.false_alarms_per_100)
    healthy = examples.history & ~examples.suspect
    rate = float(alert[healthy].mean())
    others = {"verdict": verdict, "surprise": surprising} | {
        name: found.score[examples.cells] for own in scores.values() for name, found in own.items()
    }

    def delays(flags: Bools) -> Floats:
        return catch_delays(faults, examples.planted, examples.cells[1], flags)

    def share_caught(found: Floats) -> float:
        found = np.nan_to_num(found, nan=-1.0)
        cut = np.quantile(found[healthy], 1 - max(rate, 0.005))
        return float(np.isfinite(delays(found > cut)).mean())

    return summarise_delays(faults, delays(alert) / per_day) | {
        "false_alarms_per_100": 100 * per_day * rate,
        "by_detector": {name: share_caught(found) for name, found in others.items()},
    }
