"""The scores of a family that fits no model."""

import numpy as np

from mihari.arrays import Floats
from mihari.detectors.series.ewm_hotelling import DEFAULT_HALFLIFE
from mihari.detectors.series.registry import SERIES_DETECTORS, Inputs
from mihari.detectors.series.scores import Scores
from mihari.expectation.evidence import Evidence

# By detector name.
FamilyScores = dict[str, Scores]


def score_family(
    evidence: Evidence, family: str, halflife: float | Floats = DEFAULT_HALFLIFE
) -> FamilyScores:
    inputs, judged = Inputs(evidence, halflife), evidence.judged
    found = {name: d.detect(inputs) for name, d in SERIES_DETECTORS.items() if d.family == family}
    return {
        name: Scores(np.where(judged, scores.score, np.nan), scores.flag & judged)
        for name, scores in found.items()
    }
