"""What the combiner sees of each cell: many ways of being far out, and the circumstances."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from mihari.arrays import Bools, Floats, divide, earlier
from mihari.detectors.series.registry import SERIES_DETECTORS, WINDOW
from mihari.detectors.series.regression_band import trailing_lines
from mihari.detectors.series.traces import traces_of
from mihari.expectation.evidence import Evidence
from mihari.expectation.expect import Expectation
from mihari.judging.families import FamilyScores
from mihari.trailing import trailing_moments, trailing_quantile

# The features that come from the expectation and from no detector.
RESIDUALS = "residuals"


class Feature(NamedTuple):
    name: str
    # Series by the periods to be judged.
    values: Floats
    # Whether it grows with a fault. The verdict's score never falls as such a feature rises.
    rising: bool = True
    family: str = RESIDUALS


class Table(NamedTuple):
    rows: Floats
    names: list[str]
    rising: Bools
    families: list[str]


def feature_table(evidence: Evidence, scores: dict[str, FamilyScores], cells: Bools) -> Table:
    """One row for each of the cells. What is unknown counts as no departure."""
    found = [f._replace(values=f.values[cells]) for f in _features(evidence, scores)]
    names, columns, rising, families = zip(*found, strict=True)
    rows = np.nan_to_num(np.array(columns), copy=False, posinf=1e9, neginf=-1e9).T
    return Table(rows, list(names), np.array(rising), list(families))


def _features(evidence: Evidence, scores: dict[str, FamilyScores]) -> Iterator[Feature]:
    for name, detector in SERIES_DETECTORS.items():
        if detector.family in scores:
            deviations = detector.deviations(scores[detector.family][name].score)
            yield Feature(name, deviations, family=detector.family)
    for expectation, pair in zip(evidence.expectations, evidence.stretches, strict=True):
        signal = expectation.signal.traits.name
        for name, signed in _departures(expectation, evidence).items():
            yield Feature(f"{signal} above {name}", np.maximum(signed, 0))
            yield Feature(f"{signal} below {name}", np.maximum(-signed, 0))
        for way, run in zip(("falling", "rising"), pair, strict=True):
            size = np.abs(_gap(expectation, evidence.start, run.amount, run.expected))
            yield Feature(f"{signal} {way} over days", run.deviation)
            yield Feature(f"{signal} {way} by", np.where(run.deviation > 0, size, 0))
        for name, values in _circumstances(expectation, evidence).items():
            yield Feature(f"{signal} {name}", values, rising=False)


def _departures(e: Expectation, evidence: Evidence) -> dict[str, Floats]:
    """Signed distances from several baselines, in the signal's noise or as log ratios."""
    start, amount = evidence.start, e.signal.amount
    now, rate = np.s_[:, start:], divide(amount - e.offset, e.scale)

    def against(usual_rate: Floats) -> Floats:
        return _gap(e, start, amount[now], usual_rate * e.scale[now] + e.offset[now])

    above = np.maximum(against(trailing_quantile(rate, 1.0, 42, start)), 0)
    below = np.minimum(against(trailing_quantile(rate, 0.0, 42, start)), 0)
    residual, before = e.residual[now], _before(e.residual, start, 1)
    error = _error(e)
    worst = trailing_quantile(np.abs(e.residual), 0.98, 84, start)
    return {
        "its band": residual,
        "expected": _gap(e, start, amount[now], e.expected[now]),
        "its long-run level": against(e.levels.slow[now]),
        "the day before": against(_before(rate, start, 1)),
        "the week before": against(trailing_quantile(rate, 0.5, 7, start)),
        "its range": above + below,
        "its band the day before": before,
        "its band over three days": residual
        + np.nan_to_num(before)
        + np.nan_to_num(_before(e.residual, start, 2)),
        "its recent errors": error[now] / _typical(error, 14, start),
        "its errors": error[now] / _typical(error, 56, start),
        "its worst errors": residual / np.maximum(worst, 1.5),
        "its trend": _off_trend(e, evidence),
    }


def _circumstances(e: Expectation, evidence: Evidence) -> dict[str, Floats]:
    start, pool = evidence.start, evidence.siblings.pool
    now = np.s_[:, start:]
    found = {"roughness": _typical(e.residual, 7, start), "gain": e.levels.gain[now]}
    if not e.signal.traits.counted:
        return found
    return found | {
        "expected count": e.expected[now] / e.signal.unit[now],
        "spread": e.spread[now],
        "shared move": e.shared[now],
        "season": divide(e.scale[now], e.shared[now] * e.signal.exposure[now]),
        "unrest of siblings": np.broadcast_to(e.unrest(pool, start), e.spread[now].shape),
    }


def _gap(e: Expectation, start: int, amount: Floats, usual: Floats) -> Floats:
    unit = e.signal.unit[:, start:]
    if e.signal.traits.counted:
        return np.asarray(np.log((amount + unit / 2) / (usual + unit / 2)))
    return np.asarray((amount - usual) / np.maximum(np.sqrt(e.spread[:, start:]), unit))


def _error(e: Expectation) -> Floats:
    """The error before any spread is allowed for, on a scale that evens out count noise."""
    unit = e.signal.unit
    if not e.signal.traits.counted:
        return (e.signal.amount - e.expected) / unit
    return np.asarray(np.sqrt((e.signal.amount + unit / 2) / (e.expected + unit / 2)) - 1)


def _typical(errors: Floats, window: int, start: int) -> Floats:
    """The root mean square of the window before, outliers included."""
    _, square, _ = trailing_moments(errors**2, window, start)
    return np.asarray(np.sqrt(square + 0.02**2))


def _off_trend(e: Expectation, evidence: Evidence) -> Floats:
    traces = traces_of(e, WINDOW[evidence.periods.grain], evidence.start)
    count, line, deviation = trailing_lines(traces.values, traces.window, traces.start)
    return (traces.latest - line) / traces.floored(deviation, count)


def _before(values: Floats, start: int, periods: int) -> Floats:
    first = max(start - periods, 0)
    return earlier(values[:, first:], periods)[:, start - first :]
