"""A deployed monitor and its clock. Each run takes all the real steps, as `mihari run` does."""

import sqlite3
import uuid
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from unittest.mock import patch

import pandas as pd

from mihari.config.kinds import dimension_column, dimensions_among
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.errors import UnavailableError
from mihari.orchestration.connections import AirflowConnections
from mihari.steps.run import Run
from mihari.steps.runner import Runner
from mihari.store.results import open_results
from tests.support.judging import BOUNDARY


def day(n):
    """Day 0 is the first of a block, so days 0 to 27 share their models."""
    return BOUNDARY + timedelta(n)


@contextmanager
def failing(*task_ids):
    """Make these tasks fail before they start, as if their worker had died each time."""
    attempt = Runner._attempt

    def die(*arguments):
        raise UnavailableError("the worker died")

    def attempt_or_die(runner, task, subject, lost):
        attempt(runner, replace(task, function=die) if task.id in task_ids else task, subject, lost)

    with patch.object(Runner, "_attempt", attempt_or_die):
        yield


class Deployment:
    def __init__(self, home, kind="ads", **keys):
        self.settings = Settings.at(home)
        self.monitor = Monitor(name="shop", kind=kind, source={"table": "rows"}, **keys)
        home.mkdir(exist_ok=True)

    @property
    def results(self):
        return open_results(self.settings)

    def write(self, table, frame):
        """Replace a table of the warehouse."""
        with closing(sqlite3.connect(self.settings.home / "warehouse.db")) as warehouse:
            frame.to_sql(table, warehouse, index=False, if_exists="replace")

    def load(self, rows, until):
        """Make the source hold these rows up to the day `until`, and no others."""
        layout = self.monitor.layout
        rows = rows.assign(time=rows["time"].dt.strftime("%Y-%m-%d"))
        names = {dimension_column(name): name for name in dimensions_among(rows.columns)}
        names |= {"time": layout.time, "series": layout.series}
        self.write("rows", rows[rows["time"] <= str(day(until))].rename(columns=names))

    def daily(self, n):
        """Do the daily run on the morning after a day, and return the tasks that failed."""
        return self._run(DayRange(day(n), day(n)), n, daily=True)

    def backfill(self, first, last, after):
        """Run a range by hand, on the morning after the day `after`."""
        return self._run(DayRange(day(first), day(last)), after, backfill=True)

    def verdicts(self):
        return self.results.verdicts("shop")

    def copy(self):
        """Read the destination folder as the results store would give it."""
        files = sorted(self.monitor.destination.folder.rglob("*.parquet"))
        return pd.concat(map(pd.read_parquet, files)).sort_values(["series", "time"])

    def _run(self, days, after, **kind):
        now = datetime.combine(day(after + 1), time(8), UTC)
        connections = AirflowConnections()
        run = Run(
            self.monitor,
            days,
            uuid.uuid4().hex,
            self.settings,
            connections,
            **kind,
            in_process=True,
        )
        runner = Runner()
        runner.run(run, now)
        return runner.problems
