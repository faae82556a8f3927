import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mihari.baseline.batches import SeriesIndex
from mihari.baseline.health import find_holds
from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.kinds.spec import kind_of
from mihari.simulation.ads import simulate_ads
from mihari.simulation.mats import simulate_mats
from tests.support import histories as h
from tests.support.judging import (
    LAST,
    LEARNED,
    day,
    final_days,
    judge,
    judge_with_totals,
    monitor_of,
)

FIGURES = ["impressions", "clicks", "cost", "conversions"]
# So many days end before any model has enough to learn from, which makes default settings cheap.
SHORT = 30
ROWS = h.ad_rows({name: h.campaign(seed) for seed, name in enumerate("abcdef")})
TODAY = ROWS["time"] == pd.Timestamp(LAST)
MANY = h.ad_rows({name: h.campaign(seed) for seed, name in enumerate("abcdefghijkl")})
LATEST = MANY["time"] == pd.Timestamp(LAST)
ON = {name: LATEST & (MANY["series"] == name) for name in "ab"}


def held(rows, kind="ads", last=LAST, **keys):
    """List the held cells as (cause, series, day)."""
    monitor = monitor_of(kind, **keys)
    index = SeriesIndex(monitor, kind_of(kind).reduce([rows], monitor))
    loaded = index.loaded_rows(DayRange(index.span.first, last))
    return {
        (hold.cause.name, index.names[row], str(loaded.panel.periods.dates[at]))
        for hold in find_holds(loaded)
        for row, at in np.argwhere(hold.cells)
    }


def today(cause, names="abcdef"):
    return {(cause, name, day(0)) for name in names}


def times(rows, chosen, factor):
    return rows.assign(**{x: rows[x].mask(chosen, rows[x] * factor) for x in FIGURES})


def by_device(rows):
    return pd.concat([times(rows, rows["cost"] > 0, share) for share in (0.3, 0.7)])


def blanked(rows, chosen):
    return rows.assign(conversions=rows["conversions"].mask(chosen))


def plus(rows, more):
    return pd.concat([rows, more], ignore_index=True)


WITH_ZEROS = ROWS.assign(conversions=ROWS["conversions"].mask(ROWS.index == 1, 0))
CASES = {
    "an exact second load": (plus(ROWS, ROWS[TODAY]), today("copies")),
    "one campaign twice": (plus(ROWS, ROWS[TODAY][:1]), today("copies", "a")),
    "a split day twice": (plus(by_device(ROWS), by_device(ROWS[TODAY])), today("copies")),
    "a second load that differs": (plus(ROWS, times(ROWS, TODAY, 0.9)[TODAY]), today("extra_rows")),
    "an even cut": (times(ROWS, TODAY, 0.6), today("incomplete")),
    "a cut beside an outage and an overspend": (
        times(times(times(MANY, LATEST, 0.6), ON["a"], 0.05), ON["b"], 6),
        today("incomplete", "cdefghijkl"),
    ),
    "one device's rows missing": (
        plus(
            by_device(ROWS[~TODAY]), times(ROWS, TODAY, 0.3 + 0.4 * (ROWS["series"] > "c"))[TODAY]
        ),
        today("incomplete"),
    ),
    "the day after a spike": (times(ROWS, ROWS["time"] == pd.Timestamp(day(1)), 1.7), set()),
    "devices that are no longer split": (plus(by_device(ROWS[~TODAY]), ROWS[TODAY]), set()),
    "a null day": (blanked(ROWS, TODAY), today("null_column")),
    "one account's nulls": (
        blanked(WITH_ZEROS, TODAY & (ROWS["series"] < "c")),
        today("null_column", "ab"),
    ),
    "a real doubling": (times(ROWS, TODAY, 2), set()),
    "a new split by device": (plus(ROWS[~TODAY], by_device(ROWS[TODAY])), set()),
    "rows that are always halves": (plus(ROWS, ROWS), set()),
    "rows that say zero": (times(ROWS, TODAY, 0), set()),
    "an uneven fall": (times(ROWS, TODAY & (ROWS["series"] < "e"), 0.3), set()),
    "no conversions": (ROWS.assign(conversions=ROWS["conversions"].mask(TODAY, 0)), set()),
    "blanks that always meant zero": (blanked(ROWS, TODAY | (ROWS.index % 50 == 1)), set()),
}


@pytest.mark.parametrize("case", CASES)
def test_faults_of_the_load_are_held_and_real_moves_are_not(case):
    rows, wanted = CASES[case]
    assert held(rows) == wanted


def test_a_cut_is_held_on_most_days_of_an_erratic_account_and_sound_days_seldom_are():
    rng = np.random.default_rng(0)
    # Budgets that wander, and swings of a third from one day to the next.
    swings = np.exp(rng.normal(0, 0.1, (20, 300)).cumsum(axis=1) + rng.normal(0, 0.25, (20, 300)))
    rows = h.ad_rows({f"c{n}": h.campaign(n, 400 * x, count=300) for n, x in enumerate(swings)})
    cut = {day(ago) for ago in range(0, 250, 10)}
    planted = times(rows, rows["time"].isin(pd.to_datetime(list(cut))), 0.6)
    found = {when for _, _, when in held(planted)}
    assert len(found & cut) > 0.7 * len(cut)
    assert len(found - cut) <= 2


def test_a_second_low_day_and_one_that_a_query_vouches_for_are_judged():
    two_days = times(ROWS, ROWS["time"] >= pd.Timestamp(day(1)), 0.6)
    assert {when for _, _, when in held(two_days)} == {day(1)}
    assert not held(times(ROWS, TODAY, 0.6), wait={"query": "select 1"})


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 3)), max_size=6), st.integers(1, 30))
def test_later_rows_change_no_hold(faults, ago):
    rows = ROWS
    for when, fault in faults:
        own = rows["time"] == pd.Timestamp(day(when))
        absent = rows[~own | (rows["series"] > "c")]
        rows = [plus(rows, rows[own]), times(rows, own, 0.6), blanked(rows, own), absent][fault]
    last = pd.Timestamp(day(ago))
    earlier = held(rows[rows["time"] <= last], last=last.date())
    assert earlier == {cell for cell in held(rows) if cell[2] <= day(ago)}


@pytest.mark.parametrize(("kind", "simulate"), [("ads", simulate_ads), ("mats", simulate_mats)])
def test_nothing_is_held_in_a_sound_simulated_year(kind, simulate):
    assert not held(simulate(final_days(365)).rows, kind)


def test_a_total_takes_no_held_column_for_a_fall():
    lately = (ROWS["time"] >= pd.Timestamp(day(11))) & (ROWS["series"] < "e")
    verdicts = judge_with_totals(blanked(WITH_ZEROS, lately), "ads", last=12)
    assert not verdicts["alert"].any()
    assert set(verdicts.loc["∑:", "held"]) == {"held_null_column"}


@pytest.mark.parametrize("minutes", [0, 7])
def test_a_clock_that_goes_back_a_day_holds_only_that_mat(minutes):
    rows = simulate_mats(final_days(SHORT), 3).rows
    mat = rows["series"].iloc[0]
    most = judge(rows, "mats", last=5).loc[mat, "observed"].max()
    late = (rows["series"] == mat) & (rows["time"] >= pd.Timestamp(day(2), tz="UTC"))
    rows["time"] = rows["time"].mask(late, rows["time"] - pd.Timedelta(days=1, minutes=minutes))
    # Some minutes of the overlap fall on a second day. The day after it is held too.
    assert held(rows, "mats") == {("clock", mat, day(n)) for n in (3, 2, 1 if minutes else 2)}
    assert judge(rows, "mats", last=5).loc[mat, "observed"].max() < most + 500


def quiet_store():
    stores = {name: h.noisy(100, seed, count=SHORT) for seed, name in enumerate("abc")}
    return h.metric_rows(stores | {"a": h.ending(stores["a"], *[np.nan] * 5)})


def test_an_absent_sum_on_a_loaded_day_is_zero():
    first = judge(quiet_store(), "metrics", last=5, aggregate="sum", **LEARNED).loc["a"].iloc[0]
    assert (first["reason"], first["observed"], first["leads"]) == ("low", 0, True)


def test_a_metric_that_goes_silent_is_told_once():
    verdicts = judge(quiet_store(), "metrics", last=5, **LEARNED).loc["a"]
    assert list(verdicts["leads"]) == [False, False, True, False, False]
    assert set(verdicts["reason"][2:]) == {"silent"}


def test_a_metric_that_often_has_no_value_is_not_told():
    rows = quiet_store()
    gaps = (rows["series"] == "a") & (rows["time"].dt.day_of_week > 4)
    assert not judge(rows[~gaps], "metrics", last=5).loc["a", "alert"].any()


def test_too_many_hourly_series_are_refused_at_a_stated_limit():
    names = np.arange(50_001).astype(str)
    rows = pd.DataFrame({"time": pd.Timestamp(LAST, tz="UTC"), "series": names, "value": 1.0})
    with pytest.raises(MihariError, match="more than 50,000 hourly series"):
        judge(rows, "metrics", grain="hour", **LEARNED)


@pytest.mark.parametrize("change", ["2025-10-05", "2026-04-05"])
def test_hours_are_judged_across_a_clock_change_of_half_an_hour(change):
    zone = "Australia/Lord_Howe"
    hours = pd.date_range(end=f"{change} 23:10", periods=24 * 6, freq="h", tz=zone)
    rows = pd.DataFrame({"time": hours, "series": "a", "value": h.noisy(100, count=len(hours))})
    verdicts = judge(rows, "metrics", last=30, grain="hour", timezone=zone, **LEARNED).loc["a"]
    assert {label[14:16] for label in verdicts.index} == {"00"}
    assert verdicts.index[-1][:13] == f"{change}T23"
    assert not verdicts["alert"].any()
