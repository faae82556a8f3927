"""Score baselines with all the detectors of one family."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from mihari.baseline.baselines import Baselines, Cells
from mihari.core.arrays import Floats
from mihari.detectors.learned.detector import Detector
from mihari.detectors.registry import DETECTORS, LEARNED_DETECTORS, LearnedDetector
from mihari.detectors.series.ewm_hotelling import THRESHOLD
from mihari.detectors.series.inputs import DEFAULT_HALFLIFE, Scores, SeriesInputs
from mihari.detectors.views import VIEWS

# By detector name.
FamilyScores = dict[str, Scores]


@dataclass(frozen=True)
class Tuning:
    """Holds the EWM detector's settings. Halflives are in days."""

    halflife: float = DEFAULT_HALFLIFE
    by_series: dict[str, float] = field(default_factory=dict)
    threshold: float = THRESHOLD

    def halflives(self, series: NDArray[np.object_]) -> Floats:
        """Return the halflife of each of the series."""
        return np.array([self.by_series.get(name, self.halflife) for name in series], dtype=float)


@dataclass(frozen=True)
class FittedDetector:
    """Pairs a learned detector with its threshold, in about standard deviations of normal rows."""

    detector: Detector
    threshold: float

    def score(self, baselines: Baselines, cells: Cells) -> Floats:
        """Score each of the cells."""
        if not len(cells[0]):
            return np.empty(0)
        rows = VIEWS[LEARNED_DETECTORS[self.detector.name].view].rows(baselines, cells)
        return self.detector.normalised(rows).astype(np.float64)


FamilyModel = Tuning | FittedDetector


def score_family(
    baselines: Baselines, family: str, models: Iterable[FamilyModel] = ()
) -> FamilyScores:
    """Score the judged cells. A learned detector that is not among `models` abstains."""
    judged = baselines.judged
    found = {}
    tuning = Tuning()
    for model in models:
        if isinstance(model, Tuning):
            tuning = model
        else:
            score = np.full(judged.shape, np.nan)
            # The rest of the reference sample is scored with its own batches.
            row, period = np.nonzero(judged & baselines.listed)
            score[row, period] = model.score(baselines, (row, baselines.start + period))
            found[model.detector.name] = Scores.above(score, model.threshold)

    inputs = SeriesInputs(baselines, tuning.halflives(baselines.panel.series))
    for detector in DETECTORS:
        if detector.family == family and not isinstance(detector, LearnedDetector):
            score, flag = detector.detect(inputs)
            if detector.name == "ewm_hotelling":
                flag = score > tuning.threshold
            found[detector.name] = Scores(np.where(judged, score, np.nan), flag & judged)
    return found
