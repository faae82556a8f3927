"""Recognise an alert that only undoes an earlier incident.

A baseline follows a fault that lasts, so the way back departs from it as a new fault would.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from math import log
from typing import Any, NamedTuple

from mihari.core.groups import belongs_to, is_total
from mihari.incidents.alert import Alert
from mihari.incidents.incident import Incident
from mihari.incidents.spans import figure_in, move_together, rise_of
from mihari.kinds.spec import find_quantity, find_signal

# How long after an incident has ended its earlier level is remembered.
LEVEL_MEMORY_DAYS = 180
# Volumes swing all the time, and each swing is money. So one returns only to a level that it left
# lately, and only if it comes within this factor of it.
_VOLUME_MEMORY_DAYS = 28
_VOLUME_NEAR = 1.5
# For so long after a recovery, a baseline that had followed the fault may still be catching up.
_CATCHING_UP_DAYS = 14
# A figure that is this many times past the earlier level is news again.
_OVERSHOOT = 1.6


class Return(NamedTuple):
    settled: Incident
    # The figure of that incident's `level_signal` now.
    figure: float


def find_returns(
    alerts: Sequence[Alert],
    incidents: Iterable[Incident],
    verdict_of: Callable[[Alert], Mapping[str, Any]],
) -> dict[Alert, Return]:
    """Match alerts with the incidents that they undo, the earliest if there are several."""
    settled = defaultdict(list)
    for one in sorted(incidents, key=lambda one: one.first_day):
        if one.level_signal and one.state == "resolved":
            settled[one.series].append(one)
    found: dict[Alert, Return] = {}
    for alert in alerts:
        for one in settled.get(alert.series, ()):
            if alert not in found and _goes_against(alert, one):
                figure = figure_in(str(one.level_signal), verdict_of(alert))
                if figure is not None and _is_nearer_the_start(figure, one):
                    found[alert] = Return(one, figure)
    # A series that moves with its total is told as a part of that.
    totals = [one for one in alerts if is_total(one.series) and one.leads and one not in found]
    return {
        alert: undone
        for alert, undone in found.items()
        if not any(_moves_with(alert, total) for total in totals)
    }


def _moves_with(alert: Alert, total: Alert) -> bool:
    alike = alert.day == total.day and rise_of(alert) * rise_of(total) > 0
    same_amount = move_together(str(alert.signal), str(total.signal))
    return alike and same_amount and belongs_to(alert.groups, total.series)


def _goes_against(alert: Alert, settled: Incident) -> bool:
    """Tell whether a later alert moves the same amount as an incident did, the other way."""
    signal = str(settled.level_signal)
    change = (settled.level_after or 0) - (settled.level_before or 0)
    rise = -change if find_quantity(signal).inverse else change
    memory = _VOLUME_MEMORY_DAYS if _is_volume(signal) else LEVEL_MEMORY_DAYS
    memory = memory if settled.ending == "new_level" else _CATCHING_UP_DAYS
    in_time = 0 <= (alert.day - (settled.ended_day or settled.last_day)).days <= memory
    return in_time and rise_of(alert) * rise < 0 and move_together(str(alert.signal), signal)


def _is_nearer_the_start(figure: float, settled: Incident) -> bool:
    """Tell whether a figure has come at least halfway back, and not gone far beyond."""
    before = settled.level_before or 0
    after = settled.level_after or 0
    if _is_volume(str(settled.level_signal)):
        return before / _VOLUME_NEAR < figure < before * _VOLUME_NEAR
    if min(figure, before, after) > 0:
        way = log(before / after)
        beyond = log(figure / before) * (1 if way > 0 else -1)
        return -abs(way) / 2 <= beyond <= log(_OVERSHOOT)
    return figure != 0 and abs(figure - before) <= abs(after - before) / 2


def _is_volume(signal: str) -> bool:
    spec = find_signal(signal)
    return bool(spec and spec.pauses)
