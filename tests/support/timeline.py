"""A monitor's days, scripted: verdicts go straight to the store, and notify runs each morning."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.orchestration.connections import AirflowConnections
from mihari.steps.notify import notify
from mihari.steps.run import Run
from mihari.store.results import Results, open_results
from tests.support.verdicts import DAY, alert, frame, verdict


def day(n):
    """Day 0 is 2026-03-09."""
    return DAY + timedelta(n)


def morning_after(n):
    """08:00 in Tokyo."""
    return datetime(2026, 3, 9, 23, tzinfo=UTC) + timedelta(n)


def bad(series, n, **fields):
    return alert(series, day(n), **{"reason": "conversion_drop", "stake": 100.0} | fields)


def fine(series, n, **fields):
    return verdict(series, day(n), **fields)


def drawn(series, marks, first=0):
    """One day for each mark: A alerts, . is healthy, - has no data, and a space was not run."""
    rows = {"A": bad, ".": fine, "-": lambda *key: fine(*key, status="no_data")}
    return [rows[mark](series, n) for n, mark in enumerate(marks, first) if mark != " "]


@dataclass
class Timeline:
    monitor: Monitor
    settings: Settings
    results: Results
    channels: tuple[str, ...]

    @classmethod
    def at(cls, home, channels=("slack",), **keys):
        keys = {"kind": "ads", "source": {"table": "t"}, "timezone": "Asia/Tokyo"} | keys
        settings = home if isinstance(home, Settings) else Settings.at(home)
        return cls(Monitor(name="ads", **keys), settings, open_results(settings), channels)

    @property
    def incidents(self):
        return self.results.incidents("ads")

    @property
    def silences(self):
        return self.results.silences("ads")

    def run(self, first=0, last=None):
        days = DayRange(day(first), day(first if last is None else last))
        return Run(self.monitor, days, f"run-{days.last}", self.settings, AirflowConnections())

    def publish(self, *rows):
        days = DayRange(min(row["day"] for row in rows), max(row["day"] for row in rows))
        self.results.replace("ads", days, frame(*rows))
        return replace(self.run(), days=days, id=f"run-{days.last}")

    def tell(self, run, today=None, backfill=False):
        """On the morning after the run's last day, or after the day `today`."""
        now = morning_after((run.days.last - DAY).days if today is None else today)
        return [
            notify(replace(run, backfill=backfill), channel, now).outcome.name
            for channel in self.channels
        ]

    def daily(self, *rows):
        return self.tell(self.publish(*rows))

    def backfill(self, *rows, today):
        return self.tell(self.publish(*rows), today, backfill=True)
