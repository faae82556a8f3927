"""What in a run's verdicts is worth telling, as things that a channel should hear once each."""

from collections.abc import Set
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd

from mihari.alerts.message import Message
from mihari.alerts.wording import findings_message
from mihari.days import DayRange, last_complete_day
from mihari.store.deliveries import Told

# Enough that an outage over a weekend loses no alert, while a long catch-up stays quiet.
RECENT_DAYS = 3


def recent(days: DayRange, now: datetime, zone: ZoneInfo) -> DayRange | None:
    """The part of `days` that is still news at `now`."""
    oldest = last_complete_day(now, zone) - timedelta(days=RECENT_DAYS - 1)
    return DayRange(max(days.first, oldest), days.last) if days.last >= oldest else None


def news(verdicts: pd.DataFrame) -> set[Told]:
    silent = verdicts["reason"].eq("data_missing").groupby(verdicts["day"]).all()
    empty_days = set(silent.index[silent])
    judged = verdicts[~verdicts["day"].isin(empty_days)]
    alerts = judged.loc[judged["alert"], ["day", "series", "time"]]
    incomplete = judged[["day", "missing_families"]].dropna().drop_duplicates()
    return {
        *(Told(day, "finding", series, time) for day, series, time in alerts.to_numpy()),
        *(Told(day, "data_missing") for day in empty_days),
        *(
            Told(day, "missing_family", family.strip())
            for day, families in incomplete.to_numpy()
            for family in families.split(",")
        ),
    }


def message_of(monitor: str, verdicts: pd.DataFrame, untold: Set[Told]) -> Message:
    periods = {(one.subject, one.time) for one in untold if one.topic == "finding"}
    keys = zip(verdicts["series"], verdicts["time"], strict=True)
    return findings_message(
        monitor,
        alerts=verdicts[[key in periods for key in keys]],
        missing_days={one.day for one in untold if one.topic == "data_missing"},
        missing_families={one.subject for one in untold if one.topic == "missing_family"},
        days=DayRange(min(untold).day, max(untold).day),
    )
