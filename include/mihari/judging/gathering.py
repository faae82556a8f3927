"""The part of a verdict that depends on all series: whether it leads, and its shared cause."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from mihari.arrays import Bools
from mihari.config.monitor import Monitor
from mihari.judging.causes import causes
from mihari.judging.sensitivity import discoveries
from mihari.judging.verdicts import NOTES


def gathered(monitor: Monitor, drafts: Iterable[pd.DataFrame]) -> pd.DataFrame:
    """The verdicts of a block, from the drafts of all its batches."""
    draft = pd.concat(drafts).sort_values("series", kind="stable", ignore_index=True)
    passed = (draft["score"] > draft["threshold"]) & _discoveries(draft, monitor)
    verdicts = draft.assign(leads=draft["leads"] | passed, cause=causes(monitor, draft))
    return verdicts.drop(columns=list(NOTES))


def _discoveries(draft: pd.DataFrame, monitor: Monitor) -> Bools:
    passed = np.zeros(len(draft), bool)
    sure, steps = (draft[[name]].to_numpy(float) for name in ("certainty", "steps"))
    for at in draft.groupby("time").indices.values():
        passed[at] = discoveries(sure[at], steps[at], monitor.false_discovery_rate)[:, 0]
    return passed
