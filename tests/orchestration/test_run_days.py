from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pendulum
import pytest
from airflow.timetables.base import TimeRestriction

from mihari.config.monitor import Monitor
from mihari.errors import MihariError
from mihari.orchestration.builder import build_dag
from mihari.orchestration.plugin import run_weight
from mihari.orchestration.run_days import announces, is_backfill, is_daily, run_days


def triggered(logical_date=None, **conf):
    """A run by hand when it is already the 21st in Tokyo, and still the 20th further west."""
    return SimpleNamespace(
        run_type="manual",
        run_after=datetime.fromisoformat("2026-12-20T23:00Z"),
        logical_date=logical_date and datetime.fromisoformat(logical_date),
        conf=conf,
    )


def is_silent(dag_run):
    return is_backfill(dag_run) and not announces(dag_run)


def scheduled_days(schedule, zone, first, last, run_type="scheduled"):
    """What each run judges, for the runs that Airflow makes with logical dates in a range."""
    monitor = Monitor(name="m", kind="ads", source={"table": "t"}, schedule=schedule, timezone=zone)
    within = TimeRestriction(pendulum.parse(first, tz=zone), pendulum.parse(last, tz=zone), True)
    timetable = build_dag(monitor).timetable
    judged = []
    interval = None
    while info := timetable.next_dagrun_info(
        last_automated_data_interval=interval, restriction=within
    ):
        interval = info.data_interval
        run = SimpleNamespace(
            run_type=run_type, run_after=info.run_after, logical_date=info.logical_date, conf={}
        )
        judged.append(str(run_days(run, monitor.timezone)))
    return judged


@pytest.mark.parametrize("schedule", ["0 8 * * *", "@daily", "30 2 * * *", "59 23 * * *"])
@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/New_York"])
def test_a_year_of_runs_judges_each_local_day_once(zone, schedule):
    year = [str(date(2026, 1, 1) + timedelta(days=n)) for n in range(365)]
    assert scheduled_days(schedule, zone, "2026-01-01", "2026-12-31T23:59") == year


@pytest.mark.parametrize("run_type", ["scheduled", "backfill"])
def test_mondays_run_of_a_weekday_schedule_judges_the_weekend_too(run_type):
    judged = scheduled_days("0 8 * * 1-5", "Asia/Tokyo", "2026-12-03", "2026-12-07T23:59", run_type)
    assert judged == ["2026-12-03", "2026-12-04 to 2026-12-06", "2026-12-07"]


def test_a_second_run_in_one_day_judges_yesterday_again():
    judged = scheduled_days("0 8,20 * * *", "UTC", "2026-12-05", "2026-12-05T23:59")
    assert judged == ["2026-12-04", "2026-12-05"]


@pytest.mark.parametrize(
    ("zone", "logical_date", "day"),
    [
        pytest.param("Asia/Tokyo", "2026-12-20T23:00Z", "2026-12-20", id="the form's default, now"),
        pytest.param("Asia/Tokyo", "2026-12-05T00:00Z", "2026-12-05", id="bare date, east"),
        pytest.param("America/New_York", "2026-12-05T00:00Z", "2026-12-05", id="bare date, west"),
        pytest.param("Asia/Tokyo", "2026-12-05T00:00+09:00", "2026-12-05", id="local midnight"),
        pytest.param("America/New_York", "2026-12-05T22:00-05:00", "2026-12-05", id="local night"),
        pytest.param("UTC", "2027-01-01T00:00Z", "2026-12-19", id="a day that has not ended"),
    ],
)
def test_a_run_triggered_by_hand(zone, logical_date, day):
    assert str(run_days(triggered(logical_date), ZoneInfo(zone))) == day


@pytest.mark.parametrize(("zone", "day"), [("Asia/Tokyo", 20), ("America/New_York", 19)])
def test_a_run_with_no_date_judges_the_last_complete_day(zone, day):
    run = triggered(start=None, end=None)
    assert str(run_days(run, ZoneInfo(zone))) == f"2026-12-{day}"
    assert is_daily(run, ZoneInfo(zone))
    assert not is_silent(run)


@pytest.mark.parametrize(
    ("conf", "days"),
    [
        ({"start": "2026-01-01", "end": "2026-03-31"}, "2026-01-01 to 2026-03-31"),
        ({"start": "2026-12-01", "end": None}, "2026-12-01 to 2026-12-19"),
        ({"end": "2026-12-19"}, "2026-12-19"),
    ],
)
def test_a_run_with_a_range_replays_it_silently(conf, days):
    run = triggered("2026-12-20T23:00Z", **conf)
    assert (str(run_days(run, UTC)), is_silent(run), is_daily(run, UTC)) == (days, True, False)


@pytest.mark.parametrize(
    ("conf", "words"),
    [
        ({"start": "last week"}, "'start': write a day"),
        ({"start": "2026-12-05", "end": "2026-12-01"}, "swap them"),
        ({"start": "2026-12-05", "end": "2026-12-20"}, "has not ended"),
    ],
)
def test_a_bad_range_is_explained(conf, words):
    with pytest.raises(MihariError, match=words):
        run_days(triggered(**conf), UTC)


def test_a_backfill_keeps_to_its_own_day_and_is_never_the_daily_run():
    run = triggered("2026-12-19T23:00Z", start="2026-01-01")
    run.run_type = "backfill"
    assert str(run_days(run, UTC)) == "2026-12-19"
    assert (is_silent(run), is_daily(run, UTC)) == (True, False)


@pytest.mark.parametrize("current", ["scheduled__2026-12-19T23:00:00+00:00", "manual__x", "mine"])
@pytest.mark.parametrize("past", ["backfill__2026-12-20T00:00:00", "scheduled__2026-11-02T23:00"])
def test_backfills_and_redone_runs_wait_for_current_ones(current, past):
    now = datetime.fromisoformat("2026-12-20T01:00Z")
    assert run_weight(past, now) < 1 <= run_weight(current, now)


@pytest.mark.parametrize("run_type", ["manual", "backfill"])
def test_a_replay_that_is_asked_to_announce_is_still_not_the_daily_run(run_type):
    run = triggered("2026-12-19T23:00Z", start="2026-12-19", announce=True)
    run.run_type = run_type
    assert (is_silent(run), is_daily(run, UTC)) == (False, False)
