"""Ad campaigns: volumes, and ratios judged as counts given their exposure."""

from mihari.kinds.ads.faults import FAULTS
from mihari.kinds.ads.signals import TOTALS, conditions, measure, quantity, shown, signals
from mihari.kinds.ads.wording import CAUSES, explain, past_limit, written

__all__ = [
    "CAUSES",
    "FAULTS",
    "TOTALS",
    "conditions",
    "explain",
    "measure",
    "past_limit",
    "quantity",
    "shown",
    "signals",
    "written",
]
