"""Draw a chart for each of a message's first findings, from the stored verdicts and bands."""

import logging
from dataclasses import replace
from datetime import date, timedelta

from sqlalchemy import Connection

from mihari.alerts.message import Chart, Message, one_line
from mihari.alerts.phrases import say, signal_name
from mihari.config.monitor import Monitor
from mihari.core.days import DayRange
from mihari.incidents.alert import Alert, is_rule
from mihari.kinds.spec import find_quantity
from mihari.reports.band_chart import band_chart
from mihari.reports.evidence import Evidence, SeriesEvidence
from mihari.reports.figures import draw_png
from mihari.store.bands import bands_of
from mihari.store.series import SeriesResults

log = logging.getLogger(__name__)

MAX_CHARTS = 5
# The days that a chart covers. For a long finding it covers more, up to three times as many.
_DAYS = {"day": 28, "hour": 3}
_FEWEST_PERIODS = 7


def add_charts(message: Message, connection: Connection, monitor: Monitor, last: date) -> Message:
    """Return the message with charts that reach to the day `last`."""
    charted = [
        replace(finding, chart=_chart(finding.alert, connection, monitor, last))
        for finding in message.findings[:MAX_CHARTS]
    ]
    return replace(message, findings=(*charted, *message.findings[MAX_CHARTS:]))


def stored_evidence(alert: Alert, connection: Connection, monitor: Monitor, last: date) -> Evidence:
    """Read what an alert's chart draws, from some days before its evidence to the day `last`."""
    usual = _DAYS[monitor.grain]
    lasted = (alert.day - date.fromisoformat((alert.since or alert.time)[:10])).days
    length = min(max(usual, lasted + usual // 2), 3 * usual)
    days = DayRange(alert.day - timedelta(length - 1), max(alert.day, last))
    verdicts = SeriesResults(connection, monitor.name, alert.series).frame(days)
    bands = bands_of(connection, monitor.name, alert.series, days)
    series = SeriesEvidence(monitor, verdicts.set_index("time"), bands)
    return series.as_told(str(alert.signal), alert.time)


def _chart(alert: Alert, connection: Connection, monitor: Monitor, last: date) -> Chart | None:
    if alert.signal is None:
        return None
    try:
        evidence = stored_evidence(alert, connection, monitor, last)
        png = _png(evidence, monitor)
    except Exception:
        # Whatever is wrong with a chart, the finding must still go out.
        log.exception("No chart for %r", alert.series)
        return None
    return Chart(_caption(alert, evidence, monitor), png) if png else None


def _caption(alert: Alert, evidence: Evidence, monitor: Monitor) -> str:
    language = monitor.language
    periods = evidence.periods
    quantity = signal_name(evidence.quantity, language)
    if find_quantity(evidence.quantity).unit == "g":
        quantity = say(language, "g", signal=quantity)
    if is_rule(alert.reason, monitor) and periods["level"].notna().any():
        what = say(language, "limit chart", signal=quantity)
    elif evidence.given:
        given = signal_name(evidence.given, language).lower()
        what = say(language, "amount chart", signal=quantity, given=given)
    else:
        what = say(language, "chart", signal=quantity)
    keys = (say(language, f"{key} key") for key in ("shaded", "ongoing") if periods[key].any())
    return f"{one_line(alert.name or alert.series, 80)}: {what}{''.join(keys)}"


def _png(evidence: Evidence, monitor: Monitor) -> bytes | None:
    periods = evidence.periods
    if periods["observed"].count() < max(_FEWEST_PERIODS, len(periods) / 2):
        return None
    # Japanese dates are in digits, since a worker may have no Japanese font.
    named_months = monitor.language != "ja"
    return draw_png(band_chart(periods.assign(trend=float("nan")), evidence.quantity, named_months))
