"""Write a Parquet file of any number of simulated campaigns.

Simulating takes milliseconds for each campaign, so only a thousand are simulated. The others are
random parts of those: each keeps its own share of the impressions, clicks and conversions.
"""

from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from mihari.core.days import DayRange
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import RandomFaults

# Halfway through a block, so that it has an average length of history.
LAST = date(2026, 3, 1)
_SIMULATED = 1000
# Half of the conversions that are outstanding arrive in this many days.
_HALF_LIFE = 1.5


def write_campaigns(
    path: Path, campaigns: int, days: int, last: date = LAST, extracted: date | None = None
) -> Path:
    """Write `days` days up to `last`, whole or as they stood on the morning of `extracted`."""
    rows = _simulated(DayRange(last - timedelta(days - 1), last), min(campaigns, _SIMULATED))
    place = pd.factorize(rows["campaign"])[0]
    dated = {"date": "date32[pyarrow]"}
    schema = pa.Schema.from_pandas(rows.head().astype(dated)).remove_metadata()
    with pq.ParquetWriter(path, schema) as file:
        for account, first in enumerate(range(0, campaigns, _SIMULATED)):
            part = _thinned(rows, place, account)[place < campaigns - first]
            if extracted:
                part = _arrived(part, extracted, account)
            file.write_table(pa.Table.from_pandas(part.astype(dated), schema, preserve_index=False))
    return path


@cache
def _simulated(days: DayRange, campaigns: int) -> pd.DataFrame:
    rows = simulate_ads(days, campaigns, faults=RandomFaults()).rows
    return rows.rename(columns={"time": "date", "series": "campaign"})


def _thinned(rows: pd.DataFrame, place: np.ndarray, account: int) -> pd.DataFrame:
    rng = np.random.default_rng(account)
    share = rng.uniform(0.4, 1, _SIMULATED)[place]
    converted = np.minimum(rows["conversions"].round(), rows["clicks"])
    parts = converted, rows["clicks"] - converted, rows["impressions"] - rows["clicks"]
    conversions, unconverted, unclicked = (rng.binomial(x.astype(int), share) for x in parts)
    clicks = conversions + unconverted
    names = pd.Index(rows["campaign"].unique())
    return rows.assign(
        campaign=(f"Account {account + 1} / " + names)[place],
        impressions=(clicks + unclicked).astype(float),
        clicks=clicks.astype(float),
        cost=(rows["cost"] * clicks / rows["clicks"].clip(lower=1)).round(),
        conversions=conversions.astype(float),
        conversion_value=(rows["conversion_value"] * conversions / converted.clip(lower=1)).round(),
    )


def _arrived(rows: pd.DataFrame, extracted: date, account: int) -> pd.DataFrame:
    """Keep the conversions that have arrived. Each has the same wait in every extract."""
    ages = (pd.Timestamp(extracted) - rows["date"]).dt.days.to_numpy()
    whole = rows["conversions"].to_numpy(int)
    row_of = np.repeat(np.arange(len(rows)), whole)
    waits = np.random.default_rng([account, 1]).exponential(_HALF_LIFE / np.log(2), len(row_of))
    arrived = np.bincount(row_of, waits < ages[row_of], len(rows))
    revenue = (rows["conversion_value"] * arrived / np.maximum(whole, 1)).round()
    return rows.assign(conversions=arrived, conversion_value=revenue)[ages > 0]
