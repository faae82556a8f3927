"""Holds what a monitor has learned from drills and labels: trees, and their calibration."""

import io
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from mihari.baseline.baselines import Baselines
from mihari.core.arrays import Floats
from mihari.detectors.families import FamilyScores
from mihari.errors import UnreadableModelError
from mihari.scoring.boosting import any_fault
from mihari.scoring.calibration import Calibration
from mihari.scoring.features import feature_matrix


@dataclass(frozen=True)
class Combiner:
    """Turns a cell's features into tail log-odds."""

    # What the trees' feature numbers stand for.
    features: list[str]
    # For each group of faults, a model from each fold.
    trees: list[list[str]]
    calibration: Calibration

    def tail_log_odds(self, baselines: Baselines, scores: dict[str, FamilyScores]) -> Floats:
        """Score the judged cells."""
        rows = feature_matrix(baselines, scores, baselines.judged, self.features)
        return self.calibration.tail_log_odds(any_fault(self.trees, rows))

    def to_bytes(self) -> bytes:
        """Serialise it as an archive of named arrays."""
        arrays: dict[str, Any] = {"features": self.features, "trees": np.array(self.trees, bytes)}
        content = io.BytesIO()
        np.savez_compressed(content, **arrays, **self.calibration._asdict())
        return content.getvalue()

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        """Load what `to_bytes` wrote, or raise `UnreadableModelError`."""
        try:
            with np.load(io.BytesIO(content)) as stored:
                arrays = dict(stored)
            calibration = Calibration._make(arrays[name] for name in Calibration._fields)
            trees = arrays["trees"].astype(str).tolist()
            return cls(arrays["features"].tolist(), trees, calibration)
        except (KeyError, TypeError, ValueError) as error:
            raise UnreadableModelError(f"Cannot load this combiner: {error!r}") from error
