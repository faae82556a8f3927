"""Works out each mat's days of cover, and whether it has to be ordered or has stopped moving.

A mat without a lead time or reorder point is set against its own habit. Two days of stock are no
news where that is when the refill always comes.
"""

from dataclasses import dataclass
from datetime import date
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.baseline.baselines import Baselines
from mihari.baseline.holds import HELD
from mihari.core.arrays import Bools, Floats, Ints, earlier
from mihari.core.rolling import trailing_means
from mihari.kinds.mats.emptying import emptied
from mihari.planning.forecast import Forecast, Smoothing, days_to_reach
from mihari.planning.refills import LEAST_REFILLS, Habits, learn_habits

# From the most pressing. An `unused` mat has been empty for as long as makes stock idle.
StockStatus = Literal["out", "order", "low", "idle", "ok", "unused", "unknown"]
LISTED: tuple[StockStatus, ...] = ("out", "order", "low", "idle")
# A summary cannot say that nothing needs ordering while a mat is not weighed.
SUMMARISED: tuple[StockStatus, ...] = (*LISTED, "unknown")
# Why a mat is to be ordered, or is low.
Shortage = Literal[
    "reorder_point", "lead_time", "before_refill", "overdue", "below_usual", "running_out"
]


@dataclass(frozen=True)
class StockParameters:
    # A rush fades within a week or two, but while a promotion runs its stock is really leaving.
    smoothing = Smoothing(halflife=2, persistence=0.85, follows_spikes=True, least_days=5)
    # Cover is counted this far. Beyond, it goes on at the mean of those days.
    counted_days = 56
    # A mat is low with fewer days of cover than these: if its refill is overdue or not yet due,
    # if it has no habit of being refilled in time, and if it is only lower than usual.
    far_days = 7
    near_days = 2
    last_day = 1
    # Cover must fall short of the wait for a scheduled refill by more than its own error.
    share_of_wait = 0.85
    # Lower than usual is below this share of the stock at which it is usually refilled.
    share_of_trough = 0.5
    # A rise is a refill from this share of a day's use.
    least_refill = 0.25
    # Use was surely due if so many of the portions in which it leaves were expected.
    sure_portions = 3
    # Stock is idle only after this many of its usual gaps between uses.
    idle_gaps = 3


PARAMETERS = StockParameters()
_USUAL_DAYS = 56


class Cover(NamedTuple):
    """A mat at the end of a day. Each field is a column of `mihari_stock`. Weights are grams."""

    series: str
    day: date
    name: str
    groups: str | None
    status: StockStatus
    reason: Shortage | None
    # Without `tare_known`, the stock includes any container, so it and its cover are upper bounds.
    stock: float | None
    tare_known: bool
    value: float | None
    # Expected on an average day of the coming week.
    daily_use: float | None
    cover_days: float | None
    last_used: date | None
    idle_days: int
    last_refill: date | None
    next_refill: date | None
    usual_refill: float | None
    # The stock at which it is usually refilled.
    usual_trough: float | None


def cover_stock(baselines: Baselines) -> pd.DataFrame:
    """Describe the stock of a batch's own mats on each day to be judged."""
    rows = np.flatnonzero(baselines.listed.any(axis=1))
    if not len(rows):
        return pd.DataFrame(columns=Cover._fields)
    mats = _Mats(baselines, rows)
    listed = baselines.listed[rows]
    return pd.DataFrame(
        {name: np.broadcast_to(x, listed.shape)[listed] for name, x in mats.columns().items()}
    )


class _Mats:
    """Holds some rows of a batch. Arrays are (mats, days to be judged), or one column wide."""

    def __init__(self, baselines: Baselines, rows: Ints) -> None:
        self._baselines = baselines
        self._rows = rows
        self._keys = baselines.panel.series[rows]
        self._settings = baselines.monitor.mats
        self._now = np.s_[:, baselines.start :]
        values = baselines.panel.values
        self._noise = 2 * values["error"][rows, :1]
        weight = _weights(baselines)[rows]
        self._habits = self._learn_habits(weight)

        given = values["tare"][rows, :1]
        tare = np.where(np.isnan(given), self._habits.tare, given)
        self._tare = np.nan_to_num(tare)
        self._stock = self._net(weight[self._now])
        self._stock_before = self._net(earlier(weight, 1)[self._now])
        self._tare_known = ~np.isnan(tare) | (self._stock == 0)
        self._daily_use, self._cover = self._forecast_cover()

    def columns(self) -> dict[str, NDArray[np.generic]]:
        """Give the columns of `Cover`."""
        habits = self._habits
        mats = [self._settings.mat(key) for key in self._keys]
        prices = np.array([[mat.price_per_g] for mat in mats], float)
        since_use, idle_days, is_idle = self._idleness()
        ordering = self._orders(np.array([[mat.reorder_point_g] for mat in mats], float))
        low = self._shortages()
        statuses: dict[StockStatus, Bools] = {
            "unknown": np.isnan(self._stock),
            "unused": (self._stock == 0) & ~(since_use < self._settings.idle_days),
            "out": self._stock == 0,
            "order": np.any(list(ordering.values()), axis=0),
            "low": np.any(list(low.values()), axis=0),
            "idle": is_idle,
        }
        status = np.select(list(statuses.values()), list(statuses), "ok").astype(object)
        reasons = ordering | low
        reason = np.select(list(reasons.values()), list(reasons), "").astype(object)
        groups = self._baselines.panel.attributes["groups"][self._rows]
        return {
            "series": self._keys[:, None],
            "day": self._baselines.periods.dates[self._baselines.start :],
            "name": np.array(
                [[mat.name or key] for key, mat in zip(self._keys, mats, strict=True)], object
            ),
            "groups": np.array([[text or None] for text in groups], object),
            "status": status,
            "reason": np.where(np.isin(status, ["order", "low"]), reason, np.array(None)),
            "stock": self._stock,
            "tare_known": self._tare_known,
            "value": self._stock * prices,
            "daily_use": self._daily_use,
            "cover_days": np.where(np.isinf(self._cover), np.nan, self._cover),
            "last_used": self._dates(-since_use),
            "idle_days": idle_days,
            "last_refill": self._dates(-habits.days_since_refill),
            "next_refill": self._dates(habits.due_in),
            "usual_refill": habits.usual_refill,
            "usual_trough": self._net(habits.usual_trough),
        }

    def _orders(self, reorder_points: Floats) -> dict[Shortage, Bools]:
        leads = np.array([[self._settings.lead_days_of(key)] for key in self._keys], float)
        return {
            "reorder_point": self._stock <= reorder_points,
            "lead_time": self._cover < leads + self._settings.safety_days,
        }

    def _shortages(self) -> dict[Shortage, Bools]:
        """Mark the mats that will not last until their usual refill, by each sign of that."""
        habits = self._habits
        usual = self._net(habits.usual_trough)
        in_time = (habits.refills >= LEAST_REFILLS) & (usual > 0)
        soon = self._cover < PARAMETERS.far_days
        # A refill is taken to come at the start of its day.
        wait = habits.due_in - 1
        unscheduled = np.isnan(wait)
        passed_over = self._stock_before < self._net(habits.lowest_trough)
        passed_over &= (habits.days_since_refill > 0) & (self._stock < self._stock_before)
        far_down = self._stock < PARAMETERS.share_of_trough * usual
        return {
            "before_refill": soon & (self._cover < PARAMETERS.share_of_wait * wait),
            "overdue": in_time & unscheduled & passed_over & soon & (far_down | ~self._tare_known),
            "below_usual": in_time & far_down & (self._cover < PARAMETERS.last_day) & (wait != 0),
            "running_out": ~in_time & (self._cover < PARAMETERS.near_days) & (wait != 0),
        }

    def _learn_habits(self, weight: Floats) -> Habits:
        baseline = self._baselines.named["use"]
        rows = self._rows
        use = baseline.signal.amount[rows]
        refill = self._baselines.panel.values["refill"][rows]
        least = PARAMETERS.least_refill * trailing_means(use, _USUAL_DAYS, 0)[1]
        was_due = (
            baseline.levels.level[rows] >= PARAMETERS.sure_portions * baseline.signal.unit[rows]
        )
        # A weekday on which it always rests is no stall.
        rests = (earlier(use, 7) == 0) & (earlier(use, 14) == 0)
        return learn_habits(
            weight=pd.DataFrame(weight).ffill(axis=1).to_numpy().copy("C"),
            refill=np.where(refill < least, 0.0, refill),
            stalled=(use == 0) & was_due & ~rests & ~baseline.special[rows],
            noise=self._noise[:, 0].copy(),
            start=self._baselines.start,
        )

    def _forecast_cover(self) -> tuple[Floats, Floats]:
        """Forecast each day's mean use in the week ahead, and the days that its stock lasts."""
        baselines = self._baselines
        forecast = Forecast.from_baseline(baselines.named["use"], self._rows, PARAMETERS.smoothing)
        daily_use, cover = np.empty((2, *self._stock.shape))
        for at, stock in enumerate(self._stock.T):
            ahead = forecast.ahead(baselines.start + at, PARAMETERS.counted_days)
            daily_use[:, at] = ahead[:, :7].mean(axis=1)
            days = days_to_reach(stock, ahead)
            mean = ahead.mean(axis=1)
            beyond = np.divide(stock, mean, out=days.copy(), where=mean > 0)
            cover[:, at] = np.where(np.isinf(days), beyond, days)
        return daily_use, cover

    def _idleness(self) -> tuple[Floats, Ints, Bools]:
        """Give the days since the last use, how many were measured, and where that is long."""
        use = self._baselines.named["use"].signal.amount[self._rows]
        # The last of the stock leaves unmeasured if it leaves the mat bare.
        weight = self._baselines.panel.values["weight"][self._rows]
        used = (use > 0) | (earlier(weight, 1) - weight > self._noise)
        periods = np.arange(use.shape[1], dtype=float)
        since_use = periods - np.fmax.accumulate(np.where(used, periods, np.nan), axis=1)
        still = np.cumsum(use == 0, axis=1)
        before = np.maximum.accumulate(np.where(used, still, 0), axis=1)
        idle_days = still - before
        usual_gap = before / np.maximum(np.cumsum(used, axis=1), 1)
        is_idle = idle_days >= np.maximum(
            self._settings.idle_days, PARAMETERS.idle_gaps * usual_gap
        )
        return since_use[self._now], idle_days[self._now], is_idle[self._now]

    def _net(self, weight: Floats) -> Floats:
        """Take the container off a weight. What is within the noise of a reading is nothing."""
        stock = weight - self._tare
        return np.where(stock <= self._noise, 0.0, stock)

    def _dates(self, offsets: Floats) -> NDArray[np.object_]:
        """Date some days from each day to be judged. NaN gives None."""
        days = self._baselines.periods.clock[self._baselines.start :].to_numpy().astype("M8[D]")
        return np.asarray((days + offsets.astype("m8[D]")).astype(object))


def _weights(baselines: Baselines) -> Floats:
    """Give the weight at each day's end. It is unknown while a container is off or data is held."""
    values = baselines.panel.values
    weight = np.where(np.isnan(values["off_since"]), values["weight"], np.nan)
    weight = np.where(emptied(baselines.panel), 0.0, weight)
    return np.where(values.get(HELD, 0) > 0, np.nan, weight)
