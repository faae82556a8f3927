import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from mihari.baseline.calendar import public_holidays
from mihari.config.loading import load_monitor
from mihari.errors import MihariError
from tests.support import histories as h
from tests.support.judging import baselines_of, day, final_days, judge, monitor_of

# Japan's holidays in the twelve weeks to Monday 23 February 2026, which is one too.
HOLIDAYS = pd.to_datetime(["2026-01-01", "2026-01-12", "2026-02-11", "2026-02-23"])
HOLIDAY = "2026-02-23"
DAY_AFTER = "2026-02-24"
DATES = h.dates()
ON_HOLIDAY = DATES.isin(HOLIDAYS)


def until(rows, last):
    return rows[rows["time"].dt.strftime("%F") <= last]


def event(expect, first, last=0, **keys):
    return {"name": "event", "from": day(first), "to": day(last), "expect": expect, **keys}


def test_a_shop_shut_on_sundays_and_holidays_is_quiet_only_with_its_calendar():
    trade = (DATES.day_of_week < 6) & ~ON_HOLIDAY
    rows = until(h.mat_rows({f"m{n}": h.noisy(2000, n) * trade for n in range(2)}), DAY_AFTER)
    assert set(judge(rows, "mats", 3, holidays="JP")["status"]) == {"ok"}
    assert judge(rows, "mats", 2).xs(HOLIDAY, level="time")["alert"].all()


@pytest.mark.parametrize("kind", ["ads", "metrics"])
def test_weekends_and_holidays_at_30_percent_are_quiet(kind):
    week = np.where((DATES.day_of_week > 4) | ON_HOLIDAY, 0.3, 1)
    if kind == "ads":
        rows = h.ad_rows({f"c{n}": h.campaign(n, 900 * week) for n in range(5)})
    else:
        rows = h.metric_rows({f"m{n}": h.noisy(100, n) * week for n in range(5)})
    rows = until(rows, HOLIDAY)
    assert set(judge(rows, kind, holidays="JP")["status"]) == {"ok"}
    # Without the calendar, ads that all fall together are part of their total's alert.
    assert {"ads": "ongoing", "metrics": "alert"}[kind] in set(judge(rows, kind)["status"])


def test_a_series_that_has_worked_through_holidays_may_not_stop_on_one():
    stops = h.noisy(100) * (DATES != HOLIDAY)
    series = {"seasoned": stops, "young": np.where(DATES > "2026-01-20", stops, np.nan)}
    verdicts = judge(until(h.metric_rows(series), HOLIDAY), "metrics", holidays="JP")
    assert list(verdicts["alert"]) == [True, False]


def test_a_sale_is_quiet_but_its_ratios_and_other_campaigns_are_judged():
    sale = h.campaign(0, h.ending(np.full(h.DAYS, 400.0), 1400))
    series = {
        "other": sale,
        "sale": sale,
        "sale, flop": h.campaign(),
        "sale, runaway": h.campaign(0, h.ending(np.full(h.DAYS, 400.0), 8000)),
        "sale, untagged": h.altered(sale, conversions=0),
    }
    verdicts = judge(h.ad_rows(series), "ads", events=[event("busier", 0, series=["sale*"])])
    assert list(verdicts["alert"]) == [True, False, False, True, True]
    assert verdicts["reason"].iloc[-1] == "tracking_break"


def test_an_event_teaches_the_baseline_nothing():
    usual = h.noisy(100)
    during = h.ending(usual, *usual[-15:-1] * 3, usual[-1])
    rows = h.metric_rows({"a": usual, "b": during})
    events = [event("busier", 14, 1)]
    (value,) = baselines_of(rows, "metrics", final_days(1), events=events).by_signal
    assert value.expected[0, -1] == pytest.approx(value.expected[1, -1])


def test_the_band_spans_what_the_calendar_allows():
    events = [event("quieter", 0, series=["a"]), event("anything", 0, series=["b"])]
    series = {"a": h.ending(h.noisy(100), 40), "b": h.ending(h.noisy(100), 1e6)}
    quieter, anything = judge(h.metric_rows(series), "metrics", events=events).itertuples()
    assert quieter.low < 10 < 100 < quieter.high < 130
    assert (anything.alert, np.isnan(anything.high)) == (False, True)


def test_theft_on_a_closed_day_alerts():
    series = {"rests": h.ending(h.noisy(2000), 0), "robbed": h.ending(h.noisy(2000, 1), 1500)}
    verdicts = judge(h.mat_rows(series), "mats", events=[event("closed", 0)])
    assert list(verdicts["status"]) == ["ok", "alert"]
    assert verdicts["reason"].iloc[1] == "excess"


def test_theft_on_a_holiday_alerts_where_the_other_mats_rest():
    series = {f"m{n}": h.noisy(2000, n) * ~ON_HOLIDAY for n in range(6)}
    series["m5"][DATES == HOLIDAY] = 1500
    verdicts = judge(until(h.mat_rows(series), HOLIDAY), "mats", holidays="JP")
    assert list(verdicts["alert"]) == [False] * 5 + [True]


def test_a_mat_switched_off_while_closed_is_news_only_if_it_stays_off():
    series = {"off": h.ending(h.noisy(2000), *[np.nan] * 3), "on": h.noisy(2000)}
    verdicts = judge(h.mat_rows(series), "mats", 3, events=[event("closed", 2, 1, series=["off"])])
    assert list(verdicts.loc["off", "reason"]) == ["closed", "closed", "offline"]
    assert list(verdicts.loc["off", "alert"]) == [False, False, True]


def test_a_monitor_file_gives_norway_and_dates_without_quotes(tmp_path):
    (path := tmp_path / "shop.yaml").write_text(
        "kind: ads\nsource: {table: ads}\nholidays: NO\n"
        "events: [{name: Sale, from: 2026-03-01, to: 2026-03-03, expect: busier}]\n"
    )
    monitor = load_monitor(path)
    assert monitor.events[0].last.day == 3
    assert "2026-05-17" in map(str, public_holidays(monitor, range(2026, 2027)))


@pytest.mark.parametrize(("code", "fix"), [("Japan!", "ISO code"), ("DE-BAY", "mean 'BY'")])
def test_an_unknown_place_is_refused_with_the_fix(code, fix):
    with pytest.raises(MihariError, match=f"test: holidays: .*{fix}"):
        public_holidays(monitor_of("ads", holidays=code), range(2026, 2027))


def test_an_event_cannot_end_before_it_begins():
    with pytest.raises(ValidationError, match="swap 'from' and 'to'"):
        monitor_of("ads", events=[event("busier", 1, 5)])


@pytest.mark.parametrize("kind", ["ads", "mats"])
def test_a_holiday_is_judged_the_same_with_and_without_later_rows(kind):
    week = np.where(ON_HOLIDAY, 0.4, 1)
    series = {
        f"s{n}": h.campaign(n, 400 * week) if kind == "ads" else h.noisy(2000, n) * week
        for n in range(6)
    }
    rows = {"ads": h.ad_rows, "mats": h.mat_rows}[kind](series)
    keys = {"holidays": "JP", "events": [event("busier", 21, 18, series=["s0"])]}
    daily = judge(until(rows, HOLIDAY), kind, **keys)
    replayed = judge(until(rows, "2026-02-26"), kind, 4, **keys)
    pd.testing.assert_frame_equal(daily, replayed.loc[daily.index], check_dtype=False)


def test_an_hourly_holiday_may_look_like_a_weekend():
    times = pd.date_range("2026-01-05", "2026-02-23 14:00", freq="h", tz="UTC")
    working = (times.day_of_week < 5) & ~times.tz_localize(None).normalize().isin(HOLIDAYS)
    value = h.noisy(50, count=len(times)) + 200 * (working & (times.hour >= 9) & (times.hour < 18))
    rows = pd.DataFrame({"time": times, "series": "a", "value": value})
    assert not judge(rows, "metrics", 6, grain="hour", holidays="JP")["alert"].any()
    assert judge(rows, "metrics", 6, grain="hour")["alert"].any()


@pytest.mark.parametrize("kind", ["ads", "metrics"])
def test_japan_rests_from_new_years_eve_to_the_third(kind):
    dates = h.dates(110)
    rest = (dates >= "2025-12-31") & (dates <= "2026-01-03")
    if kind == "ads":
        rows = h.ad_rows({"a": h.campaign(0, np.where(rest, 60, 400), count=110)})
    else:
        rows = h.metric_rows({"a": h.noisy(100, count=110) * ~rest})
    rows = until(rows, "2026-01-04")
    assert not judge(rows, kind, 5, holidays="JP")["alert"].any()
    assert judge(rows, kind, 5)["alert"].any()
