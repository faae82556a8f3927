"""Alerts that are raised before their day has ended, and how each new result revises them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import NamedTuple
from zoneinfo import ZoneInfo

from mihari.incidents.alert import Alert, is_worse


class IntradayResult(NamedTuple):
    """What judging one series' day so far found."""

    series: str
    day: date
    alerts: list[Alert]
    # The reasons that the readings rule out, and the seconds between which they can do so.
    refuted: list[str]
    first: float
    last: float
    # The seconds at which stock left. An excess at one of them stands, whatever the baseline.
    drops: Iterable[float] = ()


def wall_clock(seconds: float, zone: ZoneInfo) -> str:
    """Format an intraday alert's time. With no offset, it sorts between its day and the next.

    >>> wall_clock(1773020520, ZoneInfo("Asia/Tokyo"))
    '2026-03-09T10:42:00'
    """
    return f"{datetime.fromtimestamp(seconds, zone):%Y-%m-%dT%H:%M:%S}"


def revised(known: Sequence[Alert], result: IntradayResult, zone: ZoneInfo) -> list[Alert]:
    """Return the day's alerts after a new result. One stays as raised until readings refute it."""

    def is_refuted(alert: Alert) -> bool:
        if alert.reason not in result.refuted or result.first > result.last:
            return False
        covered = wall_clock(result.first, zone) < alert.time <= wall_clock(result.last, zone)
        drops = result.drops if alert.reason == "excess" else ()
        return covered and all(wall_clock(time, zone) != alert.time for time in drops)

    kept = [alert for alert in known if not is_refuted(alert)]
    # Counted, since a late reading can change the time of an alert that is known.
    found = Counter[str | None]()
    for alert in result.alerts:
        alike = [one.loss for one in kept if one.reason == alert.reason]
        found[alert.reason] += 1
        grew = alert.reason != "removed" and is_worse(alert.reason, alert.loss, alike)
        is_new = grew or found[alert.reason] > len(alike)
        if is_new and alert.time not in {one.time for one in kept}:
            kept.append(alert)
    return kept
