"""Batches must change no verdict. The reference sample is made small, to leave most series out."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from mihari.baseline.baselines import compute_baselines
from mihari.baseline.batches import BlockPanels, SeriesIndex
from mihari.baseline.common_factor import Peers, nearest_peer_factors
from mihari.core.days import DayRange
from mihari.core.groups import WHOLE
from tests.support import histories as h
from tests.support.judging import COMBINED, LAST, day, final_days, judge_with_totals, monitor_of
from tests.support.learning import kind_changed

SAMPLE = 8


@pytest.fixture(autouse=True)
def small_sample():
    with kind_changed("ads", reference_size=SAMPLE), kind_changed("mats", reference_size=SAMPLE):
        yield


def whole_panel(rows, days):
    index = SeriesIndex(monitor_of("ads"), rows)
    return BlockPanels(index, days).build(index.batch_numbers == 0)


def campaigns(change=lambda n, days: days, count=24, **keys):
    return h.ad_rows({f"c{n:02}": change(n, h.campaign(n, **keys)) for n in range(count)})


def in_any_shards(rows, kind, last=1, **keys):
    """The series' verdicts, once they and the totals' are found the same in five shards."""
    whole, sharded = (judge_with_totals(rows, kind, last, shards=n, **keys) for n in (1, 5))
    # Missing text may be None or NaN.
    pd.testing.assert_frame_equal(
        sharded.astype(whole.dtypes).fillna(np.nan), whole.fillna(np.nan), rtol=1e-9
    )
    assert WHOLE in whole.index
    return whole[~whole.index.get_level_values("series").str.startswith(WHOLE)]


def test_pooled_models_and_false_discovery_control_span_the_batches():
    rows = campaigns(lambda n, days: h.altered(days, cost=90_000) if n == 3 else days)
    verdicts = in_any_shards(rows, "ads", 14, false_alarms_per_100=10, holidays="JP", **COMBINED)
    assert len(verdicts) == 24 * 14
    assert verdicts.loc[("c03", day(0)), "leads"]
    assert (verdicts["alert"] & ~verdicts["leads"]).any()


def test_series_outside_the_reference_sample_follow_the_move_that_all_share():
    clicks = h.ending(np.full(h.DAYS, 2000.0), 2500)
    panel = whole_panel(campaigns(clicks=clicks), final_days(1))
    _, found, *_ = compute_baselines(monitor_of("ads"), panel, LAST).by_signal
    assert found.common_factor[SAMPLE:, -1] == pytest.approx(1.25, abs=0.1)


def test_a_cause_counts_the_series_of_every_batch():
    rows = campaigns(lambda n, days: h.altered(days, conversions=0) if n else days)
    verdicts = in_any_shards(rows, "ads")
    assert list(verdicts["leads"]) == [False] + [True] * 23
    assert set(verdicts["cause"].dropna()) == {"23 of 24 campaigns lost conversions together"}


def test_a_site_is_judged_whole_wherever_its_mats_fall():
    series = {f"a{n}": h.ending(h.noisy(2000, n), 0, 0, 0) for n in range(4)}
    series |= {f"b{n}": h.noisy(2000, 10 + n) for n in range(20)}
    by_id = {mat: {"site": "Ginza"} for mat in series if mat < "b"}
    alerts = in_any_shards(h.mat_rows(series), "mats", 3, mats={"by_id": by_id}).query("leads")
    assert list(alerts.index) == [(f"a{n}", day(0)) for n in range(4)]
    assert all(cause.startswith("4 of 4 mats at Ginza have rested") for cause in alerts["cause"])


@pytest.mark.parametrize(("absent", "stopped"), [(1, 1), (23, 0)])
def test_all_series_together_show_whether_a_day_is_half_loaded(absent, stopped):
    rows = campaigns()
    lacking = (rows["time"] == pd.Timestamp(LAST)) & (rows["series"] < f"c{absent:02}")
    verdicts = in_any_shards(rows[~lacking], "ads")
    assert (verdicts["reason"] == "stopped").sum() == stopped
    assert (verdicts["status"] == "no_data").sum() == absent - stopped
    assert not (verdicts["reason"] == "data_missing").any()


def test_new_series_only_fill_the_places_that_are_left_in_the_reference_sample():
    def reference_sample(rows, days):
        panel = whole_panel(rows, days)
        return set(panel.series[: panel.reference_size])

    rows = campaigns()
    begins = rows["series"].str[1:].astype(int).map(lambda n: 999 if n < 6 else 30 - n)
    rows = rows[(pd.Timestamp(LAST) - rows["time"]).dt.days <= begins]
    first = final_days(28).first
    early = DayRange(first, first + timedelta(3))
    assert reference_sample(rows, early) == {f"c{n:02}" for n in range(7)}
    assert reference_sample(rows, final_days(28)) == {f"c{n:02}" for n in range(SAMPLE)}


def test_a_series_outside_the_reference_sample_finds_its_nearest_peers_in_it():
    random = np.random.default_rng(0)
    errors = random.normal(size=(7, 60))
    errors[[1, 3, 6]] += 3 * random.normal(size=60)
    errors[:, -1] = [0, -2, 0, -1, 0, 0, 0]
    peers = Peers(5, np.array([0, 1, 2, 3, 4, -1, -1]), settled=59)
    factors = nearest_peer_factors(errors, np.full(errors.shape, 4.0), peers)
    assert factors[5:, -1] == pytest.approx([1, np.exp(-1)])
