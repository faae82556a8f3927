"""One cause, one finding: what the series of an account or a site do together.

Each series is judged allowing for the move that its siblings share. What they all do at once is
therefore judged here, from their totals and with no such allowance.
"""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mihari.arrays import Bools, Ints
from mihari.config.display import display
from mihari.judging.block import Block
from mihari.judging.totals import LEAST_SERIES, closures, stray_total
from mihari.kinds.words import Phrase

_AT_SITE = Phrase(" at {site}", "{site}の")
_CLOSURE = Phrase(
    "{count} of {total} mats{site} have rested for {days:day} on which the calendar has no closure",
    "{site}マット{total}台中{count}台で、休業の予定がないのに{days}日間使用がありません",
)
# A site that rests for this many of its open days running is news, once.
_CLOSED_DAYS = 3
# Of totals that are nearly as far out as the furthest, the kind's first is reported.
_NEARLY = 0.7

Cell = tuple[int, int]


class Break(NamedTuple):
    """What series that broke together have in common."""

    reason: str
    periods: int
    cause: str


class Together(NamedTuple):
    """Cells are a series and a period, counted from the first one to be judged."""

    # These alert and lead, whatever their own scores.
    breaks: dict[Cell, Break]
    # Mats that rest because their site does. These do not alert.
    closed: Bools

    @property
    def broken(self) -> Bools:
        cells = np.zeros(self.closed.shape, bool)
        for cell in self.breaks:
            cells[cell] = True
        return cells


def together(block: Block) -> Together:
    found = Together({}, np.zeros(block.evidence.judged.shape, bool))
    for site, rows in _groups(block).items():
        found.breaks.update(_stray_totals(block, site, rows))
        if block.monitor.kind == "mats":
            _add_closures(block, site, rows, found)
    return found


def causes(
    block: Block, found: Together, reasons: NDArray[Any], alerts: Bools
) -> NDArray[np.object_]:
    """One sentence on each break, and on alerts that most of a group has for the same reason."""
    sentences = np.full(alerts.shape, None)
    phrases = block.kind.CAUSES
    for site, rows in _groups(block).items():
        for t in np.flatnonzero(alerts[rows].sum(axis=0) >= LEAST_SERIES).tolist():
            themes = {row: phrases.get(reasons[row, t]) for row in rows[alerts[rows, t]]}
            ((phrase, count),) = Counter(themes.values()).most_common(1)
            total = _active(block, rows, t, alerts[rows, t])
            if phrase and count >= LEAST_SERIES and count > total / 2:
                members = [row for row, theme in themes.items() if theme == phrase]
                sentences[members, t] = _sentence(block, phrase, site, count=count, total=total)
    for cell, broken in found.breaks.items():
        sentences[cell] = broken.cause
    return sentences


def _groups(block: Block) -> dict[str | None, Ints]:
    """The rows of each site, and those without one. A drill's copies belong to none."""
    groups: dict[str | None, list[int]] = {}
    for row, series in enumerate(block.panel.series[: block.evidence.siblings.pool]):
        groups.setdefault(display(block.monitor, series).site, []).append(row)
    return {site: np.array(rows) for site, rows in groups.items() if len(rows) >= LEAST_SERIES}


def _stray_totals(block: Block, site: str | None, rows: Ints) -> dict[Cell, Break]:
    strays = [(total, stray_total(block, total, rows)) for total in block.kind.TOTALS]
    breaks: dict[Cell, Break] = {}
    for t in {t for _, found in strays for t in found}:
        now = [(total, found[t]) for total, found in strays if t in found]
        furthest = max(stray.deviation for _, stray in now)
        total, stray = next(pair for pair in now if pair[1].deviation >= _NEARLY * furthest)
        reason = (stray.nothing and total.reason_if_none) or total.reason
        counts = {"count": len(stray.rows), "total": _active(block, rows, t)}
        cause = _sentence(block, block.kind.CAUSES[reason], site, **counts)
        breaks |= {(int(row), t): Break(reason, stray.periods, cause) for row in stray.rows}
    return breaks


def _add_closures(block: Block, site: str | None, rows: Ints, found: Together) -> None:
    resting, days, began = closures(block, rows)
    found.closed[rows] = resting
    for t in np.flatnonzero(days == _CLOSED_DAYS).tolist():
        members = rows[resting[:, t]]
        counts = {"count": len(members), "total": _active(block, rows, t), "days": _CLOSED_DAYS}
        cause = _sentence(block, _CLOSURE, site, **counts)
        broken = Break("no_use", int(block.start + t - began[t] + 1), cause)
        found.breaks.update({(int(row), t): broken for row in members})


def _active(block: Block, rows: Ints, period: int, alerting: Bools | bool = False) -> int:
    return int((block.panel.reported[rows, block.start + period] | alerting).sum())


def _sentence(block: Block, phrase: Phrase, site: str | None, **counts: int) -> str:
    language = block.monitor.language
    return phrase.say(language, site=_AT_SITE.say(language, site=site) if site else "", **counts)
