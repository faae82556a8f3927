"""Alerts raised within a day, through the days that follow."""

from dataclasses import replace
from datetime import timedelta

import pytest

from mihari.core.days import DayRange
from mihari.intraday.judge import watched_days
from mihari.steps.hourly_baselines import published
from mihari.steps.intraday import announce, judge_source
from mihari.store.objects import open_objects
from mihari.store.results import open_results
from tests.support.bakery import FLOUR, TODAY, TOKYO, Bakery, at, healthy_rows, lifted, robbed
from tests.support.judging import LEARNED
from tests.support.runs import run_tasks


@pytest.fixture
def bakery(settings, slack):
    bakery = Bakery.at(settings, slack={"connection": slack.connection})
    bakery.load(healthy_rows())
    assert bakery.daily(-1) == "no_findings"
    return bakery


def publish_baselines(bakery, day):
    run_tasks(replace(bakery.run, days=DayRange(day, day), id=str(day)), "extract", "baselines")


def watch(bakery, rows, now):
    bakery.load(rows[rows["time"] <= now])
    run = replace(bakery.run, days=watched_days(now, TOKYO))
    judge_source(run, now)
    announce(run, now)


def test_a_night_theft_that_the_days_total_hides_stands_and_then_resolves(bakery, slack):
    rows = robbed(healthy_rows(), at("03"), 800)
    for clock, sent in (("03", 0), ("04", 1), ("05", 1), ("23", 1)):
        watch(bakery, rows, at(clock))
        assert len(slack.messages) == sent
    bakery.load(rows)
    assert bakery.daily() == "already_delivered"
    assert not open_results(bakery.run.settings).verdicts("mats")["alert"].any()
    assert [incident.state for incident in bakery.incidents] == ["open"]
    assert bakery.daily(1) == "sent"
    assert ["1 resolved" in text for text in slack.texts] == [False, True]


def test_new_baselines_withdraw_nothing(bakery, slack):
    rows = robbed(healthy_rows(), at("03"), 900)
    watch(bakery, rows, at("04"))
    busier = {"name": "fair", "from": TODAY, "to": TODAY, "expect": "busier"}
    lenient = Bakery.at(bakery.run.settings, events=[busier], false_alarms_per_100=0.01)
    lenient.load(rows.assign(weight_g=rows["weight_g"] * 10))
    publish_baselines(lenient, TODAY)
    watch(bakery, rows, at("09", 1))
    assert (len(slack.messages), bakery.incidents[0].state) == (1, "open")


def test_a_removed_box_is_announced_once(bakery, slack):
    rows = lifted(healthy_rows(), at("14"), at("00", 2))
    for now, sent in ((at("15"), 0), (at("16"), 1), (at("07", 1), 1)):
        watch(bakery, rows, now)
        assert len(slack.messages) == sent
    assert "empty since 14:48" in slack.texts[0]
    assert bakery.daily() == "already_delivered"


def test_a_box_that_came_back_is_news_again_when_it_goes_again(bakery, slack):
    rows = lifted(lifted(healthy_rows(), at("09"), at("11")), at("18"), at("00", 2))
    for clock, sent in (("11", 1), ("17", 1), ("20", 2), ("23", 2)):
        watch(bakery, rows, at(clock))
        assert len(slack.messages) == sent
    assert "empty since 18:" in slack.texts[1]
    bakery.load(rows)
    assert bakery.daily() == "already_delivered"


def test_what_the_daily_run_announced_first_is_not_announced_again(bakery, slack):
    rows = lifted(robbed(healthy_rows(), at("11"), 5000, "Butter"), at("14"), at("00", 2))
    bakery.load(rows)
    assert bakery.daily() == "sent"
    watch(bakery, rows, at("09", 1))
    assert ([one.alerts for one in bakery.incidents], len(slack.messages)) == ([2, 2], 1)


def test_a_theft_does_not_hide_in_an_incident_that_is_about_to_end(bakery, slack):
    rows = robbed(healthy_rows(), at("03", -1), 900)
    watch(bakery, rows, at("04", -1))
    rows = robbed(rows, at("03", 1), 900)
    watch(bakery, rows, at("04", 1))
    assert ["1 finding" in text for text in slack.texts] == [True, True]
    bakery.daily()
    ends = [(incident.state, incident.ended) for incident in bakery.incidents]
    assert ends == [("open", None), ("resolved", "2026-03-11")]
    assert [text.count("resolved") for text in slack.texts] == [0, 0, 1]


def test_a_worse_loss_that_only_the_daily_run_sees_is_announced(bakery, slack):
    rows = robbed(robbed(healthy_rows(), at("03"), 800), at("20"), 9000)
    watch(bakery, rows, at("04"))
    bakery.load(rows)
    assert bakery.daily() == "sent"
    assert ["Worse: Excess use" in text for text in slack.texts] == [False, True]
    assert len(bakery.incidents) == 1


@pytest.mark.parametrize("second", [at("21"), at("03", 1)])
def test_a_second_theft_is_announced_though_it_is_smaller(settings, slack, second):
    bakery = Bakery.at(settings, slack={"connection": slack.connection}, **LEARNED)
    # Too few days for any model to learn from, which makes default settings cheap.
    bakery.load(rows := healthy_rows().loc[lambda rows: rows["time"] >= at("00", -28)])
    assert bakery.daily(-1) == "no_findings"
    rows = robbed(robbed(rows, at("03"), 5000), second, 3000)
    for now, sent in ((at("04"), 1), (second + timedelta(hours=1), 2), (at("07", 1), 2)):
        watch(bakery, rows, now)
        assert len(slack.messages) == sent
    assert bakery.daily() == "already_delivered"


def test_a_source_that_lags_withdraws_nothing(bakery, slack):
    rows = robbed(healthy_rows(), at("03"), 5000)
    watch(bakery, rows, at("04"))
    for part in (rows["time"] < at("03"), rows["time"] > at("04")):
        watch(bakery, rows[part], at("06"))
        assert (len(slack.messages), bakery.incidents[0].state) == (1, "open")
    watch(bakery, healthy_rows(), at("06"))
    assert (len(slack.messages), bakery.incidents[0].state) == (2, "withdrawn")


def test_a_silence_holds_within_the_day(bakery, slack):
    silences = open_results(bakery.run.settings).silences("mats")
    silences.add(FLOUR, DayRange(TODAY, TODAY), "stocktaking", "Aki", at("00"), exact=True)
    watch(bakery, robbed(healthy_rows(), at("03"), 5000), at("04"))
    assert (len(bakery.incidents), slack.messages) == (1, [])


def test_a_backfill_never_replaces_newer_baselines_and_old_ones_are_deleted(bakery):
    for day, kept in ((-9, ["10"]), (0, ["10", "11"]), (1, ["11", "12"])):
        last = TODAY + timedelta(day)
        publish_baselines(bakery, last)
        entries = published(open_objects(bakery.run.settings.objects_url), "mats")
        assert [entry.key for entry in entries] == [f"baselines/mats/2026-03-{d}.npz" for d in kept]
