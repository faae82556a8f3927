"""A daily run does only new work, and comes to the verdicts that doing it all would."""

import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime

import pandas as pd
import pytest

from mihari.core.days import DayRange
from mihari.kinds.ads.lag import MATURE_DAYS
from mihari.simulation.ads import as_of
from mihari.steps.extract import extract
from mihari.steps.labels import add_label
from mihari.steps.pipeline import training_tasks
from mihari.steps.run import Run
from mihari.store.results import read_day_counts
from tests.support import histories as h
from tests.support.deployment import Deployment, day, failing
from tests.support.judging import UNLEARNED
from tests.support.runs import run_tasks

# They end on day 20, and are too few for any model to learn from.
ROWS = h.metric_rows({name: h.noisy(100, seed, count=30) for seed, name in enumerate("abc")})


@pytest.fixture
def shop(tmp_path):
    """A monitor with default settings, whose daily run has judged days 11 to 18."""
    shop = Deployment(tmp_path / "home", "metrics")
    shop.load(ROWS, until=18)
    assert shop.backfill(11, 17, after=18) == shop.daily(18) == {}
    shop.load(ROWS, until=19)
    return shop


def first_day_judged(shop, n):
    assert shop.daily(n) == {}
    with shop.results.database.reading() as connection:
        counts = read_day_counts(connection, "shop")
    return min(one.day for one in counts.values() if one.run == counts[day(n)].run)


def test_only_days_from_the_first_that_changed_are_judged_and_they_equal_a_replay(shop, tmp_path):
    assert first_day_judged(shop, 19) == day(19)
    rows = ROWS.assign(value=ROWS["value"].mask(ROWS["time"].dt.date == day(16), 300))
    shop.load(rows.sample(frac=1, random_state=0), until=20)
    assert first_day_judged(shop, 20) == day(16)
    fresh = Deployment(tmp_path / "fresh", "metrics")
    fresh.load(rows, until=20)
    fresh.backfill(11, 20, after=20)
    # Ids count incidents in the order in which they were found.
    pd.testing.assert_frame_equal(*(x.verdicts().drop(columns="incident") for x in (shop, fresh)))
    pd.testing.assert_frame_equal(shop.results.scores("shop"), fresh.results.scores("shop"))


@pytest.mark.parametrize("change", ["a setting", "a label", "a backfill"])
def test_the_whole_week_is_judged_again_after_any_other_change(shop, change):
    if change == "a setting":
        shop.monitor = shop.monitor.model_copy(update={"false_alarms_per_100": 2})
    elif change == "a label":
        days = DayRange(day(13), day(13))
        add_label(
            shop.monitor, shop.settings, "a", days, "real", author="aiko", now=datetime.now(UTC)
        )
    else:
        shop.backfill(12, 12, after=19)
    assert first_day_judged(shop, 19) == day(12)


def test_a_day_that_lacked_a_family_is_not_taken_for_unchanged(shop, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("mihari.detectors.series.iqr.detect", None)
        assert list(shop.daily(19)) == ["statistical.detect"]
    shop.load(ROWS, until=20)
    assert first_day_judged(shop, 20) == day(19)


@pytest.mark.parametrize("task", ["publish_scores", "isolation.detect"])
def test_scores_that_a_run_failed_to_store_are_stored_by_the_next(shop, task):
    with failing(task):
        assert list(shop.backfill(8, 10, after=19)) == list(shop.daily(19)) == [task]
    shop.load(ROWS, until=20)
    assert first_day_judged(shop, 20) == day(8)
    assert set(shop.results.scores("shop")["day"]) == {day(n) for n in range(8, 21)}
    assert first_day_judged(shop, 20) == day(20)


def test_days_whose_conversions_may_still_arrive_are_judged_again(tmp_path):
    rows = h.ad_rows({name: h.campaign(n, count=2 * MATURE_DAYS) for n, name in enumerate("abcd")})
    shop = Deployment(tmp_path, **UNLEARNED)
    shop.load(as_of(rows, day(21)), until=20)
    days = DayRange(day(18), day(20))
    run = Run(shop.monitor, days, "run", shop.settings, None, extracted=day(21), daily=True)
    for _ in range(2):
        assert extract(replace(run)).days == days
        run_tasks(run, "baseline", "training_set", "ewm.tune")
        run_tasks(run, *(f"{family}.detect" for family in shop.monitor.families))
        run_tasks(run, "decide", "gather", "publish")
    assert shop.verdicts()["missing_families"].isna().all()


def test_tasks_with_nothing_to_do_load_no_numeric_library(tmp_path):
    shop = Deployment(tmp_path, "metrics", **UNLEARNED)
    shop.load(h.metric_rows({name: h.noisy(100, seed) for seed, name in enumerate("abc")}), 20)
    run = Run(shop.monitor, DayRange(day(20), day(20)), "run", shop.settings, None, daily=True)
    run_tasks(run, "extract", "training_set")
    assert run.why_idle("ewm.tune") is None
    run_tasks(run, "ewm.tune", "extract", "training_set", "baseline", "ewm.detect")
    idle = ["data_health", "export", *(task.id for task in training_tasks(run.monitor)[1:])]
    code = f"""
import sys
from pathlib import Path
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.steps.pipeline import Run, all_tasks
monitor = Monitor(name="shop", kind="metrics", source={{"table": "rows"}})
run = Run(monitor, None, "run", Settings.at(Path({str(tmp_path)!r})), None)
for task in all_tasks(monitor):
    if task.id in {idle}:
        task.execute(run, None)
assert not {{"numpy", "sqlalchemy"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", code], check=True)
