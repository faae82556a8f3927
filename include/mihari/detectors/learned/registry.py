"""The learned detectors by name. Each is imported when first asked for, as its library is slow."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from mihari.errors import MihariError

if TYPE_CHECKING:
    from mihari.detectors.learned.detector import Detector

ALGORITHMS = {
    "mahalanobis": "mahalanobis:Mahalanobis",
    "knn": "knn:NearestNeighbour",
    "lof": "lof:LocalOutlierFactor",
    "one_class_svm": "one_class_svm:OneClassSvm",
    "isolation_forest": "isolation_forest:IsolationForest",
    "pca": "pca:Pca",
    "autoencoder": "autoencoder:Autoencoder",
    "rbm": "rbm:Rbm",
    "alocc": "alocc:Alocc",
    "ensemble": "ensemble:Ensemble",
}
NAMES = tuple(ALGORITHMS)
ENSEMBLE_MEMBERS = ("isolation_forest", "lof", "autoencoder")


def create(name: str, **parameters: Any) -> "Detector":
    """A detector that is yet to be fitted.

    >>> create("lof", k=10).parameters
    {'seed': 0, 'quantile': 0.99, 'k': 10}
    """
    from mihari.detectors.learned.detector import Detector

    if name not in ALGORITHMS:
        raise MihariError(f"No detector is called {name!r}. Choose from: {', '.join(NAMES)}.")
    algorithm = resolve_name(f"{__package__}.{ALGORITHMS[name]}")
    return Detector(name, algorithm.configured(name, parameters))
