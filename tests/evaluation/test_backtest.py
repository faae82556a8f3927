"""A drill must report what daily runs would have found."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mihari.evaluation.drill_figures import summarise
from mihari.scoring.decision import passes_discovery_control
from mihari.steps.drill import Drill
from tests.support.histories import ad_rows, altered, campaign, metric_rows, noisy
from tests.support.judging import day, final_days, judge, monitor_of
from tests.support.learning import labels_of

# They reach across a boundary.
DAYS = final_days(40)


def drilled(rows, kind, labels=None, seed=0, **keys):
    drill = Drill.from_rows(monitor_of(kind, **keys), [rows], DAYS.first)
    if labels is not None:
        drill = Drill(replace(drill.job, read_labels=lambda: labels))
    return drill.judge(drill.plant(60, seed))


@pytest.fixture(scope="module")
def ads():
    series = {f"campaign {n}": campaign(n) for n in range(4)}
    return ad_rows(series | {"broken": altered(campaign(9), conversions=[0, 0, 0])})


@pytest.fixture(scope="module")
def outcome(ads):
    return drilled(ads, "ads")


def test_the_real_series_are_judged_as_in_a_scan(ads, outcome):
    verdicts = judge(ads, "ads", last=len(DAYS))
    grids = {"score": outcome.verdict.score, "alert": outcome.verdict.flag, "leads": outcome.leads}
    for name, found in grids.items():
        assert_allclose(found[:5, -len(DAYS) :].ravel(), verdicts[name], rtol=1e-6)
    assert summarise(outcome).false_alarms_per_100 == pytest.approx(100 * verdicts["alert"].mean())


def test_a_planted_fault_scores_as_it_would_in_the_source():
    values = noisy(100)
    outcome = drilled(metric_rows({"a": values}), "metrics")
    copy = outcome.backtest.drill.panel.values["value"][1, -len(values) :]
    # From the boundary on, faults in the source would have entered its calibration.
    block = slice(-len(DAYS), -21)
    assert (copy != values)[block].any()
    verdicts = judge(metric_rows({"a": copy}), "metrics", last=len(DAYS))
    assert_allclose(outcome.verdict.score[1, block], verdicts["score"][block], rtol=1e-6)


def test_a_labelled_fault_is_no_false_alarm_and_nothing_is_planted_on_it(ads, outcome):
    labelled = drilled(ads, "ads", labels_of(("broken", 9, 0, "real")))
    before = summarise(outcome)
    after = summarise(labelled)
    assert after.series_days == before.series_days - 10
    assert after.false_alarms_per_100 < before.false_alarms_per_100
    assert labelled.faults().query("series == 'broken'")["first"].max() < day(9)


def test_a_seed_repeats_its_drill_and_another_does_not(ads, outcome):
    pd.testing.assert_frame_equal(drilled(ads, "ads").faults(), outcome.faults())
    assert not drilled(ads, "ads", seed=1).faults().equals(outcome.faults())


def test_a_rule_catches_and_delivers_at_once(ads):
    faults = drilled(ads, "ads", rules=[{"signal": "cost", "above": 1}]).faults()
    assert (faults[["delay", "delivery_delay"]] == 0).all(axis=None)


def test_figures_by_fault_and_size_add_up(outcome):
    summary = summarise(outcome)
    thirds = [third.alerts for one in summary.by_fault for third in one.by_size]
    for name in ("planted", "caught", "at_once"):
        assert sum(getattr(third, name) for third in thirds) == getattr(summary.alerts, name)
    assert summary.alerts.delay == pytest.approx(outcome.faults()["delay"].mean())


def test_at_equal_cost_no_detector_raises_more_false_alarms(outcome):
    for detectors in outcome.families.values():
        for score, _ in detectors.values():
            assert 1.4 < outcome.false_alarms_per_100(outcome.flags_at(score, 2)) <= 2


def test_a_copy_is_delivered_only_if_it_would_be_among_the_real_series():
    """A hundred copies at 2.5 would carry each other past the control, but one alone would not."""
    score = [0.0] * 100 + [2.5] * 100 + [5.0]
    copy, series = np.divmod(np.arange(201), 100)
    draft = pd.DataFrame({"series": series, "copy": copy, "score": score, "certainty": score})
    passed = passes_discovery_control(draft.assign(time=day(0), threshold=2.3, steps=0), rate=0.1)
    assert_array_equal(np.flatnonzero(passed), [200])
