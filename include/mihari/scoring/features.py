"""Computes the combiner's features: the ways in which a cell may be far out, and its context."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mihari.baseline.baselines import Baselines
from mihari.baseline.signal import Baseline
from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, divide
from mihari.core.rolling import trailing_moments
from mihari.core.signals import SignalSpec
from mihari.detectors.families import FamilyScores
from mihari.detectors.registry import FEATURE_DETECTORS
from mihari.detectors.series.seasonal_count import departure
from mihari.kinds.spec import kind_of

# The family of the features that come from the baselines and from no detector.
RESIDUALS = "residuals"
# The trees' bins move if two equal values differ in their last bit, as on another processor.
_DECIMALS = 6


class Feature(NamedTuple):
    name: str
    # Whether it grows with a fault. The verdict's score never falls as such a feature rises.
    rising: bool = True
    family: str = RESIDUALS


@dataclass(frozen=True)
class _SignalFeatures:
    """Computes the features of one signal. Each is (series, judged periods)."""

    baseline: Baseline
    baselines: Baselines

    def now(self, values: Floats) -> Floats:
        return values[:, self.baselines.start :]

    def rms(self, errors: Floats, window: int) -> Floats:
        """Take the root mean square of the window before, outliers included."""
        _, square, _ = trailing_moments(errors**2, window, self.baselines.start)
        return np.asarray(np.sqrt(square + 0.02**2))

    @property
    def residual(self) -> Floats:
        return self.now(self.baseline.residual)

    def gap(self, amount: Floats, usual: Floats) -> Floats:
        """Compare two amounts: counts as a log ratio, and others in standard deviations."""
        unit = self.now(self.baseline.signal.unit)
        if self.baseline.signal.spec.is_count:
            return np.asarray(np.log((amount + unit / 2) / (usual + unit / 2)))
        noise = np.maximum(np.sqrt(self.now(self.baseline.dispersion)), unit)
        return np.asarray((amount - usual) / noise)

    def off_expected(self) -> Floats:
        return self.gap(self.now(self.baseline.signal.amount), self.now(self.baseline.expected))

    def season(self) -> Floats:
        baseline = self.baseline
        rest = self.now(baseline.common_factor) * self.now(baseline.signal.exposure)
        return divide(self.now(baseline.scale), rest)

    def volatility(self) -> Floats:
        size = self.baselines.peers.reference_size
        return self.baseline.volatility(size, self.baselines.start)


_Formulas = dict[str, Callable[[_SignalFeatures], Floats]]

# Signed distances. Each gives two features, one for above and one for below.
_DEPARTURES: _Formulas = {
    "its band": lambda f: f.residual,
    "expected": _SignalFeatures.off_expected,
}
_SCANS = ("falling over days", "falling by", "rising over days", "rising by")
_CIRCUMSTANCES: _Formulas = {
    "roughness": lambda f: f.rms(f.baseline.residual, 7),
    "gain": lambda f: f.now(f.baseline.levels.gain),
}
_COUNT_CIRCUMSTANCES: _Formulas = _CIRCUMSTANCES | {
    "expected count": lambda f: f.now(f.baseline.expected) / f.now(f.baseline.signal.unit),
    "dispersion": lambda f: f.now(f.baseline.dispersion),
    "common factor": lambda f: f.now(f.baseline.common_factor),
    "season": _SignalFeatures.season,
    "volatility of peers": _SignalFeatures.volatility,
}


def list_features(monitor: Monitor) -> list[Feature]:
    """List the features of a monitor's combiner."""
    features = [
        Feature(name, family=detector.family)
        for name, detector in FEATURE_DETECTORS.items()
        if detector.family in monitor.deciding_families
    ]
    for spec in kind_of(monitor.kind).signal_specs:
        sides = [f"{side} {name}" for name in _DEPARTURES for side in ("above", "below")]
        features += [Feature(f"{spec.name} {name}") for name in (*sides, *_SCANS)]
        features += [Feature(f"{spec.name} {name}", rising=False) for name in _circumstances(spec)]
    return features


def feature_matrix(
    baselines: Baselines, scores: dict[str, FamilyScores], cells: Bools, names: Sequence[str]
) -> Floats:
    """Compute the named features, as cells by features. What is unknown counts as no departure.

    For the detectors of a family that failed, the departure from the baseline stands in.
    """
    columns = {name: values[cells] for name, values in _compute(baselines, scores)}
    matrix = np.array([columns[name] for name in names]).round(_DECIMALS)
    return np.asarray(np.nan_to_num(matrix, copy=False, posinf=1e9, neginf=-1e9).T)


def _circumstances(spec: SignalSpec) -> _Formulas:
    return _COUNT_CIRCUMSTANCES if spec.is_count else _CIRCUMSTANCES


def _compute(baselines: Baselines, scores: dict[str, FamilyScores]) -> Iterator[tuple[str, Floats]]:
    for name, detector in FEATURE_DETECTORS.items():
        if detector.family in scores:
            yield name, detector.as_deviations(scores[detector.family][name].score)
        else:
            yield name, departure(baselines)
    for baseline, scans in zip(baselines.by_signal, baselines.scans, strict=True):
        spec = baseline.signal.spec
        features = _SignalFeatures(baseline, baselines)
        for name, formula in _DEPARTURES.items():
            signed = formula(features)
            yield f"{spec.name} above {name}", np.maximum(signed, 0)
            yield f"{spec.name} below {name}", np.maximum(-signed, 0)
        for direction, scan in zip(("falling", "rising"), scans, strict=True):
            size = np.abs(features.gap(scan.amount, scan.expected))
            yield f"{spec.name} {direction} over days", scan.deviation
            yield f"{spec.name} {direction} by", np.where(scan.deviation > 0, size, 0)
        for name, formula in _circumstances(spec).items():
            yield f"{spec.name} {name}", formula(features)
