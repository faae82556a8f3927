"""The comparison in words and figures, shared by the terminal and the page."""

import math
from typing import NamedTuple

from mihari.core.text import counted
from mihari.evaluation.comparison import LEAST_NORMAL_DAYS, Comparison, Evaluation, Performance
from mihari.evaluation.metrics import LEAST_INCIDENTS, Estimate
from mihari.reports.render import aligned

AT_ITS_FLAG = ("Precision", "Recall", "F1", "Caught", "Delay")
BY_ITS_SCORE = ("ROC-AUC", "Avg prec.", "Caught at 1%")
GLOSSARY = {
    "Caught": "the share of incidents flagged on at least one of their days.",
    "Delay": "mean days from the start of a caught incident to its first flag.",
    "Caught at 1%": "the share caught when each flags 1 in 100 days without a labelled fault.",
}


class Cell(NamedTuple):
    value: str
    interval: str


def cells(one: Performance, reviewed: bool) -> list[Cell]:
    """Format a row's figures, in the order of AT_ITS_FLAG, then BY_ITS_SCORE."""
    return [
        _cell(one.precision, ".2f", "" if reviewed else "≥"),
        _cell(one.recall, ".2f"),
        _cell(one.f1, ".2f"),
        _cell(one.caught, ".0%"),
        _cell(one.delay, ".1f"),
        _cell(one.roc_auc, ".2f"),
        _cell(one.average_precision, ".2f"),
        _cell(one.caught_at_fixed_rate, ".0%"),
    ]


def basis(comparison: Comparison) -> str:
    others = "reviewed one" if comparison.reviewed else "other"
    return (
        f"{counted(comparison.incidents, 'labelled incident')} on "
        f"{counted(comparison.fault_days, 'series-day')}, "
        f"against {counted(comparison.other_days, others)}"
    )


def caveats(evaluation: Evaluation) -> list[str]:
    """List what a reader must know before trusting the figures."""
    notes = _caveats(evaluation.comparison) if evaluation.comparison else []
    if unscored := evaluation.unscored_alerts:
        notes.append(
            f"Left out: {counted(unscored, 'alert')} without a score, as for a series that went "
            "silent. No detector judges such days."
        )
    if day := evaluation.unjudged_from:
        notes.append(
            f"Some labels are older than the first verdict, and are left out. "
            f"To include them, use 'mihari run {evaluation.monitor} --from {day}'."
        )
    return notes


def _caveats(comparison: Comparison) -> list[str]:
    notes = [
        "Unlabelled days are left out, so precision holds for the mix of days that was labelled."
        if comparison.reviewed
        else "Precision is a lower bound: flags on unlabelled days count against it, and some may "
        f"be real. Compare on “Caught at 1%”, or label {LEAST_NORMAL_DAYS} or more days normal."
    ]
    if comparison.incidents < LEAST_INCIDENTS:
        notes.append(f"With fewer than {LEAST_INCIDENTS} incidents, most figures have no interval.")
    if unjudged := comparison.unjudged_fault_days:
        notes.append(f"Left out for want of a score: {counted(unjudged, 'labelled fault day')}.")
    partly = [
        f"{d.name} ({math.floor(100 * d.scored)}%)" for d in comparison.detectors if d.scored < 0.9
    ]
    if partly:
        notes.append(f"These scored only some days, and the rest rank last: {', '.join(partly)}.")
    return notes


def as_text(comparison: Comparison) -> str:
    """Format the comparison as a table, with each figure over its 95% interval."""
    rows = [["", *AT_ITS_FLAG, *BY_ITS_SCORE]]
    for one in (comparison.verdict, *comparison.detectors):
        values, intervals = zip(*cells(one, comparison.reviewed), strict=True)
        rows += [[one.name, *values], ["", *intervals]]
    return aligned(rows)


def _cell(estimate: Estimate, form: str, prefix: str = "") -> Cell:
    if math.isnan(estimate.value):
        return Cell("–", "")
    value, low, high = (format(figure, form) for figure in estimate)
    return Cell(prefix + value, "" if math.isnan(estimate.low) else f"{low.rstrip('%')}–{high}")
