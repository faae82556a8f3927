"""The reduction of kinds whose raw rows are few enough to be measured as they are."""

from collections.abc import Iterable
from datetime import date

import pandas as pd
from pandas.api.types import union_categoricals

from mihari.config.monitor import Monitor


def first_day_needed(day: date) -> date:
    return day


def reduce(chunks: Iterable[pd.DataFrame], monitor: Monitor) -> pd.DataFrame:
    kept = ["time", "series", *monitor.layout.numbers, "set_aside"]
    parts = [rows.filter(kept) for rows in chunks]
    series = union_categoricals([pd.Categorical(rows.pop("series")) for rows in parts])
    joined = pd.concat(parts, ignore_index=True)
    joined.insert(1, "series", pd.Series(series))
    return joined
