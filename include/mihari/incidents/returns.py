"""Recognise an alert that only undoes an earlier incident, which had ended at a new level.

The baseline has followed the new level since, so the way back departs from it like a fault.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from math import log
from typing import Any, NamedTuple

from mihari.incidents.alert import Alert
from mihari.incidents.incident import Incident
from mihari.incidents.spans import figure_in
from mihari.kinds.spec import find_quantity

# How long after an incident has ended its earlier level is remembered.
LEVEL_MEMORY_DAYS = 180
# A figure that is this many times past the earlier level is news again.
_OVERSHOOT = 1.6


class Return(NamedTuple):
    settled: Incident
    # The figure of that incident's `level_signal` now.
    figure: float


def find_returns(
    alerts: Iterable[Alert],
    incidents: Iterable[Incident],
    verdict_of: Callable[[Alert], Mapping[str, Any]],
) -> dict[Alert, Return]:
    """Match alerts with the incidents that they undo, the earliest if there are several."""
    settled = defaultdict(list)
    for one in sorted(incidents, key=lambda one: one.first_day):
        if one.ending == "new_level":
            settled[one.series].append(one)
    found: dict[Alert, Return] = {}
    for alert in alerts:
        for one in settled.get(alert.series, ()):
            if alert not in found and _goes_against(alert, one):
                figure = figure_in(str(one.level_signal), verdict_of(alert))
                if figure is not None and _is_nearer_the_start(figure, one):
                    found[alert] = Return(one, figure)
    return found


def _goes_against(alert: Alert, settled: Incident) -> bool:
    """Tell whether a later alert moves the same amount as an incident did, the other way."""
    figures = alert.observed, alert.expected, settled.level_before, settled.level_after
    # A rule has no baseline, and is broken whatever went before.
    if alert.baseline is None or None in figures or alert.day <= (settled.ended_day or alert.day):
        return False
    observed, expected, before, after = (figure or 0 for figure in figures)
    signals = str(alert.signal), str(settled.level_signal)
    own, other = map(find_quantity, signals)
    amounts = {find_quantity(name).amount_and_exposure[0] or name for name in signals}
    # Plain volumes, such as clicks and cost, move together.
    related = len(amounts) == 1 or not (own.ratio or other.ratio)
    agree = 1 if own.inverse == other.inverse else -1
    return related and agree * (observed - expected) * (after - before) < 0


def _is_nearer_the_start(figure: float, settled: Incident) -> bool:
    """Tell whether a figure has come at least halfway back, and not gone far beyond."""
    before = settled.level_before or 0
    after = settled.level_after or 0
    if min(figure, before, after) > 0:
        way = log(before / after)
        beyond = log(figure / before) * (1 if way > 0 else -1)
        return -abs(way) / 2 <= beyond <= log(_OVERSHOOT)
    return figure != 0 and abs(figure - before) <= abs(after - before) / 2
