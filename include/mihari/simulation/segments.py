"""Splits simulated campaigns by ad group and device, and plants faults in single segments."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pandas as pd

from mihari.config.kinds import dimension_column
from mihari.simulation.ads import ALL_KINDS, Floats, Streams, plant_fault, streams_of, wander
from mihari.simulation.faults import Fault, Simulation, sized_faults

# Each value's share of the traffic, on a weekday and at the weekend.
SHARES = {
    "ad_group": {
        "Kitchen": (0.45, 0.45),
        "Garden": (0.2, 0.27),
        "Bedroom": (0.2, 0.18),
        "Office": (0.15, 0.1),
    },
    "device": {"Mobile": (0.58, 0.68), "Desktop": (0.34, 0.22), "Tablet": (0.08, 0.1)},
}
_LEAVES = pd.DataFrame(product(*SHARES.values()), columns=list(map(dimension_column, SHARES)))
_FIRST_WEEKEND_DAY = 5


@dataclass(frozen=True)
class SegmentFault(Fault):
    # A value of some of the dimensions. Without any, the fault is spread evenly.
    segment: Mapping[str, str] = field(default_factory=dict, hash=False)


def split_ads(whole: Simulation, faults: Sequence[SegmentFault] = (), seed: int = 0) -> Simulation:
    """Split each row among ad groups and devices, and then plant `faults`.

    Where none is planted, a campaign's day adds up to what it was.
    """
    sized = sized_faults(faults, set(whole.rows["series"]), ALL_KINDS)
    frames = []
    for name, days in whole.rows.groupby("series", sort=False):
        streams = streams_of(seed, f"{name}/segments")
        rows = _split(days, streams)
        for fault, given in zip(sized, faults, strict=True):
            if fault.series == name:
                hit = np.ones(len(rows), bool)
                for dimension, value in given.segment.items():
                    hit &= rows[dimension_column(dimension)].eq(value).to_numpy()
                rows.loc[hit] = plant_fault(fault, rows[hit], streams)
        frames.append(rows[rows["impressions"] > 0])
    return Simulation(pd.concat(frames, ignore_index=True), (*whole.faults, *sized))


def _split(days: pd.DataFrame, streams: Streams) -> pd.DataFrame:
    """Split one campaign. Each leaf has its own drifting traffic, CTR, CPC and conversion rate."""

    def own(quantity: str, apart: float, noise: float) -> Floats:
        """Draw each leaf's factor on a quantity, as (days, leaves)."""
        rng = streams(quantity)
        drift = np.transpose([wander(rng, len(days), 0.1, memory=0.97) for _ in _LEAVES.index])
        return np.exp(
            rng.normal(0, apart, len(_LEAVES)) + drift + rng.normal(0, noise, drift.shape)
        )

    def deal(column: str, weights: Floats) -> Floats:
        """Deal a column's amounts out at random, in whole units as far as they go."""
        amounts = days[column].to_numpy()
        units = np.ceil(amounts).astype(int)
        weights = weights + 1e-12
        dealt = streams(column).multinomial(units, weights / weights.sum(axis=1, keepdims=True))
        return np.asarray(dealt * (amounts / np.maximum(units, 1))[:, None])

    by_leaf = np.prod(list(product(*(shares.values() for shares in SHARES.values()))), axis=1)
    weekend = (days["time"].dt.day_of_week >= _FIRST_WEEKEND_DAY).to_numpy(int)
    impressions = deal("impressions", by_leaf.T[weekend] * own("reach", 0.2, 0.1))
    clicks = deal("clicks", impressions * own("ctr", 0.2, 0.06))
    conversions = deal("conversions", clicks * own("rate", 0.3, 0.1))
    numbers = {
        "impressions": impressions,
        "clicks": clicks,
        "cost": deal("cost", streams("prices").gamma(4 * clicks) * own("cpc", 0.2, 0.05)),
        "conversions": conversions,
        "conversion_value": deal("conversion_value", streams("orders").gamma(2 * conversions)),
    }
    keys = days[["time", "series"]].merge(_LEAVES, how="cross")
    return keys.assign(**{name: amounts.ravel() for name, amounts in numbers.items()})
