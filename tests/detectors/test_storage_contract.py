"""Stored baselines keep only some history. No detector and no verdict may miss the rest."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from mihari.baseline.batches import Batch
from mihari.baseline.scan_statistic import LONGEST_ZEROS
from mihari.config.judging import FAMILIES
from mihari.detectors.families import score_family
from mihari.detectors.registry import LEARNED_DETECTORS, SERIES_DETECTORS
from mihari.detectors.series.inputs import SeriesInputs
from mihari.detectors.views import VIEWS
from mihari.scoring.blend import verdict_score
from mihari.scoring.features import feature_matrix, list_features
from mihari.scoring.likelihood.ratios import likelihood_ratios
from mihari.scoring.stakes import stake_thresholds
from mihari.scoring.verdicts import draft_verdicts
from mihari.store.objects import open_objects
from mihari.store.workspace import Workspace, batch_file
from tests.support import histories as h
from tests.support.judging import LAST, baselines_of, day, final_days, judge

PERIODS = 200
# Runs of zeros on the final periods: a short one, and one on either side of the longest followed.
ZEROS = (3, LONGEST_ZEROS - 2, LONGEST_ZEROS + 10)


def values(count):
    series = {f"sound {n}": h.noisy(2000, n, count=count) for n in range(4)}
    series["high"] = h.ending(h.noisy(2000, 4, count=count), 5000, 5000, 8000)
    series["gappy"] = np.where(np.arange(count) % 5 == 1, np.nan, series["sound 0"])
    return series | {f"{n} zeros": h.ending(h.noisy(2000, n, count=count), *[0] * n) for n in ZEROS}


def ads():
    series = {f"sound {n}": h.campaign(n, count=PERIODS) for n in range(4)}
    series["dear"] = h.altered(h.campaign(4, count=PERIODS), cost=[120_000] * 3)
    for n in ZEROS:
        series[f"{n} untracked"] = h.altered(h.campaign(n, count=PERIODS), conversions=[0] * n)
        # So few conversions that only a long run without any is a finding.
        small = h.campaign(n, clicks=15, count=PERIODS)
        series[f"{n} small"] = h.altered(small, conversions=[0] * n)
    return h.ad_rows(series)


def hours():
    rows = h.metric_rows(values(24 * 30))
    last = pd.Timestamp(LAST, tz="UTC")
    return rows.assign(time=last + pd.Timedelta(hours=23) + (rows["time"] - last) / 24)


CASES = {
    "ads": (ads, "ads", "day"),
    "mats": (lambda: h.mat_rows(values(PERIODS)), "mats", "day"),
    "daily metrics": (lambda: h.metric_rows(values(PERIODS)), "metrics", "day"),
    "hourly metrics": (hours, "metrics", "hour"),
}


@pytest.fixture(scope="module", params=CASES)
def both(request, tmp_path_factory):
    """Baselines as they were computed, and as a later task loads them."""
    make, kind, grain = CASES[request.param]
    batch = Batch(final_days(2), 0)
    fresh = baselines_of(make(), kind, batch.days, grain=grain, families=FAMILIES)
    return fresh, stored(fresh, batch, tmp_path_factory.mktemp("objects"))


def stored(fresh, batch, folder):
    workspace = Workspace(fresh.monitor, open_objects(str(folder)), "run")
    workspace.put_panel(batch_file("extract", batch, "panel"), lambda: fresh.panel)
    workspace.put_baselines(batch, fresh)
    return workspace.baselines(batch)


def series_scores(baselines):
    families = baselines.monitor.deciding_families
    return {family: score_family(baselines, family) for family in families}


def test_the_cases_have_history_that_is_not_kept(both):
    fresh, loaded = (np.isfinite(baselines.by_signal[0].least).sum() for baselines in both)
    assert 0 < loaded < fresh


@pytest.mark.parametrize("name", SERIES_DETECTORS)
def test_a_series_detector_scores_the_same(both, name):
    fresh, loaded = (SERIES_DETECTORS[name].detect(SeriesInputs(baselines)) for baselines in both)
    assert np.isfinite(fresh.score).any()
    assert_allclose(loaded.score, fresh.score, rtol=1e-9, atol=1e-9)
    assert_array_equal(loaded.flag, fresh.flag)


@pytest.mark.parametrize("view", sorted({one.view for one in LEARNED_DETECTORS.values()}))
def test_the_learned_detectors_are_given_the_same_rows(both, view):
    assert_array_equal(*(VIEWS[view].rows(baselines, baselines.judged_cells) for baselines in both))


def test_a_combiner_is_given_the_same_features_and_likelihood_ratios(both):
    names = [feature.name for feature in list_features(both[0].monitor)]
    assert_allclose(*(feature_matrix(b, series_scores(b), b.judged, names) for b in both))
    assert_equal(*(likelihood_ratios(baselines, baselines.judged_cells) for baselines in both))


def verdicts(baselines, raised_by=100):
    """By default every judged period alerts, so that each is put into words."""
    scores = series_scores(baselines)
    score = verdict_score(baselines, scores, None) + raised_by
    steps = np.zeros(score.shape)
    thresholds = stake_thresholds(baselines, None, steps)
    return draft_verdicts(baselines, scores, score, steps, thresholds, {})


def test_the_verdicts_and_their_words_are_the_same(both):
    fresh, loaded = map(verdicts, both)
    assert fresh["summary"].count() >= fresh["score"].count() > 0
    pd.testing.assert_frame_equal(loaded, fresh, rtol=1e-9)


@pytest.mark.parametrize("judged", [1, 21])
def test_a_site_that_rests_on_either_side_of_a_long_closure_is_told_whole(tmp_path, judged):
    use = {f"mat {n}": h.ending(h.noisy(400, n, count=160), *[0] * 103) for n in range(8)}
    works = {"name": "works", "from": day(100), "to": day(1), "expect": "closed"}
    batch = Batch(final_days(judged), 0)
    fresh = baselines_of(h.mat_rows(use), "mats", batch.days, events=[works])
    for baselines in (fresh, stored(fresh, batch, tmp_path)):
        told = verdicts(baselines, raised_by=0).query("alert")
        assert len(told) == 8
        assert told["summary"].str.match(r"nothing used over 103 days; about 1\.\d kg").all()


def test_a_rule_that_a_total_has_long_broken_gives_the_same_whichever_days_are_judged():
    campaigns = {f"sound {n}": h.campaign(n, count=PERIODS) for n in range(6)}
    dear = {name: h.altered(one, cost=[150_000] * 100) for name, one in campaigns.items()}
    rule = {"name": "spend", "signal": "cost", "above": 600_000, "totals": True}
    one, many = (judge(h.ad_rows(dear), "ads", last, rules=[rule]) for last in (1, 21))
    pd.testing.assert_frame_equal(one, many.loc[one.index], check_dtype=False)
