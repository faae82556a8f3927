"""A folder of monitor files to DAGs. The files in dags/ call this."""

import logging
from pathlib import Path

from airflow.sdk import DAG

from mihari.config.loading import load_monitor, monitor_files, monitors_folder
from mihari.errors import MihariError
from mihari.orchestration.builder import build_dag
from mihari.orchestration.intraday import build_intraday_dag
from mihari.orchestration.schedule import checked_schedule

log = logging.getLogger(__name__)


def build_dags(folder: Path) -> list[DAG]:
    """The DAGs of each sound monitor in `folder`, or in $MIHARI_MONITORS where that is set."""
    dags = []
    for path in monitor_files(monitors_folder(folder)):
        try:
            monitor = load_monitor(path)
            dags.append(build_dag(monitor))
            if monitor.intraday.schedule:
                dags.append(build_intraday_dag(monitor, monitor.intraday.schedule))
        except MihariError as error:
            log.warning("No DAG for %s: %s", path.name, error)
    return dags


def report_broken_monitors(folder: Path) -> None:
    """Raise one error that names every broken file, for Airflow to show as an import error.

    Airflow stops all the DAGs of a file that has an import error, so this needs a file of its own.
    """
    problems = []
    for path in monitor_files(monitors_folder(folder)):
        try:
            checked_schedule(load_monitor(path))
        except MihariError as error:
            problems.append(str(error))
    if problems:
        raise MihariError("These monitors do not run until fixed:\n" + "\n".join(problems))
