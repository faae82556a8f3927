"""The sequence detector, with the weights that ship."""

import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import numpy as np
import pytest
from numpy.testing import assert_allclose

from mihari.config.monitor import Monitor
from mihari.core.days import DayRange
from mihari.detectors.pretrained import inputs
from mihari.detectors.pretrained.sequence import RARE, detect, weights_file
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import Fault
from tests.support import histories as h
from tests.support.judging import LAST, baselines_of, day, final_days, judge, monitor_of

YOUNG = DayRange(LAST - timedelta(17), LAST)


def scores(rows, days=7, **keys):
    return detect(baselines_of(rows, "ads", final_days(days), **keys)).score


@pytest.fixture(scope="module")
def rows():
    return simulate_ads(final_days(90), campaigns=6).rows


def test_a_day_scores_the_same_in_any_run_and_before_later_days_are_known(rows):
    whole = scores(rows)
    assert_allclose(scores(rows, days=2), whole[:, -2:], atol=1e-4)
    sooner = baselines_of(rows, "ads", DayRange(LAST - timedelta(6), LAST - timedelta(3)))
    assert_allclose(detect(sooner).score, whole[:, :4], atol=1e-4)


@pytest.mark.parametrize("rate", [0.0067, 150])
def test_the_currency_makes_no_difference(rows, rate):
    assert_allclose(scores(rows.assign(cost=rows["cost"] * rate)), scores(rows), atol=0.01)


@pytest.mark.parametrize("absent", [[], ["impressions"], ["impressions", "conversions"]])
def test_healthy_campaigns_get_a_score_that_is_seldom_rare(rows, absent):
    found = scores(rows.drop(columns=absent), days=21)
    assert np.isfinite(found).all()
    assert (found > RARE).mean() < 0.02


@pytest.mark.parametrize(
    "kind", ["tracking_break", "overspend", "cpc_spike", "delivery_drop", "click_flood"]
)
def test_a_fault_in_a_lone_campaigns_third_week_is_rare(kind):
    rows = simulate_ads(
        YOUNG, campaigns=1, faults=[Fault("Brand search", kind, final_days(1))]
    ).rows
    before, during = scores(rows, days=2)[0]
    assert before < RARE < during


@pytest.mark.parametrize(
    "final",
    [{"conversions": 1e4}, {"impressions": 1e9}, {"impressions": 1e9, "clicks": 1e8, "cost": 1e10}],
)
def test_a_fault_far_beyond_any_that_was_simulated_still_alerts(final):
    rows = h.ad_rows({"a": h.campaign()})
    rows.loc[rows.index[-1], list(final)] = list(final.values())
    verdict = judge(rows, "ads").loc["a", day(0)]
    assert verdict["score"] > verdict["threshold"]


def test_it_abstains_during_an_event_and_learns_nothing_from_it(rows):
    sale = {"name": "Sale", "from": day(4), "to": day(2), "expect": "busier"}
    busy = rows.copy()
    busy.loc[busy["time"].between(day(4), day(2)), h.campaign().keys()] *= 4
    found = scores(busy, events=[sale])
    assert np.isnan(found[:, 2:5]).all()
    assert (found[:, 5:] < RARE).all()


def test_only_a_kind_with_weights_has_the_family():
    default = {
        kind: Monitor(name="a", kind=kind, source={"table": "t"}) for kind in ("mats", "metrics")
    }
    assert "pretrained" in default["mats"].families
    assert "pretrained" not in default["metrics"].families
    with pytest.raises(ValueError, match="metrics have no pretrained detector"):
        monitor_of("metrics", families=["pretrained"])


def test_the_weights_are_small_and_scoring_needs_no_jax():
    assert sum(weights_file(kind).stat().st_size for kind in ("ads", "mats")) < 10**6
    code = "import sys, mihari.detectors.pretrained.sequence; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_a_total_has_no_peers_and_reads_none(rows, monkeypatch):
    # Compiled code does not check its indices.
    monkeypatch.setattr(inputs, "_fill_peers", inputs._fill_peers.py_func)
    baselines = baselines_of(rows, "ads", final_days(2))
    alone = replace(baselines, panel=replace(baselines.panel, reference_size=0))
    assert np.isfinite(detect(alone).score).all()
