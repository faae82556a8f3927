"""Weight mats: readings to daily use, judged for excess, under-use and no use."""

from mihari.kinds.mats.faults import FAULTS
from mihari.kinds.mats.reduction import first_day_needed, measure, reduce
from mihari.kinds.mats.signals import TOTALS, conditions, quantity, shown, signals
from mihari.kinds.mats.wording import CAUSES, explain, past_limit, written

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
