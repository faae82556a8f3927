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

from mihari.baseline.baselines import RANGE_DAYS, Baselines
from mihari.baseline.calendar import build_calendar
from mihari.baseline.level import Levels
from mihari.baseline.scan_statistic import ScanStatistic
from mihari.baseline.signal import Baseline
from mihari.config.monitor import Monitor
from mihari.core.panel import Panel
from mihari.core.periods import Periods
from mihari.kinds.spec import kind_of

Arrays = dict[str, NDArray[Any]]
Stacks = dict[str, list[NDArray[Any]]]

# Findings read these from `Baselines.earliest` on, and the next only in the periods to be judged.
# The level, scale, offset and residual are kept whole, for the EWM detector and the CUSUM. What is
# not kept is NaN when loaded, and the detectors' contract test sees a use.
_FOR_RUNS = ("expected", "common_factor", "dispersion", "levels.slow")
_FOR_JUDGED = ("levels.gain", "least", "most")
_UNREAD = ("levels.former", "levels.dispersion")
_OWN_FIELDS = [field.name for field in fields(Baseline) if field.name not in ("signal", "levels")]
_FIELDS = [*_OWN_FIELDS, *(f"levels.{name}" for name in Levels._fields)]


def panel_to_arrays(panel: Panel) -> Arrays:
    """Flatten a panel, but for its periods."""
    arrays = {
        "series": panel.series.astype(str),
        "reported": panel.reported,
        "age": panel.age.astype(np.int32),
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

    panel = Panel(
        series=arrays["series"].astype(object),
        periods=periods,
        reported=arrays["reported"],
        values=under("values/"),
        attributes={name: texts.astype(object) for name, texts in under("attributes/").items()},
        reference_size=int(arrays["reference_size"]) if "reference_size" in arrays else None,
        own=arrays.get("own"),
        arrived=arrays.get("arrived"),
    )
    vars(panel).update(age=arrays["age"].astype(np.int64))
    return panel


def baselines_to_arrays(baselines: Baselines) -> Iterator[tuple[str, Stacks]]:
    """Flatten baselines, but for their panel. A field has each signal's (series, kept periods)."""
    scans = [part for pair in baselines.every_scan for scan in pair for part in scan]
    yield "scans", {"scans": scans, "judged": [baselines.warm, baselines.judged]}
    earliest = baselines.earliest
    required = dict.fromkeys(_FOR_RUNS, earliest) | dict.fromkeys(_FOR_JUDGED, baselines.start)
    # No detector sees an optional signal.
    optional = required | {
        "scale": max(earliest - RANGE_DAYS, 0),
        "levels.level": earliest,
        "residual": baselines.start,
    }
    groups = {
        "required": (baselines.by_signal, required),
        "optional": (baselines.optional, optional),
    }
    for name in set(_FIELDS).difference(_UNREAD):
        stacks = {
            group: [attrgetter(name)(one)[:, firsts.get(name, 0) :] for one in members]
            for group, (members, firsts) in groups.items()
            if members
        }
        yield name, stacks


def baselines_from_arrays(
    load: Callable[[str], Arrays], monitor: Monitor, panel: Panel, first_day: date
) -> Baselines:
    """Rebuild what `baselines_to_arrays` flattened. `load` gives a field, maybe read-only."""
    kind = kind_of(monitor.kind)
    load = cache(load)
    parts = load("scans")["scans"]
    each = list(map(ScanStatistic._make, np.split(parts, len(parts) // len(ScanStatistic._fields))))
    scans = list(zip(each[::2], each[1::2], strict=True))
    signals = {
        "required": cache(partial(kind.signals, panel)),
        "optional": cache(partial(kind.optional_signals, panel)),
    }

    def array(group: str, number: int, name: str) -> NDArray[Any]:
        kept = np.empty((len(panel.series), 0)) if name in _UNREAD else load(name)[group][number]
        return _padded(kept, len(panel.periods))

    def field(group: str, number: int, name: str) -> Any:
        if name == "signal":
            return signals[group]()[number]
        if name == "levels":
            return _OnDemand(lambda part: array(group, number, f"levels.{part}"))
        return array(group, number, name)

    def stored(group: str, count: int) -> list[Baseline]:
        return [_StoredBaseline(partial(field, group, number)) for number in range(count)]

    required = len(kind.signal_specs)
    baselines = Baselines(
        monitor=monitor,
        panel=panel,
        start=panel.periods.first_of(first_day),
        calendar=build_calendar(monitor, panel),
        by_signal=stored("required", required),
        optional=stored("optional", len(scans) - required),
        stored_scans=scans,
        stored_residuals=lambda: load("residual")["required"],
    )
    warm, judged = load("scans")["judged"]
    vars(baselines).update(warm=warm, judged=judged)
    return baselines


def _padded(kept: NDArray[Any], periods: int) -> NDArray[Any]:
    """Put NaN in place of the periods before those that were kept."""
    if not (missing := periods - kept.shape[1]):
        return kept
    whole = np.empty((len(kept), periods), order="F")
    whole[:, :missing] = np.nan
    whole[:, missing:] = kept
    return whole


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
