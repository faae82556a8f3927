"""Summarises every cell of a drill in a few figures."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.text import counted
from mihari.evaluation.backtest import BacktestResult
from mihari.evaluation.drill_summary import (
    Catches,
    DetectorFigures,
    DrillSummary,
    FaultFigures,
    SizeFigures,
)
from mihari.kinds.faults import FaultSpec
from mihari.kinds.spec import kind_of

# Below this many, a rate of 1 in 100 rests on a handful of alarms.
_FEW_SERIES_DAYS = 1000


def summarise(result: BacktestResult) -> DrillSummary:
    backtest = result.backtest
    verdict = result.verdict
    drill = backtest.drill
    rate = result.false_alarms_per_100(verdict.flag)
    series_days = int(backtest.healthy.sum() // drill.panel.periods.per_day)
    return DrillSummary(
        first=backtest.days.first,
        last=backtest.days.last,
        grain=backtest.monitor.grain,
        series=len(set(drill.panel.series[drill.faults["row"]])),
        series_days=series_days,
        alerts=_catches(result.delays(verdict.flag)),
        false_alarms_per_100=rate,
        delivered=_catches(result.delays(result.leads)),
        # A move that goes on leads every day, and is sent once.
        false_deliveries_per_100=result.false_alarms_per_100(result.leads & result.verdict.flag),
        by_fault=list(_by_fault(result)),
        by_detector=_by_detector(result, rate),
        caveats=list(_caveats(result, series_days)),
    )


def _catches(delays: Floats) -> Catches:
    caught = delays[np.isfinite(delays)]
    delay = float(caught.mean()) if len(caught) else None
    return Catches(planted=len(delays), caught=len(caught), at_once=sum(caught == 0), delay=delay)


def _by_fault(result: BacktestResult) -> Iterator[FaultFigures]:
    monitor = result.backtest.monitor
    faults = result.backtest.drill.faults
    alerts = result.delays(result.verdict.flag)
    leads = result.delays(result.leads)
    spec = kind_of(monitor.kind)
    for kind in (*spec.faults, *spec.optional_faults):
        if (own := (faults["kind"] == kind.name).to_numpy()).any():
            sizes = faults["size"].to_numpy()
            periods = faults["periods"].to_numpy()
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


def _thirds(kind: FaultSpec, sizes: Floats, periods: Ints, grain: str) -> tuple[list[str], Ints]:
    """Split the planted range of sizes in three. A fault with one size goes by its length."""
    if kind.sizes[0] < kind.sizes[1]:
        edges = np.geomspace(*kind.sizes, 4)
        names = [f"×{low:.2g}–{high:.2g}" for low, high in pairwise(edges)]
        return names, np.searchsorted(edges[1:-1], sizes, side="right")
    edges = np.geomspace(kind.periods[0], kind.periods[1] + 1, 4).round()
    names = [_lengths(low, high - 1, grain) for low, high in pairwise(edges)]
    return names, np.searchsorted(edges[1:-1], periods, side="right")


def _lengths(least: float, most: float, grain: str) -> str:
    return f"{least:.0f}–{counted(most, grain)}" if least < most else counted(least, grain)


def _by_detector(result: BacktestResult, rate: float) -> list[DetectorFigures]:
    def figures(name: str, family: str, score: Floats, flag: Bools) -> DetectorFigures:
        return DetectorFigures(
            detector=name,
            family=family,
            at_equal_cost=_catches(result.delays(result.flags_at(score, rate))),
            at_own_flag=_catches(result.delays(flag)),
            false_alarms_per_100=result.false_alarms_per_100(flag),
        )

    detectors = [
        figures(name, family, *found)
        for family, own in result.families.items()
        for name, found in own.items()
    ]
    verdict = figures("verdict", "all combined", result.verdict.score, result.verdict.flag)
    return [verdict, *sorted(detectors, key=lambda one: -one.at_equal_cost.caught)]


def _caveats(result: BacktestResult, series_days: int) -> Iterator[str]:
    monitor = result.backtest.monitor
    if series_days < _FEW_SERIES_DAYS:
        yield "So few series-days give only a rough rate of false alarms. Drill more days."
    due = monitor.learning.combiner and not monitor.learns_from_labels_only
    if due and (parts := result.uncombined):
        days = counted(sum(map(len, parts)), "day")
        yield f"No combiner was in use for {days} from {parts[0].first} on."
    if absent := [family for family in monitor.families if family not in result.families]:
        yield f"These families had no model for any day: {', '.join(absent)}."
