"""Checks a monitor's schedule without importing Airflow."""

from datetime import UTC, datetime

from croniter import croniter

from mihari.config.monitor import Monitor
from mihari.errors import MihariError


def checked_schedule(monitor: Monitor) -> str:
    """The daily schedule, once it and the intraday one are found sound."""
    _check(monitor, "schedule", monitor.schedule, "'0 8 * * *' (daily at 08:00)")
    if (intraday := monitor.intraday.schedule) is not None:
        _check(monitor, "intraday.schedule", intraday, "'*/15 * * * *' (every 15 minutes)")
    return monitor.schedule


def _check(monitor: Monitor, key: str, schedule: str, example: str) -> None:
    """Airflow's own validation passes 31 February, though it can work out no run for it."""
    try:
        croniter(schedule, datetime(2001, 1, 1, tzinfo=UTC)).get_next()
    except ValueError:
        raise MihariError(
            f"monitor {monitor.name!r}: {key}: {schedule!r} is not a cron expression "
            f"that ever runs; write one like {example}"
        ) from None
