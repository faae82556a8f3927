"""Finds the boxes that were off their mats at the end of a day, and have been put back since."""

from collections.abc import Callable, Iterable

import pandas as pd

from mihari.config.monitor import Monitor
from mihari.kinds.mats.changes import OFF_ERRORS
from mihari.kinds.spec import Overtaken


def boxes_put_back(
    rows: pd.DataFrame, read_later: Callable[[], Iterable[pd.DataFrame]], monitor: Monitor
) -> list[Overtaken]:
    """List the `removed` alerts among some reduced rows whose box has been seen on again.

    `read_later` gives the raw readings after those rows. It is called only if a box is still off.
    """
    rows = rows.astype({"series": str})
    lifted_at = pd.to_datetime(rows["off_since"], unit="s", utc=True)
    lifted = rows["held"].notna() & (lifted_at >= rows["time"])
    was_on = lifted | (rows["weight"].notna() & lifted_at.isna())
    last_on = rows["time"].where(was_on).groupby(rows["series"], observed=True).transform("max")
    back = lifted & (last_on > rows["time"])
    if still_off := set(rows.loc[lifted & ~back, "series"]):
        back |= lifted & rows["series"].isin(_seen_on(still_off, read_later(), monitor))
    days = rows.loc[back, "time"].dt.tz_convert(monitor.timezone).dt.date
    return [
        Overtaken(mat, day, "removed")
        for mat, day in zip(rows.loc[back, "series"], days, strict=True)
    ]


def _seen_on(mats: set[str], chunks: Iterable[pd.DataFrame], monitor: Monitor) -> set[str]:
    return {
        str(mat)
        for chunk in chunks
        if not chunk.empty
        for mat, weight in chunk.groupby("series", observed=True)["weight_g"].max().items()
        if mat in mats and weight > OFF_ERRORS * monitor.mats.error_of(str(mat))
    }
