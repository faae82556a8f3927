"""The learned detectors that a monitor runs: their family, what they see and what is tuned."""

from dataclasses import dataclass

from mihari.config.families import Family
from mihari.learning.views import IMAGE, ROW, WINDOW, View


@dataclass(frozen=True)
class Member:
    family: Family
    view: View = ROW
    # A parameter to tune and its candidates, which include the detector's default.
    tuned: tuple[str, tuple[float, ...]] | None = None


MEMBERS = {
    "knn": Member("neighbours", WINDOW),
    "lof": Member("neighbours", tuned=("k", (10, 20, 50))),
    "one_class_svm": Member("boundary", tuned=("nu", (0.02, 0.05, 0.15))),
    "isolation_forest": Member("isolation"),
    "pca": Member("neural"),
    "autoencoder": Member("neural"),
    "rbm": Member("neural"),
    "alocc": Member("neural", IMAGE),
    "ensemble": Member("neural"),
}


def members_of(family: str) -> list[str]:
    return [name for name, member in MEMBERS.items() if member.family == family]
