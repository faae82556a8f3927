"""The ways in which campaigns go wrong."""

import numpy as np

from mihari.kinds.faults import Fault, Strike


def _tracking_break(strike: Strike) -> None:
    """The conversion tag is gone."""
    strike.scale("conversions", 0.0)


def _conversion_drop(strike: Strike) -> None:
    """A broken landing page, an item out of stock, or a tag lost on some pages."""
    strike.thin("conversions", 1 / strike.size)


def _double_counting(strike: Strike) -> None:
    """The tag fires more than once."""
    strike.scale("conversions", np.round(strike.size))


def _overspend(strike: Strike) -> None:
    """A budget or a match type is opened up. The extra traffic converts less well, if at all."""
    strike.scale("impressions", strike.size)
    strike.scale("clicks", strike.size)
    strike.scale("cost", strike.size)
    strike.grow("conversions", 1 + (strike.size - 1) * np.maximum(2 * strike.variant - 1, 0))


def _cpc_spike(strike: Strike) -> None:
    """A bid is mistyped, or a rival enters the auction. A tight budget may then buy less."""
    bought = strike.size ** -np.clip(3 * strike.variant - 2, 0, 1)
    strike.scale("cost", strike.size * bought)
    strike.scale("impressions", bought)
    strike.scale("clicks", bought)
    strike.thin("conversions", bought)


def _cpc_drop(strike: Strike) -> None:
    """Cost is reported late or in the wrong currency, or cheap traffic takes over."""
    strike.scale("cost", 1 / strike.size)


def _click_flood(strike: Strike) -> None:
    """Bots or stray taps: clicks that never convert, billed in full or in part."""
    strike.scale("clicks", strike.size)
    strike.scale("cost", 1 + (strike.size - 1) * np.minimum(2 * strike.variant, 1))


def _delivery_drop(strike: Strike) -> None:
    """Ads are disapproved, a card is declined, or the budget runs out early."""
    strike.thin("impressions", 1 / strike.size)
    _lose_clicks(strike)


def _lose_clicks(strike: Strike) -> None:
    """The ad is still shown, but is broken or worn out."""
    kept = strike.thin("clicks", 1 / strike.size)
    strike.scale("cost", kept)
    strike.thin("conversions", kept)


def _junk_placements(strike: Strike) -> None:
    """The ad spills into a network where it is shown a great deal and seldom clicked."""
    strike.scale("impressions", strike.size)
    strike.scale("cost", strike.size ** (strike.variant / 4))


def _cost_creep(strike: Strike) -> None:
    """Automatic bids ratchet up, day after day."""
    strike.scale("cost", strike.size**strike.progress)


def _has_traffic(usual: dict[str, float], days: int) -> bool:
    return usual["clicks"] >= 10


def _converts(usual: dict[str, float], days: int) -> bool:
    return usual["conversions"] * days >= 4


FAULTS: tuple[Fault, ...] = (
    Fault("tracking_break", _tracking_break, (1, 1), (1, 7), 2, _converts, "conversion_drop"),
    Fault("conversion_drop", _conversion_drop, (2, 10), (2, 10), 2, _converts),
    Fault("double_counting", _double_counting, (2, 3), (2, 7), 0.3, _converts, "other"),
    Fault("overspend", _overspend, (1.6, 8), (1, 4), 2, _has_traffic),
    Fault("cpc_spike", _cpc_spike, (1.5, 5), (1, 5), 2.5, _has_traffic),
    Fault("click_flood", _click_flood, (1.6, 8), (1, 4), 2, _has_traffic),
    Fault("delivery_drop", _delivery_drop, (2, 20), (1, 4), 2, _has_traffic),
    Fault("ctr_drop", _lose_clicks, (2, 8), (1, 5), 0.4, _has_traffic, "delivery_drop"),
    Fault("junk_placements", _junk_placements, (3, 30), (1, 4), 0.3, _has_traffic, "other"),
    Fault("cpc_drop", _cpc_drop, (3, 20), (1, 4), 0.2, _has_traffic, "other"),
    Fault("cost_creep", _cost_creep, (1.6, 4), (5, 10), 0.3, _has_traffic, "cpc_spike"),
)
