"""Naming the segment behind a change, and splitting a change into parts."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.causes import NOTICED, trials
from mihari.causes import locate
from mihari.causes.factors import factor_parts, series_parts
from mihari.causes.segments import localise
from mihari.errors import MihariError
from mihari.kinds.spec import Factor, Product
from mihari.simulation.ads import simulate_ads
from mihari.simulation.segments import split_ads
from tests.support.judging import final_days

VALUES = {"group": list("ABCDEF"), "device": ["mobile", "desktop", "tablet"], "region": [1, 2, 3]}
COLUMNS = {"time": "day", "dimensions": list(VALUES), "amount": "orders", "exposure": "clicks"}


def rows_with(*faults, seed=0, clicks=400, days=15):
    """Each fault is a segment and the factor on its rate, on the last day or those in `day`."""
    rng = np.random.default_rng(seed)
    rows = pd.DataFrame(product(range(days), *VALUES.values()), columns=["day", *VALUES])
    rows["clicks"] = rng.poisson(clicks, len(rows))
    rates = np.tile(rng.uniform(0.02, 0.06, len(rows) // days), days)
    for segment, factor in faults:
        where = {"day": days - 1} | segment
        hit = rows[list(where)].eq(list(where.values())).all(axis=1)
        rates = np.where(hit, rates * factor, rates)
    return rows.assign(orders=rng.poisson(rows["clicks"] * rates))


def segments(rows, **columns):
    return [cause.segment for cause in locate(rows, **COLUMNS | columns)]


@pytest.mark.parametrize("factor", [0, 4])
@pytest.mark.parametrize("exposure", ["clicks", None])
@pytest.mark.parametrize(
    "segment",
    [
        {"device": "mobile"},
        {"group": "C", "device": "tablet"},
        {"group": "A", "device": "desktop", "region": 2},
    ],
)
def test_a_segment_is_named_at_its_own_depth(segment, exposure, factor):
    rows = rows_with((segment, factor), clicks=1000)
    assert segments(rows, exposure=exposure) == [segment]


def test_two_causes_are_both_named_the_larger_first():
    faults = ({"group": "B"}, 4), ({"group": "E"}, 6)
    assert segments(rows_with(*faults)) == [{"group": "E"}, {"group": "B"}]


def test_a_segment_is_widened_if_its_siblings_moved_less_but_clearly():
    faults = ({"group": "B"}, 2.5), ({"group": "B", "device": "mobile"}, 5)
    assert segments(rows_with(*faults)) == [{"group": "B"}]


def test_a_fault_that_began_two_periods_ago_does_not_hide_itself():
    faults = (({"region": 3, "day": day}, 5) for day in (5, 6, 7))
    assert segments(rows_with(*faults, days=8)) == [{"region": 3}]


def test_a_shift_of_traffic_at_unchanged_rates_has_no_cause():
    rows = rows_with()
    busy = (rows["day"] == 14) & (rows["device"] == "mobile")
    rows.loc[busy, ["clicks", "orders"]] *= 2
    assert segments(rows) == []
    assert segments(rows, exposure=None) == [{"device": "mobile"}]


@pytest.mark.parametrize("factor", [0.3, 1, 3])
def test_an_even_change_or_none_seldom_names_a_segment(factor):
    named = [bool(segments(rows_with(({}, factor), seed=seed))) for seed in range(20)]
    assert sum(named) <= 2


def test_a_change_is_called_even_only_if_the_counts_show_it():
    assert localise(rows_with(({}, 0.3)), **COLUMNS).even
    scarce = localise(rows_with(({}, 0.3), clicks=1), **COLUMNS)
    assert (scarce.even, scarce.causes) == (False, [])


def test_order_units_and_further_columns_make_no_difference():
    rows = rows_with(({"device": "mobile"}, 0.2))
    other = rows.sample(frac=1, random_state=0).assign(orders=rows["orders"] * 0.0137, same="x")
    before = other.copy()
    assert segments(other, dimensions=["same", *VALUES]) == [{"device": "mobile"}]
    pd.testing.assert_frame_equal(other, before)


def test_a_segment_whose_rows_are_gone_or_whose_value_is_missing_is_named():
    rows = rows_with()
    gone = rows[(rows["day"] < 14) | (rows["group"] != "D")]
    assert segments(gone, exposure=None) == [{"group": "D"}]
    unset = rows_with(({"device": "tablet"}, 5)).replace({"device": {"tablet": None}})
    [found] = segments(unset)
    assert pd.isna(found["device"])


@settings(max_examples=60)
@given(
    st.lists(
        st.tuples(
            st.integers(0, 3),
            st.sampled_from("ab"),
            st.sampled_from("xyz"),
            *[st.sampled_from([0, 0, 1, 7, 0.5, -3, 1e9, np.nan])] * 2,
        ),
        max_size=20,
    ),
    st.sampled_from(["e", None]),
)
def test_any_small_frame_gives_finite_causes_or_none(cells, exposure):
    rows = pd.DataFrame(cells, columns=["t", "u", "v", "a", "e"])
    found = locate(rows, time="t", dimensions=["u", "v"], amount="a", exposure=exposure)
    assert all(np.isfinite([cause.amount, cause.expected]).all() for cause in found)


def test_a_wrong_column_is_an_error_that_says_which():
    with pytest.raises(MihariError, match="no column 'devcie'; did you mean 'device'"):
        segments(rows_with(), dimensions=["devcie"])
    with pytest.raises(MihariError, match="'group' holds more than numbers"):
        segments(rows_with(), amount="group")


def test_simulated_faults_are_named_first_and_even_ones_are_not():
    results = trials(accounts=2, seed=0)
    assert results[~results["even"] & (results["size"] >= NOTICED)]["right"].mean() >= 0.85
    assert results[results["even"]]["named"].mean() <= 0.1


def test_simulated_segments_add_up_to_their_campaign():
    whole = simulate_ads(final_days(10), campaigns=3)
    sums = [
        one.rows.groupby(["series", "time"]).sum(numeric_only=True)
        for one in (whole, split_ads(whole))
    ]
    pd.testing.assert_frame_equal(*sums)


_SIZES = st.floats(0.01, 1000)


@settings(max_examples=30)
@given(st.lists(st.tuples(_SIZES, _SIZES, st.sampled_from([1, -1])), min_size=1, max_size=3))
def test_factors_parts_add_up_and_an_unchanged_factor_has_none(factors):
    whole = Product("x", (Factor("same", 2, 2), *(Factor("f", *one) for one in factors)))
    parts = factor_parts(whole)
    scale = 1e-9 * max(map(abs, [*parts, whole.observed]))
    assert sum(parts) == pytest.approx(whole.observed - whole.expected, abs=scale)
    assert parts[0] == 0


@settings(max_examples=20)
@given(st.lists(st.tuples(*[_SIZES] * 3), min_size=1, max_size=5))
def test_series_at_their_usual_rates_have_only_volume_and_mix(series):
    rate, usual, exposure = np.transpose(series)
    amounts = {"amount": rate * exposure, "due": rate * exposure, "expected": rate * usual}
    members = pd.DataFrame(amounts | {"exposure": exposure, "expected_exposure": usual})
    parts = pd.DataFrame(series_parts(members))
    assert not parts["rate"].any()
    change = members["amount"] - members["expected"]
    np.testing.assert_allclose(parts.sum(axis=1), change, atol=1e-6)
    mean_rate = np.average(rate, weights=exposure) - np.average(rate, weights=usual)
    assert parts["mix"].sum() / exposure.sum() == pytest.approx(mean_rate, abs=1e-6)
