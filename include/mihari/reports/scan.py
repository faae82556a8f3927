"""The report.html of `mihari scan`: one file, which loads nothing from anywhere."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pandas as pd

from mihari.alerts.message import Item
from mihari.alerts.news import news
from mihari.alerts.wording import period, ranked, summary
from mihari.reports.page import render_page
from mihari.reports.series_charts import Chart, series_charts

CHARTED_SERIES = 50
# A longer table is slow to open, and verdicts.csv has every series.
_LISTED_SERIES = 1000
_LISTED_ALERTS = 40


@dataclass(frozen=True)
class Entry:
    """A series, as its highest-ranked verdict shows it."""

    series: str
    time: str
    score: str
    alerts: int
    # Its worst alert in words; without one, whether it was judged.
    outcome: str


@dataclass(frozen=True)
class Card:
    entry: Entry
    findings: list[Item]
    charts: list[Chart]


def render_scan_report(
    title: str, verdicts: pd.DataFrame, bands_for: Callable[[list[str]], pd.DataFrame]
) -> str:
    """`bands_for` is called once, with the names of the series to chart.

    It returns series, time (as in the verdicts), signal, observed, expected, low, high and trend.
    """
    in_order = ranked(verdicts)
    entries = _entries(in_order)
    charted, names = entries[:CHARTED_SERIES], [e.series for e in entries[:CHARTED_SERIES]]
    bands = dict(list(bands_for(names).groupby("series", observed=True))) if names else {}
    own = dict(list(in_order[in_order["series"].isin(names)].groupby("series", observed=True)))
    return render_page(
        "scan.html",
        title=title,
        cards=[_card(e, own[e.series], bands.get(e.series, pd.DataFrame())) for e in charted],
        rest=entries[CHARTED_SERIES:],
        **_totals(verdicts),
    )


def _entries(in_order: pd.DataFrame) -> list[Entry]:
    alerts = in_order.loc[in_order["alert"], "series"].value_counts().to_dict()
    return [
        Entry(
            top["series"],
            top["time"],
            "" if pd.isna(top["score"]) else f"{top['score']:,.1f}",
            alerts.get(top["series"], 0),
            summary(top) if top["alert"] else _in_words(top["status"]),
        )
        for top in in_order.drop_duplicates("series")[:_LISTED_SERIES].to_dict("records")
    ]


def _card(entry: Entry, verdicts: pd.DataFrame, bands: pd.DataFrame) -> Card:
    # Each signal's worst alert leads, so that the words in view are those of the charts.
    alerts = verdicts[verdicts["alert"]]
    alerts = alerts.iloc[alerts["signal"].duplicated().to_numpy().argsort(kind="stable")]
    findings = [
        Item(period(alert["time"]), summary(alert), _since(alert["since"], alert["time"]))
        for alert in alerts[:_LISTED_ALERTS].to_dict("records")
    ]
    return Card(entry, findings, series_charts(verdicts, bands))


def _since(since: str | None, time: str) -> str:
    return f"since {period(since)}" if isinstance(since, str) and since != time else ""


def _in_words(status: str) -> str:
    return "no alerts" if status == "ok" else status.replace("_", " ")


def _totals(verdicts: pd.DataFrame) -> dict[str, Any]:
    judged = verdicts["status"].isin(["ok", "alert"])
    statuses = verdicts.loc[~judged, "status"].astype(str).value_counts()
    told, times = news(verdicts), verdicts["time"].unique().tolist()
    return {
        "span": " to ".join(dict.fromkeys(period(end(times)) for end in (min, max) if times)),
        "unit": "hour" if times and "T" in times[0] else "day",
        "series": verdicts["series"].nunique(),
        "judged": int(judged.sum()),
        "alerts": int(verdicts["alert"].sum()),
        "alerting": verdicts.loc[verdicts["alert"], "series"].nunique(),
        "unjudged": {_in_words(str(status)): count for status, count in statuses.items()},
        "missing_days": sorted(one.day for one in told if one.topic == "data_missing"),
        "missing_families": sorted({one.subject for one in told if one.topic == "missing_family"}),
    }
