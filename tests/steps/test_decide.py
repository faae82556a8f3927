from dataclasses import replace
from datetime import timedelta

import pandas as pd
import pytest

from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.steps.pipeline import batch_tasks
from mihari.store.results import open_results
from tests.support.histories import ad_rows, altered, campaign, ending, metric_rows, noisy
from tests.support.judging import LAST, final_days
from tests.support.learning import kind_changed
from tests.support.runs import replay, run_on, run_tasks


@pytest.fixture
def run(tmp_path):
    rows = metric_rows({"faulty": ending(noisy(100), 900), "sound": noisy(100)})
    return run_on(rows, "metrics", final_days(1), tmp_path)


def decided(run, families):
    detects = [f"{family}.detect" for family in families]
    run_tasks(run, "extract", "baseline", "training_set", "ewm.tune", *detects, "decide", "gather")
    return run.job.verdicts()


@pytest.mark.parametrize("family", ["statistical", "forecast", "ewm"])
def test_failed_families_are_named_and_do_not_silence_the_day(run, family):
    verdicts = decided(run, [family])
    assert list(verdicts["status"]) == ["alert", "ok"]
    assert set(verdicts["missing_families"][0].split(",")) == set(run.monitor.families) - {family}


def test_with_every_family_failed_the_baselines_judge_and_old_scores_are_not_used(run):
    decided(run, ["statistical"])
    verdicts = decided(run, [])
    assert list(verdicts["status"]) == ["alert", "ok"]
    assert set(verdicts["missing_families"]) == {"statistical,forecast,ewm"}


def test_a_day_that_never_arrived_is_missing_data(run):
    tomorrow = DayRange(LAST + timedelta(1), LAST + timedelta(1))
    verdicts = decided(replace(run, days=tomorrow), ["statistical"])
    assert verdicts[["status", "reason", "alert"]].to_numpy().tolist() == (
        [["no_data", "data_missing", False]] * 2
    )


@kind_changed("ads", reference_size=5)
def test_shards_that_work_apart_publish_what_one_task_does(tmp_path, monkeypatch):
    monkeypatch.setattr("mihari.baseline.batches.BATCH_SERIES", 4)
    rows = ad_rows({f"c{n}": altered(campaign(n), conversions=0) for n in range(12)})
    whole = run_on(rows, "ads", final_days(2), tmp_path / "whole")
    replay(whole)
    sharded = run_on(rows, "ads", final_days(2), tmp_path / "sharded", shards=2)
    run_tasks(sharded, "extract", "training_set", "ewm.tune")
    for shard in (1, 0):
        with pytest.raises(MihariError, match="no output of 'decide'"):
            run_tasks(sharded, "gather")
        run_tasks(sharded, *(task.id for task in batch_tasks(sharded.monitor)), shard=shard)
    run_tasks(sharded, "gather", "publish", "publish_scores")
    found = open_results(sharded.settings)
    wanted = open_results(whole.settings)
    assert wanted.verdicts("test")["cause"].count() == 12
    pd.testing.assert_frame_equal(found.verdicts("test"), wanted.verdicts("test"))
    pd.testing.assert_frame_equal(found.scores("test"), wanted.scores("test"))
