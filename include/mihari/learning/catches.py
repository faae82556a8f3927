"""Which drilled faults were caught, and how soon."""

from typing import Any

import numpy as np
import pandas as pd

from mihari.arrays import Bools, Floats, Ints


def catches(faults: pd.DataFrame, planted: Ints, period: Ints, flags: Bools) -> Floats:
    """For each fault, the periods from its start to its first flag: infinite if it has none.

    The other arguments have one entry for each cell: its fault or -1, its period, and its flag.
    """
    first = np.full(len(faults), np.inf)
    hits = flags & (planted >= 0)
    np.minimum.at(first, planted[hits], period[hits])
    return np.asarray(first - faults["first"].to_numpy())


def summary(faults: pd.DataFrame, delays: Floats) -> dict[str, Any]:
    def counts(own: Floats) -> dict[str, Any]:
        caught = own[np.isfinite(own)]
        delay = float(caught.mean()) if len(caught) else None
        return {"faults": len(own), "caught": len(caught), "delay": delay}

    kinds = faults["kind"].to_numpy()
    return counts(delays) | {"by_kind": {k: counts(delays[kinds == k]) for k in np.unique(kinds)}}
