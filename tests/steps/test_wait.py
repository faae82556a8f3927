from dataclasses import replace
from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from mihari.baseline.completeness import Completeness
from mihari.config.source import Wait
from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.simulation.ads import simulate_ads
from mihari.simulation.mats import simulate_mats
from mihari.steps.extract import extract
from mihari.steps.wait import State, check_completeness
from tests.support import histories as h
from tests.support.judging import LAST, final_days, monitor_of, panel_of
from tests.support.runs import extracted_panel, run_on
from tests.support.servers import sql

NAMES = "abcdef"


def account(names="", **final):
    """Six campaigns, of which those named end with other numbers. NaN clicks leave out the row."""
    campaigns = {name: h.campaign(seed) for seed, name in enumerate(NAMES)}
    return h.ad_rows(campaigns | {name: h.altered(campaigns[name], **final) for name in names})


@pytest.fixture
def looked(tmp_path):
    """One run's looks, at whatever rows the source has by then."""

    def at(rows, kind="ads", day=LAST, **keys):
        return check_completeness(
            replace(run_on(rows, kind, DayRange(day, day), tmp_path, **keys), id="run")
        )

    return at


def test_a_whole_day_is_not_waited_for(looked):
    arrival = looked(account())
    assert (arrival.final, arrival.complaint("en")) == (True, None)


def test_a_half_loaded_day_is_waited_for_until_it_stops_growing(looked):
    loads = [account(NAMES, clicks=np.nan), account("abc", clicks=np.nan), account(), account()]
    assert [(arrival.state, arrival.final) for arrival in map(looked, loads)] == [
        (State.empty, False),
        (State.partial, False),
        (State.settling, False),
        (State.complete, True),
    ]


def test_a_day_cut_short_for_every_series_is_left_for_the_next_run(looked):
    arrival = looked(account(NAMES, cost=18_000))
    assert not arrival.final
    assert "of their usual cost" in arrival.complaint("en")
    assert sorted(arrival.detail.rpartition(": ")[2].split(", ")) == list(NAMES)
    assert str(arrival.judged(final_days(1))) == str(LAST - timedelta(1))


def test_a_source_that_is_too_long_silent_for_verdicts_is_still_reported(looked):
    assert looked(account(), day=LAST + timedelta(28)).state is State.empty
    assert "no rows for over 28 days" in looked(account(), day=LAST + timedelta(29)).complaint("en")


def test_late_data_is_put_in_the_monitors_language(looked):
    arrival = looked(account("abc", clicks=np.nan), language="ja")
    assert "通常の6系列のうち3系列に行がありません" in arrival.complaint("ja")


def test_mat_readings_that_end_at_noon_are_late(looked):
    rows = h.mat_rows({name: h.noisy(2000, seed) for seed, name in enumerate("abc")})
    noon = pd.Timestamp(LAST, tz="UTC") + pd.Timedelta(hours=12)
    assert "57% of their usual hours" in looked(rows[rows["time"] <= noon], "mats").complaint("en")


@pytest.mark.parametrize(
    ("rows", "day"),
    [
        pytest.param(account(NAMES, cost=0), LAST, id="rows say that nothing was spent"),
        pytest.param(account("ab", cost=100), LAST, id="two campaigns fell"),
        pytest.param(account(NAMES, cost=[9000, 9000]), LAST, id="a second low day"),
        pytest.param(account("abcd", clicks=[np.nan] * 2), LAST, id="a second day without rows"),
        pytest.param(account(NAMES, cost=[9000, 40_000]), LAST - timedelta(1), id="later rows"),
    ],
)
def test_a_true_fall_is_judged_at_once(looked, rows, day):
    assert looked(rows, day=day).state is State.complete


def test_one_stopped_campaign_costs_one_more_look(looked):
    rows = account("a", clicks=np.nan)
    first = looked(rows)
    second = looked(rows)
    assert (first.final, first.complaint("en"), second.state) == (False, None, State.complete)


def test_a_weekday_that_never_has_rows_is_not_waited_for(looked):
    rows = account()
    assert looked(rows[rows["time"].dt.day_of_week != LAST.weekday()]).final


def test_unloaded_rows_enter_no_baseline_but_a_lasting_stop_is_zeros(tmp_path):
    hole = [np.nan, 400, 400, 400, 400, 400]
    stop = [np.nan, np.nan]
    run = run_on(account("abc", clicks=hole + stop), "ads", final_days(1), tmp_path)
    extract(run)
    clicks = extracted_panel(run).values["clicks"]
    np.testing.assert_array_equal(clicks[:3, -8:], [[*hole, np.nan, 0]] * 3)


@pytest.mark.parametrize(("kind", "simulate"), [("ads", simulate_ads), ("mats", simulate_mats)])
def test_a_sound_simulated_year_has_no_partial_day(kind, simulate):
    days = final_days(365)
    panel = panel_of(simulate(days).rows, kind, days)
    assert not Completeness.from_panel(panel, monitor_of(kind)).partial.any()


def test_campaigns_that_often_have_no_row_seldom_look_unloaded():
    rows = h.ad_rows({f"c{seed}": h.campaign(seed, count=365) for seed in range(20)})
    rows = rows[np.random.default_rng(0).random(len(rows)) < 0.8]
    partial = Completeness.from_panel(
        panel_of(rows, "ads", final_days(365)), monitor_of("ads")
    ).partial
    assert partial[28:].mean() < 0.01


def test_the_users_query_decides_instead(looked, tmp_path):
    url = f"sqlite:///{tmp_path / 'loads.db'}"
    sql(url, "create table loads as select '2026-03-14' as day")
    wait = Wait(url=url, query="select count(*) from loads where day = :day")
    assert looked(account(), wait=wait).state is State.unfinished
    sql(url, "insert into loads values ('2026-03-15')")
    assert looked(account(NAMES, cost=100), wait=wait).state is State.complete
    with pytest.raises(MihariError, match=r"wait\.query: the database said"):
        looked(account(), wait=Wait(url=url, query="delete from loads"))
