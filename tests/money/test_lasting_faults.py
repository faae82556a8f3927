"""How incidents end. Baselines decide that, so these go without the families that need training."""

import json
import re

import pytest

from mihari.alerts.replay import replay_mornings
from mihari.core.groups import WHOLE
from mihari.errors import MihariError
from tests.support.account import days, healthy, scaled
from tests.support.judging import UNLEARNED
from tests.support.timeline import bad, day, fine, morning_after


def test_spend_that_triples_and_stays_ends_as_a_new_level_with_both_figures(team):
    # Day -14 is a boundary, at which baselines are fitted afresh.
    ads = team(**UNLEARNED)
    heard = ads.hears(scaled(healthy(), days(-16, 0), "Brand search", every=3), days(-16, 0))
    assert "Brand search: spent" in heard[-16]
    told = "\n".join(line for text in heard.values() for line in text.splitlines())
    [levels] = re.findall(r"Brand search: Cost is now about ¥(\S+) a day; it was ¥(\S+)", told)
    after, before = (int(level.replace(",", "")) for level in levels)
    assert after / before == pytest.approx(3, rel=0.25)
    assert not re.search("Brand search.*back to normal", told)
    assert [one.ending for one in ads.incidents("Brand search")] == ["new_level"]


def test_a_tag_that_is_broken_for_forty_days_is_open_until_conversions_return(team):
    rows = scaled(healthy(), days(-30, 9), "Brand search", conversions=0, conversion_value=0)
    ads = team(**UNLEARNED)
    heard = ads.hears(rows[rows["series"].isin(["Brand search", "App installs"])], days(-30, 13))
    about_it = {n: text for n, text in heard.items() if "Brand search" in text}
    *during, end = about_it
    assert during[0] == -30
    assert during[-1] > 0
    assert not any(re.search("• Brand search: .*(normal|now about)", about_it[n]) for n in during)
    assert end == 10
    assert "back to normal" in about_it[end]
    broken = [one for one in ads.incidents("Brand search") if one.reason == "tracking_break"]
    assert [one.ending for one in broken] == ["recovered"]
    assert "surged" not in "".join(heard.values())


def overspent(n, **fields):
    figures = {"signal": "cost", "baseline": 100.0, "recovery": 150.0, "season": 1.0, "cost": 300.0}
    return bad("Brand", n, reason="overspend", **figures | fields)


def spent(n, cost, **fields):
    return fine("Brand", n, season=1.0, cost=cost, **fields)


def unconverted(n, **fields):
    figures = {"signal": "cpa", "baseline": 0.01, "recovery": 0.0067, "reason": "tracking_break"}
    return bad("Brand", n, **figures | fields)


def live(timeline, *rows):
    for row in rows:
        timeline.daily(row)


ENDINGS = {
    "recovered": [spent(1, 290), spent(2, 110)],
    "new_level": [spent(n, 300) for n in range(1, 8)],
    "threshold": [spent(1, 300, score=5.0, threshold=7.0)],
}


@pytest.mark.parametrize(
    ("ending", "words"),
    [
        ("recovered", "Brand: Overspend (2026-03-09, back to normal on 2026-03-11)"),
        ("new_level", "at a new level*\n• Brand: Cost is now about ¥300 a day; it was ¥100"),
        ("threshold", "Not back to normal, but under the raised threshold*\n• Brand: Overspend"),
    ],
)
def test_each_ending_is_told_as_what_it_is(team, slack, ending, words):
    ads = team()
    live(ads.timeline, overspent(0), *ENDINGS[ending])
    assert len(slack.texts) == 2
    assert words in slack.texts[1]
    assert [one.ending for one in ads.incidents("Brand")] == [ending]


@pytest.mark.parametrize("ending", ENDINGS)
def test_each_ending_is_told_in_japanese(team, slack, ending):
    live(team(language="ja").timeline, overspent(0), *ENDINGS[ending])
    assert set(re.findall("[a-zA-Z]+", slack.texts[1])) == {"ads", "Brand"}


def test_no_conversions_never_become_a_new_level(team):
    ads = team()
    live(ads.timeline, unconverted(0))
    ads.timeline.daily(*(spent(n, 1000, conversions=0.0) for n in range(1, 60)))
    assert [one.state for one in ads.incidents("Brand")] == ["open"]


@pytest.mark.parametrize(
    ("fault", "lucky"),
    [
        pytest.param({}, {}, id="one of one due"),
        pytest.param({}, {"cpa": 25.0}, id="and more allowed for as late"),
        pytest.param(
            {"reason": "roas_drop", "signal": "roas", "baseline": 4.0, "recovery": 2.7},
            {"conversion_value": 2000.0},
            id="a large order",
        ),
    ],
)
def test_one_lucky_conversion_of_a_small_campaign_is_no_recovery(team, fault, lucky):
    def converted(n, count, **fields):
        return spent(n, 100, **{"conversions": count, "conversion_value": 400 * count} | fields)

    ads = team()
    live(ads.timeline, unconverted(0, **fault), converted(1, 0.0), converted(2, 0.0))
    live(ads.timeline, converted(3, 1.0, **lucky))
    assert [one.state for one in ads.incidents("Brand")] == ["open"]
    live(ads.timeline, *(converted(n, 1.0) for n in (4, 5, 6)))
    assert [one.ending for one in ads.incidents("Brand")] == ["recovered"]


def test_a_mended_tag_is_back_on_its_first_day_though_the_days_before_did_not_alert(team, slack):
    counts = [0.0, 0.0, 0.0, 11.0]
    later = (spent(n, 1000, conversions=count) for n, count in enumerate(counts, 1))
    live(team().timeline, unconverted(0), *later)
    assert "back to normal on 2026-03-13" in slack.texts[-1]


def settled_at_a_third(timeline):
    """CPA goes from 100 to 300, and that ends as a new level."""
    live(timeline, unconverted(0, reason="conversion_drop"))
    timeline.daily(*(spent(n, 3000, conversions=10.0) for n in range(1, 8)))
    timeline.daily(*(spent(n, 3000, conversions=10.0) for n in range(8, 60)))


def surged(n, conversions):
    rates = {"observed": conversions / 1000, "expected": 0.01, "baseline": 0.01, "recovery": 0.015}
    figures = {"cost": 3000.0, "clicks": 1000.0, "conversions": conversions}
    return bad("Brand", n, reason="conversion_surge", **rates | figures)


@pytest.mark.parametrize(
    ("language", "words"),
    [
        ("en", "an earlier level*\n• Brand: CPA is now about ¥100; it was ¥100 before 2026-03-09"),
        ("ja", "以前の水準へ回帰*\n• Brand: CPAは約¥100（2026-03-09より前は約¥100）"),
    ],
)
def test_the_way_back_from_a_new_level_is_told_once_and_as_no_surge(team, slack, language, words):
    ads = team(language=language, alerts={"repeat_days": 1})
    settled_at_a_third(ads.timeline)
    live(ads.timeline, surged(60, 30.0), surged(61, 28.0))
    ads.timeline.daily(*(spent(n, 3000, conversions=30.0, clicks=1000.0) for n in range(62, 72)))
    _, _, back = slack.texts
    assert words in back


def test_a_rise_far_past_the_earlier_level_is_a_surge(team, slack):
    ads = team()
    settled_at_a_third(ads.timeline)
    live(ads.timeline, surged(60, 30.0), surged(61, 62.0))
    assert "Conversions surged" in slack.texts[3]


@pytest.mark.parametrize(
    ("n", "cost", "told"),
    [(20, 100, "earlier level"), (20, 60, "Overspend"), (50, 100, "Overspend")],
)
def test_spend_returns_only_to_a_level_that_it_left_lately_and_comes_near(
    team, slack, n, cost, told
):
    timeline = team().timeline
    live(timeline, overspent(0, cost=20.0, recovery=60.0) | {"reason": "delivery_drop"})
    timeline.daily(*(spent(quiet, 20.0) for quiet in range(1, 8)))
    timeline.daily(*(spent(quiet, 20.0) for quiet in range(8, n)))
    live(timeline, overspent(n, baseline=20.0, recovery=30.0, cost=float(cost), signal="cost"))
    assert told in slack.texts[-1]


def test_a_scan_tells_the_way_back_from_a_new_level_as_a_run_does(team):
    ads = team(**UNLEARNED)
    rows = scaled(healthy(), days(-13, 4), "Brand search", every=0.15)
    heard = ads.hears(rows[rows["series"].isin(["Brand search", "App installs"])], days(-13, 6))
    replayed = replay_mornings(ads.timeline.monitor, ads.timeline.settings, ads.verdicts)
    [scanned] = (one.message.as_text(10) for one in replayed if one.day == day(5))
    for text in (heard[5], scanned):
        assert re.search(r"Brand search: Cost is now about .* before 2026-02-24", text)
        assert "Overspend" not in text


def test_a_closed_incident_says_no_more_until_it_has_ended_and_a_new_one_begins(team, slack):
    ads = team(alerts={"repeat_days": 1})
    live(ads.timeline, overspent(0))
    ads.timeline.incidents.close(1, "aiko")
    with pytest.raises(MihariError, match="resolved already"):
        ads.timeline.incidents.close(1, "ben")
    live(ads.timeline, overspent(1), overspent(2))
    assert [(one.ending, one.closed_by) for one in ads.incidents("Brand")] == [("closed", "aiko")]
    live(ads.timeline, spent(3, 100), spent(4, 100))
    assert len(slack.texts) == 1
    live(ads.timeline, overspent(5))
    assert "Incident 2" in slack.texts[1]


def test_an_incident_acknowledged_before_it_was_announced_is_sent_once_it_grows(team, slack):
    ads = team()
    live(ads.timeline, overspent(0, leads=False))
    ads.timeline.incidents.acknowledge(1, "aiko", morning_after(0))
    live(ads.timeline, overspent(1))
    assert slack.texts == []
    live(ads.timeline, overspent(2, stake=4000.0))
    [text] = slack.texts
    assert "Worse: Overspend" in text


@pytest.mark.parametrize(("driver", "messages"), [("Brand", 1), ("Untold", 2)])
def test_a_total_that_is_found_late_is_no_news_if_its_series_were_told(
    team, slack, driver, messages
):
    ads = team().timeline
    ads.daily(bad("Brand", 0))
    drivers = json.dumps([{"series": driver, "name": driver, "groups": None, "stake": 90.0}])
    ads.daily(bad("Brand", 0), bad(WHOLE, 0, drivers=drivers))
    assert len(slack.texts) == messages


def test_an_incident_that_turns_into_other_trouble_says_what_it_was(team, slack):
    live(team().timeline, overspent(0), unconverted(1))
    assert "Changed: Conversion tracking may be broken (was: Overspend)" in slack.texts[1]


def test_lost_revenue_is_no_news_after_lost_conversions_unless_all_of_it_is_lost(team, slack):
    revenue = {"reason": "roas_drop", "signal": "roas"}
    ads = team().timeline
    live(ads, bad("Brand", 0), bad("Brand", 1, observed=2.0, **revenue))
    assert len(slack.texts) == 1
    live(ads, bad("Brand", 2, observed=0.0, **revenue))
    assert "Changed: Revenue fell (was: Conversions fell)" in slack.texts[1]
