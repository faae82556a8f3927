"""Compiles or loads the kernels on two readings, so that no request has to wait for that."""

import numpy as np

from mihari.intraday.events import seen_on
from mihari.intraday.excess import Outlook, between, excesses
from mihari.intraday.held import Held
from mihari.kinds.mats.readings import single_readings


def compile_kernels() -> None:
    [mat] = Held().merged([("", 0.0, 900.0), ("", 3600.0, 800.0)])
    seen = seen_on(*single_readings(mat.times, mat.weights), 0.0, 86400.0, 1.0, 0.0, 60.0)
    hours = np.ones(24)
    excesses(seen.drops, Outlook(hours, hours, hours, 1.0, 1.0, 1.0))
    between(hours, 0.0, 1.0)
