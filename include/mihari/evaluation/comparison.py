"""Compares every detector and the verdict on labels.

Each series-day counts by itself: a flag on one day of an incident earns nothing for its others.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from typing import NamedTuple, Self

import numpy as np

from mihari.core.arrays import Bools, Floats
from mihari.core.days import DayRange
from mihari.evaluation.metrics import (
    DRAWS,
    LEAST_INCIDENTS,
    Draws,
    Estimate,
    Numbers,
    flag_measures,
    ranking_measures,
    ratio,
)
from mihari.training.label_grid import LabelGrid
from mihari.training.model_store import ModelRecord

# The share of days without a labelled fault that may be flagged, where all are given the same.
FIXED_RATE = 0.01
# Against a handful of normal days, any detector would look precise.
LEAST_NORMAL_DAYS = 30
_CURVE_POINTS = 150


class Judged(NamedTuple):
    """Holds scores and flags as (series, days). A day without a score is -inf and ranks last."""

    family: str
    score: Floats
    flag: Bools


class Confusion(NamedTuple):
    hits: int
    misses: int
    false_flags: int
    quiet: int


@dataclass(frozen=True)
class Sweep:
    """Holds what flagging from each threshold up would give, from the highest to the lowest."""

    threshold: Floats
    precision: Floats
    recall: Floats
    false_rate: Floats
    caught: Floats


@dataclass(frozen=True)
class Performance:
    name: str
    family: str
    # The share of the compared days that it gave a score.
    scored: float
    precision: Estimate
    recall: Estimate
    f1: Estimate
    roc_auc: Estimate
    average_precision: Estimate
    caught: Estimate
    # Mean days from an incident's start to its first flag, over those caught.
    delay: Estimate
    caught_at_fixed_rate: Estimate
    confusion: Confusion
    sweep: Sweep


@dataclass(frozen=True)
class Comparison:
    verdict: Performance
    # Those that catch the most at the fixed rate come first.
    detectors: list[Performance]
    incidents: int
    fault_days: int
    other_days: int
    unjudged_fault_days: int
    # Whether the other days are all labelled. If not, precision is a lower bound.
    reviewed: bool


@dataclass(frozen=True)
class Evaluation:
    monitor: str
    days: DayRange
    # None unless a fault is labelled on some judged days and not on others.
    comparison: Comparison | None
    records: list[ModelRecord]
    # The monitor's, before any feedback.
    threshold: float
    # The first labelled day that was asked for, if it is earlier than every verdict.
    unjudged_from: date | None = None
    # Alerts that have no score, such as for a mat gone offline. They are not compared.
    unscored_alerts: int = 0


def compare(
    labels: LabelGrid, judged: Bools, verdict: Judged, detectors: Mapping[str, Judged]
) -> Comparison | None:
    if not (judged & labels.fault).any() or not (judged & ~labels.fault).any():
        return None
    days = _Days.from_labels(labels, judged)
    found = [days.performance(name, detectors[name]) for name in sorted(detectors)]
    found.sort(key=lambda one: (-one.caught_at_fixed_rate.value, -one.average_precision.value))
    return Comparison(
        verdict=days.performance("verdict", verdict),
        detectors=found,
        incidents=len(days.starts),
        fault_days=int(days.fault.sum()),
        other_days=int(days.other.sum()),
        unjudged_fault_days=int((labels.fault & ~judged).sum()),
        reviewed=days.reviewed,
    )


@dataclass(frozen=True)
class _Days:
    """Holds the days on which all are compared, and the draws that all share."""

    fault: Bools
    other: Bools
    # Every judged day without a labelled fault, reviewed or not.
    faultless: Bools
    reviewed: bool
    # Among the fault days, where each incident starts, and each day's age within its own.
    starts: Numbers
    age: Numbers
    fault_draws: Draws
    other_draws: Draws

    @classmethod
    def from_labels(cls, labels: LabelGrid, judged: Bools) -> Self:
        fault = judged & labels.fault
        faultless = judged & ~labels.fault
        reviewed = bool((judged & labels.normal).sum() >= LEAST_NORMAL_DAYS)
        other = judged & (labels.normal | labels.false_alarm) if reviewed else faultless
        incident, age = (grid[fault] for grid in labels.incidents())
        starts = np.unique(incident, return_index=True)[1]
        series, day = np.nonzero(other)
        week = series * other.shape[1] + day // 7
        count = DRAWS * (len(starts) >= LEAST_INCIDENTS)
        random = np.random.default_rng(0)
        fault_draws = Draws.from_groups(incident, count, random)
        other_draws = Draws.from_groups(week, count, random)
        return cls(fault, other, faultless, reviewed, starts, age, fault_draws, other_draws)

    def performance(self, name: str, judged: Judged) -> Performance:
        family, score, flag = judged
        hit = flag[self.fault]
        false = flag[self.other]
        precision, recall, f1 = flag_measures(self.fault_draws, self.other_draws, hit, false)
        area, average = ranking_measures(
            self.fault_draws, self.other_draws, score[self.fault], score[self.other]
        )
        bar = np.quantile(score[self.faultless], 1 - FIXED_RATE, method="higher")
        return Performance(
            name=name,
            family=family,
            scored=float((score[self.fault | self.other] > -np.inf).mean()),
            precision=Estimate.from_draws(precision),
            recall=Estimate.from_draws(recall),
            f1=Estimate.from_draws(f1),
            roc_auc=Estimate.from_draws(area),
            average_precision=Estimate.from_draws(average),
            caught=self._caught(hit),
            delay=self._delay(hit),
            caught_at_fixed_rate=self._caught(score[self.fault] > bar),
            confusion=Confusion(*(int(days.sum()) for days in (hit, ~hit, false, ~false))),
            sweep=self._sweep(score),
        )

    def _caught(self, hit: Bools) -> Estimate:
        caught = np.logical_or.reduceat(hit, self.starts)
        return Estimate.from_share(int(caught.sum()), len(caught))

    def _delay(self, hit: Bools) -> Estimate:
        delay = np.minimum.reduceat(np.where(hit, self.age, np.inf), self.starts)
        first = hit & (self.age == np.repeat(delay, np.diff(self.starts, append=len(hit))))
        total = self.fault_draws.total
        return Estimate.from_draws(ratio(total(first * self.age.astype(float)), total(first)))

    def _sweep(self, score: Floats) -> Sweep:
        faults = score[self.fault]
        others = score[self.other]
        # Evenly among the faults, and more closely where other days score highest.
        shares = np.linspace(0, 1, _CURVE_POINTS)
        at_faults = np.quantile(faults, shares, method="nearest")
        at_others = np.quantile(others, 1 - shares**3, method="nearest")
        thresholds = np.union1d(at_faults, at_others)[::-1]
        peaks = np.maximum.reduceat(faults, self.starts)
        hits, false, caught = (
            len(scores) - np.searchsorted(np.sort(scores), thresholds)
            for scores in (faults, others, peaks)
        )
        return Sweep(
            threshold=thresholds,
            precision=hits / (hits + false),
            recall=hits / len(faults),
            false_rate=false / len(others),
            caught=caught / len(peaks),
        )
