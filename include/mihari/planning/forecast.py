"""Extends a baseline to the days ahead.

A baseline's level is slow to accept a change, so that a fault stands out. A forecast has to
follow it sooner. So it starts halfway between the level and the rate of the last few days, and
each day ahead takes the season of its weekday.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from mihari.baseline.signal import Baseline
from mihari.core.arrays import Floats, Ints, divide, earlier
from mihari.core.rolling import trailing_quantile

_WEEK = 7
_RECENT_DAYS = 14
# A change is no spike once the median of so many latest days shows it.
_CONFIRMING_DAYS = 3
# A holiday or an event takes its weekday's season from one of so many weeks before.
_SEASON_WEEKS = 3


class Smoothing(NamedTuple):
    """Says how closely a forecast follows the latest days."""

    # In days, of their weights in the recent rate.
    halflife: float
    # The share of the recent rate's pull that is left one day further ahead.
    persistence: float
    # Whether a single busy day, or a planned event, counts as recent demand or is taken to be over.
    follows_spikes: bool
    # How many known days a series needs, if it has no level yet.
    least_days: int


@dataclass(frozen=True)
class Forecast:
    """Forecasts from the end of any day, by that day and earlier ones. Arrays: (series, days)."""

    level: Floats
    recent: Floats
    # The factor of each day's weekday.
    season: Floats
    persistence: float

    @classmethod
    def from_baseline(cls, baseline: Baseline, rows: Ints, smoothing: Smoothing) -> Self:
        """Build the forecast of some of a baseline's series."""
        amount = baseline.signal.amount[rows]
        exposure = baseline.signal.exposure[rows]
        scale = baseline.own_scale[rows]
        ordinary = np.where(baseline.special[rows], np.nan, divide(scale, exposure))
        season = ordinary
        for weeks in range(1, _SEASON_WEEKS + 1):
            season = _or_else(season, earlier(ordinary, _WEEK * weeks))
        season = np.nan_to_num(season, nan=1.0)
        if smoothing.follows_spikes:
            scale = np.minimum(scale, season * exposure)

        known = ~np.isnan(amount * scale)
        weights = 0.5 ** (np.arange(_RECENT_DAYS)[::-1] / smoothing.halflife)
        recent = divide(*(_filtered(np.where(known, x, 0), weights) for x in (amount, scale)))
        recent[_filtered(1.0 * known, np.ones(_RECENT_DAYS)) < smoothing.least_days] = np.nan
        level = _or_else(baseline.levels.level[rows], recent)
        recent = _or_else(recent, level)
        if not smoothing.follows_spikes:
            rates = divide(amount, scale)
            typical = trailing_quantile(np.pad(rates, ((0, 0), (0, 1))), 0.5, _CONFIRMING_DAYS, 1)
            recent = np.median([recent, level, _or_else(typical, level)], axis=0)
        return cls(level, recent, season, smoothing.persistence)

    @property
    def rate(self) -> Floats:
        """The amount of an average weekday that each forecast starts from."""
        return (self.level + self.recent) / 2

    def ahead(self, period: int, days: int) -> Floats:
        """Forecast the amounts of the days after a period, as (series, days)."""
        steps = np.arange(days)
        level = self.level[:, period, None]
        pull = (self.recent[:, period, None] - level) / 2 * self.persistence**steps
        return np.asarray((level + pull) * self.season[:, period - _WEEK + 1 + steps % _WEEK])


def days_to_reach(amounts: Floats, daily: Floats) -> Floats:
    """Count the days in which `daily`, as (series, days), adds up to each amount.

    A part of a day counts as such. It is infinite where the days do not suffice.

    >>> days_to_reach(np.array([5.0, 0.0, 9.0]), np.array([[2.0, 0.0, 6.0]] * 3))
    array([2.5, 0. , inf])
    """
    running = np.cumsum(daily, axis=1)
    left = amounts[:, None] - (running - daily)
    shares = np.where(daily > 0, np.clip(divide(left, daily), 0, 1), left > 0)
    days = np.where(amounts > running[:, -1], np.inf, shares.sum(axis=1))
    return np.where(np.isnan(amounts + running[:, -1]), np.nan, days)


def _filtered(values: Floats, weights: Floats) -> Floats:
    """Sum the window that ends with each period. The last weight is the period's own."""
    padded = np.pad(values, ((0, 0), (len(weights) - 1, 0)))
    return np.asarray(np.einsum("stw,w->st", sliding_window_view(padded, len(weights), 1), weights))


def _or_else(values: Floats, others: Floats) -> Floats:
    return np.where(np.isnan(values), others, values)
