"""Says why a finding happened: which factors moved, and in which series and segments."""

from mihari.causes.segments import Cause, locate

__all__ = ["Cause", "locate"]
