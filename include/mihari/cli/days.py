"""The options that choose a range of days."""

from datetime import UTC, date, datetime
from typing import Annotated

import typer

from mihari.config.monitor import Monitor
from mihari.days import DayRange, last_complete_day
from mihari.errors import MihariError

_MOST_DAYS = 3660

MonitorName = Annotated[
    str, typer.Argument(metavar="MONITOR", help="A monitor's name, or the path of its file.")
]
First = Annotated[
    date | None,
    typer.Option("--from", metavar="DAY", parser=date.fromisoformat, help="As in 2026-03-09."),
]
Last = Annotated[
    date | None,
    typer.Option("--to", metavar="DAY", parser=date.fromisoformat, help="By default yesterday."),
]
Until = Annotated[
    date | None,
    typer.Option("--to", metavar="DAY", parser=date.fromisoformat, help="The last day, included."),
]


def complete_days(monitor: Monitor, first: date | None, last: date | None) -> DayRange:
    """The days asked for, all of which have ended. Without `first`, the last one alone."""
    yesterday = last_complete_day(datetime.now(UTC), monitor.timezone)
    days = DayRange(first or last or yesterday, last or yesterday)
    if max(days.first, days.last) > yesterday:
        raise MihariError(
            f"{monitor.name}: {max(days.first, days.last)} has not ended in {monitor.timezone}; "
            f"the last complete day is {yesterday}"
        )
    if days.first > days.last:
        raise MihariError(f"--from {days.first} is after --to {days.last}; swap them")
    if len(days) > _MOST_DAYS or days.first.year < 1970:
        raise MihariError(f"{days}: give at most {_MOST_DAYS:,} days at a time, from 1970 on")
    return days
