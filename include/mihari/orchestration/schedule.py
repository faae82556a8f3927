"""When a monitor's DAG runs."""

import pendulum
from airflow.timetables.interval import CronDataIntervalTimetable

from mihari.config.monitor import Monitor
from mihari.errors import MihariError


def timetable(monitor: Monitor) -> CronDataIntervalTimetable:
    """With data intervals, the run that judges 5 December has 5 December as its logical date."""
    cron = CronDataIntervalTimetable(monitor.schedule, monitor.timezone.key)
    try:
        # Airflow's own validation passes 31 February, and then fails while saving the DAG.
        cron.infer_manual_data_interval(run_after=pendulum.datetime(2001, 1, 1))
    except ValueError:
        raise MihariError(
            f"monitor {monitor.name!r}: schedule: {monitor.schedule!r} is not a cron expression "
            "that ever runs; write one like '0 8 * * *' (daily at 08:00)"
        ) from None
    return cron
