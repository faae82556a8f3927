"""Render the page of `mihari evaluate`: one file, which loads nothing from anywhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from markupsafe import Markup

from mihari.evaluation.comparison import Evaluation
from mihari.reports import evaluation_charts as charts
from mihari.reports import evaluation_table as table
from mihari.reports.model_words import model_title, tuning_choice
from mihari.reports.render import render_page
from mihari.training.model_store import ModelRecord


class _Setting(NamedTuple):
    title: str
    # What runs across its chart, and up it.
    axis: str
    measure: str = "faults caught"
    unit: str = ""


# By the record's name and the curve's.
_TUNED = {
    ("tuning", "halflife"): _Setting("Halflife", "Halflife in days", unit="day"),
    ("tuning", "threshold"): _Setting("Threshold of EWM Hotelling", "Threshold", "F1"),
    ("lof", "k"): _Setting("Neighbours of LOF", "Neighbours, k"),
    ("one_class_svm", "nu"): _Setting("ν of the one-class SVM", "Share left outside, ν"),
}
_NETWORKS = ("autoencoder", "rbm", "alocc")
_MOST_BARS = 15


@dataclass(frozen=True)
class ModelChart:
    title: str
    record: ModelRecord
    svg: Markup
    words: str


def render_evaluation(evaluation: Evaluation) -> str:
    records = evaluation.records
    weights = _metric(records, "combiner", "family_weights")
    families = {*weights, *(one.family for one in records if one.name != "combiner")}
    return render_page(
        "evaluation.html",
        title=evaluation.monitor,
        days=evaluation.days,
        comparison=evaluation.comparison,
        caveats=table.caveats(evaluation),
        threshold=evaluation.threshold,
        table=table,
        charts=charts,
        latest=sorted({r.name: r for r in records}.values(), key=lambda r: (r.family, r.name)),
        tuned=list(tuning_charts(records)),
        networks=list(_learning_charts(records)),
        importance=_bars(_metric(records, "isolation_forest", "importance")),
        weights=_bars(weights),
        weightless=sorted(one for one in families if weights.get(one, 0) < 0.005),
    )


def tuning_charts(records: list[ModelRecord]) -> Iterator[ModelChart]:
    for (name, parameter), setting in _TUNED.items():
        if (record := _latest(records, name, "curves")) and parameter in record.metrics["curves"]:
            curve = record.metrics["curves"][parameter]
            svg = charts.tuning_chart(curve, setting.axis, setting.measure)
            words = tuning_choice(record, curve, setting.unit, setting.measure)
            yield ModelChart(setting.title, record, svg, words)


def _learning_charts(records: list[ModelRecord]) -> Iterator[ModelChart]:
    for name in _NETWORKS:
        if record := _latest(records, name, "curves"):
            curves = record.metrics["curves"]
            best = record.metrics["best_round"]
            lines = [curves[key] for key in ("held_out_error", "training_error") if key in curves]
            words = f"Kept round {best} of {len(lines[0])}."
            title = model_title(name)
            yield ModelChart(title, record, charts.learning_chart(lines, best), words)
            if "rebuilder_loss" in curves:
                game = [curves["rebuilder_loss"], curves["discriminator_loss"]]
                words = "The losses of the rebuilder (solid) and the discriminator (dashed)."
                yield ModelChart(
                    f"{title}'s game", record, charts.learning_chart(game, None), words
                )


def _latest(records: list[ModelRecord], name: str, metric: str) -> ModelRecord | None:
    return next((r for r in reversed(records) if r.name == name and r.metrics.get(metric)), None)


def _metric(records: list[ModelRecord], name: str, metric: str) -> dict[str, float]:
    """Return a metric of the model in use, not of a later one that was rejected."""
    record = _latest([r for r in records if r.status == "fitted"], name, metric)
    return record.metrics[metric] if record else {}


def _bars(values: dict[str, float]) -> list[tuple[str, float, float]]:
    """List the largest values: each one's name, value and share of the longest bar."""
    largest = sorted(values.items(), key=lambda item: -item[1])[:_MOST_BARS]
    return [(name, v, v / largest[0][1] if v > 0 else 0) for name, v in largest]
