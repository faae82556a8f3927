"""Say in plain words what a model or detector is, and why a setting was chosen."""

from collections.abc import Mapping
from typing import Any

from mihari.alerts.phrases import detector_name
from mihari.core.text import counted
from mihari.training.model_store import ModelRecord

_TITLES = {
    "verdict": "The verdict",
    "combiner": "The combiner",
    "tuning": "Halflife tuning",
    "surprise": "Distance from expected",
    "ewm": "EWM",
}
_PURPOSES = {
    "verdict": "All of them together. This is the one that alerts",
    "combiner": "Makes the verdict out of all the scores",
    "tuning": "Chooses how long the EWM detector remembers",
    "surprise": "How far a day is from its baseline, with nothing learned",
    "z_score": "Far from the recent average",
    "iqr": "Far outside the range of most recent days",
    "hotelling": "Far from the recent average, either way",
    "mahalanobis": "Figures that do not fit together",
    "regression_band": "Off the recent trend",
    "autoregression": "Not what the last few days foretold",
    "change_point": "A step to a new level",
    "seasonal_count": "An unlikely count for the day",
    "ewm_hotelling": "Far from an average that favours the latest days",
    "knn": "A run of days unlike any before",
    "lof": "Apart from the days that are most like it",
    "one_class_svm": "Outside the bounds of normal days",
    "isolation_forest": "Easy to tell from all other days",
    "pca": "Against the way that figures usually move together",
    "autoencoder": "A day that a network cannot redraw",
    "rbm": "A day that a network finds unlikely",
    "alocc": "A pattern of days that a network cannot redraw",
    "ensemble": "Several of the learned detectors agree",
    "sequence": "Like the faults in simulated accounts",
}


def model_title(code: str) -> str:
    """Name a model, a detector or a family.

    >>> model_title("isolation_forest"), model_title("lof"), model_title("tuning")
    ('Isolation forest', 'LOF', 'Halflife tuning')
    """
    name = _TITLES.get(code) or detector_name(code)
    return name[:1].upper() + name[1:]


def model_purpose(code: str) -> str:
    """Say what a detector looks for or what a model does, if that is on record."""
    return _PURPOSES.get(code, "")


def tuning_choice(record: ModelRecord, curve: Mapping[str, Any], unit: str, measure: str) -> str:
    """Say which value a `TuningCurve` chose, and why. `measure` names its objective."""
    values = curve["values"]
    default = curve["default"]
    # As in tuning, the best on the earlier days is the only one that may replace the default.
    best = max(values, key=lambda value: (curve["earlier"][values.index(value)], value == default))

    def written(value: float) -> str:
        return counted(value, unit) if unit else f"{value:g}"

    def beside_default(days: str) -> str:
        own, usual = (curve[days][values.index(value)] for value in (best, default))
        return f"{own:.1%} against {usual:.1%}"

    if best == default:
        share = curve["earlier"][values.index(default)]
        words = (
            f"The default, {written(default)}, stays: "
            f"no other did better on the earlier days ({measure}: {share:.1%})."
        )
    elif curve["chosen"] == default:
        words = (
            f"The default, {written(default)}, stays. {written(best)} did better on the earlier "
            f"days ({measure}: {beside_default('earlier')}), but not clearly so on the later ones "
            f"({beside_default('later')})."
        )
    else:
        words = (
            f"{written(best)} won over the default, {written(default)}: it did best on the earlier "
            f"days ({measure}: {beside_default('earlier')}), and held up on the later ones "
            f"({beside_default('later')})."
        )
    return " ".join(filter(None, [words, _tried_on(record), _own_values(record)]))


def _tried_on(record: ModelRecord) -> str:
    if "incidents" not in record.metrics:
        return ""
    noun = "labelled incident" if record.metrics["source"] == "labels" else "planted fault"
    return f"Each was tried on {counted(record.metrics['incidents'], noun)}."


def _own_values(record: ModelRecord) -> str:
    own = len(record.parameters.get("by_series", ()))
    return f"Series with their own: {own:,}." if own else ""
