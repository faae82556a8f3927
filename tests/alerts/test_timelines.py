"""What a team hears, morning by morning, through Airflow's real hooks and servers on loopback."""

from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest

from mihari.core.days import DayRange
from mihari.errors import MihariError, UnavailableError
from mihari.steps.labels import add_label, retract_label
from mihari.steps.notify import notify
from tests.support.timeline import Timeline, bad, day, drawn, fine, morning_after


@pytest.fixture
def ads(settings, slack):
    """On each database."""
    return Timeline.at(settings, slack={"connection": slack.connection})


def headlines(slack):
    return [text.splitlines()[0].removeprefix("ads: ") for text in slack.texts]


def live(timeline, rows, window=1):
    """A daily run for each row, which judges the last `window` days."""
    return [timeline.daily(*rows[max(0, n - window) : n])[0] for n in range(1, len(rows) + 1)]


def test_a_day_that_is_cleared_and_rerun_is_told_once(both, slack, smtp):
    assert both.daily(bad("Brand", 0)) == ["sent"] * 2
    assert both.daily(bad("Brand", 0)) == ["already_delivered"] * 2
    assert len(both.results.verdicts("ads")) == len(both.incidents.find()) == 1
    both.daily(bad("Brand", 0), bad("Boots", 0))
    for texts in (slack.texts, smtp.texts):
        assert [("Brand" in t, "Boots" in t) for t in texts] == [(True, False), (False, True)]


def test_when_slack_succeeds_and_email_fails_the_retry_reaches_only_email(both, slack, smtp):
    smtp.refusals.append("451 try later")
    with pytest.raises(UnavailableError, match=r"'ads', email.*451"):
        both.daily(bad("Brand", 0))
    assert [sent.channel for sent in both.results.deliveries_of("ads", 1)] == ["slack"]
    assert both.tell(both.run()) == ["already_delivered", "sent"]
    assert (len(slack.messages), len(smtp.messages)) == (1, 1)


def test_runs_that_notify_at_the_same_moment_send_one_message(ads, slack):
    run = ads.publish(bad("Brand", 0))
    start = Barrier(4)
    run.connections.slack_webhook(slack.connection)

    def tell(_):
        start.wait()
        return notify(run, "slack", morning_after(0)).outcome.name

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(tell, range(4))) == ["already_delivered"] * 3 + ["sent"]
    assert len(slack.messages) == 1


def test_what_slack_missed_in_an_outage_goes_out_with_the_next_run(ads, slack):
    ads.daily(bad("Old", 0))
    for n, status in enumerate([500, 410, 503, 500, 500], 1):
        slack.refuse_next(status, "channel_is_archived")
        with pytest.raises(UnavailableError if status >= 500 else MihariError, match=str(status)):
            ads.daily(fine("Old", n), (bad if n == 1 else fine)("Brief", n))
    assert ads.daily(fine("Old", 6), fine("Brief", 6)) == ["sent"]
    assert headlines(slack)[1:] == ["1 finding for 2026-03-10, 1 resolved"]
    assert "back to normal on 2026-03-11" in slack.texts[1]
    assert ads.daily(fine("Old", 7), fine("Brief", 7)) == ["no_findings"]


@pytest.mark.parametrize("window", [1, 4])
def test_five_days_of_high_cpa_are_one_message_and_a_note_when_it_ends(ads, slack, window):
    # A stake adds up over the evidence, which is not the same as getting worse.
    high = [
        bad("Brand", n, reason="cpa_high", since=str(day(0)), stake=100.0 * (n + 1))
        for n in range(5)
    ]
    live(ads, high + drawn("Brand", "...", 5), window)
    assert headlines(slack) == ["1 finding for 2026-03-09", "1 resolved"]
    assert (
        "Brand: CPA is high (2026-03-09 to 2026-03-13, back to normal on 2026-03-14)"
        in slack.texts[1]
    )
    assert [(one.id, one.alerts) for one in ads.incidents.find()] == [(1, 5)]


def test_a_reminder_comes_when_the_loss_doubles_or_the_fault_turns_critical(ads, slack):
    rows = [bad("Brand", n, stake=stake) for n, stake in enumerate([100, 190, 200, 390, 50])]
    live(ads, rows + [bad("Brand", n, reason="tracking_break") for n in (5, 6)], window=3)
    assert headlines(slack)[1:] == ["1 worsened for 2026-03-11", "1 worsened for 2026-03-14"]
    assert "Worse: Conversion tracking may be broken" in slack.texts[2]


def test_a_broken_rule_worsens_by_its_own_figure(tmp_path, slack):
    rules = [{"signal": "cpa", "above": 50}]
    ads = Timeline.at(tmp_path, slack={"connection": slack.connection}, rules=rules)
    shared = {"reason": "cpa_above", "since": str(day(0)), "expected": 40.0}
    rows = [bad("Brand", n, observed=cpa, **shared) for n, cpa in enumerate([60, 70, 90])]
    assert live(ads, rows) == ["sent", "already_delivered", "sent"]
    assert "Worse: CPA above your limit" in slack.texts[1]


def test_reminders_follow_the_repeat_interval_unless_acknowledged(tmp_path, slack):
    ads = Timeline.at(tmp_path, slack={"connection": slack.connection}, alerts={"repeat_days": 2})
    assert live(ads, drawn("Brand", "AAAA")) == ["sent", "already_delivered"] * 2
    ads.incidents.acknowledge(1, "aiko", morning_after(3))
    assert live(ads, drawn("Brand", "AA", 4)) == ["already_delivered"] * 2
    ads.incidents.unacknowledge(1, "ben", morning_after(5))
    ads.daily(bad("Brand", 6))
    ads.incidents.acknowledge(1, "aiko", morning_after(6))
    live(ads, [bad("Brand", 7, stake=900), fine("Brand", 8)])
    assert [line.split(" for ")[0] for line in headlines(slack)] == [
        *("1 finding", "1 still open", "1 still open", "1 worsened", "1 resolved")
    ]


def test_an_incident_labelled_a_false_alarm_stops_reminding(settings, slack):
    ads = Timeline.at(settings, slack={"connection": slack.connection}, alerts={"repeat_days": 1})
    who = {"author": "aiko", "now": morning_after(0)}
    ads.daily(bad("Brand", 0), bad("Boots", 0))
    for series, label in (("Brand", "false_alarm"), ("Boots", "false_alarm"), ("Boots", "real")):
        add_label(ads.monitor, settings, series, ads.run().days, label, **who)
    ads.daily(bad("Brand", 1), bad("Boots", 1))
    retract_label(ads.monitor, settings, 1, **who)
    ads.daily(bad("Brand", 2), bad("Boots", 2))
    assert [("Brand" in t, "Boots" in t) for t in slack.texts[1:]] == [(False, True), (True, True)]


def test_a_sale_silenced_in_advance_is_stored_but_not_sent(ads, slack):
    sale = DayRange(day(1), day(3))
    ads.silences.add("Sale*", sale, "spring sale", "aiko", morning_after(-5), exact=False)
    assert live(ads, drawn("Sale JP", ".AAA..")[:5], window=3)[1:] == ["silenced"] * 4
    assert ads.results.verdicts("ads")["alert"].sum() == ads.incidents.get(1).alerts == 3
    assert ads.daily(bad("Sale JP", 5)) == ["sent"]


def test_ending_a_silence_tells_of_what_goes_on_but_not_of_what_is_past(ads, slack):
    ads.silences.add("*", DayRange(day(0), day(9)), "works", "aiko", morning_after(0), exact=False)
    ads.daily(bad("Past", 0), bad("Lasting", 0))
    ads.silences.end(1, "ben", morning_after(0))
    ads.daily(*drawn("Past", "A."), *drawn("Lasting", "AA"))
    [text] = slack.texts
    assert ("Lasting" in text, "Past" in text) == (True, False)


def test_ninety_backfilled_days_send_nothing_then_or_later(ads, slack):
    history = drawn("Brand", "A.." * 29 + ".A.", -89)
    assert ads.backfill(*history, today=0) == ["backfill"]
    assert len(ads.incidents.find()) == 30
    ads.daily(*history[-5:], fine("Brand", 1))
    ads.daily(fine("Brand", 2))
    assert slack.messages == []


def test_a_backfill_of_yesterday_does_not_mute_the_daily_run(ads):
    ads.backfill(bad("Brand", 0), today=0)
    assert ads.daily(bad("Brand", 0)) == ["sent"]


def test_catching_up_after_downtime_tells_only_of_the_last_days(ads, slack):
    ads.daily(*drawn("Old", "A" * 80 + "." * 10, -89), *drawn("Brand", "." * 87 + "AAA", -89))
    assert ads.tell(ads.run(-20), today=0) == ["too_old"]
    [text] = slack.texts
    assert ("since 2026-03-07" in text, "Old" in text) == (True, False)


def test_restated_conversions_withdraw_the_incident_with_a_note(both, slack, smtp):
    both.daily(bad("Brand", 0), bad("Untold", 0, leads=False))
    both.daily(*drawn("Brand", "...."), *drawn("Untold", "...."))
    both.daily(*drawn("Brand", "....", 1))
    assert {one.state for one in both.incidents.find()} == {"withdrawn"}
    for _, note in (slack.texts, smtp.texts):
        assert note.startswith("ads: 1 withdrawn")
        assert ("Brand: Conversions fell (2026-03-09)" in note, "Untold" in note) == (True, False)


@pytest.mark.parametrize(
    "gap", [{"missing_families": "ewm"}, {"status": "no_data", "reason": "data_missing"}]
)
def test_a_run_without_a_family_or_its_data_takes_nothing_back(ads, slack, gap):
    ads.daily(bad("Real", 0), bad("Restated", 0))
    ads.daily(*(fine(name, n, **gap) for name in ("Real", "Restated") for n in (0, 1)))
    ads.daily(*drawn("Real", "AAA"), *drawn("Restated", "..."))
    assert [line for line in headlines(slack)[1:] if "withdrawn" in line or "finding" in line] == [
        "1 withdrawn"
    ]
    assert ("Restated" in slack.texts[-1], "Real" in slack.texts[-1]) == (True, False)


def test_a_withdrawn_day_that_alerts_again_is_announced_under_its_old_id(ads, slack):
    for row in (bad, fine, bad):
        ads.daily(row("Brand", 0))
    assert ["Incident 1" in text for text in slack.texts] == [True, False, True]


def test_a_restated_day_shortens_an_incident_that_was_told(ads, slack):
    live(ads, drawn("Brand", "AAA."))
    ads.daily(*drawn("Brand", "AA..."))
    ads.daily(*drawn("Brand", "A....", 1))
    assert headlines(slack)[1:] == ["1 resolved", "1 corrected"]
    assert "now 2026-03-09 to 2026-03-10, not 2026-03-09 to 2026-03-11" in slack.texts[2]


def test_no_rows_for_any_series_is_one_data_missing_message(ads, slack):
    ads.daily(bad("x", 0))
    empty = [fine(name, 1, status="no_data", reason="data_missing") for name in "xyz"]
    assert ads.daily(*empty) + ads.daily(*empty) == ["sent", "already_delivered"]
    ads.daily(*empty, bad("x", 2))
    assert headlines(slack)[1:] == ["data missing for 2026-03-10"]
    assert ads.incidents.get(1).status == "continuing"


def test_a_stopped_campaign_and_a_quiet_mat_are_each_reported_once(ads, slack):
    ads.daily(bad("Campaign", 0, reason="stopped"), bad("Mat", 0, reason="offline"))
    for n in range(1, 9):
        stopped = bad("Campaign", n, reason="stopped", stake=100.0 * n)
        ads.daily(stopped, fine("Mat", n, status="no_data", reason="offline"))
    ads.daily(fine("Campaign", 9, status="stopped"), bad("Other", 9))
    assert headlines(slack) == ["2 findings for 2026-03-09", "1 finding for 2026-03-18"]
    assert "Mat" not in slack.texts[1]
    assert [one.state for one in ads.incidents.find()] == ["open"] * 3
    assert ads.daily(fine("Healthy", 40)) == ["no_findings"]
    assert ads.incidents.find(["open"]) == []


def test_lesser_alerts_are_listed_once_and_announced_when_they_lead(ads, slack):
    assert ads.daily(bad("Faint", 0, leads=False)) == ["no_findings"]
    ads.daily(bad("Brand", 1), bad("Faint", 1, leads=False), bad("Passing", 1, leads=False))
    ads.daily(bad("Brand", 2), bad("Faint", 2), bad("Passing", 2, leads=False))
    assert ads.daily(bad("Brand", 3), bad("Faint", 3), fine("Passing", 3)) == ["already_delivered"]
    line = "0 conversions from 412 clicks; about 12 expected (about 100 at stake)"
    assert slack.texts[0].endswith(f"less certain*\n• Faint: {line}\n• Passing: {line}")
    assert ("Faint: 0 conversions" in slack.texts[1], "Passing" in slack.texts[1]) == (True, False)


def test_follow_ups_go_to_the_incidents_thread(bot, slack):
    bot.daily(bad("Brand", 0))
    bot.daily(bad("Brand", 1, stake=500), bad("Boots", 1))
    bot.daily(fine("Brand", 2), fine("Boots", 2))
    brand, boots, *replies = slack.messages
    assert (brand["channel"], "thread_ts" in boots) == ("#ads", False)
    assert [(reply["thread_ts"], reply["reply_broadcast"]) for reply in replies] == [
        *((brand["ts"], True), (brand["ts"], False), (boots["ts"], False))
    ]


def test_a_thread_carries_over_when_a_backfill_joins_two_incidents(bot, slack):
    bot.backfill(*drawn("Brand", "A.", -2), today=-1)
    bot.daily(bad("Brand", 0))
    bot.backfill(bad("Brand", -1), today=0)
    assert bot.incidents.get(2).id == 1
    live(bot, drawn("Brand", "A.", 1))
    announcement, note = slack.messages
    assert note["thread_ts"] == announcement["ts"]
    assert [sent.topic for sent in bot.results.deliveries_of("ads", 1)] == ["opened", "resolved"]


def test_when_a_span_splits_the_id_stays_with_the_day_that_was_announced(ads):
    live(ads, drawn("Brand", "AAA"))
    ads.backfill(bad("Brand", -9), today=2)
    ads.backfill(*drawn("Brand", ".A.", -1), today=2)
    assert (ads.incidents.get(1).first_day, len(ads.incidents.find())) == (day(0), 3)


@pytest.mark.parametrize(("cost", "told"), [(400.0, "sent"), (130.0, "already_delivered")])
def test_a_run_that_reaches_into_an_ended_incident_is_told_if_its_own_day_is_far_off(
    tmp_path, slack, cost, told
):
    timeline = Timeline.at(tmp_path, slack={"connection": slack.connection})
    spend = {"reason": "overspend", "signal": "cost", "expected": 100.0}
    assert timeline.daily(bad("Brand", 0, observed=1600.0, stake=1500.0, **spend)) == ["sent"]
    assert timeline.daily(fine("Brand", 1)) == ["sent"]
    run = {"since": str(day(0)), "stake": cost - 100, "total_stake": cost + 1400}
    assert timeline.daily(bad("Brand", 2, observed=cost, **run, **spend)) == [told]
