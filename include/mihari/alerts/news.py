"""What counts as news, and for how long."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd

from mihari.days import DayRange, last_complete_day
from mihari.incidents.alert import Alert
from mihari.store.news import News

# Enough that Airflow being down over a weekend loses no alert, while a long catch-up stays quiet.
RECENT_DAYS = 3
# How long news that a channel did not take stays owed to it.
OWED_DAYS = 14
# How long after an incident is over those who were told hear of a change to it.
FOLLOWED_DAYS = 35


def recent(days: DayRange, now: datetime, zone: ZoneInfo) -> DayRange | None:
    """The part of `days` that is still news at `now`."""
    oldest = last_complete_day(now, zone) - timedelta(days=RECENT_DAYS - 1)
    return DayRange(max(days.first, oldest), days.last) if days.last >= oldest else None


def last_of(days: DayRange) -> DayRange:
    """The part of `days` that was news on the morning after them."""
    return DayRange(max(days.first, days.last - timedelta(days=RECENT_DAYS - 1)), days.last)


def news(verdicts: pd.DataFrame) -> set[News]:
    """The days without data, and those judged without a family."""
    silent = verdicts["reason"].eq("data_missing").groupby(verdicts["day"]).all()
    empty_days = set(silent.index[silent])
    judged = verdicts[~verdicts["day"].isin(empty_days)]
    incomplete = judged[["day", "missing_families"]].dropna().drop_duplicates()
    return {
        *(News(day, "data_missing") for day in empty_days),
        *(
            News(day, "missing_family", family.strip())
            for day, families in incomplete.to_numpy()
            for family in families.split(",")
        ),
    }


def news_of(alert: Alert) -> News:
    return News(alert.day, "alert", alert.series, alert.time)


def with_causes_leading(alerts: Iterable[Alert]) -> list[Alert]:
    """Alerts with one cause are one finding, so if any of them leads, they all do."""
    alerts = list(alerts)
    leading = {(alert.time, alert.cause) for alert in alerts if alert.leads and alert.cause}
    return [a._replace(leads=True) if (a.time, a.cause) in leading else a for a in alerts]
