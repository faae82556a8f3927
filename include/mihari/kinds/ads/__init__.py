"""Ad campaigns: volumes, and ratios judged as counts given their exposure."""

from mihari.kinds.ads.faults import FAULTS
from mihari.kinds.ads.signals import TOTALS, conditions, measure, quantity, shown, signals
from mihari.kinds.ads.wording import CAUSES, explain, past_limit, written
from mihari.kinds.unreduced import first_day_needed, reduce

__all__ = [
    "CAUSES",
    "FAULTS",
    "TOTALS",
    "conditions",
    "explain",
    "first_day_needed",
    "measure",
    "past_limit",
    "quantity",
    "reduce",
    "shown",
    "signals",
    "written",
]
