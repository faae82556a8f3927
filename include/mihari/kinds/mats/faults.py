"""The ways in which stock goes wrong."""

import numpy as np

from mihari.kinds.faults import Fault, Strike


def _theft(strike: Strike) -> None:
    """Some days' worth goes at once, whether the site is open or not."""
    strike.values["use"] = strike.values["use"] + (strike.size - 1) * strike.usual["use"]


def _rush(strike: Strike) -> None:
    """Demand, waste or portions are up, and a stock-out is coming."""
    strike.scale("use", strike.size)


def _leak(strike: Strike) -> None:
    """A drip or petty pilfering that gets worse."""
    extra = (strike.size - 1) * strike.progress * strike.usual["use"]
    strike.values["use"] = strike.values["use"] + extra


def _slowdown(strike: Strike) -> None:
    """Staff take from another box, or the item has stopped selling."""
    strike.scale("use", 1 / strike.size)


def _fade(strike: Strike) -> None:
    """An item goes stale, and less is taken each day."""
    strike.scale("use", strike.size ** -np.sqrt(strike.progress))


def _stall(strike: Strike) -> None:
    """The item is forgotten or out of reach, or the mat is stuck."""
    strike.scale("use", 0.0)


FAULTS: tuple[Fault, ...] = (
    Fault("theft", _theft, (1.8, 8), (1, 1), 3),
    Fault("rush", _rush, (1.6, 5), (1, 4), 2, group="theft"),
    Fault("leak", _leak, (1.6, 3), (5, 12), 0.4, group="theft"),
    Fault("slowdown", _slowdown, (1.6, 6), (2, 12), 3),
    Fault("fade", _fade, (2, 8), (5, 12), 0.4, group="slowdown"),
    Fault("stall", _stall, (1, 1), (1, 10), 1.5, group="slowdown"),
)
