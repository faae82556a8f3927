"""Chart one signal against its expected band. No user's text is drawn, so any font will do."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes
from numpy.typing import NDArray

from mihari.kinds.spec import find_quantity
from mihari.reports.figures import COLOURS, new_axes

Floats = NDArray[np.float64]

# With more periods than this, only the observed line and the band can be told apart.
DETAILED_PERIODS = 120
_BAND_COLUMNS = 240


def band_chart(periods: pd.DataFrame, signal: str) -> Axes:
    """Chart the periods of an `Evidence`, oldest first."""
    axes = new_axes()
    # Without its offset, a time is the monitor's own wall clock.
    moments = pd.to_datetime(periods.index.str[:19], format="ISO8601")
    x = np.asarray(dates.date2num(moments.to_numpy()))  # type: ignore[no-untyped-call]
    observed = periods["observed"].to_numpy(float)
    level = periods["level"].to_numpy(float)
    expected, low, high = agreeing_band(periods)[["expected", "low", "high"]].to_numpy(float).T
    bottom, top = value_range(observed, np.fmin(low, level), np.fmax(high, level))
    # The finding's own level must be in view, however far off it is.
    own_level = level[periods["shaded"].to_numpy(bool) & np.isfinite(level)]
    bottom = own_level.min(initial=bottom)
    top = own_level.max(initial=top)
    shown = np.clip(observed, bottom, top)
    detailed = len(x) <= DETAILED_PERIODS
    _draw_band(axes, x, np.clip(low, bottom, top), np.clip(high, bottom, top))
    _shade(axes, x, periods["shaded"].to_numpy(bool))
    if detailed:
        axes.plot(x, expected, color=COLOURS["expected"], linewidth=0.9)
        axes.plot(x, periods["trend"], color=COLOURS["trend"], linewidth=0.9, dashes=(4, 2))
    _draw_level(axes, x, level, 2 if detailed else 0.9)
    axes.plot(x, shown, color=COLOURS["ink"], linewidth=1.2 if detailed else 0.55)
    # A line shows nothing of a value between two gaps.
    known = np.pad(np.isfinite(shown), 1)
    alone = known[1:-1] & (~(known[:-2] | known[2:]) | (len(x) <= 14))
    axes.plot(x[alone], shown[alone], ".", color=COLOURS["ink"], markersize=4 if detailed else 1)
    ongoing = periods["ongoing"].to_numpy(bool)
    _mark_ongoing(axes, x, np.where(ongoing, shown, np.nan))
    unringed = ongoing & (observed != shown)
    _mark_alerts(axes, x, observed, shown, periods["alert"].to_numpy(bool) | unringed)
    _label_cut_value(axes, x, observed, shown, signal)
    _value_axis(axes, bottom, top, signal)
    _time_axis(axes, x)
    return axes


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


def agreeing_band(periods: pd.DataFrame) -> pd.DataFrame:
    """Leave out the expected line and the band where findings were compared with other levels.

    The band stays over a run of such periods only if every one of its findings lies outside it.
    """
    compared = periods["level"].notna()
    outside = (periods["observed"] < periods["low"]) | (periods["observed"] > periods["high"])
    inside = (periods["alert"] | periods["ongoing"]) & ~outside
    hidden = compared & inside.groupby((~compared).cumsum()).transform("any")
    return periods.assign(
        expected=periods["expected"].mask(compared),
        low=periods["low"].mask(hidden),
        high=periods["high"].mask(hidden),
    )


def _half_period(x: Floats) -> float:
    return float(np.median(np.diff(x))) / 2 if len(x) > 1 else 0.5


def _shade(axes: Axes, x: Floats, shaded: NDArray[np.bool_]) -> None:
    if shaded.any():
        half = _half_period(x)
        first = x[shaded][0] - half
        last = x[shaded][-1] + half
        axes.axvspan(first, last, color=COLOURS["alert"], alpha=0.1, linewidth=0, zorder=0)


def _draw_level(axes: Axes, x: Floats, level: Floats, width: float) -> None:
    """Draw the level as a line, or as a dash where it is that of a single period."""
    known = np.pad(np.isfinite(level), 1)
    alone = known[1:-1] & ~(known[:-2] | known[2:])
    half = _half_period(x)
    axes.plot(x, level, color=COLOURS["expected"], linewidth=width)
    axes.hlines(
        level[alone], x[alone] - half, x[alone] + half, COLOURS["expected"], linewidth=width
    )


def _mark_ongoing(axes: Axes, x: Floats, shown: Floats) -> None:
    if len(x) <= DETAILED_PERIODS and np.isfinite(shown).any():
        ring = {"markerfacecolor": COLOURS["card"], "markeredgewidth": 1.2, "markersize": 4.6}
        axes.plot(x, shown, "o", color=COLOURS["alert"], clip_on=False, **ring)  # type: ignore[arg-type]


def _draw_band(axes: Axes, x: Floats, low: Floats, high: Floats) -> None:
    """Shade the band. Periods too close to tell apart share a column that spans them all."""
    starts = np.arange(0, len(x), -(-len(x) // _BAND_COLUMNS))
    low = np.fmin.reduceat(low, starts)
    high = np.fmax.reduceat(high, starts)
    axes.fill_between(x[starts], low, high, color=COLOURS["band"], linewidth=0.8, zorder=0)


def _mark_alerts(
    axes: Axes, x: Floats, observed: Floats, shown: Floats, alert: NDArray[np.bool_]
) -> None:
    """Mark each alert: a dot on its value, an arrow if off the chart, a cross if it has none."""
    style: dict[str, Any] = {
        "markersize": 7.5,
        "markeredgecolor": COLOURS["card"],
        "markeredgewidth": 0.7,
        "linestyle": "none",
        "clip_on": False,
    }
    marks = [
        (alert & (observed == shown), "o", "alert"),
        (alert & (observed > shown), "^", "alert"),
        (alert & (observed < shown), "v", "alert"),
        (~alert & (observed > shown), "^", "ink"),
        (~alert & (observed < shown), "v", "ink"),
    ]
    for where, marker, colour in marks:
        if where.any():
            [line] = axes.plot(x[where], shown[where], marker, color=COLOURS[colour], **style)
            if marker == "o":
                line.set_markersize(6.5 if len(x) <= DETAILED_PERIODS else 4)
    if (empty := x[alert & np.isnan(observed)]).size:
        style |= {"color": COLOURS["alert"], "transform": axes.get_xaxis_transform()}
        axes.plot(empty, np.full(len(empty), 0.03), marker="X", **style)


def _label_cut_value(axes: Axes, x: Floats, observed: Floats, shown: Floats, signal: str) -> None:
    beyond = np.nan_to_num(np.abs(observed - shown), posinf=0)
    if beyond.any():
        at = int(beyond.argmax())
        late = at > len(x) / 2
        axes.annotate(
            value_label(observed[at], signal, digits=3),
            (x[at], shown[at]),
            xytext=(-7 if late else 7, 0),
            textcoords="offset points",
            horizontalalignment="right" if late else "left",
            verticalalignment="center",
            color=COLOURS["ink"],
            fontsize=9.5,
            fontweight="bold",
            bbox={"color": COLOURS["card"], "pad": 1},
        )


def _value_axis(axes: Axes, bottom: float, top: float, signal: str) -> None:
    margin = 0.03 * (top - bottom)
    axes.set_ylim(bottom - margin, top + margin)
    axes.yaxis.set_major_locator(ticker.MaxNLocator(4, steps=[1, 2, 2.5, 5, 10]))
    axes.yaxis.set_major_formatter(lambda value, _: value_label(value, signal))


def _time_axis(axes: Axes, x: Floats) -> None:
    span = x[-1] - x[0]
    margin = max(0.015 * span, _half_period(x))
    axes.set_xlim(x[0] - margin, x[-1] + margin)
    hours = span < 2 and bool((x % 1).any())
    pattern = "%b %d %H:%M" if hours else "%b %d" if span < 200 else "%b %Y"
    # A few evenly spaced hours, days or months, whatever the span.
    spots = x if hours else np.arange(np.ceil(x[0]), np.floor(x[-1]) + 1)
    if span >= 200:
        spots = spots[pd.DatetimeIndex(dates.num2date(spots)).day == 1]  # type: ignore[no-untyped-call]
    step = len(spots) // 4 + 1
    axes.set_xticks(spots[(len(spots) - 1) % step // 2 :: step])
    axes.xaxis.set_major_formatter(dates.DateFormatter(pattern))  # type: ignore[no-untyped-call]


def signal_title(signal: str) -> str:
    """Name a signal in English, with its unit unless the axis shows that."""
    title, unit, *_ = find_quantity(signal)
    return title.en if unit in ("", "%") else f"{title.en} ({unit})"
