"""Forecasts a signal's log error and its likely size, the scale of Student's t.

The baseline has one steady dispersion for each series. Real campaigns have calm weeks and wild
ones, so this forecast leans on the latest days and on the peers. Its weights are those of maximum
likelihood on the simulated accounts of `simulation/accounts.py`, rounded.
"""

import numpy as np

from mihari.baseline.signal import Baseline
from mihari.core.arrays import Floats
from mihari.core.rolling import trailing_ewm

# How far the forecast is drawn from the level towards the mean of the latest periods.
_LEAN = 1 / 3
_HALFLIFE = 1.0
# The weights in its width: of count noise, of the series' noise on a day as volatile as its peers
# show this one to be, and of its latest errors.
_COUNT_NOISE = 0.4
_OWN_NOISE = 0.75
_LATEST_ERRORS = 0.15
_LEAST_WIDTH = 1e-3


def forecast_errors(baseline: Baseline, reference_size: int, first: int) -> tuple[Floats, Floats]:
    """Give how far off the forecast was and expected to be, as (series, periods from `first`)."""
    now = np.s_[:, first:]
    scale = baseline.scale[now]
    unit = baseline.signal.unit[now]
    seen = baseline.signal.amount[now] + unit / 2
    usual = baseline.levels.level[now] * scale + unit / 2
    error = np.log(seen / usual)
    drift = trailing_ewm(np.log(seen / scale), _HALFLIFE) - np.log(usual / scale)
    noise = np.sqrt(baseline.dispersion[now]) * baseline.volatility(reference_size, first)
    width = _LEAST_WIDTH + np.nansum(
        [
            _COUNT_NOISE * np.sqrt(unit / usual),
            _OWN_NOISE * noise,
            _LATEST_ERRORS * trailing_ewm(np.abs(error), _HALFLIFE),
        ],
        axis=0,
    )
    return error - _LEAN * np.nan_to_num(drift), width
