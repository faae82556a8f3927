"""Estimates conversion lag: how complete a day's conversions are at each age.

Platforms credit a conversion to the day of its click, so recent days keep growing. Two successive
extracts show that growth at every age at once. Chaining it from the oldest age to the youngest,
as insurers do with late claims, gives the share that has arrived. Until there are such extracts,
a shortfall that the whole account shows on its latest days is taken for lag, within usual limits.
"""

from dataclasses import dataclass, replace
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd

from mihari.core.arrays import Bools, Floats, Ints, divide
from mihari.core.panel import Panel

# A day this old is taken to be complete.
MATURE_DAYS = 28
# Only the series with most conversions are recorded. The others follow the account.
_MOST_SERIES = 500
_LEAST_CONVERSIONS = 30
_LEAST_COMPLETE = 0.05
# The account's lag weighs as much as this many of a series' own late conversions.
_PRIOR_CONVERSIONS = 20.0
_POWERS = np.linspace(0, 3, 61)
# Before a lag is measured, at least this share is taken to have arrived, from the age of a day on.
_SLOWEST_USUAL = 1 - 0.6 * 0.75 ** np.arange(10)
# Lag leaves a series some of its conversions, if even the slowest would leave this many.
_NEVER_ALL_LATE = 3.0


@dataclass(frozen=True)
class Lag:
    # The account's share of conversions that has arrived, from the age of one day on.
    complete: Floats
    # A series' own share is the account's to this power.
    slowness: dict[str, float]

    def allowed_for(self, panel: Panel, extracted: date, value: str = "complete") -> Panel:
        """Add to the panel the share that has arrived, for its history and its latest days."""
        ages = np.array([(extracted - day).days for day in panel.periods.dates])
        shares = self.complete[np.clip(ages, 1, MATURE_DAYS) - 1]
        powers = np.array([self.slowness.get(name, 1.0) for name in panel.series])
        complete = np.maximum(shares ** powers[:, None], _LEAST_COMPLETE)
        return replace(panel, values={**panel.values, value: complete})


def take_snapshot(rows: pd.DataFrame, extracted: date) -> pd.DataFrame:
    """Record what an extract saw of days not yet mature: series, age, clicks, conversions."""
    today = pd.Timestamp(extracted)
    young = rows[rows["time"] >= today - pd.Timedelta(days=MATURE_DAYS)]
    aged = young.assign(age=(today - young["time"]).dt.days)
    outcomes = [name for name in ("conversions", "conversion_value") if name in rows]
    recent = aged[aged["age"] >= 1].dropna(subset=outcomes, how="all")
    columns = ["clicks", *outcomes]
    days = recent.groupby(["series", "age"], as_index=False, observed=True)[columns].sum()
    largest = days.groupby("series", observed=True)[outcomes].sum()
    largest = largest.nlargest(_MOST_SERIES, outcomes)
    return days[days["series"].isin(largest.index)]


def learn_lag(snapshots: dict[date, pd.DataFrame]) -> Lag | None:
    """Estimate the lag, or return None while the extracts hold too few conversions to tell."""
    series = pd.Index(sorted({name for seen in snapshots.values() for name in seen["series"]}))
    grids = {day: _grid(snapshots[day], series) for day in sorted(snapshots)}
    pairs = [(old, new) for old, new in pairwise(grids) if (new - old).days < MATURE_DAYS / 2]
    if not pairs:
        return None
    gaps = np.array([(new - old).days for old, new in pairs])
    # Each is pairs by series by age in the older extract.
    before, after = np.stack(
        [_compared(grids[old], grids[new], (new - old).days) for old, new in pairs], axis=1
    )
    if after[:, :, 0].sum() < _LEAST_CONVERSIONS:
        return None
    complete = np.ones(MATURE_DAYS)
    for age in reversed(range(MATURE_DAYS - 1)):
        reached = complete[np.minimum(age + gaps, MATURE_DAYS - 1)][:, None]
        seen = before[:, :, age]
        final = after[:, :, age] / reached
        typical = _typical(seen, final)
        seen[~typical] = final[~typical] = after[~typical, age] = 0
        share = seen.sum() / final.sum() if final.any() else 1.0
        complete[age] = np.clip(share, _LEAST_COMPLETE, complete[age + 1])
    slowness = _slowness(before, after, gaps, complete)
    return Lag(complete, dict(zip(series, slowness.tolist(), strict=True)))


def assume_lag(snapshot: pd.DataFrame) -> Lag:
    """Guess the lag from one extract, by how far its latest days fall short of its older ones.

    The account's shortfall is allowed to every series, so one that falls alone still stands out.
    """
    clicks, conversions = _grid(snapshot, pd.Index(snapshot["series"].unique()))
    young = len(_SLOWEST_USUAL)
    settled = [np.nansum(x[:, young:], axis=1, keepdims=True) for x in (conversions, clicks)]
    due = clicks[:, :young] * divide(*settled)
    seen = conversions[:, :young]
    broken = (seen == 0) & (due * _SLOWEST_USUAL >= _NEVER_ALL_LATE)
    counted = (due > 0) & (seen >= 0) & ~broken
    shares = divide(seen.sum(axis=0, where=counted), due.sum(axis=0, where=counted))
    complete = np.ones(MATURE_DAYS)
    complete[:young] = np.clip(np.nan_to_num(shares, nan=1.0), _SLOWEST_USUAL, 1)
    return Lag(np.minimum.accumulate(complete[::-1])[::-1], {})


def learn_value_lag(snapshots: dict[date, pd.DataFrame]) -> Lag | None:
    """Measure the lag of revenue, which differs from that of conversions if large orders are slow.

    Revenue is counted in orders of average size. Without conversions, a click in 50 makes one.
    """
    known = {day: seen for day, seen in snapshots.items() if "conversion_value" in seen}
    sums = sum(
        (seen[["clicks", "conversions", "conversion_value"]].sum() for seen in known.values()),
        pd.Series(0.0, ["clicks", "conversions", "conversion_value"]),
    )
    orders = sums["conversions"] or sums["clicks"] / 50
    if not (sums["conversion_value"] > 0 and orders > 0):
        return None
    size = sums["conversion_value"] / orders
    return learn_lag(
        {
            day: seen.assign(conversions=seen["conversion_value"] / size)
            for day, seen in known.items()
        }
    )


def _grid(seen: pd.DataFrame, series: pd.Index) -> Floats:
    """Lay out clicks and conversions as (2, series, ages)."""
    grid = np.full((2, len(series), MATURE_DAYS), np.nan)
    cells = series.get_indexer(pd.Index(seen["series"])), seen["age"].to_numpy(int) - 1
    grid[0][cells] = seen["clicks"]
    grid[1][cells] = seen["conversions"]
    return grid


def _compared(old: Floats, new: Floats, gap: int) -> Floats:
    """Pair each day's conversions in two extracts, with zeros where more than lag came between."""
    later = np.full(new.shape, np.nan)
    later[:, :, :-gap] = new[:, :, gap:]
    # Clicks do not arrive late. If they changed, the day was half loaded or in one extract only.
    same = np.abs(later[0] - old[0]) <= 0.1 * old[0] + 1
    both = np.where(same, np.fmax([old[1], later[1]], 0), 0)
    settled = both[:, :, MATURE_DAYS // 2 :].sum(axis=2)
    both[:, _restated(*settled)] = 0
    settled = both[:, :, MATURE_DAYS // 2 :].sum(axis=(1, 2))
    return np.asarray(both * ~_restated(*settled))


def _restated(before: Floats, after: Floats) -> Bools:
    """Mark old days that changed, as they do only if conversions were redefined or reimported."""
    return np.asarray(np.abs(after - before) > 0.1 * before + 2)


def _typical(seen: Floats, final: Floats) -> Bools:
    """Leave out the series, and the whole extracts, that grew quite unlike the median extract."""
    shares = divide(seen.sum(axis=1), final.sum(axis=1))
    if np.isnan(shares).all():
        return np.zeros(seen.shape, bool)
    share = min(float(np.nanmedian(shares)), 1.0)

    def near(seen: Floats, final: Floats, slack: float) -> Bools:
        variance = 1 + final * share * (1 - share) + (slack * final) ** 2
        return np.asarray((seen - share * final) ** 2 <= 9 * variance)

    # Series differ in their lag far more than one extract differs from the next.
    cells = near(seen, final, 0.02 + 0.4 * share * (1 - share))
    return cells & near(seen.sum(axis=1), final.sum(axis=1), 0.02 + 0.1 * (1 - share))[:, None]


def _slowness(before: Floats, after: Floats, gaps: Ints, complete: Floats) -> Floats:
    """Find, for each series, the power that accounts for as many late conversions as it had."""
    reached = complete[np.minimum(np.arange(MATURE_DAYS) + gaps[:, None], MATURE_DAYS - 1)]
    late_share = 1 - (complete / reached)[:, :, None] ** _POWERS
    due = np.einsum("psa,pak->sk", after, late_share) + _PRIOR_CONVERSIONS * _POWERS
    late = (after - before).sum(axis=(0, 2)) + _PRIOR_CONVERSIONS
    return np.asarray(_POWERS[np.abs(due - late[:, None]).argmin(axis=1)])
