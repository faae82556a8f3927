"""Names the likely fault behind a campaign's departures.

A campaign is a chain: impressions, the share clicked, the price of a click, the share that
converts. The links vary almost independently, and each fault pushes them in its own proportions.
The likeliest fault is the one whose direction accounts for most of the four deviations.
"""

from typing import NamedTuple

import numpy as np

from mihari.kinds.spec import Departure

_LINKS = ("impressions", "ctr", "cpc", "conversion_rate")


class _Pattern(NamedTuple):
    reason: str
    # How the logarithm of each link moves.
    moves: tuple[float, float, float, float]
    # How much likelier than the others the data must make a rare fault, as a logarithm.
    penalty: float = 0.0


_PATTERNS = (
    _Pattern("overspend", (1, 0, 0, 0)),
    _Pattern("overspend", (1, 0, 0, -0.5)),
    _Pattern("overspend", (1, 0, 0, -1)),
    _Pattern("delivery_drop", (-1, 0, 0, 0)),
    _Pattern("delivery_drop", (-1, -1, 0, 0), 0.5),
    _Pattern("cpc_spike", (0, 0, 1, 0)),
    _Pattern("conversion_drop", (0, 0, 0, -1)),
    _Pattern("click_flood", (0, 1, 0, -1)),
    _Pattern("click_flood", (0, 1, -0.5, -1), 0.5),
    _Pattern("click_flood", (0, 1, -1, -1), 1),
    _Pattern("budget_squeeze", (-1, 0, 1, 0), 1.5),
    _Pattern("ctr_drop", (0, -1, 0, 0), 1.5),
    _Pattern("junk_placements", (1, -1, 0, 0), 1.5),
    _Pattern("conversion_surge", (0, 0, 0, 1), 1),
    _Pattern("cpc_drop", (0, 0, -1, 0), 1),
    _Pattern("traffic_surge", (1, 0, -1, 0), 2),
)
# The signal that shows each fault best, and whether its amount rises or falls.
SHOWN_BY = {
    "overspend": ("cost", 1),
    "delivery_drop": ("cost", -1),
    "stopped": ("cost", -1),
    "cpc_spike": ("cpc", 1),
    "cpc_drop": ("cpc", -1),
    "budget_squeeze": ("cpc", 1),
    "conversion_drop": ("conversion_rate", -1),
    "tracking_break": ("conversion_rate", -1),
    "conversion_surge": ("conversion_rate", 1),
    "click_flood": ("ctr", 1),
    "ctr_drop": ("ctr", -1),
    "junk_placements": ("ctr", -1),
    "traffic_surge": ("clicks", 1),
    "cpa_high": ("cpa", -1),
    "new_spend": ("cost", 1),
    "roas_drop": ("roas", -1),
}
# For departures that fit no pattern: each signal's reason for a fall and for a rise.
_PLAIN = {
    "impressions": ("delivery_drop", "traffic_surge"),
    "clicks": ("delivery_drop", "traffic_surge"),
    "cost": ("delivery_drop", "overspend"),
    "ctr": ("ctr_drop", "click_flood"),
    "cpc": ("cpc_drop", "cpc_spike"),
    "conversion_rate": ("conversion_drop", "conversion_surge"),
    "cpa": ("cpa_high", "conversion_surge"),
}
# The same for a figure below and above a rule's limit. A CPA rises when its amount falls.
LIMIT_REASONS: dict[str, tuple[str | None, str | None]] = {
    **_PLAIN,
    "cpa": ("conversion_surge", "cpa_high"),
    "conversions": _PLAIN["conversion_rate"],
    **dict.fromkeys(["conversion_value", "roas", "order_value"], ("roas_drop", None)),
}
# A fault's own signal must have moved this many deviations, or half as far as the strongest.
_PLAINLY = 2.0
# With fewer conversions due, getting none does not single out the tag.
_BREAK_CONVERSIONS = 3.0


_REVENUE = ("roas", "order_value")
# Revenue falls whenever conversions do, so it is named only where it stands out from them.
_REVENUE_MARGIN = 1.2


def refine(reason: str, departures: dict[str, Departure]) -> tuple[str, str]:
    """Find the closest reason for a move in money, and the signal to show for it.

    The signal stays the one that moved, so that the sentence and the stake are about the same.
    """
    signal = SHOWN_BY[reason][0]
    lead = departures[signal]

    def explains(name: str, share: float) -> bool:
        part = departures.get(name)
        if not (part and part.expected > 0):
            return False
        beyond = (lead.amount / lead.expected) ** share
        return bool((part.amount / part.expected - beyond) * (beyond - 1) >= 0)

    if reason == "roas_drop" and _conversions_explain(lead, departures.get("cpa")):
        return refine("cpa_high", departures)
    if reason == "overspend" and not lead.expected > 0:
        return "new_spend", signal
    if reason == "overspend" and explains("cpc", 2 / 3):
        return "cpc_spike", signal
    if reason in ("delivery_drop", "stopped"):
        return "delivery_drop" if lead.amount else "stopped", signal
    if reason == "cpa_high" and lead.amount == 0 and lead.expected >= _BREAK_CONVERSIONS:
        return "tracking_break", signal
    if reason == "cpa_high" and explains("conversion_rate", 1 / 2):
        return "conversion_drop", signal
    return reason, signal


def _conversions_explain(roas: Departure, cpa: Departure | None) -> bool:
    """Tell whether revenue fell more for want of orders than for their size."""
    if not (cpa and cpa.expected > 0 and roas.expected > 0):
        return False
    return (cpa.amount / cpa.expected) ** 2 <= roas.amount / roas.expected


def diagnose(departures: dict[str, Departure]) -> tuple[str, str]:
    """Choose the reason, and the signal to show for it."""
    if "cost" in departures and not any(d.amount for d in departures.values()):
        return "stopped", "cost"
    every = departures
    revenue = min(
        (departures[name].deviation for name in _REVENUE if name in departures), default=0
    )
    departures = {name: one for name, one in departures.items() if name not in _REVENUE}
    strongest = max(departures, key=lambda name: abs(departures[name].deviation))
    if "roas" in every and -revenue > _REVENUE_MARGIN * abs(departures[strongest].deviation):
        return refine("roas_drop", every)
    least = min(_PLAINLY, abs(departures[strongest].deviation) / 2)
    reason = _likeliest(departures)
    signal, sign = SHOWN_BY[reason]
    if signal not in departures or sign * departures[signal].deviation < least:
        signal = strongest
        lead = departures[strongest]
        reason = _PLAIN[signal][lead.amount > lead.expected]
    # A CTR also rises when impressions collapse, and then nothing is flooded.
    if reason == "click_flood" and all(_fell(departures.get(x)) for x in ("clicks", "cost")):
        return "delivery_drop", "cost"
    lead = departures[signal]
    unconverted = lead.amount == 0 and lead.expected >= _BREAK_CONVERSIONS
    if reason in ("conversion_drop", "cpa_high") and unconverted:
        return "tracking_break", signal
    return reason, signal


def _fell(departure: Departure | None) -> bool:
    return departure is not None and departure.amount < departure.expected


def _likeliest(departures: dict[str, Departure]) -> str:
    moves = np.array([pattern.moves for pattern in _PATTERNS], dtype=float)
    links = [departures.get(name) for name in _LINKS]
    if links[0] is None:
        # Without impressions, clicks stand for the first two links together.
        links[0] = departures.get("clicks")
        moves[:, 0] = moves[:, 0] + moves[:, 1]
    deviations = np.array([link.deviation if link else 0.0 for link in links])
    directions = moves / np.array([link.noise if link else np.inf for link in links])
    lengths = np.maximum(np.linalg.norm(directions, axis=1), 1e-12)
    explained = np.maximum(directions @ deviations / lengths, 0)
    likelihood = explained**2 / 2 - np.array([pattern.penalty for pattern in _PATTERNS])
    return _PATTERNS[int(likelihood.argmax())].reason
