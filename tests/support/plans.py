"""Accounts and mats with plain daily numbers, their plans, and the tasks that send those."""

import uuid
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pandas as pd

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.orchestration.connections import AirflowConnections
from mihari.steps.baseline import baseline
from mihari.steps.extract import extract_panels
from mihari.steps.plan import plan
from mihari.steps.run import Run
from mihari.steps.runner import Runner
from mihari.steps.scan import Scan
from mihari.store.results import open_results
from tests.support.histories import DAYS, dates
from tests.support.judging import monitor_of
from tests.support.runs import run_tasks, write_rows

QUICK = {"families": ["statistical"]}


def march(day):
    """Every history ends on the 15th, a Sunday."""
    return date(2026, 3, day)


def spending(series):
    """Rows of campaigns from their daily cost, at 100 a click. A NaN is a day without a row."""
    frames = (
        pd.DataFrame({"time": dates(len(cost)), "series": name, "cost": np.asarray(cost, float)})
        for name, cost in series.items()
    )
    rows = pd.concat(frames, ignore_index=True).dropna()
    clicks = (rows["cost"] / 100).round()
    conversions = (clicks / 10).round()
    return rows.assign(
        impressions=20 * clicks,
        clicks=clicks,
        conversions=conversions,
        conversion_value=3000 * conversions,
    )


def shelf(name, use, refill, tare=0.0, stock=10_000.0):
    """Readings of one mat. `refill` gives the grams that come at 07:00, from the days left to go
    and the stock."""
    weights = []
    for left, wanted in zip(range(len(use) - 1, -1, -1), use, strict=True):
        filled = stock + refill(left, stock)
        weights += [stock, filled, max(filled - wanted / 2, 0), max(filled - wanted, 0)]
        stock = weights[-1]
    hours = pd.to_timedelta(np.tile([6, 8, 15, 23], len(use)), unit="h")
    times = dates(len(use)).repeat(4).tz_localize("UTC") + hours
    return pd.DataFrame({"time": times, "series": name, "weight_g": np.round(weights) + tare})


def steady(amount=1000.0):
    return np.full(DAYS, amount)


def when_below(level, full=10_000, until=0):
    """Refills the morning after stock falls under a level, but not in the last `until` days."""
    return lambda left, stock: full - stock if stock < level and left >= until else 0


def ending_at(name, stock, use=1000.0, tare=0.0):
    """A mat that is used steadily, has never been refilled, and ends with so much."""
    return shelf(name, steady(use), lambda *_: 0, tare, stock + DAYS * use)


def plan_of(rows, kind, last=1, **keys):
    """The paces or covers of the final days, without their verdicts."""
    scan = Scan(monitor_of(kind, **keys), [rows], last)
    extract_panels(scan.job)
    for block in scan.job.blocks:
        for batch in scan.job.workspace.batches(block):
            baseline(scan.job, batch)
            plan(scan.job, batch)
    return scan.plan()


@dataclass
class Planner:
    """A deployed monitor whose source is a file."""

    monitor: Monitor
    settings: Settings

    @classmethod
    def at(cls, settings, rows, kind, **keys):
        settings.home.mkdir(exist_ok=True)
        source = {"file": write_rows(rows, kind, settings.home / f"{kind}.csv")}
        return cls(monitor_of(kind, **{"name": kind, "source": source} | QUICK | keys), settings)

    @property
    def results(self):
        return open_results(self.settings)

    def plan(self, day, **kind):
        """Run the tasks up to `publish_plan` as Airflow would, on the morning after a day."""
        run = self._run(DayRange(day, day), **kind)
        run_tasks(run, "extract", "baseline", "plan", "publish_plan", now=_morning_after(day))

    def run(self, first, last=None, **kind):
        """Run every task as `mihari run` does. Return the ones that failed."""
        days = DayRange(first, last or first)
        runner = Runner()
        runner.run(self._run(days, in_process=True, **kind), _morning_after(days.last))
        return runner.problems

    def _run(self, days, **kind):
        connections = AirflowConnections()
        return Run(self.monitor, days, uuid.uuid4().hex, self.settings, connections, **kind)


def _morning_after(day):
    return datetime.combine(day + timedelta(1), time(8), UTC)
