"""The month's projection, its range, and when it is sure enough to be told."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mihari.alerts.pacing_words import describe_pace, title_of
from mihari.core.groups import WHOLE
from mihari.planning.forecast import days_to_reach
from mihari.planning.pacing import Pace
from mihari.planning.plans import rows_from
from tests.support.histories import DAYS, dates, ending, noisy
from tests.support.judging import monitor_of
from tests.support.plans import march, plan_of, spending, steady


def paces(series, budgets, **keys):
    """The last day's paces by name, with a budget for each campaign that `budgets` names."""
    listed = [{"campaign": name, "amount": amount} for name, amount in budgets.items()]
    plan = plan_of(spending(series), "ads", budgets=listed, **keys)
    return {one.series: one for one in rows_from(plan, Pace)}


def test_steady_spend_gives_the_day_it_runs_out_and_the_spend_that_lands_on_budget():
    pace = paces({"a": steady(10_000)}, {"a": 245_000})["a"]
    assert (pace.status, pace.spent, pace.runs_out) == ("over", 150_000, march(25))
    assert pace.projected == pytest.approx(310_000, rel=0.005)
    assert pace.needed_daily == pytest.approx(95_000 / 16)
    assert describe_pace(pace, monitor_of("ads", currency="¥")).endswith(
        "The budget runs out around 2026-03-25. "
        "To land on it, spend ¥5,940 a day instead of about ¥10,000."
    )


def test_only_what_is_surely_far_from_its_budget_is_over_or_under():
    budgets = {"over": 250_000, "near": 305_000, "under": 420_000, "spent": 100_000, "none": 0}
    series = {name: noisy(10_000, seed) for seed, name in enumerate(budgets)}
    erratic = 10_000 * np.repeat(np.tile([0.3, 1.7], 6), 7)
    found = paces(
        series | {"erratic": ending(erratic, *[10_000] * 15)}, budgets | {"erratic": 28e4}
    )
    assert {name: one.status for name, one in found.items()} == {
        "over": "over",
        "near": "on_track",
        "under": "under",
        "spent": "over",
        "none": "over",
        "erratic": "leaning_over",
    }
    assert found["spent"].runs_out in (march(10), march(11))
    assert "ran out on" in describe_pace(found["spent"], monitor_of("ads"))


def test_the_projection_knows_weekends_and_follows_a_change_or_a_stop_but_no_spike():
    weekdays = np.where(dates().day_of_week < 5, 10_000, 2000)
    series = {
        "weekdays": weekdays,
        "doubled": ending(steady(10_000), *[20_000] * 6),
        "spiked": ending(steady(10_000), 60_000),
        "ended": ending(steady(10_000), *[np.nan] * 40),
        **{f"other {n}": noisy(10_000, n) for n in range(5)},
    }
    found = paces(series, dict.fromkeys(series, 300_000))
    assert found["weekdays"].projected == pytest.approx(22 * 10_000 + 9 * 2000, rel=0.03)
    assert found["doubled"].projected == pytest.approx(9 * 10_000 + 22 * 20_000, rel=0.03)
    assert found["spiked"].projected == pytest.approx(360_000, rel=0.03)
    assert (found["ended"].status, found["ended"].projected) == ("under", 0)


@pytest.mark.parametrize("weekend", [0, np.nan], ids=["zero rows", "no rows"])
@pytest.mark.parametrize("always_on", [0, 4])
def test_weekends_off_are_neither_projected_nor_estimated(weekend, always_on):
    weekdays = np.where(dates().day_of_week < 5, noisy(10_000), weekend)
    rows = spending({"a": weekdays} | {f"{n}": noisy(10_000, n + 1) for n in range(always_on)})
    plan = plan_of(rows, "ads", last=10, budgets=[{"campaign": "a", "amount": 225_000}])
    for pace in rows_from(plan, Pace):
        assert (pace.status, pace.unknown_days) in [("on_track", 0), ("leaning_over", 0)]
        assert pace.projected == pytest.approx(22 * 10_000, rel=0.06)


def test_a_campaign_that_is_back_after_a_pause_is_projected_on_every_weekday():
    series = {"a": ending(steady(10_000), *[0] * 16, *[10_000] * 3), "b": steady(9000)}
    assert paces(series, {"a": 1})["a"].expected_daily == pytest.approx(10_000, rel=0.1)


def test_days_before_the_first_row_never_make_a_budget_surely_over():
    rows = spending({"a": np.full(12, 10_000)})
    [pace] = rows_from(plan_of(rows, "ads", budgets=[{"amount": 275_000}]), Pace)
    assert (pace.status, pace.unknown_days) == ("leaning_over", 3)


def test_what_is_past_is_not_told_as_a_forecast():
    monitor = monitor_of("ads")
    cost = ending(steady(10_000), np.nan, np.nan, 10_000, 10_000)
    [pace] = rows_from(plan_of(spending({"a": cost}), "ads", budgets=[{"amount": 135_000}]), Pace)
    assert "probably ran out around 2026-03-14" in describe_pace(pace, monitor)
    ended = pace._replace(status="under", day=march(31))
    assert title_of(ended).say("en") == "Ended under budget"


def test_the_range_holds_most_months_of_a_wandering_account():
    steps = np.random.default_rng(0).normal(0, 0.06, (200, DAYS + 16))
    cost = 10_000 * np.exp(steps.cumsum(axis=1))
    names = [f"{n:03}" for n in range(len(cost))]
    found = paces(dict(zip(names, cost[:, :DAYS], strict=True)), dict.fromkeys(names, 1))
    actual = cost[:, -31:].sum(axis=1)
    held = [found[name].low < x < found[name].high for name, x in zip(names, actual, strict=True)]
    assert 0.72 < np.mean(held) < 0.93


def test_a_missing_day_is_estimated_and_said_but_on_that_day_nothing_is_projected():
    cost = ending(steady(10_000), np.nan, 10_000, 10_000)
    plan = plan_of(spending({"a": cost}), "ads", last=3, budgets=[{"amount": 200_000}])
    missing, _, last = rows_from(plan, Pace)
    assert (missing.status, missing.projected) == ("unknown", None)
    assert (last.series, last.spent, last.unknown_days) == (WHOLE, 140_000, 1)
    assert last.projected == pytest.approx(310_000, rel=0.005)
    assert "1 day without data" in describe_pace(last, monitor_of("ads"))


def test_a_source_that_starts_late_in_the_month_is_not_called_under_budget():
    [pace] = paces({"a": np.full(4, 10_000)}, {"a": 310_000}).values()
    assert pace.status == "unknown"


def test_a_sale_that_is_still_to_come_may_spend_the_rest():
    sale = {"name": "Sale", "from": march(25), "to": march(28), "expect": "busier", "series": "a"}
    found = paces({"a": steady(10_000), "b": steady(9000)}, {"a": 5e5, "b": 5e5}, events=[sale])
    assert (found["a"].status, found["b"].status) == ("leaning_under", "under")


def test_budgets_hold_for_groups_ids_and_new_names_and_a_months_own_wins():
    rows = spending({"a": steady(10_000), "b": steady(1000), "c": steady(100)})
    renamed = (rows["series"] == "b") & (rows["time"] > "2026-03-05")
    rows = rows.assign(
        series_id="id-" + rows["series"],
        name=rows["series"].mask(renamed, "Bee"),
        **{"group:client": rows["series"].map({"a": "Acme", "b": "Acme", "c": "Zed"})},
    )
    budgets = [
        {"amount": 2, "month": "2026-03"},
        {"amount": 1},
        {"amount": 3, "group": {"client": "Acme"}},
        {"amount": 4, "campaign": "id-a"},
        {"amount": 5, "campaign": "Bee"},
        {"amount": 6, "campaign": "c", "month": "2026-04"},
    ]
    plan = plan_of(rows, "ads", group_by="client", budgets=budgets).set_index("name")
    assert plan[["budget", "spent"]].T.to_dict("list") == {
        "Whole account": [2, 166_500],
        "Acme (client)": [3, 165_000],
        "a": [4, 150_000],
        "Bee": [5, 15_000],
    }


def test_a_day_is_paced_alike_with_and_without_the_days_after_it():
    rows = spending({name: noisy(10_000, seed, 0.3).clip(0) for seed, name in enumerate("abcd")})
    budgets = [{"amount": 1e6}, {"amount": 3e5, "campaign": "a"}]
    together = plan_of(rows, "ads", last=6, budgets=budgets)
    alone = plan_of(rows[rows["time"] <= "2026-03-11"], "ads", budgets=budgets)
    same_day = together[together["day"] == march(11)]
    pd.testing.assert_frame_equal(same_day.reset_index(drop=True), alone.reset_index(drop=True))


@given(st.integers(0, 60), st.lists(st.integers(0, 9), min_size=1, max_size=12))
def test_days_to_reach_agrees_with_counting_them_off(amount, daily):
    left = amount
    days = 0.0
    for use in daily:
        days += 0 if not left else 1 if use < left else left / use
        left = max(left - use, 0)
    [found] = days_to_reach(np.array([amount], float), np.array([daily], float))
    assert found == pytest.approx(np.inf if left else days)


@settings(max_examples=15)
@given(
    st.lists(st.sampled_from([np.nan, 0, 1, 900, 1e4, 1e9]), max_size=45), st.sampled_from([0, 1e5])
)
def test_any_spend_gives_a_range_around_a_projection_that_is_at_least_what_was_spent(cost, budget):
    rows = spending({"a": [*cost, 100]})
    budgets = [{"amount": budget}, {"amount": budget, "campaign": "a"}]
    for pace in rows_from(plan_of(rows, "ads", last=17, budgets=budgets), Pace):
        assert (pace.projected is None) == (pace.status == "unknown")
        if pace.projected is not None:
            assert pace.spent - 1e-3 <= pace.low <= pace.projected <= pace.high
        assert "nan" not in describe_pace(pace, monitor_of("ads"))
