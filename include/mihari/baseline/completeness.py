"""Tells a day that is half loaded from a day on which little happened.

One series without rows has stopped. Many that lose their rows on the same day are more likely not
loaded, so that day is unknown for them. If they have none the next day either, they have stopped.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.baseline.calendar import build_calendar
from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, divide, earlier
from mihari.core.panel import Panel

_WEEKS = 4
# Four weeks of knowing which series are due, and the four weeks that those rest on.
HISTORY_DAYS = 2 * 7 * _WEEKS
_MANY = 2
_MANY_SHARE = 0.2
# A day is cut short if the typical series and their sum have under this share of the day before,
# and the sum is below the week's median too, as it is not on the day after a spike.
_SHORT_SHARE = 0.75
_BELOW_THE_WEEK = 0.85
# A cut is even if the upper quartile of the shares is within this ratio of the lower.
_EVEN_RATIO = 1.5
# Where series always differ more, so may a cut, up to this power of their usual ratio. A day with
# less than this share left is then too costly to hold on such weak evidence.
_ERRATIC_POWER = 2
_OUTAGE_SHARE = 0.4
# A cut explains neither twice the usual spend of a series, nor a fall this many times deeper.
_APART_ABOVE = 2
_APART_BELOW = 4
# Fewer series can fall together by themselves, and twice as many can do so unevenly.
_LEAST_WITNESSES = 4
# A series that is due less than this share of the mean spends cents, and is not one of those.
_TRIFLING_SHARE = 0.05


@dataclass(frozen=True)
class Completeness:
    """Holds who reported and who was due to, as (series, days)."""

    reported: Bools
    # Reported on the last day that was loaded, and on this weekday in three weeks out of four.
    due: Bools

    @classmethod
    def from_panel(cls, panel: Panel, monitor: Monitor) -> "Completeness":
        reported = panel.reported
        loaded = panel.loaded
        came = sum(_shifted(reported, 7 * week) for week in range(1, _WEEKS + 1))
        weeks = sum(_shifted(loaded, 7 * week) for week in range(1, _WEEKS + 1))
        latest_loaded = np.maximum.accumulate(np.where(loaded, np.arange(len(loaded)), 0))
        lately = _shifted(reported[:, latest_loaded], 1) > 0
        ordinary = ~build_calendar(monitor, panel).special
        return cls(reported, lately & ordinary & (came >= np.maximum(0.75 * weeks, 1)))

    @property
    def absent(self) -> Bools:
        return self.due & ~self.reported

    @property
    def partial(self) -> Bools:
        """Mark the days with some rows on which many series are absent, far more than usual."""
        absent = self.absent.sum(axis=0)
        loaded = self.reported.any(axis=0)
        before = pd.Series(np.where(loaded, absent, np.nan)).shift()
        habit = before.rolling(7 * _WEEKS, min_periods=1).quantile(0.85).fillna(0).to_numpy()
        many = np.maximum(_MANY, 1 + _MANY_SHARE * self.due.sum(axis=0))
        return np.asarray(loaded & (absent >= many + 2 * habit))


def cut_short(spend: Floats, due: Bools) -> Floats:
    """Find the days on which nearly every series lacks a like share of its spend of the day before.

    `spend` is (series, days), and NaN where unknown. Return each day's share that is there, or NaN
    if it is not cut short. A real fall strikes series unevenly, and a second low day is an answer.
    """
    steps = divide(spend, earlier(spend, 1))
    # The typical series may fall on this weekday every week.
    weekly = _median(_median(_lagged(steps, range(7, 7 * _WEEKS + 1, 7))))
    wanted = earlier(spend, 1) * np.minimum(weekly, 1)
    shares = pd.DataFrame(np.where(due, divide(spend, wanted), np.nan))
    lower, typical, upper = shares.quantile([0.25, 0.5, 0.75]).to_numpy()
    spent, due_in_all, usual = (
        np.nansum(np.where(shares.notna(), x, 0), axis=0)
        for x in (spend, wanted, _median(_lagged(spend, range(1, 8))))
    )
    share = divide(spent, due_in_all)
    ratio = divide(upper, lower)
    usual_ratio = _median(_lagged(ratio, range(1, 7 * _WEEKS + 1)))
    even = ratio < _EVEN_RATIO
    telling = shares.notna() & (wanted * shares.count().to_numpy() >= _TRIFLING_SHARE * due_in_all)
    many = telling.sum().to_numpy() >= 2 * _LEAST_WITNESSES
    even |= many & (ratio < usual_ratio**_ERRATIC_POWER) & (share >= _OUTAGE_SHARE)
    short = (np.maximum(typical, share) < _SHORT_SHARE) & (spent < _BELOW_THE_WEEK * usual)
    return np.where(
        even & short & (upper < 1) & (shares.count() >= _LEAST_WITNESSES), share, np.nan
    )


def stands_apart(spend: Floats, shares: Floats) -> Bools:
    """Mark the cells that a cut of their day to `shares` cannot explain, as (series, days)."""
    lately = _lagged(spend, (1, 7))
    above = spend > _APART_ABOVE * np.fmax.reduce(lately)
    return np.asarray(above | (_APART_BELOW * spend < shares * np.fmin.reduce(lately)))


def _lagged(values: Floats, lags: Iterable[int]) -> Floats:
    return np.stack([earlier(values, lag) for lag in lags])


def _median(layers: Floats) -> Floats:
    """Take the median over the first axis, leaving out NaN."""
    count = (~np.isnan(layers)).sum(axis=0)
    middles = np.stack([(count - 1) // 2, count // 2])
    return np.asarray(np.take_along_axis(np.sort(layers, axis=0), middles, axis=0).mean(axis=0))


def filled_share(amounts: Floats, due: Bools) -> Floats:
    """Compare each day's typical series with its least amount on that weekday in recent weeks.

    A load that is half done cuts every series short, while a fault seldom does.
    """
    least = np.fmin.reduce(_lagged(amounts, range(7, 7 * _WEEKS + 1, 7)))
    return pd.DataFrame(np.where(due, divide(amounts, least), np.nan)).median().to_numpy(float)


def _shifted(cells: Bools, days: int) -> NDArray[np.int8]:
    shifted = np.zeros(cells.shape, np.int8)
    shifted[..., days:] = cells[..., : max(cells.shape[-1] - days, 0)]
    return shifted
