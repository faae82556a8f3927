"""Render the report.html of `mihari scan`: one file, which loads nothing from anywhere."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from markupsafe import Markup

from mihari.alerts.grouping import group_stake
from mihari.alerts.message import Finding, period
from mihari.alerts.pending import find_gaps
from mihari.alerts.phrases import advice, say, title
from mihari.alerts.replay import Morning
from mihari.alerts.updates import FINDING_TOPICS
from mihari.config.monitor import Monitor
from mihari.core.groups import WHOLE
from mihari.kinds.spec import series_name
from mihari.reports.band_chart import DETAILED_PERIODS, band_chart
from mihari.reports.drawing import draw_svg
from mihari.reports.evidence import Evidence, SeriesEvidence, money_signals
from mihari.reports.plan_panels import scanned_plan
from mihari.reports.render import render_page

SHOWN_FINDINGS = 10
CHARTED_SERIES = 50
# A longer table is slow to open, and verdicts.csv has every series.
_LISTED_SERIES = 1000
_LISTED_ALERTS = 40
MAX_SIGNALS = 3
# The periods on each side of an alert in a close-up.
_BEFORE = 56
_AFTER = 14
# The periods before the evidence of a finding.
_LEAD_IN = {"day": 28, "hour": 72}
_RANKED_BY = ["alert", "total_stake", "score", "series", "time"]
_WORDS = ["name", "reason", "summary", "at_stake", "since"]


@dataclass(frozen=True)
class SeriesChart:
    title: str
    span: str
    svg: Markup


@dataclass(frozen=True)
class AlertLine:
    """One alert, in the words of a message."""

    time: str
    title: str
    summary: str
    at_stake: str
    # Where to look, and since when.
    small_print: str


@dataclass(frozen=True)
class SeriesEntry:
    """A series, as its highest-ranked verdict shows it."""

    series: str
    name: str
    time: str
    score: str
    alerts: int
    # Its worst alert in words; without one, whether it was judged.
    outcome: str
    # Only the series that get a card have these.
    findings: Sequence[AlertLine] = ()
    charts: Sequence[SeriesChart] = ()


def render_scan_report(
    heading: str,
    monitor: Monitor,
    judged: pd.DataFrame,
    mornings: Sequence[Morning],
    bands_for: Callable[[list[str]], pd.DataFrame],
    plan: pd.DataFrame | None = None,
) -> str:
    """Render the report from the verdicts of series and totals, and the messages about them.

    `bands_for` is called once, with the keys to chart. It returns series, time (as in the
    verdicts), signal, observed, expected, low, high and trend.
    """
    of_totals = judged["series"].astype(str).str.startswith(WHOLE)
    verdicts = judged.loc[~of_totals, [*_RANKED_BY, *_WORDS, "day", "status", "missing_families"]]
    entries = _entries(_ranked(verdicts), monitor)
    charted = entries[:CHARTED_SERIES]
    findings = _costliest(mornings)
    whole = [WHOLE] if of_totals.any() else []
    keys = [*whole, *(one.series for one in charted), *(one.alert.series for one in findings)]
    series = _evidence(monitor, judged, list(dict.fromkeys(keys)), bands_for)
    return render_page(
        "scan.html",
        title=heading,
        language=monitor.language,
        plan=None if plan is None else scanned_plan(plan, monitor),
        whole_name=series_name(monitor, WHOLE),
        whole_charts=_whole_charts(series[WHOLE]) if whole else [],
        findings=[(one, _finding_chart(one, series[one.alert.series])) for one in findings],
        mornings=sum(bool(morning.message.findings) for morning in mornings),
        told=sum(len(morning.message.findings) for morning in mornings),
        cards=[_card(entry, series[entry.series]) for entry in charted],
        rest=entries[CHARTED_SERIES:],
        **_counts(verdicts),
    )


def _ranked(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Put alerts first, by stake and then by score. Ties fall the same way on every run."""
    return verdicts.sort_values(_RANKED_BY, ascending=[False, False, False, True, False])


def _costliest(mornings: Sequence[Morning]) -> list[Finding]:
    """Choose the messages' costliest findings, and of one incident's findings only one."""
    ranked = []
    for morning in mornings:
        groups = (group for group in morning.groups if group[0].topic in FINDING_TOPICS)
        for group, finding in zip(groups, morning.message.findings, strict=True):
            rank = group_stake(group), finding.alert.score or 0
            ranked.append((rank, group[0].incident.id, finding))
    by_incident: dict[int, Finding] = {}
    for _, incident, finding in sorted(ranked, key=lambda one: one[0], reverse=True):
        by_incident.setdefault(incident, finding)
    return list(by_incident.values())[:SHOWN_FINDINGS]


def _evidence(
    monitor: Monitor,
    judged: pd.DataFrame,
    keys: list[str],
    bands_for: Callable[[list[str]], pd.DataFrame],
) -> dict[str, SeriesEvidence]:
    bands: dict[str, dict[str, pd.DataFrame]] = {key: {} for key in keys}
    if keys:
        by_signal = bands_for(keys).set_index("time").groupby(["series", "signal"], sort=False)
        for (key, signal), band in by_signal:
            bands[str(key)][str(signal)] = band
    own = judged[judged["series"].isin(keys)].set_index("time").groupby("series", observed=True)
    return {str(key): SeriesEvidence(monitor, rows, bands[str(key)]) for key, rows in own}


def _whole_charts(whole: SeriesEvidence) -> list[SeriesChart]:
    signals = [name for name in money_signals(whole.monitor) if name in whole.bands]
    charted = (whole.as_told(signal) for signal in signals or list(whole.bands)[:1])
    return [_chart(one) for one in charted if one.periods["observed"].notna().any()]


def _finding_chart(finding: Finding, series: SeriesEvidence) -> SeriesChart | None:
    alert = finding.alert
    if alert.signal is None:
        return None
    evidence = series.as_told(alert.signal, alert.time)
    # As in its message, nothing that came later dwarfs it.
    periods = evidence.periods.loc[: alert.time]
    length = int(periods["shaded"].sum()) + _LEAD_IN[series.monitor.grain]
    return _chart(evidence._replace(periods=periods.tail(length).assign(trend=float("nan"))))


def _entries(in_order: pd.DataFrame, monitor: Monitor) -> list[SeriesEntry]:
    alerts = in_order.loc[in_order["alert"], "series"].value_counts().to_dict()
    return [
        SeriesEntry(
            top["series"],
            _text(top["name"]) or top["series"],
            top["time"],
            "" if pd.isna(top["score"]) else f"{top['score']:,.1f}",
            alerts.get(top["series"], 0),
            _outcome(_line(top, monitor)) if top["alert"] else _in_words(top["status"]),
        )
        for top in in_order.drop_duplicates("series")[:_LISTED_SERIES].to_dict("records")
    ]


def _card(entry: SeriesEntry, series: SeriesEvidence) -> SeriesEntry:
    verdicts = _ranked(series.verdicts.reset_index())
    # Each signal's worst alert leads, so that the words in view are those of the charts.
    alerts = verdicts[verdicts["alert"]]
    alerts = alerts.iloc[alerts["signal"].duplicated().to_numpy().argsort(kind="stable")]
    findings = [_line(one, series.monitor) for one in alerts[:_LISTED_ALERTS].to_dict("records")]
    return replace(entry, findings=findings, charts=_series_charts(verdicts, series))


def _line(alert: Mapping[Any, Any], monitor: Monitor) -> AlertLine:
    reason = _text(alert["reason"])
    at_stake = _text(alert["at_stake"])
    details = [advice(reason, monitor)]
    if (since := _text(alert["since"])) not in ("", alert["time"]):
        details.append(say(monitor.language, "since", time=period(since)))
    return AlertLine(
        time=period(alert["time"]),
        title=title(reason, monitor),
        summary=_text(alert["summary"]),
        at_stake=at_stake[:1].upper() + at_stake[1:],
        small_print=" · ".join(filter(None, details)),
    )


def _outcome(line: AlertLine) -> str:
    return " · ".join(filter(None, [line.title, line.summary, line.at_stake]))


def _text(cell: object) -> str:
    return cell if isinstance(cell, str) else ""


def _in_words(status: str) -> str:
    return "no alerts" if status == "ok" else status.replace("_", " ")


def _counts(verdicts: pd.DataFrame) -> dict[str, Any]:
    judged = verdicts["status"].isin(["ok", "alert", "ongoing"])
    statuses = verdicts.loc[~judged, "status"].astype(str).value_counts()
    gaps = find_gaps(verdicts)
    times = verdicts["time"].unique().tolist()
    return {
        "span": " to ".join(dict.fromkeys(period(end(times)) for end in (min, max) if times)),
        "unit": "hour" if times and "T" in times[0] else "day",
        "series": verdicts["series"].nunique(),
        "judged": int(judged.sum()),
        "alerts": int(verdicts["alert"].sum()),
        "ongoing": int((verdicts["status"] == "ongoing").sum()),
        "alerting": verdicts.loc[verdicts["alert"], "series"].nunique(),
        "unjudged": {_in_words(str(status)): count for status, count in statuses.items()},
        "missing_days": sorted(one.day for one in gaps if one.topic == "data_missing"),
        "missing_families": sorted({one.subject for one in gaps if one.topic == "missing_family"}),
    }


def _series_charts(ranked: pd.DataFrame, series: SeriesEvidence) -> list[SeriesChart]:
    """Chart one series' alerting signals, each around its worst alert."""
    if not series.bands:
        return []
    alerts = ranked[ranked["alert"]]
    leading = (alerts if len(alerts) else ranked[:1]).fillna({"signal": next(iter(series.bands))})
    close_ups: list[SeriesChart] = []
    histories = []
    for signal, time in leading.drop_duplicates("signal")[["signal", "time"]].to_numpy()[
        :MAX_SIGNALS
    ]:
        evidence = series.as_told(signal, time)
        if len(evidence.periods) > DETAILED_PERIODS and not close_ups:
            histories.append(_chart(evidence, ", whole history"))
        close_ups.append(_chart(_around(evidence, time)))
    return close_ups + histories


def _around(evidence: Evidence, time: str) -> Evidence:
    """Cut a long history down to the periods around a time."""
    periods = evidence.periods
    if len(periods) <= DETAILED_PERIODS:
        return evidence
    at = int(periods.index.searchsorted(time))
    start = max(0, min(at + _AFTER + 1, len(periods)) - _BEFORE - _AFTER)
    return evidence._replace(periods=periods.iloc[start : start + _BEFORE + _AFTER])


def _chart(evidence: Evidence, suffix: str = "") -> SeriesChart:
    quantity, _, periods = evidence
    span = " to ".join(dict.fromkeys(period(periods.index[end]) for end in (0, -1)))
    return SeriesChart(evidence.title + suffix, span, draw_svg(band_chart(periods, quantity)))
