"""Registers the detectors. Each is imported on first use, as some libraries are slow to load."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from mihari.config.judging import Family
from mihari.errors import MihariError

if TYPE_CHECKING:
    from mihari.core.arrays import Floats
    from mihari.detectors.learned.detector import Detector
    from mihari.detectors.series.inputs import Scores, SeriesInputs


@dataclass(frozen=True)
class SeriesDetector:
    """Judges each series by its own history. `series/NAME.py` has `detect` and `as_deviations`."""

    name: str
    family: Family
    # Another detector whose score says the same, so that the verdict counts only that one.
    repeats: str | None = None

    def detect(self, inputs: "SeriesInputs") -> "Scores":
        """Score every series in the periods to be judged."""
        scores: Scores = resolve_name(f"{__package__}.series.{self.name}:detect")(inputs)
        return scores

    def as_deviations(self, score: "Floats") -> "Floats":
        """Convert its score to standard deviations, the scale on which detectors are compared."""
        deviations: Floats = resolve_name(f"{__package__}.series.{self.name}:as_deviations")(score)
        return deviations


@dataclass(frozen=True)
class LearnedDetector:
    """Is trained on normal rows of all series. `learned/NAME.py` has the class `algorithm`."""

    name: str
    # None for one that only the library offers.
    family: Family | None
    algorithm: str
    # What it sees of a cell: a key of `views.VIEWS`.
    view: str = "row"
    # A parameter to tune and its candidates, which include the detector's default.
    tuned: tuple[str, tuple[float, ...]] | None = None


@dataclass(frozen=True)
class PretrainedDetector:
    """Judges by weights that ship with Mihari. `pretrained/NAME.py` has `detect`."""

    name: str
    family: Family

    def detect(self, inputs: "SeriesInputs") -> "Scores":
        """Score every series in the periods to be judged, in tail log-odds."""
        detect = resolve_name(f"{__package__}.pretrained.{self.name}:detect")
        scores: Scores = detect(inputs.baselines)
        return scores


DETECTORS = (
    SeriesDetector("z_score", "statistical"),
    SeriesDetector("iqr", "statistical"),
    SeriesDetector("hotelling", "statistical", repeats="z_score"),
    SeriesDetector("mahalanobis", "statistical"),
    SeriesDetector("regression_band", "forecast"),
    SeriesDetector("autoregression", "forecast"),
    SeriesDetector("change_point", "forecast"),
    SeriesDetector("seasonal_count", "forecast"),
    SeriesDetector("ewm_hotelling", "ewm"),
    LearnedDetector("mahalanobis", None, "Mahalanobis"),
    LearnedDetector("knn", "neighbours", "NearestNeighbour", view="window"),
    LearnedDetector("lof", "neighbours", "LocalOutlierFactor", tuned=("k", (10, 20, 50))),
    LearnedDetector("one_class_svm", "boundary", "OneClassSvm", tuned=("nu", (0.02, 0.05, 0.15))),
    LearnedDetector("isolation_forest", "isolation", "IsolationForest"),
    LearnedDetector("pca", "neural", "Pca"),
    LearnedDetector("autoencoder", "neural", "Autoencoder"),
    LearnedDetector("rbm", "neural", "Rbm"),
    LearnedDetector("alocc", "neural", "Alocc", view="image"),
    LearnedDetector("ensemble", "neural", "Ensemble"),
    PretrainedDetector("sequence", "pretrained"),
)
SERIES_DETECTORS = {one.name: one for one in DETECTORS if isinstance(one, SeriesDetector)}
FEATURE_DETECTORS = {name: one for name, one in SERIES_DETECTORS.items() if not one.repeats}
LEARNED_DETECTORS = {one.name: one for one in DETECTORS if isinstance(one, LearnedDetector)}


def create(name: str, **parameters: Any) -> "Detector":
    """Create a learned detector that is yet to be fitted.

    >>> create("lof", k=10).parameters
    {'seed': 0, 'quantile': 0.99, 'k': 10}
    """
    from mihari.detectors.learned.detector import Detector

    if name not in LEARNED_DETECTORS:
        choices = ", ".join(LEARNED_DETECTORS)
        raise MihariError(f"No detector is called {name!r}. Choose from: {choices}.")
    algorithm = resolve_name(f"{__package__}.learned.{name}:{LEARNED_DETECTORS[name].algorithm}")
    return Detector(name, algorithm.configured(name, parameters))
