"""Simulates ad campaigns: impressions, clicks, cost, conversions and revenue by day."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.core.days import DayRange
from mihari.simulation.faults import (
    Fault,
    FaultKind,
    Faults,
    RandomFaults,
    Simulation,
    draw_faults,
    numbered,
    sized_faults,
)

Floats = NDArray[np.float64]
# One generator for each named quantity, so that no draw depends on how many others were made.
Streams = Callable[[str], np.random.Generator]

FAULT_KINDS = {
    "tracking_break": FaultKind(0, 1, 4),
    "overspend": FaultKind(3, 1, 3),
    "cpc_spike": FaultKind(2.5, 1, 3),
    "delivery_drop": FaultKind(0.15, 1, 4),
    "click_flood": FaultKind(4, 1, 2),
}
# The added ones are planted only when asked for by name, never at random.
ALL_KINDS = FAULT_KINDS | {
    "conversion_drop": FaultKind(0.3, 1, 4),
    "value_lost": FaultKind(0, 1, 4),
}
_TOUCHES = {
    "value_lost": ("conversion_value",),
    "tracking_break": ("conversions",),
    "conversion_drop": ("conversions",),
    "overspend": ("impressions", "clicks", "cost", "conversions"),
    "cpc_spike": ("cost",),
    "delivery_drop": ("impressions", "clicks", "cost", "conversions"),
    "click_flood": ("clicks", "cost"),
}

_ORDER_VALUE = 4000
# Traffic from Monday to Sunday.
_OFFICE = (1.15, 1.2, 1.2, 1.15, 1.05, 0.55, 0.6)
_HOME = (0.95, 0.9, 0.9, 0.9, 0.95, 1.15, 1.25)


@dataclass(frozen=True)
class _Campaign:
    conversions: float
    conversion_rate: float
    ctr: float
    cpc: float
    week: tuple[float, ...]
    # Data-driven attribution shares one conversion between campaigns.
    fractional: bool = False
    starts_after: int = 0


_CAMPAIGNS = {
    "Brand search": _Campaign(25, 0.06, 0.12, 38, _HOME),
    "Shopping feed": _Campaign(50, 0.025, 0.012, 21, _HOME, fractional=True),
    "Generic search": _Campaign(12, 0.03, 0.045, 29, _OFFICE),
    "Retargeting": _Campaign(8, 0.02, 0.007, 17, _HOME),
    "App installs": _Campaign(18, 0.04, 0.015, 26, _HOME),
    "Competitor terms": _Campaign(2, 0.02, 0.025, 64, _OFFICE),
    "Display prospecting": _Campaign(1.2, 0.004, 0.003, 9, _HOME, fractional=True),
    "Lookalike audiences": _Campaign(4, 0.015, 0.011, 19, _HOME),
    "Wholesale leads": _Campaign(0.6, 0.025, 0.035, 95, _OFFICE),
    "Video awareness": _Campaign(0.3, 0.003, 0.002, 14, _HOME),
    "Gift sets": _Campaign(3, 0.03, 0.04, 31, _HOME, starts_after=35),
    "Store visits": _Campaign(1.5, 0.02, 0.02, 24, _OFFICE, starts_after=70),
}


def simulate_ads(
    days: DayRange, campaigns: int = 12, seed: int = 0, faults: Faults = ()
) -> Simulation:
    """Simulate raw ads rows, with cost and revenue in yen.

    Planting a fault changes only its own series and days, and a longer range with the same
    first day extends a shorter one. As on Google Ads, a row of zeros is left out.
    """
    names = [numbered(list(_CAMPAIGNS), index) for index in range(campaigns)]
    given = [] if isinstance(faults, RandomFaults) else sized_faults(faults, names, ALL_KINDS)
    market = np.exp(wander(streams_of(seed, "")("market"), len(days), sigma=0.08, memory=0.7))
    frames = []
    planted = []
    for index, name in enumerate(names):
        campaign = list(_CAMPAIGNS.values())[index % len(_CAMPAIGNS)]
        streams = streams_of(seed, name)
        rows = _ordinary_days(campaign, days, market, streams).iloc[campaign.starts_after :]
        own = [fault for fault in given if fault.series == name]
        if isinstance(faults, RandomFaults):
            life = DayRange(days.first + timedelta(days=campaign.starts_after), days.last)
            own = draw_faults(streams("faults"), name, life, FAULT_KINDS, faults)
        for fault in own:
            rows = plant_fault(fault, rows, streams)
        frames.append(rows[rows["impressions"] > 0].assign(series=name))
        planted += own
    columns = ["time", "series", "impressions", "clicks", "cost", "conversions", "conversion_value"]
    return Simulation(pd.concat(frames, ignore_index=True)[columns], tuple(planted))


def as_of(rows: pd.DataFrame, extracted: date, half_life: float = 1.5) -> pd.DataFrame:
    """Show simulated rows as the platform would on the morning of `extracted`.

    A conversion is credited to the day of its click, but half of those outstanding arrive in
    each `half_life` days. One that has arrived is there, with its revenue, on every later date.
    """
    frames: list[pd.DataFrame] = []
    for name, days in rows.groupby("series", sort=False):
        whole = np.ceil(days["conversions"].to_numpy()).astype(int)
        day_of = np.repeat(np.arange(len(days)), whole)
        waits = streams_of(0, str(name))("lag").exponential(half_life / np.log(2), len(day_of))
        ages = (pd.Timestamp(extracted) - days["time"]).dt.days.to_numpy()
        share = np.bincount(day_of, waits < ages[day_of], len(days)) / np.maximum(whole, 1)
        late = days.filter(["conversions", "conversion_value"]).mul(share, axis=0).round(2)
        frames.append(days.assign(**{str(column): x for column, x in late.items()})[ages > 0])
    return pd.concat(frames, ignore_index=True)


def streams_of(seed: int, name: str) -> Streams:
    """Return the generators of one series."""
    return lambda quantity: np.random.default_rng([seed, *f"{name}/{quantity}".encode()])


def wander(rng: np.random.Generator, length: int, sigma: float, memory: float) -> Floats:
    """Draw a first-order autoregression whose standard deviation is `sigma`."""
    path = rng.normal(0, sigma, length)
    for day in range(1, length):
        path[day] = memory * path[day - 1] + np.sqrt(1 - memory**2) * path[day]
    return path


def _ordinary_days(
    campaign: _Campaign, days: DayRange, market: Floats, streams: Streams
) -> pd.DataFrame:
    def around(usual: float, quantity: str, drift: float, noise: float) -> Floats:
        slow = wander(streams(f"{quantity} drift"), len(days), drift, memory=0.985)
        return usual * np.exp(slow + streams(f"{quantity} noise").normal(0, noise, len(days)))

    time = pd.date_range(days.first, days.last)
    usual_reach = campaign.conversions / campaign.conversion_rate / campaign.ctr
    weekday = np.take(campaign.week, time.day_of_week)
    reach = around(usual_reach, "reach", 0.18, 0.1) * weekday * market
    impressions = streams("impressions").poisson(reach)
    clicks = streams("clicks").binomial(impressions, around(campaign.ctr, "ctr", 0.07, 0.06))
    rate = around(campaign.conversion_rate, "rate", 0.08, 0.1)
    conversions = streams("conversions").binomial(clicks, rate).astype(float)
    if campaign.fractional:
        conversions = (conversions * streams("credit").uniform(0.88, 1.12, len(days))).round(2)
    # Each click has its own auction price, so the mean of few clicks varies more.
    prices = streams("prices").gamma(4 * clicks, 1 / 4)
    cost = (prices * around(campaign.cpc, "cpc", 0.08, 0.05)).round()
    orders = streams("orders").gamma(2 * conversions, 1 / 2)
    revenue = (orders * around(_ORDER_VALUE, "order value", 0.05, 0.03)).round()
    numbers = {"impressions": impressions, "clicks": clicks, "cost": cost}
    outcomes = {"conversions": conversions, "conversion_value": revenue}
    return pd.DataFrame(numbers | outcomes, dtype=float).assign(time=time)


def plant_fault(fault: Fault, rows: pd.DataFrame, streams: Streams) -> pd.DataFrame:
    """Scale what a fault touches, in the rows of its days."""
    rows = rows.copy()
    hit = rows["time"].between(pd.Timestamp(fault.first), pd.Timestamp(fault.last))
    # Rounding at random keeps counts whole without biasing the small ones.
    rounding = streams(f"{fault.kind} {fault.first}").random(hit.sum())
    before = rows.loc[hit, "conversions"]
    for column in _TOUCHES[fault.kind]:
        scaled = rows.loc[hit, column].to_numpy() * fault.size
        rows.loc[hit, column] = np.floor(scaled + rounding)
    kept = (rows.loc[hit, "conversions"] / before).fillna(0)
    rows.loc[hit, "conversion_value"] = (rows.loc[hit, "conversion_value"] * kept).round()
    rows["clicks"] = rows["clicks"].clip(upper=rows["impressions"])
    return rows
