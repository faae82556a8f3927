"""Every series detector, with its family and how it is applied to a monitor's evidence."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np

from mihari.arrays import Floats
from mihari.detectors.series.autoregression import autoregression
from mihari.detectors.series.change_point import change_point
from mihari.detectors.series.ewm_hotelling import DEFAULT_HALFLIFE, ewm_hotelling
from mihari.detectors.series.hotelling import hotelling
from mihari.detectors.series.iqr import NORMAL_RANGE, iqr
from mihari.detectors.series.mahalanobis import mahalanobis
from mihari.detectors.series.regression_band import regression_band
from mihari.detectors.series.scores import Scores, Traces
from mihari.detectors.series.seasonal_count import seasonal_count
from mihari.detectors.series.traces import traces_of
from mihari.detectors.series.z_score import z_score
from mihari.expectation.evidence import Evidence
from mihari.lazy import lazy

WINDOW = {"day": 28, "hour": 168}


@dataclass(frozen=True)
class Inputs:
    evidence: Evidence
    # In days: one for all series, or one for each.
    halflife: float | Floats = DEFAULT_HALFLIFE

    @property
    def window(self) -> int:
        return WINDOW[self.evidence.periods.grain]

    @lazy
    def traces(self) -> list[Traces]:
        return [traces_of(e, self.window, self.evidence.start) for e in self.evidence.expectations]


@dataclass(frozen=True)
class SeriesDetector:
    family: str
    detect: Callable[[Inputs], Scores]
    # Its score as standard deviations, the scale on which detectors are compared.
    deviations: Callable[[Floats], Floats]


def _strongest(signals: Iterable[Scores]) -> Scores:
    scores, flags = zip(*signals, strict=True)
    return Scores(np.fmax.reduce(scores), np.logical_or.reduce(flags))


def _on_each_signal(detector: Callable[[Traces], Scores]) -> Callable[[Inputs], Scores]:
    return lambda inputs: _strongest(map(detector, inputs.traces))


def _mahalanobis(inputs: Inputs) -> Scores:
    return mahalanobis(inputs.evidence.residuals, 2 * inputs.window, inputs.evidence.start)


def _change_point(inputs: Inputs) -> Scores:
    start, expectations = inputs.evidence.start, inputs.evidence.expectations
    return _strongest(change_point(e.residual, e.levels.changed, start) for e in expectations)


def _seasonal_count(inputs: Inputs) -> Scores:
    return seasonal_count(inputs.evidence)


def _ewm_hotelling(inputs: Inputs) -> Scores:
    evidence = inputs.evidence
    halflife = inputs.halflife * evidence.periods.per_day
    return _strongest(
        ewm_hotelling(traces_of(e, 0, evidence.start, paced=True), halflife, e.levels.changed)
        for e in evidence.expectations
    )


SERIES_DETECTORS = {
    "z_score": SeriesDetector("statistical", _on_each_signal(z_score), np.abs),
    "iqr": SeriesDetector("statistical", _on_each_signal(iqr), lambda s: (s + 0.5) * NORMAL_RANGE),
    "hotelling": SeriesDetector("statistical", _on_each_signal(hotelling), np.sqrt),
    "mahalanobis": SeriesDetector("statistical", _mahalanobis, np.sqrt),
    "regression_band": SeriesDetector("forecast", _on_each_signal(regression_band), np.abs),
    "autoregression": SeriesDetector("forecast", _on_each_signal(autoregression), np.sqrt),
    "change_point": SeriesDetector("forecast", _change_point, lambda s: np.sqrt(2 * s)),
    "seasonal_count": SeriesDetector("forecast", _seasonal_count, np.abs),
    "ewm_hotelling": SeriesDetector("ewm", _ewm_hotelling, np.sqrt),
}
