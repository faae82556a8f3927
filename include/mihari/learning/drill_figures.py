"""From every cell of a drill to its few figures."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mihari.arrays import Bools, Floats, Ints
from mihari.kinds.faults import Fault
from mihari.kinds.registry import KINDS
from mihari.kinds.words import counted
from mihari.learning.drill_outcome import DrillOutcome
from mihari.learning.drill_summary import (
    Catches,
    DetectorFigures,
    DrillSummary,
    FaultFigures,
    SizeFigures,
)

# Below this many, a rate of 1 in 100 rests on a handful of alarms.
_FEW_SERIES_DAYS = 1000


def summarise(outcome: DrillOutcome) -> DrillSummary:
    forward, verdict = outcome.forward, outcome.verdict
    drill, rate = forward.drill, outcome.false_alarms_per_100(verdict.alert)
    series_days = int(forward.healthy.sum() // drill.panel.periods.per_day)
    return DrillSummary(
        first=forward.days.first,
        last=forward.days.last,
        grain=forward.monitor.grain,
        series=len(set(drill.panel.series[drill.faults["row"]])),
        series_days=series_days,
        alerts=_catches(outcome.delays(verdict.alert)),
        false_alarms_per_100=rate,
        delivered=_catches(outcome.delays(verdict.leads)),
        false_deliveries_per_100=outcome.false_alarms_per_100(verdict.leads),
        by_fault=list(_by_fault(outcome)),
        by_detector=_by_detector(outcome, rate),
        caveats=list(_caveats(outcome, series_days)),
    )


def _catches(delays: Floats) -> Catches:
    caught = delays[np.isfinite(delays)]
    delay = float(caught.mean()) if len(caught) else None
    return Catches(planted=len(delays), caught=len(caught), at_once=sum(caught == 0), delay=delay)


def _by_fault(outcome: DrillOutcome) -> Iterator[FaultFigures]:
    monitor, faults = outcome.forward.monitor, outcome.forward.drill.faults
    alerts, leads = outcome.delays(outcome.verdict.alert), outcome.delays(outcome.verdict.leads)
    for kind in KINDS[monitor.kind].FAULTS:
        if (own := (faults["kind"] == kind.name).to_numpy()).any():
            sizes, periods = faults["size"].to_numpy(), faults["periods"].to_numpy()
            names, third = _thirds(kind, sizes, periods, monitor.grain)
            yield FaultFigures(
                fault=kind.name,
                alerts=_catches(alerts[own]),
                delivered=_catches(leads[own]),
                by_size=[
                    SizeFigures(size=name, alerts=_catches(alerts[own & (third == number)]))
                    for number, name in enumerate(names)
                ],
            )


def _thirds(kind: Fault, sizes: Floats, periods: Ints, grain: str) -> tuple[list[str], Ints]:
    """Of the range that is planted. A fault that has one size only goes by its length."""
    if kind.sizes[0] < kind.sizes[1]:
        edges = np.geomspace(*kind.sizes, 4)
        names = [f"×{low:.2g}–{high:.2g}" for low, high in pairwise(edges)]
        return names, np.searchsorted(edges[1:-1], sizes, side="right")
    edges = np.geomspace(kind.periods[0], kind.periods[1] + 1, 4).round()
    names = [_lengths(low, high - 1, grain) for low, high in pairwise(edges)]
    return names, np.searchsorted(edges[1:-1], periods, side="right")


def _lengths(least: float, most: float, grain: str) -> str:
    return f"{least:.0f}–{counted(most, grain)}" if least < most else counted(least, grain)


def _by_detector(outcome: DrillOutcome, rate: float) -> list[DetectorFigures]:
    def figures(name: str, family: str, score: Floats, flag: Bools) -> DetectorFigures:
        return DetectorFigures(
            detector=name,
            family=family,
            at_equal_cost=_catches(outcome.delays(outcome.flags_at(score, rate))),
            at_own_flag=_catches(outcome.delays(flag)),
            false_alarms_per_100=outcome.false_alarms_per_100(flag),
        )

    detectors = [
        figures(name, family, *found)
        for family, own in outcome.families.items()
        for name, found in own.items()
    ]
    verdict = figures("verdict", "all combined", outcome.verdict.score, outcome.verdict.alert)
    return [verdict, *sorted(detectors, key=lambda one: -one.at_equal_cost.caught)]


def _caveats(outcome: DrillOutcome, series_days: int) -> Iterator[str]:
    monitor = outcome.forward.monitor
    if series_days < _FEW_SERIES_DAYS:
        yield "So few series-days give only a rough rate of false alarms. Drill more days."
    if monitor.learning.combiner and (parts := outcome.uncombined):
        days = counted(sum(map(len, parts)), "day")
        yield f"No combiner was in use for {days} from {parts[0].first} on."
    if absent := [family for family in monitor.families if family not in outcome.families]:
        yield f"These families had no model for any day: {', '.join(absent)}."
