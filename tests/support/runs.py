"""Runs of the real steps over a file of rows, with embedded stores."""

import uuid

from mihari.config.settings import Settings
from mihari.orchestration.connections import AirflowConnections
from mihari.steps.run import Run
from tests.support.judging import monitor_of


def write_rows(rows, kind, path):
    layout = monitor_of(kind).layout
    rows.rename(columns={"time": layout.time, "series": layout.series}).to_csv(path, index=False)
    return path


def run_on(rows, kind, days, home, **monitor_keys):
    home.mkdir(exist_ok=True)
    source = {"file": write_rows(rows, kind, home / "rows.csv")}
    monitor = monitor_of(kind, source=source, **monitor_keys)
    return Run(monitor, days, uuid.uuid4().hex, Settings.at(home), AirflowConnections())
