from dataclasses import replace
from datetime import timedelta

import pytest

from mihari.days import DayRange
from mihari.errors import MihariError
from mihari.steps.decide import decide
from mihari.steps.detect import detect
from mihari.steps.extract import extract
from mihari.steps.workspace import Workspace
from tests.support.histories import ending, metric_rows, noisy
from tests.support.judging import LAST, final_days
from tests.support.runs import run_on


@pytest.fixture
def run(tmp_path):
    rows = metric_rows({"faulty": ending(noisy(100), 900), "sound": noisy(100)})
    return run_on(rows, "metrics", final_days(1), tmp_path)


def decided(run, families):
    extract(run)
    for family in families:
        detect(run, family)
    decide(run)
    return Workspace(run).verdicts()


@pytest.mark.parametrize("family", ["statistical", "forecast", "ewm"])
def test_failed_families_are_named_and_do_not_silence_the_day(run, family):
    verdicts = decided(run, [family])
    assert list(verdicts["status"]) == ["alert", "ok"]
    assert set(verdicts["missing_families"][0].split(",")) == set(run.monitor.families) - {family}


def test_with_every_family_failed_old_scores_are_not_used(run):
    decided(run, ["statistical"])
    with pytest.raises(MihariError, match="test: every family failed"):
        decided(run, [])


def test_a_day_that_never_arrived_is_missing_data(run):
    tomorrow = DayRange(LAST + timedelta(1), LAST + timedelta(1))
    verdicts = decided(replace(run, days=tomorrow), ["statistical"])
    assert verdicts[["status", "reason", "alert"]].to_numpy().tolist() == (
        [["no_data", "data_missing", False]] * 2
    )
