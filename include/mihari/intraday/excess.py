"""Tests whether one mat's drops are more than its time of day allows.

At each drop, the use of the last 1, 2, 4 and 8 hours and of the whole day so far is weighed. It is
an excess if it passes three tests:

1. It is improbable, by the daily run's own measure of a count against its baseline.
2. It is over twice what was expected, which a busy day is not.
3. It is well over the most that the mat ordinarily gives in that many hours, at whatever time.
   So the morning's flour, fetched at noon instead, is no theft. Out of hours, less is enough.

Times are hours since the day's midnight.
"""

from typing import NamedTuple

import numpy as np

from mihari.baseline.noise import deviation
from mihari.core.arrays import Floats
from mihari.core.kernels import kernel

# A drop may have come about since a reading of this many days before.
DAYS_BACK = 2
_WINDOWS = (1.0, 2.0, 4.0, 8.0, 25.0)
_BUSY = 2.0
_OVER_BUSIEST = 1.5
_OVER_BUSIEST_OUT_OF_HOURS = 0.5


class DayForecast(NamedTuple):
    """Holds one mat's baseline for one day."""

    # Running totals by the hour, from `DAYS_BACK` days before: grams expected, and working hours.
    due: Floats
    working: Floats
    # The most grams that an ordinary day has within 1 to 24 hours.
    busiest: Floats
    unit: float
    dispersion: float
    threshold: float


@kernel
def excesses(drops: Floats, forecast: DayForecast) -> tuple[Floats, bool]:
    """Find the excesses, and tell whether any window came near one.

    A further one counts if it follows a pause in the loss, or doubles the loss so far.
    Rows are a window's start and end, its grams, the grams expected, and its score.
    """
    found = np.empty((len(drops), 5))
    count = 0
    near = False
    totals = np.concatenate((np.zeros(1), np.cumsum(drops[:, 2])))
    firsts = np.zeros(len(_WINDOWS), np.int64)
    stake = 0.0
    # When the last excess was found, and the last drop at which the loss was still going on.
    found_at = -np.inf
    going_on = -np.inf
    for last in range(len(drops)):
        end = drops[last, 1]
        best = forecast.threshold
        paused_from = going_on
        for window, hours in enumerate(_WINDOWS):
            while drops[firsts[window], 1] <= end - hours:
                firsts[window] += 1
            grams = totals[last + 1] - totals[firsts[window]]
            start = min(max(end - hours, 0.0), drops[firsts[window], 0])
            expected = between(forecast.due, start, end)
            bar = max(_BUSY * expected, _ordinary_limit(forecast, start, end))
            if not grams > 0.8 * bar:
                continue
            score = deviation(grams, expected, forecast.unit, forecast.dispersion, True)
            near |= score > 0.8 * forecast.threshold
            if window == 0 and grams > bar and score > forecast.threshold:
                going_on = end
            # A drop that is too much by itself began when it did, whatever its window holds.
            began = drops[last, 0] if window == 0 and drops[last, 2] > bar else start
            is_news = began > paused_from or grams - expected >= 2 * stake
            if grams > bar and score > best and is_news:
                found[count] = np.array([start, end, grams, expected, score])
                best = score
        if best > forecast.threshold:
            loss = found[count, 2] - found[count, 3]
            stake = stake + loss if found[count, 0] >= found_at else loss
            found_at = end
            going_on = end
            count += 1
    return found[:count], near


@kernel
def _ordinary_limit(forecast: DayForecast, start: float, end: float) -> float:
    # A window of an hour touches two hours of the clock.
    busiest = forecast.busiest[min(int(np.ceil(end - start - 1e-6)), 23)]
    working = between(forecast.working, start, end) > 0
    return float(busiest * (_OVER_BUSIEST if working else _OVER_BUSIEST_OUT_OF_HOURS))


@kernel
def between(totals: Floats, start: float, end: float) -> float:
    """Interpolate how much a running total grows between two hours."""
    return _up_to(totals, end) - _up_to(totals, start)


@kernel
def _up_to(totals: Floats, hours: float) -> float:
    place = min(max(hours + 24 * DAYS_BACK, 0.0), len(totals) - 1.0)
    hour = min(int(place), len(totals) - 2)
    return float(totals[hour] + (place - hour) * (totals[hour + 1] - totals[hour]))
