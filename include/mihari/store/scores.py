"""Store all detectors' scores of a series and period in one row.

A row for each detector would repeat the key, which is most of it, some twenty times. Each of a
monitor's detectors has a numbered slot instead, and the view `mihari_scores` unpacks the slots.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from sqlalchemy import Connection, select

from mihari.core.days import DayRange
from mihari.store.schema import SCORE_SLOTS, detector_slots, packed_scores
from mihari.store.upserts import sync_rows


def replace_scores(
    connection: Connection, monitor: str, days: DayRange, frames: Iterable[pd.DataFrame]
) -> None:
    """Replace the scores of `days`. Hold the lock of the monitor's scores.

    Beside its keys, a frame has the columns "FAMILY DETECTOR score" and "FAMILY DETECTOR flag" for
    each detector. A score of NaN is none.
    """
    packed = (_pack(connection, monitor, frame) for frame in frames)
    sync_rows(connection, packed_scores, monitor, days, packed)


def _pack(connection: Connection, monitor: str, frame: pd.DataFrame) -> pd.DataFrame:
    names = [str(name).removesuffix(" score") for name in frame.filter(regex=" score$")]
    scores = np.full((SCORE_SLOTS, len(frame)), np.nan)
    flags = np.zeros(len(frame), np.int64)
    for name, slot in _assign_slots(connection, monitor, names).items():
        scores[slot] = frame[f"{name} score"]
        flags |= (frame[f"{name} flag"].to_numpy(bool) & ~np.isnan(scores[slot])) << slot
    columns = {f"score_{slot}": values for slot, values in enumerate(scores)}
    packed: pd.DataFrame = frame[["series", "time", "day"]].assign(flags=flags, **columns)
    return packed.take(np.flatnonzero(~np.isnan(scores).all(axis=0)))


def _assign_slots(connection: Connection, monitor: str, names: list[str]) -> dict[str, int]:
    """Return the slot of each "FAMILY DETECTOR", giving the next free ones to new ones."""
    rows = connection.execute(select(detector_slots).filter_by(monitor=monitor))
    slots = {f"{row.family} {row.detector}": row.slot for row in rows}
    for name in (name for name in names if name not in slots):
        family, detector = name.split()
        slots[name] = len(slots)
        row = {"monitor": monitor, "slot": slots[name], "family": family, "detector": detector}
        connection.execute(detector_slots.insert(), row)
    return {name: slots[name] for name in names}
