"""What is owed stays owed until a channel takes it, and what is given up is reported."""

import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from mihari.core.days import DayRange
from mihari.errors import UnavailableError
from mihari.steps.labels import every_label, label_history
from mihari.steps.notify import notify_failure, notify_late
from tests.support.page import PATHS, Page
from tests.support.timeline import Timeline, bad, day, drawn, fine, morning_after
from tests.support.verdicts import frame


@pytest.fixture
def ads(settings, slack):
    """On each database."""
    return Timeline.at(settings, slack={"connection": slack.connection})


def published(timeline, rows, today, backfill=False):
    """Publish as a run does on the morning after the day `today`, and notify nobody."""
    days = DayRange(min(row["day"] for row in rows), max(row["day"] for row in rows))
    run = replace(timeline.run(), days=days, backfill=backfill)
    occasion = run.occasion(morning_after(today))
    timeline.results.replace("ads", days, frame(*rows), occasion=occasion)
    return run


def morning(timeline, rows, today):
    return timeline.tell(published(timeline, rows, today), today)[0]


def test_what_was_published_is_sent_though_that_runs_notify_task_never_ran(ads, slack):
    morning(ads, drawn("Brand", "."), 0)
    published(ads, drawn("Brand", "A" + "." * 9, 1), 10)
    published(ads, drawn("Brand", "A", 1), 10, backfill=True)
    assert morning(ads, drawn("Brand", ".", 11), 11) == "sent"
    assert str(day(1)) in slack.texts[0]


def test_a_finding_outlasts_sixteen_days_of_refusals(ads, slack):
    for n in range(16):
        slack.refuse_next(503)
        with pytest.raises(UnavailableError):
            morning(ads, drawn("Brand", "." if n else "A", n), n)
    assert morning(ads, drawn("Brand", ".", 16), 16) == "sent"
    assert slack.texts[0].startswith(f"ads: 1 finding for {day(0)}")


def test_after_long_downtime_old_incidents_are_counted_and_not_announced(ads, slack):
    morning(ads, drawn("Old", "."), 0)
    rows = drawn("Old", "AA...A" + "." * 84, 1) + drawn("Late", "." * 70 + "A" + "." * 19, 1)
    morning(ads, rows, 90)
    assert morning(ads, drawn("Old", ".", 91), 91) == "no_findings"
    [text] = slack.texts
    assert f"found 2 incidents from {day(1)} to {day(6)}" in text
    assert ("Late" in text, "Old" in text) == (True, False)


def test_what_a_restatement_brings_to_an_old_day_is_counted_once(ads, slack):
    morning(ads, drawn("Brand", "."), 0)
    morning(ads, drawn("Brand", "." * 50, 1), 50)
    for today in (51, 52):
        morning(ads, drawn("Brand", "..A" + "." * (today - 3), 1), today)
    [text] = slack.texts
    assert f"found 1 incident from {day(3)}" in text


def test_a_day_that_waited_for_its_data_is_announced_however_old(ads, slack):
    morning(ads, drawn("Brand", "."), 0)
    empty = [fine("Brand", n, status="no_data", reason="data_missing") for n in range(1, 41)]
    for rows, today in ((empty[:1], 1), (empty, 40), (drawn("Brand", "A" + "." * 40, 1), 41)):
        morning(ads, rows, today)
    assert slack.texts[-1].startswith(f"ads: 1 finding for {day(1)}")


def test_a_backfill_of_history_stays_silent_on_a_monitor_that_is_running(ads, slack):
    morning(ads, drawn("Brand", "." * 21), 20)
    history = published(ads, drawn("Brand", "A.." * 25, -70), 20, backfill=True)
    assert ads.tell(history, 20, backfill=True) == ["backfill"]
    morning(ads, drawn("Brand", "A.." * 2 + "." * 17, -1), 21)
    assert slack.messages == []


def test_refused_notices_go_out_together_with_the_next_run(ads, slack):
    for status in (500, 410):
        slack.refuse_next(status)
    notify_failure(ads.run(), {"extract": "no column 'cost'"}, morning_after(0))
    notify_late(ads.run(1), "half is loaded", morning_after(1))
    assert ads.daily(fine("Brand", 2)) + ads.daily(fine("Brand", 3)) == ["sent", "no_findings"]
    [text] = slack.texts
    assert all(words in text for words in (f"run failed for {day(0)}", "'cost'", "half is loaded"))


def test_a_notice_outlasts_an_outage_of_both_the_store_and_the_channel(tmp_path, slack):
    ads = Timeline.at(tmp_path, slack={"connection": slack.connection})
    away = replace(ads.settings, results_url=f"sqlite:///{tmp_path}")
    slack.refuse_next(500)
    notify_failure(replace(ads.run(), settings=away), {"publish": "no store"}, morning_after(0))
    assert slack.messages == []
    assert ads.daily(fine("Brand", 1)) + ads.daily(fine("Brand", 2)) == ["sent", "no_findings"]
    [text] = slack.texts
    assert f"run failed for {day(0)}" in text


def test_a_deferred_recipient_gets_the_message_later_and_the_others_once(both, smtp):
    smtp.refused_recipients = {"a@example.com": "451 greylisted"}
    with pytest.raises(UnavailableError, match=r"has not reached a@example\.com"):
        both.daily(bad("Brand", 0))
    smtp.refused_recipients = {}
    assert [both.tell(both.run())[1] for _ in range(2)] == ["sent", "already_delivered"]
    assert smtp.recipients == [["b@example.com"], ["a@example.com"]]
    assert smtp.texts[0] == smtp.texts[1]


def test_a_recipient_who_is_deferred_for_a_week_is_reported_on_every_channel(both, slack, smtp):
    smtp.refused_recipients = {"a@example.com": "452 mailbox full"}
    with pytest.raises(UnavailableError):
        both.daily(bad("Brand", 0))
    for today in (7, 8, 9):
        both.tell(both.run(today))
    for _, report in (slack.texts, smtp.texts):
        assert "did not take this message for a@example.com" in report
        assert f"1 finding for {day(0)}" in report


def test_a_label_in_the_warehouse_stops_reminders_and_shows_on_the_page(tmp_path, slack):
    keys = {"labels": {"table": "labels"}, "alerts": {"repeat_days": 1}}
    ads = Timeline.at(tmp_path, slack={"connection": slack.connection}, **keys)
    page = Page(ads.settings, tmp_path / "monitors")
    page.monitor(**keys)

    def change(script):
        with closing(sqlite3.connect(tmp_path / "warehouse.db")) as warehouse:
            warehouse.executescript(script)
        every_label(ads.monitor, ads.settings, None)

    ads.daily(bad("Brand", 0))
    change(
        "create table labels (series, first, label, author);"
        f"insert into labels values ('Brand', '{day(0)}', 'false_alarm', 'mika')"
    )
    assert ads.daily(bad("Brand", 1)) == ["already_delivered"]
    assert "False alarm · mika" in page.read(PATHS.incident("ads", 1))
    assert "kept in the table" in page.post(f"{PATHS.monitor('ads')}/undo/label/-1").text
    assert label_history(ads.monitor, ads.settings).empty
    change("delete from labels")
    assert ads.daily(bad("Brand", 2)) == ["sent"]
