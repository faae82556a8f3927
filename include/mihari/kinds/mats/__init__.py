"""Weight mats: readings to daily use, judged for excess, under-use and no use."""

from mihari.kinds.mats.faults import FAULTS
from mihari.kinds.mats.signals import conditions, measure, quantity, shown, signals
from mihari.kinds.mats.wording import explain, written

__all__ = ["FAULTS", "conditions", "explain", "measure", "quantity", "shown", "signals", "written"]
