import numpy as np
import pandas as pd
import pytest
from scipy.stats import false_discovery_control

from mihari.scoring.decision import benjamini_hochberg
from tests.support import histories as h
from tests.support.judging import day, judge

NAN = np.nan


@pytest.fixture(scope="module")
def verdicts():
    series = {
        "spike": h.ending(h.noisy(100, count=21), 10_000),
        "flat, spike": h.ending(np.full(21, 100.0), 10_000),
        "flat": np.full(h.DAYS, 100.0),
        "weekends": h.noisy(100) * np.tile([1, 1, 1, 1, 1, 0.3, 0.3], 12),
        "mended": h.ending(h.noisy(100), 900, 900, 900, 100, 101),
        "new": h.ending(h.noisy(100, count=16), 1e6, 100, 100),
        "gone": h.ending(h.noisy(100), *[NAN] * 30),
        "returned": h.ending(h.noisy(100), *[NAN] * 35, 9000, 9000),
    }
    return judge(h.metric_rows(series), "metrics", last=7)


@pytest.mark.parametrize("name", ["spike", "flat, spike"])
def test_a_point_is_not_part_of_its_own_baseline(verdicts, name):
    verdict = verdicts.loc[name, day(0)]
    assert (verdict["alert"], verdict["observed"]) == (True, 10_000)
    assert verdict["expected"] == pytest.approx(100, rel=0.1)


@pytest.mark.parametrize("name", ["flat", "weekends"])
def test_steady_series_are_quiet(verdicts, name):
    assert set(verdicts.loc[name, "status"]) == {"ok"}


def test_a_day_back_to_normal_does_not_alert(verdicts):
    assert list(verdicts.loc["mended"].loc[day(4) :, "alert"]) == [True] * 3 + [False] * 2


def test_a_series_warms_up_for_14_days(verdicts):
    new = verdicts.loc["new"]
    assert list(new["status"]) == ["warming_up"] * 5 + ["ok"] * 2
    assert list(new["score"].isna()) == [True] * 5 + [False] * 2


def test_verdicts_end_after_28_silent_days(verdicts):
    gone = verdicts.loc["gone"]
    assert (gone.index[-1], set(gone["status"])) == (day(2), {"no_data"})
    assert gone["observed"].isna().all()


def test_a_series_that_returns_after_that_starts_afresh(verdicts):
    assert verdicts.loc["returned", "status"].to_dict() == dict.fromkeys(
        [day(1), day(0)], "warming_up"
    )


@pytest.mark.parametrize("kind", ["ads", "mats", "metrics"])
def test_the_score_never_falls_as_a_fault_grows(kind):
    steps = [judge(rows, kind) for rows in h.growing_faults(kind)]
    h.assert_never_falls([verdicts["score"] for verdicts in steps])
    assert steps[-1]["alert"].filter(like="fault").all()


@pytest.mark.parametrize(("kind", "rows"), [("mats", h.mat_rows), ("metrics", h.metric_rows)])
def test_the_score_never_falls_on_the_sixth_day_of_a_deeper_drop(kind, rows):
    usual = [h.noisy(2000, n, share=0.15) for n in range(30)]
    scores = []
    for factor in (0.7, 0.4, 0.05):
        faulty = [h.ending(days, *days[-6:] * factor) for days in usual[:6]]
        series = {f"{n:02}": days for n, days in enumerate(faulty + usual[6:])}
        scores.append(judge(rows(series), kind)["score"][:6])
    assert (np.diff(scores, axis=0) >= 0).all(), np.transpose(scores).round(1)


def test_a_shop_shut_on_sundays_and_a_holiday_is_quiet():
    trade = np.tile([1.0, 1, 1, 1, 1, 1, 0], 12)
    trade[-4] = 0
    verdicts = judge(h.mat_rows({f"m{n}": h.noisy(2000, n) * trade for n in range(8)}), "mats", 8)
    assert set(verdicts["status"]) == {"ok"}


def hours(zone, first, count):
    times = pd.date_range(first, periods=count, freq="h", tz=zone)
    values = h.noisy(100, count=count) + 50 * ((times.hour >= 9) & (times.hour < 18))
    return pd.DataFrame({"time": times.tz_convert("UTC"), "series": "a", "value": values})


def test_an_hourly_series_warms_up_for_48_hours():
    verdicts = judge(hours("UTC", "2026-03-02", 51), "metrics", last=5, grain="hour")
    assert list(verdicts["status"]) == ["warming_up"] * 2 + ["ok"] * 3


@pytest.mark.parametrize(("changed", "length"), [("2026-03-08", 23), ("2026-11-01", 25)])
def test_hours_follow_the_local_clock_when_it_changes(changed, length):
    zone = "America/New_York"
    rows = hours(zone, pd.Timestamp(changed) - pd.Timedelta(days=21), 22 * 24 + length)
    verdicts = judge(rows, "metrics", last=24 + length, grain="hour", timezone=zone)
    assert verdicts.groupby("day").size().tolist() == [length, 24]
    assert set(verdicts["status"]) == {"ok"}


def test_a_day_is_the_monitors_local_day():
    rows = hours("Asia/Tokyo", "2026-03-13", 72).assign(value=np.repeat([1.0, 2, 3], 24))
    verdicts = judge(rows, "metrics", last=3, timezone="Asia/Tokyo", aggregate="sum")
    assert verdicts.loc["a", "observed"].to_dict() == {day(2): 24, day(1): 48, day(0): 72}


@pytest.mark.parametrize("faulty_days", [6, 25])
def test_a_history_full_of_faults_does_not_deafen_the_monitor(faulty_days):
    values = h.noisy(100, count=120)
    values[np.random.default_rng(0).choice(range(15, 95), faulty_days, replace=False)] = 1000
    assert judge(h.metric_rows({"a": h.ending(values, 450)}), "metrics")["alert"].all()


def test_discovery_control_agrees_with_scipy():
    for seed in range(50):
        p_values = np.random.default_rng(seed).random(40) ** 3
        passed = benjamini_hochberg(p_values, rate=0.1)
        assert list(passed) == list(false_discovery_control(p_values) <= 0.1)
