"""Tells a mat whose stock ran out from one whose container was taken off.

Stock that lies on the mat without a container leaves it reading zero when the last is used.
"""

import numpy as np
import pandas as pd

from mihari.core.arrays import Bools, Floats, earlier
from mihari.core.panel import Panel
from mihari.core.rolling import trailing_quantile
from mihari.kinds.mats.changes import OFF_ERRORS

_HABIT_DAYS = 56
# A busy day is at this quantile of the days with any use.
_BUSY = 0.9
# What goes at once may be so many busy days' use: with a tare of zero, and with none given.
_LAST_DRAW = 2.0
_LAST_DRAW_IN_DOUBT = 1.1


def is_last_draw(held: Floats, busy_day: Floats, tare: Floats) -> Bools:
    """Tell whether a mat that held so many grams, and then nothing, was emptied by ordinary use.

    `tare` is NaN where it is not known.
    """
    bare = (tare == 0) & ~(held > _LAST_DRAW * busy_day)
    return np.asarray(bare | (np.isnan(tare) & (held <= _LAST_DRAW_IN_DOUBT * busy_day)))


def emptied(panel: Panel) -> Bools:
    """Mark the days that end with nothing on the mat because its stock ran out."""
    values = panel.values
    off = ~np.isnan(values["off_since"])
    if not off.any():
        return off
    on = ~off & ~np.isnan(values["weight"])
    use = np.where(values["use"] > 0, values["use"], np.nan)
    busy_day = trailing_quantile(use, _BUSY, _HABIT_DAYS, 0)
    follows_off = earlier(_carried_on(np.where(off | on, off, np.nan)), 1) == 1
    # What has once come back without a refill is a container.
    has_container = np.logical_or.accumulate(follows_off & on & (values["refill"] == 0), axis=1)
    tare = np.where(np.isnan(values["tare"]) & has_container, np.inf, values["tare"])
    ran_out = is_last_draw(values["held"], busy_day, tare)
    begins = off & (~follows_off | (values["refill"] > 0))
    return np.asarray(off & (_carried_on(np.where(begins, ran_out, np.nan)) == 1))


def at_tare(values: dict[str, Floats]) -> Bools:
    """Mark the days that end with a container of known weight on the mat, and nothing in it."""
    on = values["weight"] > OFF_ERRORS * values["error"]
    return np.asarray(on & (values["weight"] <= values["tare"] + 2 * values["error"]))


def _carried_on(values: Floats) -> Floats:
    return pd.DataFrame(values).ffill(axis=1).to_numpy()
