"""Which charts tell a series' story: each alerting signal up close, then its whole history."""

from dataclasses import dataclass

import pandas as pd
from markupsafe import Markup

from mihari.alerts.wording import period
from mihari.reports.band_chart import DETAILED_PERIODS, band_chart
from mihari.reports.figures import inline_svg

MAX_SIGNALS = 3
_BEFORE, _AFTER = 56, 14
_TITLES = {"ctr": "CTR", "cpc": "CPC", "cpa": "CPA", "use": "Use (g)"}


@dataclass(frozen=True)
class Chart:
    title: str
    span: str
    svg: Markup


def series_charts(verdicts: pd.DataFrame, bands: pd.DataFrame) -> list[Chart]:
    """Both frames hold one series, and the verdicts are ranked."""
    if bands.empty:
        return []
    alerts = verdicts[verdicts["alert"]]
    leading = alerts if len(alerts) else verdicts[:1]
    # A rule may name a quantity that has no band. Its alerts go on the first chart.
    banded = leading["signal"].isin(bands["signal"].unique())
    first = [*leading.loc[banded, "signal"], bands["signal"].iloc[0]][0]
    leading = leading.assign(signal=leading["signal"].astype(object).where(banded, first))
    close_ups, histories = [], []
    for signal in leading["signal"].unique()[:MAX_SIGNALS]:
        own = leading[leading["signal"] == signal]
        periods = _periods(bands[bands["signal"] == signal], own[own["alert"]])
        if len(periods) <= DETAILED_PERIODS:
            close_ups.append(_chart(periods, signal))
            continue
        close_ups.append(_chart(_around(periods, own["time"].iloc[0]), signal))
        if signal == first:
            histories.append(_chart(periods, signal, ", whole history"))
    return close_ups + histories


def _periods(bands: pd.DataFrame, alerts: pd.DataFrame) -> pd.DataFrame:
    # Without its offset, a time is the monitor's own wall clock.
    moments = pd.to_datetime(bands["time"].str[:19], format="ISO8601")
    marked = bands.assign(moment=moments, alert=bands["time"].isin(alerts["time"]))
    return marked.sort_values("moment", kind="stable")


def _around(periods: pd.DataFrame, time: str) -> pd.DataFrame:
    at = int((periods["moment"] < pd.Timestamp(time[:19])).sum())
    start = max(0, min(at + _AFTER + 1, len(periods)) - _BEFORE - _AFTER)
    return periods.iloc[start : start + _BEFORE + _AFTER]


def _chart(periods: pd.DataFrame, signal: str, suffix: str = "") -> Chart:
    title = _TITLES.get(signal, signal.replace("_", " ").capitalize()) + suffix
    span = " to ".join(dict.fromkeys(period(periods["time"].iloc[end]) for end in (0, -1)))
    return Chart(title, span, inline_svg(band_chart(periods, signal)))
