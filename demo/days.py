"""Count the demo's days back from the one that it judges."""

from datetime import date, timedelta

from mihari.core.days import DayRange

SIMULATED_DAYS = 200


def days_ending(yesterday: date, count: int, ago: int = 0) -> DayRange:
    """Return `count` days, the last of which is `ago` days before yesterday."""
    last = yesterday - timedelta(ago)
    return DayRange(last - timedelta(count - 1), last)
