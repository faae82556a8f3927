"""The public data of the accuracy benchmark, as raw rows. Each is found anywhere in a folder."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from mihari.config.kinds import KindName, layout_of
from mihari.config.source import Reading
from mihari.sources.rows import read_file

ADS = "google_ads_campaign_stats.csv"
BAKERY = "bakery_data.csv"
RESTAURANT = "yaz_data.csv"

# Each sells three products.
_STORES = 8
_PORTION_G = 60
_BOX_G = 800
_ERROR_G = 5
# The hours at which a mat is read, and the share of a day's demand since the reading before.
_HOURS = np.array([5, 7, 10, 13, 16, 19, 23])
_SHARES = np.array([0, 0, 0.3, 0.3, 0.2, 0.15, 0.05])
_LIFTED = 0.01


class Data(NamedTuple):
    name: str
    kind: KindName
    rows: pd.DataFrame


def public_data(folder: Path) -> Iterator[Data]:
    if file := next(folder.rglob(ADS), None):
        rows = read_file(file, layout_of("ads"), ZoneInfo("UTC"), Reading())
        # Revenue is often zero, which would drown the peers' other metrics.
        yield Data("Ads", "ads", rows.drop(columns="conversion_value"))
    if file := next(folder.rglob(BAKERY), None):
        sales = _with_demand(file)
        sales = sales[sales["store"].isin(np.unique(sales["store"])[:_STORES])]
        sales["item"] = sales["store"].astype(str) + "/" + sales["product"].astype(str)
        yield Data("Bakery", "mats", on_mats(sales.pivot_table("demand", "date", "item")))
    if file := next(folder.rglob(RESTAURANT), None):
        days = pd.DatetimeIndex(pd.read_csv(file)["date"])
        yield Data("Restaurant", "mats", on_mats(_demand(file).set_axis(days)))


def on_mats(demand: pd.DataFrame) -> pd.DataFrame:
    """Simulated readings for a table of days by items.

    A box is filled between the first two readings of a day. Now and then it is off the mat.
    """
    random = np.random.default_rng(0)
    frames = []
    for item in demand:
        sold = demand[item].dropna().clip(lower=0)
        taken = _PORTION_G * random.multinomial(sold.round().astype(int), _SHARES).cumsum(axis=1)
        weights = _BOX_G + taken.max() - taken
        weights[:, 0] = np.roll(weights[:, -1], 1)
        weights[(random.random(weights.shape) < _LIFTED) & (_SHARES > 0.1)] = 0
        weights += random.integers(-_ERROR_G, _ERROR_G + 1, weights.shape)
        times = sold.index.to_numpy()[:, None] + _HOURS.astype("timedelta64[h]")
        columns = {"time": pd.to_datetime(times.ravel(), utc=True), "series": item}
        frames.append(pd.DataFrame(columns | {"weight_g": weights.ravel().astype(float)}))
    return pd.concat(frames, ignore_index=True)


def _with_demand(file: Path) -> pd.DataFrame:
    return pd.read_csv(file, parse_dates=["date"]).join(_demand(file))


def _demand(file: Path) -> pd.DataFrame:
    return pd.read_csv(file.with_name(file.name.replace("_data", "_target")))
