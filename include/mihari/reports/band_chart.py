"""Chart one signal against its expected band. No user's text is drawn, so any font will do."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.core.arrays import Bools, Floats
from mihari.kinds.spec import find_quantity
from mihari.reports.drawing import (
    BOTTOM,
    LEFT,
    RIGHT,
    TOP,
    Dots,
    Label,
    Line,
    Polygon,
    Shape,
    unbroken_runs,
)

# With more periods than this, only the observed line and the band can be told apart.
DETAILED_PERIODS = 120
_BAND_COLUMNS = 240
_MOST_GRID_STEPS = 4
_LABEL_GAP = 6
# The outlines of marks around their place, as x and y in points.
_UP = 3.75 * np.array([[0, 1, -1], [-1, 1, 1]])
_CROSS = 1.875 * np.array(
    [[0, 1, 2, 1, 2, 1, 0, -1, -2, -1, -2, -1], [-1, -2, -1, 0, 1, 2, 1, 2, 1, 0, -1, -2]]
)


@dataclass(frozen=True)
class _Scale:
    """Converts values to points, with a margin on each side of those from `least` to `most`."""

    least: float
    most: float
    margin: float
    ends: tuple[float, float]

    def __call__(self, values: Floats) -> Floats:
        share = (values - self.least + self.margin) / (self.most - self.least + 2 * self.margin)
        return self.ends[0] + share * (self.ends[1] - self.ends[0])


def band_chart(periods: pd.DataFrame, signal: str, named_months: bool = True) -> list[Shape]:
    """Chart the periods of an `Evidence`, oldest first, as shapes from the back to the front."""
    # Without its offset, a time is the monitor's own wall clock.
    moments = np.array([time[:19] for time in periods.index.tolist()], "M8[s]")
    days = _in_days(moments)
    half_period = float(np.median(np.diff(days))) / 2 if len(days) > 1 else 0.5
    to_x = _Scale(days[0], days[-1], max(0.015 * np.ptp(days), half_period), (LEFT, RIGHT))
    periods, days = _with_gaps(periods, days, 2 * half_period)
    observed = periods["observed"].to_numpy(float)
    level = periods["level"].to_numpy(float)
    shaded = periods["shaded"].to_numpy(bool)
    expected, low, high = agreeing_band(periods).values()
    bottom, top = value_range(observed, np.fmin(low, level), np.fmax(high, level))
    # The finding's own level must be in view, however far off it is.
    own_level = level[shaded & np.isfinite(level)]
    bottom = own_level.min(initial=bottom)
    top = own_level.max(initial=top)
    to_y = _Scale(bottom, top, 0.03 * (top - bottom), (BOTTOM, TOP))
    shown = np.clip(observed, bottom, top)
    x = to_x(days)
    half = float(to_x(days + half_period)[0] - x[0])
    detailed = len(x) <= DETAILED_PERIODS

    shapes: list[Shape] = [*_band(x, *to_y(np.clip([low, high], bottom, top)))]
    if shaded.any():
        sides = np.repeat(x[shaded][[0, -1]] + [-half, half], 2)
        shapes.append(Polygon(sides, np.array([TOP, BOTTOM, BOTTOM, TOP]), "alert", "card", 0, 0.1))
    shapes += _value_axis(to_y, signal)
    shapes += _time_axis(to_x, moments, named_months)
    if detailed:
        shapes.append(Line(*_within_view(x, to_y(expected)), "expected", 0.9))
        trend = to_y(periods["trend"].to_numpy(float))
        shapes.append(Line(*_within_view(x, trend), "trend", 0.9, dashed=True))
    shapes += _level(x, to_y(level), half, 2 if detailed else 0.9)
    y = to_y(shown)
    shapes.append(Line(x, y, "ink", 1.2 if detailed else 0.55))
    dotted = np.isfinite(y) if len(x) <= 14 else _stands_alone(y)
    shapes.append(Dots(x[dotted], y[dotted], 3 if detailed else 1.5, "ink", "ink", 0))
    ongoing = periods["ongoing"].to_numpy(bool)
    ringed = ongoing & np.isfinite(y) & detailed
    shapes.append(Dots(x[ringed], y[ringed], 4.6, "card", "alert", 1.2))
    alert = periods["alert"].to_numpy(bool) | ongoing & (observed != shown)
    shapes += _marks(x, y, observed - shown, alert)
    return [*shapes, *_cut_value(x, y, observed, shown, signal)]


def value_range(observed: Floats, low: Floats, high: Floats) -> tuple[float, float]:
    """Choose the axis' range: every value, unless the usual ones get under a third of it.

    >>> usual = np.full(50, 100.0)
    >>> value_range(np.append(usual, 10_000), usual - 20, usual + 20)
    (0.0, 360.0)
    """
    parts = [part[np.isfinite(part)] for part in (observed, low, high)]
    if not (parts := [part for part in parts if part.size]):
        return 0.0, 1.0
    least = float(min(map(np.min, parts)))
    most = float(max(map(np.max, parts)))
    floor = min(float(np.quantile(part, 0.1, method="higher")) for part in parts)
    ceiling = max(float(np.quantile(part, 0.9, method="lower")) for part in parts)
    # Start from zero, unless the series moves within a sliver of its level.
    if 0 <= least <= 0.8 * ceiling:
        least = floor = 0.0
    reach = 2 * (ceiling - floor) or np.inf
    bottom = max(least, floor - reach)
    top = min(most, ceiling + reach)
    return (bottom, top) if top > bottom else (min(bottom, 0.0), max(2 * top, 1.0))


def value_label(value: float, signal: str, digits: int = 6) -> str:
    """Format a value briefly, for an axis.

    >>> value_label(12_500, "cost"), value_label(0.025, "ctr"), value_label(3e6, "use")
    ('12.5k', '2.5%', '3M')
    """
    if find_quantity(signal).unit == "%":
        return f"{float(f'{value * 100:.{digits}g}'):g}%"
    value = float(f"{value:.{digits}g}")
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= size:
            return f"{value / size:g}{suffix}"
    return f"{value:g}"


def agreeing_band(periods: pd.DataFrame) -> dict[str, Floats]:
    """Give `expected`, `low` and `high`, except where findings were compared with other levels.

    The band stays over a run of such periods only if every one of its findings lies outside it.
    """
    observed, expected, low, high, level = (
        periods[name].to_numpy(float) for name in ("observed", "expected", "low", "high", "level")
    )
    found = periods["alert"].to_numpy(bool) | periods["ongoing"].to_numpy(bool)
    inside = found & ~((observed < low) | (observed > high))
    compared = ~np.isnan(level)
    run = np.cumsum(~compared)
    hidden = compared & np.isin(run, run[inside])
    return {
        "expected": np.where(compared, np.nan, expected),
        "low": np.where(hidden, np.nan, low),
        "high": np.where(hidden, np.nan, high),
    }


def _in_days(moments: NDArray[np.datetime64]) -> Floats:
    return np.asarray((moments - np.datetime64(0, "s")) / np.timedelta64(1, "D"))


def _with_gaps(periods: pd.DataFrame, days: Floats, period: float) -> tuple[pd.DataFrame, Floats]:
    """Add an empty period wherever some are absent, so that no line is drawn across them."""
    after = np.flatnonzero(np.diff(days) > 1.5 * period) + 1
    if not after.size:
        return periods, days
    rows = periods.reset_index(drop=True).reindex(np.insert(np.arange(len(days)), after, -1))
    marks = {name: rows[name].eq(True) for name in ("alert", "ongoing", "shaded")}
    return rows.assign(**marks), np.insert(days, after, days[after - 1] + period)


def _stands_alone(y: Floats) -> Bools:
    """Mark the values between two gaps, of which a line shows nothing."""
    known = np.pad(np.isfinite(y), 1)
    return np.asarray(known[1:-1] & ~(known[:-2] | known[2:]))


def _within_view(x: Floats, y: Floats) -> tuple[Floats, Floats]:
    """Break a line where it leaves the plotting area.

    >>> _within_view(np.array([0.0, 10.0]), np.array([TOP + 1, TOP - 1]))[0]
    array([ 0.,  5., 10.])
    """
    edges = np.array([[TOP], [BOTTOM]])
    with np.errstate(divide="ignore", invalid="ignore"):
        shares = (edges - y[:-1]) / np.diff(y)
    edge, before = np.nonzero((shares > 0) & (shares < 1))
    places = np.append(np.arange(len(x)), before + shares[edge, before])
    y = np.append(np.where((y >= TOP) & (y <= BOTTOM), y, np.nan), edges[edge])
    order = np.argsort(places)
    return np.interp(places[order], np.arange(len(x)), x), y[order]


def _band(x: Floats, low: Floats, high: Floats) -> Iterator[Polygon]:
    """Shade the band. Periods too close to tell apart share a column that spans them all."""
    starts = np.arange(0, len(x), -(-len(x) // _BAND_COLUMNS))
    x = x[starts]
    low = np.fmax.reduceat(low, starts)
    high = np.fmin.reduceat(high, starts)
    for run in unbroken_runs(low + high):
        outline = np.append(x[run], x[run][::-1]), np.append(low[run], high[run][::-1])
        yield Polygon(*outline, "band", "band", 0.8)


def _level(x: Floats, y: Floats, half_period: float, width: float) -> Iterator[Line]:
    """Draw the level as a line, or as a dash where it is that of a single period."""
    yield Line(*_within_view(x, y), "expected", width)
    alone = _stands_alone(y) & (y >= TOP) & (y <= BOTTOM)
    ends = x[alone, None] + np.array([-half_period, half_period, 0])
    yield Line(ends.ravel(), (y[alone, None] + np.array([0, 0, np.nan])).ravel(), "expected", width)


def _marks(x: Floats, y: Floats, beyond: Floats, alert: Bools) -> Iterator[Shape]:
    """Mark each alert: a dot on its value, an arrow if off the chart, a cross if it has none."""
    for at in np.flatnonzero(np.abs(beyond) > 0):
        tip = y[at] + np.sign(beyond[at]) * _UP[1]
        yield Polygon(x[at] + _UP[0], tip, "alert" if alert[at] else "ink", "card", 0.7)
    dotted = alert & (beyond == 0)
    size = 6.5 if len(x) <= DETAILED_PERIODS else 4
    yield Dots(x[dotted], y[dotted], size, "alert", "card", 0.7)
    for place in x[alert & np.isnan(y)]:
        yield Polygon(place + _CROSS[0], BOTTOM - 3.75 + _CROSS[1], "alert", "card", 0.7)


def _cut_value(
    x: Floats, y: Floats, observed: Floats, shown: Floats, signal: str
) -> Iterator[Label]:
    """Label the value that lies furthest off the chart."""
    beyond = np.nan_to_num(np.abs(observed - shown), posinf=0)
    if beyond.any():
        at = int(beyond.argmax())
        late = at > len(x) / 2
        text = value_label(observed[at], signal, digits=3)
        yield Label(x[at] + (-7 if late else 7), y[at], text, "end" if late else "start", bold=True)


def _value_axis(scale: _Scale, signal: str) -> Iterator[Shape]:
    """Rule and label a few round values."""
    least = scale.least - scale.margin
    most = scale.most + scale.margin
    rough = (most - least) / _MOST_GRID_STEPS
    power = 10.0 ** math.floor(math.log10(rough))
    step = next(size * power for size in (1, 2, 2.5, 5, 10, 20) if size * power >= rough)
    values = step * np.arange(math.ceil(least / step), math.floor(most / step) + 1, dtype=float)
    for value, y in zip(values, scale(values), strict=True):
        yield Line(np.array([LEFT, RIGHT]), np.array([y, y]), "line", 0.6)
        yield Label(LEFT - _LABEL_GAP, y, value_label(value, signal), "end")


def _time_axis(
    scale: _Scale, moments: NDArray[np.datetime64], named_months: bool
) -> Iterator[Label]:
    """Label a few evenly spaced hours, days or months, whatever the span."""
    span = scale.most - scale.least
    pattern = "%b %d" if named_months else "%m/%d"
    if span < 2 and (_in_days(moments) % 1).any():
        spots = moments
        pattern += " %H:%M"
    else:
        unit = "M8[D]" if span < 200 else "M8[M]"
        spots = np.arange(moments[0].astype(unit), moments[-1].astype(unit) + 1).astype("M8[s]")
        spots = spots[spots >= moments[0]]
        if span >= 200:
            pattern = "%b %Y" if named_months else "%Y/%m"
    step = len(spots) // 4 + 1
    spots = spots[(len(spots) - 1) % step // 2 :: step]
    for spot, x in zip(spots.tolist(), scale(_in_days(spots)), strict=True):
        yield Label(x, BOTTOM + 2 * _LABEL_GAP, spot.strftime(pattern), "middle")


def signal_title(signal: str) -> str:
    """Name a signal in English, with its unit unless the axis shows that."""
    title, unit, *_ = find_quantity(signal)
    return title.en if unit in ("", "%") else f"{title.en} ({unit})"
