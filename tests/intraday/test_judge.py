"""Readings to running verdicts, by baselines learned from simulated mats."""

from datetime import timedelta
from functools import cache
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.thefts import measure
from mihari.core.days import DayRange
from mihari.incidents.intraday_alerts import revised
from mihari.intraday.buffer import ReadingBuffer
from mihari.intraday.hourly_baselines import DAYS_AHEAD, HourlyBaselines, fit_hourly_baselines
from mihari.intraday.judge import Judge
from mihari.kinds.mats.reduction import reduce
from tests.support.bakery import FLOUR, TODAY, TOKYO, at, healthy_rows, robbed
from tests.support.judging import monitor_of

FULL = 30_000
rows = cache(healthy_rows)


def judge_of(history=None, last=-1, **keys):
    monitor = monitor_of("mats", timezone=TOKYO, **keys)
    reduced = reduce([rows() if history is None else history], monitor)
    baselines = fit_hourly_baselines(monitor, reduced, TODAY + timedelta(last))
    days = DayRange(TODAY - timedelta(1), TODAY)
    return Judge(monitor, days, HourlyBaselines.from_bytes(baselines.to_bytes()))


@pytest.fixture(scope="module")
def judge():
    return judge_of()


def verdicts(judge, minutes, weights, start=at("11"), mat=FLOUR):  # noqa: B008
    """After each of the weights, which follow three readings of a full box."""
    weights = np.array([FULL] * 3 + weights, float)
    times = start.timestamp() + 60.0 * minutes * np.arange(-3, len(weights) - 3)
    return [judge.judge(mat, times[:n], weights[:n])[0] for n in range(4, len(weights) + 1)]


def statuses(*arguments, **options):
    return " ".join(running.status for running in verdicts(*arguments, **options))


@pytest.mark.parametrize(
    ("minutes", "weights", "wanted"),
    [
        pytest.param(60, [29_800, 29_400], "ok ok", id="use"),
        pytest.param(60, [20_000, 19_900], "alert alert", id="theft"),
        pytest.param(1, [20_000, 20_000], "pending alert", id="theft, confirmed"),
        pytest.param(5, [20_000, 20_000], "pending alert", id="theft, read less often"),
        pytest.param(60, [0, 20_000], "lifted alert", id="lifted, and back lighter"),
        pytest.param(60, [45_000, 44_900, 35_000], "ok ok alert", id="theft after a refill"),
        pytest.param(60, [0, 29_800], "lifted ok", id="lifted"),
        pytest.param(5, [14_000, 0, FULL], "pending lifted ok", id="caught on its way off"),
        pytest.param(5, [0, 14_000, FULL], "lifted pending ok", id="caught on its way back"),
        pytest.param(1, [20_000, FULL], "pending ok", id="tilted"),
        pytest.param(60, [38_000, 29_900], "ok ok", id="pressed"),
        pytest.param(60, [45_000, 38_000, 29_900], "ok ok ok", id="pressed twice"),
        pytest.param(60, [58_000, 50_000], "ok ok", id="pressed at a refill"),
        pytest.param(1, [38_000] * 3 + [FULL] * 2, "ok ok ok ok ok", id="leant on"),
        pytest.param(
            5,
            [0, 600, 600, 50_000, 50_000, 50_000],
            "lifted pending pending pending ok ok",
            id="emptied to be filled",
        ),
        pytest.param(10, [0, 0, 0, FULL], "lifted lifted lifted ok", id="off for 20 minutes"),
        pytest.param(10, [0, 0, 0, 0, FULL], "lifted lifted lifted alert ok", id="off for 30"),
    ],
)
def test_only_stock_that_has_gone_alerts(judge, minutes, weights, wanted):
    assert statuses(judge, minutes, weights) == wanted


IN_USE = [29_900, 29_800, 29_700]


@pytest.mark.parametrize(
    ("weights", "wanted"),
    [
        pytest.param([14_850, 29_600], "pending ok", id="exactly half, and back"),
        pytest.param([14_850, 14_800], "pending alert", id="exactly half, and gone"),
        pytest.param([9000, 29_600, 8900, 29_500], "alert ok pending ok", id="a second glitch"),
        pytest.param([9000, 29_600, 8900, 8900], "alert ok pending alert", id="a theft like one"),
        pytest.param([0, -100, -200, -300], "lifted alert ok ok", id="zeroed under load"),
        pytest.param([0, -100, -200, -9000], "lifted alert ok alert", id="zeroed, then robbed"),
    ],
)
def test_a_fault_of_the_scale_is_allowed_for_once_the_readings_show_it(judge, weights, wanted):
    assert statuses(judge, 60, IN_USE + weights, at("09")) == f"ok ok ok {wanted}"


@pytest.mark.parametrize("weights", [[9000, 29_600], [0, -100, -200]])
def test_an_alert_that_turns_out_to_be_the_scales_fault_is_withdrawn(judge, weights):
    weights = np.array([FULL, *IN_USE, *weights], float)
    times = at("09").timestamp() + 3600.0 * np.arange(len(weights))
    [raised], [later] = (judge.judge(FLOUR, times[:n], weights[:n])[1] for n in (-1, None))
    assert len(raised.alerts) == 1
    assert revised(raised.alerts, later, ZoneInfo(str(TOKYO))) == []


def test_a_scale_that_was_zeroed_before_its_kept_readings_is_still_watched(judge):
    times = at("09").timestamp() + 3600.0 * np.arange(5)
    running, _ = judge.judge(FLOUR, times, np.array([-4000.0, -4100, -4200, -4300, -14_000]))
    assert (running.finding.reason, running.observed) == ("excess", 9700)
    assert "left" not in running.finding.at_stake


def test_a_monitor_sets_the_grace_and_how_long_a_drop_must_last():
    judge = judge_of(intraday={"grace_minutes": 5, "settle_minutes": 10})
    assert statuses(judge, 5, [0, 0]) == "lifted alert"
    assert statuses(judge, 5, [20_000] * 3) == "pending pending alert"
    assert statuses(judge, 5, [20_000, 20_000, FULL]) == "pending pending ok"


def test_the_same_drop_is_use_at_noon_and_theft_at_night(judge):
    noon, night = (verdicts(judge, 60, [FULL - 900], at(hour))[0] for hour in ("12", "03"))
    assert (noon.status, noon.observed, night.status) == ("ok", 900, "alert")
    assert 500 < noon.expected < 1300
    assert night.finding.summary == "from 02:00 to 03:00, 900 g used; about 0 g expected"


def test_one_theft_by_night_does_not_make_the_night_a_working_hour():
    judge = judge_of(robbed(rows(), at("02", -5), 9000))
    assert statuses(judge, 60, [FULL - 900], at("03")) == "alert"


def test_a_drop_over_a_silence_is_weighed_against_all_of_it(judge):
    times = np.array([at("12", -2).timestamp(), at("12").timestamp()])
    assert judge.judge(FLOUR, times, np.array([FULL, FULL - 5000.0]))[0].status == "ok"
    finding = judge.judge(FLOUR, times, np.array([FULL, 5000.0]))[0].finding
    assert finding.summary.startswith("from 2026-03-09 12:00 to 12:00, 25 kg used")


def test_a_leak_is_found_again_each_time_that_it_doubles(judge):
    times = at("01").timestamp() + 60.0 * np.arange(240)
    [outcome] = judge.judge(FLOUR, times, FULL - 30.0 * np.arange(240))[1]
    stakes = np.array([alert.stake for alert in outcome.alerts])
    assert len(stakes) >= 3
    assert (stakes[1:] >= 2 * stakes[:-1]).all()


def test_findings_across_midnight_belong_to_one_day(judge):
    times = at("23:50", -1).timestamp() + 60.0 * np.arange(60)
    for weights, wanted in (
        ([FULL] * 9 + [20_000] * 51, [("2026-03-10T23:59:00", "excess")]),
        ([FULL] * 5 + [0] * 55, [("2026-03-11T00:25:00", "removed")]),
    ):
        outcomes = judge.judge(FLOUR, times, np.array(weights, float))[1]
        assert [(a.time, a.reason) for one in outcomes for a in one.alerts] == wanted


def test_the_last_of_stock_without_a_container_is_no_removal(judge):
    times = at("09").timestamp() + 3600.0 * np.arange(5)
    running, outcomes = judge.judge(FLOUR, times, np.array([700.0, 450, 200, 0, 0]))
    assert (running.status, [one.alerts for one in outcomes]) == ("empty", [[]])


def test_a_box_that_went_before_today_or_was_never_seen_is_no_news(judge):
    assert statuses(judge, 600, [0] * 3, at("10", -1)) == "lifted alert removed"
    times = at("09").timestamp() + 3600.0 * np.arange(2)
    assert judge.judge(FLOUR, times, np.zeros(2))[0].status == "removed"


def test_a_fixed_amount_fetched_at_another_hour_is_no_theft():
    times = pd.date_range(end=at("00"), periods=24 * 44, freq="h")
    weights = 500_000.0 - 8000 * np.cumsum(times.hour == 8)
    sacks = pd.DataFrame({"time": times.tz_convert("UTC"), "series": "sacks", "weight_g": weights})
    judge = judge_of(pd.concat([rows(), sacks], ignore_index=True))
    assert statuses(judge, 60, [FULL - 8000], at("15"), "sacks") == "ok"
    assert statuses(judge, 60, [FULL - 8000], at("02"), "sacks") == "alert"


@pytest.mark.parametrize(
    ("expect", "grams", "wanted"),
    [
        (None, 2500, "alert"),
        ("busier", 2500, "ok"),
        ("anything", 20_000, "no_baseline"),
        (None, 900, "ok"),
        ("closed", 900, "alert"),
    ],
)
def test_the_calendar_holds_within_the_day(expect, grams, wanted):
    events = [{"name": "x", "from": TODAY, "to": TODAY, "expect": expect}] if expect else []
    assert statuses(judge_of(events=events), 60, [FULL - grams]) == wanted


def test_nothing_is_called_ok_without_a_baseline(judge):
    young = rows()[rows()["time"] > at("00", -10)]
    assert statuses(judge, 60, [100], mat="unknown") == "no_baseline"
    assert statuses(judge_of(young), 60, [100]) == "no_baseline"
    assert statuses(judge_of(last=-DAYS_AHEAD), 60, [100]) == "alert"
    assert statuses(judge_of(last=-DAYS_AHEAD - 1), 60, [100]) == "no_baseline"


def test_words_follow_the_monitors_language_and_units():
    mats = {"by_id": {FLOUR: {"name": "小麦粉", "unit_weight_g": 500, "unit_name": "袋"}}}
    [running] = verdicts(judge_of(language="ja", mats=mats), 60, [FULL - 5000], at("03"))
    assert running.finding.name == "小麦粉"
    assert running.finding.summary == "02:00〜03:00の使用量が10袋（通常は約0袋）"


def test_healthy_mats_seldom_page_and_large_thefts_are_caught():
    found = measure(per_day=48, mats=24, seed=2)
    assert found["mat-days"] > 600
    assert found["false excess"] + found["false removed"] <= 2
    assert found["3 at 12:00"] > 0.85


@settings(max_examples=50)
@given(st.lists(st.lists(st.tuples(st.sampled_from("ab"), *[st.integers(0, 5).map(float)] * 2))))
def test_what_is_held_does_not_depend_on_order_or_repeats(requests):
    held = ReadingBuffer()
    new = []
    for readings in requests:
        for mat in held.merged(readings):
            held.keep(mat)
            new += mat.new
    wanted = sorted({reading for readings in requests for reading in readings})
    kept = [(mat, *pair) for mat in sorted(held.mats) for pair in zip(*held.mats[mat], strict=True)]
    assert kept == sorted(new) == wanted
    assert held.count == len(wanted)
