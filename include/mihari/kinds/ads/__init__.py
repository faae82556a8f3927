"""Ad campaigns: volumes, and ratios judged as counts given their exposure."""

from mihari.kinds.ads.faults import FAULTS
from mihari.kinds.ads.signals import conditions, measure, quantity, shown, signals
from mihari.kinds.ads.wording import explain, written

__all__ = ["FAULTS", "conditions", "explain", "measure", "quantity", "shown", "signals", "written"]
