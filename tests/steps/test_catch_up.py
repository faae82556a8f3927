from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
import pytest

from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.steps.catch_up import (
    DAILY_RETRY_DAYS,
    MOST_MISSED_DAYS,
    WEEKLY_RETRY_DAYS,
    days_to_judge,
)
from mihari.steps.run import Run
from mihari.store.publications import Occasion
from mihari.store.results import open_results
from tests.support.judging import monitor_of
from tests.support.verdicts import verdict

DAY = date(2026, 3, 10)


def days_judged(settings, published, **keys):
    """How many days before DAY the run starts. `published` maps days ago to a status or fields."""
    results = open_results(settings)
    for name, ago, status in [("other", 3, "ok"), *(("ads", *one) for one in published.items())]:
        day = DAY - timedelta(days=ago)
        fields = status if isinstance(status, dict) else {"status": status}
        results.replace(name, DayRange(day, day), pd.DataFrame([verdict("a", day, **fields)]))
    run = Run(monitor_of("ads", name="ads", **keys), DayRange(DAY, DAY), "run", settings, None)
    assert days_to_judge(run) == run.days
    days = days_to_judge(replace(run, daily=True))
    assert days.last == DAY
    return len(days) - 1


@pytest.mark.parametrize(
    ("published_days_ago", "missed"),
    [
        pytest.param([], 0, id="a new monitor"),
        pytest.param([2, 1], 0, id="an ordinary day"),
        pytest.param([6, 5], 4, id="an outage"),
        pytest.param([16, 15, 1], 14, id="yesterday was run by hand after an outage"),
        pytest.param([9, 5], 8, id="two outages"),
        pytest.param([5, 0], 4, id="the day was triggered by hand first"),
        pytest.param([1, 0, -3], 0, id="an old run is cleared"),
        pytest.param([MOST_MISSED_DAYS + 1], MOST_MISSED_DAYS, id="the longest gap"),
        pytest.param([MOST_MISSED_DAYS + 2], 0, id="an old trial"),
    ],
)
def test_a_run_starts_at_the_first_day_that_was_never_published(
    tmp_path, published_days_ago, missed
):
    published = dict.fromkeys(published_days_ago, "ok")
    assert days_judged(Settings.at(tmp_path), published, rejudge_days=0) == missed


@pytest.mark.parametrize(("published", "again"), [(0, 0), (2, 2), (12, 7)])
def test_the_last_week_is_judged_again_as_far_as_it_was_published(tmp_path, published, again):
    published = dict.fromkeys(range(1, published + 1), "ok")
    assert days_judged(Settings.at(tmp_path), published) == again


def test_days_whose_data_never_came_count_as_missed(settings):
    assert days_judged(settings, {11: "ok"} | dict.fromkeys(range(1, 11), "no_data")) == 10


@pytest.mark.parametrize(
    ("lack", "first"),
    [
        ({"status": "no_data", "reason": "data_missing"}, 7),
        ({"held": "held_null_column"}, 7),
        ({"missing_families": "ewm"}, 12),
    ],
)
def test_a_day_that_lacked_a_family_is_tried_again_but_one_that_lacked_data_waits_for_it(
    tmp_path, lack, first
):
    published = dict.fromkeys(range(1, 14), "ok") | {12: lack}
    assert days_judged(Settings.at(tmp_path), published) == first


@pytest.mark.parametrize(
    ("age", "days_since_the_last_try", "judged"),
    [
        (DAILY_RETRY_DAYS, 1, True),
        (DAILY_RETRY_DAYS + 1, 1, False),
        (WEEKLY_RETRY_DAYS, 7, True),
        (WEEKLY_RETRY_DAYS + 1, 7, False),
    ],
)
def test_a_day_whose_family_keeps_failing_is_tried_daily_then_weekly_then_not(
    tmp_path, age, days_since_the_last_try, judged
):
    settings = Settings.at(tmp_path)
    days = DayRange(DAY - timedelta(age), DAY - timedelta(1))
    rows = [verdict("a", day) for day in days]
    rows[0]["missing_families"] = "ewm"
    tried = Occasion(DAY + timedelta(1 - days_since_the_last_try), live=True, recent_days=8)
    open_results(settings).replace("ads", days, pd.DataFrame(rows), occasion=tried)
    run = Run(monitor_of("ads", name="ads"), DayRange(DAY, DAY), "run", settings, None, daily=True)
    assert days_to_judge(run).first == DAY - timedelta(age if judged else 7)
