"""Blends the parts of the verdict's score, each in tail log-odds, into one normal deviate.

The parts know the kinds of fault that were simulated or drilled. Beside their mean stands a general
score, so a fault of another kind or of any size still alerts if it is far enough out.
"""

from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np

from mihari.baseline.baselines import Baselines, Cells
from mihari.core.arrays import Floats
from mihari.detectors.families import FamilyScores
from mihari.detectors.pretrained.sequence import RARE
from mihari.detectors.registry import FEATURE_DETECTORS
from mihari.detectors.series.seasonal_count import departure
from mihari.scoring.calibration import as_deviate
from mihari.scoring.combiner import Combiner
from mihari.scoring.likelihood.ratios import likelihood_ratios

# The weights in the mean. Surprise is a part only for a kind without likelihood ratios.
WEIGHTS = {"pretrained": 2.0, "ratios": 1.0, "surprise": 1.0, "trees": 2.0}
# Each part has its blind spots, so none counts as further than this below the highest.
_MOST_BELOW_BEST = 4.0
# The share of the false alarms that is kept for the general score.
_FOR_GENERAL = 0.05
# And the share that is left to costly moves, which alert whatever their score.
_FOR_COSTLY_MOVES = 0.4
# One healthy period in a hundred has about this log likelihood ratio, and this surprise.
_RARE_RATIO = 3.3
_RARE_SURPRISE = 3.0
# That surprise holds for normal noise, of which this share has a residual beyond this one.
_TAIL = 0.03
_NORMAL_TAIL = 2.4
# A tail is taken to lie at most this many times as far out as a thicker share. What lies further
# out is earlier faults, which must not deafen the monitor to the next.
_BULK = 0.15
_HEAVIEST_TAIL = 2.2
# Volumes that people steer have about this tail. A young monitor's is drawn towards it, or else
# towards the normal one, with the weight of so many periods.
_STEERED_TAIL = 5.0
_ASSUMED_PERIODS = 50
# However wild its history, a monitor's tail is at most this many times that.
_MOST_OVER_ASSUMED = 1.5
# A period that is about as expected scores little more than its departure, whatever came before.
# The furthest of several signals departs more by chance, so it is allowed less.
_MOST_ABOVE_DEPARTURE = 1.0
_MOST_ABOVE_SEVERAL = 0.5
# The weight of the series detectors' median in the surprise.
_CONSENSUS_WEIGHT = 0.25
# A fall in an optional signal is a score by itself. Four deviations reach the default threshold.
_OPTIONAL_FROM = 1.0
_OPTIONAL_SLOPE = 0.78


@dataclass(frozen=True)
class Parts:
    """Holds what goes into the score of some cells, with one entry for each cell."""

    # In tail log-odds, by the names in WEIGHTS. NaN abstains.
    averaged: dict[str, Floats]
    general: Floats
    # The highest score that its departure from the baseline allows.
    ceiling: Floats
    # The share of a series-day's false alarms that each of these scores may raise.
    share: float

    @classmethod
    def from_cells(
        cls,
        baselines: Baselines,
        scores: dict[str, FamilyScores],
        cells: Cells,
        trees: Floats | None,
    ) -> Self:
        """Gather the parts. `trees` has the combiner's, if there is one."""
        judged = cells[0], cells[1] - baselines.start
        general = RARE * surprise(baselines, scores)[judged] / _rare_surprise(baselines)
        averaged = {} if trees is None else {"trees": trees}
        if "pretrained" in scores:
            averaged["pretrained"] = scores["pretrained"]["sequence"].score[judged]
        if (ratios := likelihood_ratios(baselines, cells)) is None:
            averaged["surprise"] = general
        else:
            averaged["ratios"] = ratios[0] + RARE - _RARE_RATIO
            general = np.maximum(general, ratios[1])
        allowed = 1 - _FOR_COSTLY_MOVES if baselines.kind.costly_moves else 1
        share = allowed / baselines.periods.per_day
        above = _MOST_ABOVE_SEVERAL if len(baselines.by_signal) > 1 else _MOST_ABOVE_DEPARTURE
        return cls(averaged, general, departure(baselines)[judged] + above, share)

    def score(self) -> Floats:
        """Score each cell as the normal deviate of the share of healthy series-days as high."""
        found = np.array(list(self.averaged.values()))
        found = np.maximum(found, np.fmax.reduce(found) - _MOST_BELOW_BEST)
        weights = np.array([WEIGHTS[name] for name in self.averaged])[:, None] * ~np.isnan(found)
        mean = np.nansum(weights * found, axis=0) / weights.sum(axis=0)
        tail_log_odds = np.maximum(mean, self.general + np.log(_FOR_GENERAL)) + np.log(self.share)
        return np.minimum(as_deviate(tail_log_odds), self.ceiling)


def verdict_score(
    baselines: Baselines, scores: dict[str, FamilyScores], combiner: Combiner | None
) -> Floats:
    """Score the judged cells, as (series, judged periods)."""
    score = np.full(baselines.judged.shape, np.nan)
    if not baselines.judged.any():
        return score
    trees = combiner.tail_log_odds(baselines, scores) if combiner else None
    parts = Parts.from_cells(baselines, scores, baselines.judged_cells, trees)
    score[baselines.judged] = parts.score()
    for fall, _ in baselines.every_scan[len(baselines.by_signal) :]:
        optional = _OPTIONAL_SLOPE * (fall.deviation - _OPTIONAL_FROM)
        score = np.where(baselines.judged & (optional > np.maximum(score, 0)), optional, score)
    return score


def surprise(baselines: Baselines, scores: dict[str, FamilyScores]) -> Floats:
    """Blend the departure from the baseline with a little of the series detectors' median.

    The median counts only up to twice the departure. So detectors whose windows still hold an
    old fault cannot raise an alert on a period that is as expected.
    """
    departed = departure(baselines)
    deviations = [
        detector.as_deviations(scores[detector.family][name].score)
        for name, detector in FEATURE_DETECTORS.items()
        if detector.family in scores
    ] or [departed]
    median = np.median(np.where(np.isnan(deviations), departed, deviations), axis=0)
    consensus = np.minimum(median, 2 * departed)
    return np.asarray(departed + _CONSENSUS_WEIGHT * (consensus - departed))


def _rare_surprise(baselines: Baselines) -> float:
    """Estimate the surprise of one healthy period in a hundred, from those before the block.

    Heavy tails thin out slowly, so it grows with the square of how far out the tail lies.
    """
    history = np.s_[: baselines.peers.reference_size, : baselines.peers.settled]
    furthest = reduce(np.fmax, (np.abs(one.residual[history]) for one in baselines.by_signal))
    known = furthest[~np.isnan(furthest)]
    bulk, tail = np.quantile(np.append(known, 0), [1 - _BULK, 1 - _TAIL]).tolist()
    tail = min(tail, _HEAVIEST_TAIL * bulk)
    steered = any(baseline.signal.spec.pauses for baseline in baselines.by_signal)
    assumed = _STEERED_TAIL if steered else _NORMAL_TAIL
    tail += (assumed - tail) * _ASSUMED_PERIODS / (_ASSUMED_PERIODS + len(known))
    tail = float(np.clip(tail, _NORMAL_TAIL, _MOST_OVER_ASSUMED * assumed))
    return _RARE_SURPRISE * (tail / _NORMAL_TAIL) ** 2
