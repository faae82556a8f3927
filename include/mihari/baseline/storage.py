"""Stores panels and baselines as named arrays, with only as much history as later steps read.

Each array of the baselines is stored by itself and loaded on first use, as most tasks read few.
"""

from collections.abc import Callable, Iterator
from dataclasses import fields
from datetime import date
from functools import cache, partial
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mihari.baseline.baselines import Baselines
from mihari.baseline.calendar import build_calendar
from mihari.baseline.level import Levels
from mihari.baseline.scan_statistic import LONGEST_ZEROS, ScanStatistic
from mihari.baseline.signal import Baseline
from mihari.config.monitor import Monitor
from mihari.core.panel import Panel
from mihari.core.periods import Periods
from mihari.kinds.spec import kind_of

Arrays = dict[str, NDArray[Any]]

# How many periods before the judged ones are kept of each array. The furthest that anything looks
# back is a run of zeros. The level, scale, offset and residual are kept whole, for the EWM detector
# and the CUSUM. What is not kept is NaN when loaded, and the detectors' contract test sees a use.
_KEPT_HISTORY = {
    "expected": LONGEST_ZEROS,
    "common_factor": LONGEST_ZEROS,
    "dispersion": LONGEST_ZEROS,
    "levels.slow": LONGEST_ZEROS,
    "levels.gain": 0,
    "least": 0,
    "most": 0,
}
_UNREAD = ("levels.former", "levels.dispersion")
_OWN_FIELDS = [field.name for field in fields(Baseline) if field.name not in ("signal", "levels")]
_FIELDS = [*_OWN_FIELDS, *(f"levels.{name}" for name in Levels._fields)]


def panel_to_arrays(panel: Panel) -> Arrays:
    """Flatten a panel, but for its periods."""
    arrays = {
        "series": panel.series.astype(str),
        "reported": panel.reported,
        "reference_size": panel.reference_size,
        "own": panel.own,
        "arrived": panel.arrived,
    }
    known = {name: np.asarray(array) for name, array in arrays.items() if array is not None}
    texts = {f"attributes/{name}": array.astype(str) for name, array in panel.attributes.items()}
    return known | texts | {f"values/{name}": array for name, array in panel.values.items()}


def panel_from_arrays(arrays: Arrays, periods: Periods) -> Panel:
    """Rebuild what `panel_to_arrays` flattened."""

    def under(folder: str) -> Arrays:
        return {
            name.removeprefix(folder): x for name, x in arrays.items() if name.startswith(folder)
        }

    return Panel(
        series=arrays["series"].astype(object),
        periods=periods,
        reported=arrays["reported"],
        values=under("values/"),
        attributes={name: texts.astype(object) for name, texts in under("attributes/").items()},
        reference_size=int(arrays["reference_size"]) if "reference_size" in arrays else None,
        own=arrays.get("own"),
        arrived=arrays.get("arrived"),
    )


def baselines_to_arrays(baselines: Baselines) -> Iterator[tuple[str, NDArray[Any]]]:
    """Flatten baselines, but for their panel. A field is (signals, series, kept periods)."""
    yield "scans", np.array(baselines.every_scan)
    yield "judged", np.stack([baselines.warm, baselines.judged])
    for name in set(_FIELDS).difference(_UNREAD):
        first = max(baselines.start - _KEPT_HISTORY.get(name, baselines.start), 0)
        yield name, np.stack([attrgetter(name)(one)[:, first:] for one in baselines.every_signal])


def baselines_from_arrays(
    load: Callable[[str], NDArray[Any]], monitor: Monitor, panel: Panel, first_day: date
) -> Baselines:
    """Rebuild what `baselines_to_arrays` flattened. `load` gives an array, maybe read-only."""
    kind = kind_of(monitor.kind)
    scans = [(ScanStatistic(*fall), ScanStatistic(*rise)) for fall, rise in load("scans").copy()]

    required = len(kind.signal_specs)
    signals = cache(partial(kind.signals, panel))
    optional = cache(partial(kind.optional_signals, panel))

    @cache
    def restore(name: str) -> NDArray[Any]:
        shape = (len(scans), *panel.reported.shape)
        kept = np.empty((*shape[:2], 0)) if name in _UNREAD else load(name)
        return np.concatenate([_unknown(shape, kept), kept], axis=2)

    def field(number: int, name: str) -> Any:
        if name == "signal":
            return signals()[number] if number < required else optional()[number - required]
        if name == "levels":
            return _OnDemand(lambda part: restore(f"levels.{part}")[number])
        return restore(name)[number]

    by_signal: list[Baseline] = [_StoredBaseline(partial(field, n)) for n in range(len(scans))]
    baselines = Baselines(
        monitor=monitor,
        panel=panel,
        start=panel.periods.first_of(first_day),
        calendar=build_calendar(monitor, panel),
        by_signal=by_signal[:required],
        optional=by_signal[required:],
        stored_scans=scans,
    )
    warm, judged = load("judged").copy()
    vars(baselines).update(warm=warm, judged=judged)
    return baselines


def _unknown(shape: tuple[int, ...], kept: NDArray[Any]) -> NDArray[Any]:
    """Stand in for the periods before those that were kept."""
    missing = shape[2] - kept.shape[2]
    return np.broadcast_to(np.nan, (*shape[:2], missing)) if missing else kept[:, :, :0]


class _OnDemand:
    """Loads each of its attributes when it is first read."""

    def __init__(self, load: Callable[[str], Any]) -> None:
        self._load = load

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = vars(self)[name] = self._load(name)
        return value


class _StoredBaseline(_OnDemand, Baseline):
    pass
