"""Days of cover, what is listed with and without settings, and stock that runs out."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mihari.alerts.plan_replay import replay_plan
from mihari.alerts.stock_words import describe_cover, explain_cover
from mihari.config.settings import Settings
from mihari.planning.plans import rows_from
from mihari.planning.stock import Cover
from tests.support.histories import DAYS, dates, ending, noisy
from tests.support.judging import day, judge, monitor_of
from tests.support.plans import QUICK, ending_at, march, plan_of, shelf, steady, when_below


def covers(*mats, **keys):
    plan = plan_of(pd.concat(mats), "mats", mats=keys)
    return {one.series: one for one in rows_from(plan, Cover)}


def on_mondays(full):
    return lambda left, stock: full - stock if left % 7 == 6 else 0


def test_cover_counts_the_coming_weekdays_and_leaves_out_the_container():
    use = np.where(dates().day_of_week < 5, 500.0, 3000.0)
    mat = shelf("cake", use, lambda *_: 0, tare=2000, stock=use.sum() + 4000)
    cover = covers(mat, by_id={"cake": {"tare_g": 2000, "price_per_kg": 900}})["cake"]
    # Five weekdays take 2.5 kg, and half of Saturday the rest. The mean use would give 3.3 days.
    assert cover.cover_days == pytest.approx(5.5, abs=0.15)
    assert (cover.stock, cover.value, cover.status) == (4000, 3600, "ok")


def test_a_mat_is_ordered_at_its_reorder_point_or_within_its_lead_time():
    keys = {
        "point": {"reorder_point_g": 9000, "tare_g": 0, "unit_weight_g": 500, "unit_name": "bag"},
        "slow": {"lead_days": 7},
        "quick": {},
    }
    found = covers(*(ending_at(name, 8000) for name in keys), by_id=keys, lead_days=3)
    assert {name: (one.status, one.reason) for name, one in found.items()} == {
        "point": ("order", "reorder_point"),
        "slow": ("order", "lead_time"),
        "quick": ("ok", None),
    }
    monitor = monitor_of("mats", mats={"by_id": keys})
    assert describe_cover(found["point"], monitor).startswith("16 bags left, about 8 days of use")
    assert explain_cover(found["point"], monitor) == "the reorder point is 18 bags"
    assert describe_cover(found["slow"], monitor).startswith(
        "8 kg on the mat, about 8 days of use or"
    )


def test_mats_that_are_always_refilled_in_time_are_never_listed():
    mats = [
        shelf("by level", noisy(1000, 1), when_below(1900), tare=300),
        shelf("weekly", noisy(1000, 2), on_mondays(7800), tare=300),
        shelf("daily", noisy(1000, 3), when_below(1e9, full=1400), tare=300, stock=400),
    ]
    plan = plan_of(pd.concat(mats), "mats", last=40)
    assert (plan.groupby("series")["cover_days"].min() < 2).all()
    assert set(plan["status"]) == {"ok"}


def test_without_settings_a_mat_that_will_not_last_until_its_refill_is_listed_in_time():
    def short_on_the_last_thursday(left, stock):
        return (5700 if left < 7 else 9000) - stock if left % 7 == 3 else 0

    found = covers(shelf("short", steady(), short_on_the_last_thursday), ending_at("new", 1500))
    assert (found["short"].reason, found["short"].next_refill) == ("before_refill", march(19))
    assert found["new"].reason == "running_out"


def test_a_refill_that_does_not_come_is_told_days_ahead_though_the_container_is_unknown():
    rows = shelf("flour", noisy(1000, 1), when_below(5000, until=14), tare=2000)
    plan = plan_of(rows, "mats", last=14).set_index("day")
    weights = rows.set_index("time")["weight_g"]
    ran_out = weights.index[weights == 2000][0].date()
    listed = plan[plan["status"] == "low"]
    assert listed["reason"].iloc[0] == "overdue"
    assert (ran_out - listed.index[0]).days >= 2


def test_the_container_is_learned_from_a_mat_that_has_stood_empty():
    def every_twelfth_day(left, stock):
        return 10_000 - stock if left % 12 == 10 else 0

    cover = covers(shelf("rice", steady(), every_twelfth_day, tare=5000))["rice"]
    assert (cover.status, cover.stock, cover.tare_known) == ("out", 0, True)


def test_stock_that_has_stopped_moving_is_idle_but_a_slow_mover_is_not():
    every_month = np.where(np.arange(150) % 30 == 0, 1000.0, 0)
    found = covers(
        shelf("stopped", ending(steady(), *[0] * 30), when_below(4000), tare=500),
        shelf("slow", every_month, when_below(4000)),
        by_id={"stopped": {"tare_g": 500, "price_per_kg": 2000}},
    )
    assert (found["stopped"].status, found["slow"].status) == ("idle", "ok")
    words = describe_cover(found["stopped"], monitor_of("mats", currency="¥"))
    assert words == "5 kg left, unused for 30 days, worth about ¥10,000"


def test_a_mat_that_is_offline_or_lifted_has_no_known_stock():
    lifted = ending_at("lifted", 9000, tare=500)
    lifted.loc[lifted.index[-1], "weight_g"] = 0
    found = covers(lifted, ending_at("offline", 500)[:-4], ending_at("sound", 9000))
    assert [found[name].status for name in ("lifted", "offline")] == ["unknown"] * 2


def test_stock_without_a_container_runs_out_and_a_full_sack_that_vanishes_is_removed():
    mats = {name: ending_at(name, -200) for name in ("bare", "declared", "boxed")}
    mats["taken"] = ending_at("taken", 9000)
    mats["taken"].loc[mats["taken"].index[-1], "weight_g"] = 0
    keys = {"by_id": {"declared": {"tare_g": 0}, "boxed": {"tare_g": 200}}}
    rows = pd.concat(mats.values())
    verdicts = judge(rows, "mats", mats=keys, **QUICK).xs(day(0), level="time")
    assert verdicts["reason"].to_dict() == {
        "bare": "empty",
        "declared": "empty",
        "boxed": "removed",
        "taken": "removed",
    }
    assert not verdicts.loc[["bare", "declared"], "alert"].any()
    assert covers(rows, **keys)["bare"].status == "out"


def test_days_spent_empty_are_no_fall_in_use_and_stay_empty_for_weeks():
    rows = pd.concat([ending_at("boxed", -20_000, tare=700), ending_at("bare", -20_300)])
    keys = {"by_id": {"boxed": {"tare_g": 700}}}
    verdicts = judge(rows, "mats", last=19, mats=keys, **QUICK)
    assert set(verdicts["status"]) == {"empty"}
    assert covers(rows, **keys)["boxed"].daily_use == pytest.approx(1000, rel=0.1)


def test_with_prices_three_kilos_of_saffron_rank_above_ten_of_flour():
    def robbed(name, usual, grams, seed):
        use = ending(noisy(usual, seed), usual + grams)
        return shelf(name, use, lambda *_: 0, stock=2 * DAYS * usual + grams)

    mats = [robbed("saffron", 100, 3000, 1), robbed("flour", 2000, 10_000, 2)]
    mats += [robbed("unpriced", 2000, 20_000, 3), *(robbed(f"{n}", 900, 0, n) for n in range(5))]
    prices = {"saffron": {"unit_price": 900, "unit_weight_g": 1}, "flour": {"price_per_kg": 300}}
    verdicts = judge(pd.concat(mats), "mats", mats={"by_id": prices}, currency="¥", **QUICK)
    alerts = verdicts[verdicts["alert"]].droplevel("time")
    for column in ("stake", "total_stake"):
        assert alerts[column].to_dict() == pytest.approx(
            {"saffron": 2_700_000, "flour": 3000, "unpriced": np.nan}, rel=0.1, nan_ok=True
        )
    assert "more than usual, worth about ¥3,000" in alerts.loc["flour", "at_stake"]
    assert "¥" not in alerts.loc["unpriced", "at_stake"]


@settings(max_examples=20)
@given(
    st.lists(st.sampled_from([np.nan, -8, 0, 30, 600, 610, 2000, 9000]), min_size=1, max_size=90),
    st.sampled_from([None, 0, 600]),
)
def test_any_readings_give_a_cover_that_agrees_with_its_status_and_can_be_said(weights, tare):
    times = pd.date_range(end="2026-03-15 20:00", periods=len(weights) + 1, freq="12h", tz="UTC")
    rows = pd.DataFrame({"time": times, "series": "a", "weight_g": [5000, *weights]}).dropna()
    keys = {"by_id": {"a": {"tare_g": tare, "price_per_kg": 1}}}
    for cover in rows_from(plan_of(rows, "mats", last=8, mats=keys), Cover):
        assert (cover.stock is None) == (cover.status == "unknown")
        assert (cover.stock == 0) == (cover.status in ("out", "unused"))
        assert (cover.reason is not None) == (cover.status in ("order", "low"))
        assert not re.search("nan|None|inf|-\\d+ ", describe_cover(cover, monitor_of("mats")))


@pytest.mark.parametrize(("sites", "lists"), [(20, 20), (21, 1)])
def test_news_from_very_many_sites_is_one_list_that_names_each(tmp_path, sites, lists):
    keys = {"by_id": {f"mat {n}": {"site": f"site {n}"} for n in range(sites)}}
    plan = plan_of(pd.concat(ending_at(name, 1500) for name in keys["by_id"]), "mats", mats=keys)
    told = list(replay_plan(monitor_of("mats", mats=keys), Settings.at(tmp_path), plan))
    text = "".join(message.as_text(40) for _, message in told)
    assert (len(told), len(set(re.findall(r"site \d+", text)))) == (lists, sites)
