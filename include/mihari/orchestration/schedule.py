"""Checks a monitor's schedule without importing Airflow."""

from datetime import UTC, datetime

from croniter import croniter

from mihari.config.monitor import Monitor
from mihari.errors import MihariError


def checked_schedule(monitor: Monitor) -> str:
    """Airflow's own validation passes 31 February, though it can work out no run for it."""
    try:
        croniter(monitor.schedule, datetime(2001, 1, 1, tzinfo=UTC)).get_next()
    except ValueError:
        raise MihariError(
            f"monitor {monitor.name!r}: schedule: {monitor.schedule!r} is not a cron expression "
            "that ever runs; write one like '0 8 * * *' (daily at 08:00)"
        ) from None
    return monitor.schedule
