from datetime import date, timedelta

import pytest

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.days import DayRange
from mihari.orchestration.connections import AirflowConnections
from mihari.steps.catch_up import MOST_MISSED_DAYS, with_missed_days
from mihari.steps.run import Run
from mihari.store.results import open_results
from mihari.store.tables import verdicts

DAY = date(2026, 3, 10)


@pytest.mark.parametrize(
    ("published_days_ago", "missed"),
    [
        pytest.param([], 0, id="a new monitor"),
        pytest.param([2, 1], 0, id="an ordinary day"),
        pytest.param([9, 5], 4, id="an outage"),
        pytest.param([5, 0], 4, id="the day was triggered by hand first"),
        pytest.param([1, 0, -3], 0, id="an old run is cleared"),
        pytest.param([MOST_MISSED_DAYS + 1], MOST_MISSED_DAYS, id="the longest gap"),
        pytest.param([MOST_MISSED_DAYS + 2], 0, id="an old trial"),
    ],
)
def test_a_run_starts_after_the_last_day_published(tmp_path, published_days_ago, missed):
    settings = Settings.at(tmp_path)
    with open_results(settings).database.writing("verdicts") as connection:
        for name, ago in [("other", 3), *(("ads", ago) for ago in published_days_ago)]:
            day = DAY - timedelta(days=ago)
            row = {"series": "a", "time": str(day), "day": day, "alert": False, "status": "ok"}
            connection.execute(verdicts.insert().values(monitor=name, **row))
    monitor = Monitor(name="ads", kind="ads", source={"table": "ads"})
    run = Run(monitor, DayRange(DAY, DAY), "run", settings, AirflowConnections())
    assert with_missed_days(run) == DayRange(DAY - timedelta(days=missed), DAY)
