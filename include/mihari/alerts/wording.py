"""Verdicts in words, for messages and reports alike."""

from collections.abc import Collection, Mapping
from datetime import date
from typing import Any

import pandas as pd

from mihari.alerts.message import Item, Message, one_line
from mihari.days import DayRange
from mihari.kinds.words import counted


def ranked(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Alerts first, then by score. Ties fall the same way on every run."""
    return verdicts.sort_values(
        ["alert", "score", "series", "time"], ascending=[False, False, True, False]
    )


def period(time: str) -> str:
    """
    >>> period("2026-03-09T14:00:00+09:00"), period("2026-03-09")
    ('2026-03-09 14:00', '2026-03-09')
    """
    return time[:16].replace("T", " ")


def findings_message(
    monitor: str,
    alerts: pd.DataFrame,
    missing_days: Collection[date],
    missing_families: Collection[str],
    days: DayRange,
) -> Message:
    """One item per series, from its highest-ranked alert."""
    counts = alerts["series"].value_counts().to_dict()
    worst = ranked(alerts).drop_duplicates("series").to_dict("records")
    items = tuple(_finding(alert, counts[alert["series"]] - 1, days) for alert in worst)
    notes = []
    if missing_days:
        notes.append(
            f"Data missing: no series reported on {', '.join(map(str, sorted(missing_days)))}, "
            "so nothing was judged. Check the job that loads the source, then run the day again."
        )
    if missing_families:
        notes.append(
            f"Judged without these detector families, which failed: "
            f"{', '.join(sorted(missing_families))}. Some faults may have been missed."
        )
    news = [counted(len(items), "finding") if items else "", "data missing" if missing_days else ""]
    headline = " and ".join(filter(None, news)) or "incomplete check"
    return Message(monitor, f"{headline} for {days}", items, tuple(notes))


def failure_message(monitor: str, problems: Mapping[str, str], days: DayRange) -> Message:
    items = tuple(Item(one_line(task, 120), one_line(text, 400)) for task, text in problems.items())
    note = (
        f"Results and alerts may be missing. Open this run of {monitor}_daily in Airflow, "
        "mend the cause, and clear the failed tasks with those downstream."
    )
    return Message(monitor, f"run failed for {days}", items, (note,))


def _finding(alert: Mapping[Any, Any], others: int, days: DayRange) -> Item:
    time, since = alert["time"], alert["since"]
    when = []
    # The headline already names a single day.
    if time != str(days):
        when.append(period(time))
    if pd.notna(since) and since != time:
        when.append(f"since {period(since)}")
    if others:
        when.append(counted(others, "other hour" if "T" in time else "other day") + " too")
    return Item(one_line(alert["series"], 120), one_line(summary(alert), 300), ", ".join(when))


def summary(alert: Mapping[Any, Any]) -> str:
    return str(alert["summary"] if pd.notna(alert["summary"]) else alert["reason"])
