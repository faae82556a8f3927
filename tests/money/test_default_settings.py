"""What a team hears of an account in trouble, with every family and the combiner on.

The tests share one set of trained models, so they stay in one file.
"""

import re

import pandas as pd
import pytest

from mihari.alerts.replay import findings_table, replay_mornings
from mihari.core.groups import WHOLE
from tests.support.account import VOLUMES, days, healthy, scaled, verdicts_on, within
from tests.support.timeline import day


def with_findings(heard):
    return {n: text for n, text in heard.items() if re.search("🔴|🟠", text)}


def test_a_tripled_cpa_is_one_finding_on_the_account_and_never_back_to_normal(team):
    rows = scaled(healthy(), days(-12, 8), conversions=1 / 3, conversion_value=1 / 3)
    heard = team().hears(rows, days(-12, 8))
    first = heard.pop(-12).splitlines()
    assert first[:2] == ["ads: 1 finding for 2026-02-25", "🔴 *Conversions fell*"]
    assert re.fullmatch(r"Whole account: 48 conversions .* expected \(−7\d%\)", first[2])
    assert re.fullmatch(r"About 1\d0 conversions lost, worth .* of revenue", first[3])
    assert first[4].startswith("• Shopping feed: ")
    later = with_findings(heard)
    assert 1 <= len(later) <= 5
    titles = re.findall(r"[🔴🟠] \*(.*)\*", "\n".join(later.values()))
    assert set(titles) == {"Still open: Conversions fell"}
    # A campaign with a conversion a day can have three usual days by luck, and is then back.
    recovered = re.findall("• (.*?): .*back to normal on", "\n".join(heard.values()))
    usual = healthy().groupby("series")["conversions"].mean()
    assert set(recovered) <= set(usual.index[usual < 2])


def test_a_third_fewer_conversions_everywhere_is_told_within_three_days(team):
    rows = scaled(healthy(), days(0, 3), conversions=0.65, conversion_value=0.65)
    [text] = team().hears(rows, days(0, 3)).values()
    assert re.match(r"ads: 1 finding .*\n.*Conversions fell\*\nWhole account: ", text)


def test_an_erratic_campaign_that_runs_away_is_told_and_a_rare_trifle_is_not(team):
    rows = scaled(healthy(), days(0, 2), "Tiny", cost=5)
    for n, cost in enumerate([600, 40_000, 107_000]):
        figures = [8 * cost, cost // 17, cost, cost // 850, cost // 850 * 4000]
        rows.loc[within(rows, days(n), "Erratic"), list(VOLUMES)] = figures
    ads = team()
    heard = ads.hears(rows, days(0, 2))
    assert min(heard) == 1
    assert "*Overspend*\nErratic: spent ¥40,000; about" in heard[1]
    assert [one.severity for one in ads.incidents("Tiny")] == ["minor"]
    assert not any("Tiny" in text for text in heard.values())


@pytest.mark.parametrize("dearer", [1, 1.25])
def test_two_faults_on_one_day_of_a_small_account_hide_neither(team, dearer):
    names = ["App installs", "Brand search", "Generic search", "Retargeting", "Shopping feed"]
    rows = scaled(healthy()[healthy()["series"].isin(names)], days(0), "App installs", every=0.1)
    rows = scaled(
        scaled(rows, days(0), "Retargeting", every=4), days(0), "Retargeting", cost=dearer
    )
    [text] = team().hears(rows, days(0)).values()
    assert "*Delivery fell*\nApp installs: " in text
    assert "*Overspend*\nRetargeting: " in text


def test_eight_campaigns_without_rows_for_two_days_are_one_outage(team):
    names = sorted(set(healthy()["series"]) - {"Shopping feed", "Tiny", "Erratic"})[:8]
    heard = team().hears(healthy()[~within(healthy(), days(1, 2), names)], days(1, 3))
    assert list(heard) == [2, 3]
    assert heard[2].startswith("ads: 1 finding for 2026-03-11")
    assert sorted(re.findall(r"• (.*): spent ¥0 over 2 days", heard[2])) == names
    assert "Delivery stopped (2026-03-10 to 2026-03-11, back to normal on 2026-03-12)" in heard[3]


def test_three_days_of_overspend_are_told_once_and_end_under_the_same_name(team):
    ads = team()
    heard = ads.hears(scaled(healthy(), days(0, 2), "Brand search", every=4), days(0, 7))
    assert list(heard) == [0, 3]
    assert "*Overspend*\nBrand search: " in heard[0]
    assert "Overspend (2026-03-09 to 2026-03-11, back to normal on 2026-03-12)" in heard[3]

    # An analyst may sum the stored rows: each is the period's own.
    [incident] = ads.incidents("Brand search")
    table = ads.timeline.results.verdicts("ads")
    own = table[table["incident"] == incident.id]
    source = healthy()[within(healthy(), days(0, 2), "Brand search")]
    assert list(own["day"]) == list(days(0, 2))
    assert list(own["observed"]) == list(own["cost"]) == list(4 * source["cost"])
    assert own["stake"].sum() == pytest.approx(3 * source["cost"].sum(), rel=0.2)
    assert incident.stake == pytest.approx(own["stake"].sum(), rel=0.05)
    assert own["total_stake"].sum() > 1.5 * incident.stake


def test_an_incident_that_changed_its_kind_ends_under_both_names(team):
    rows = scaled(healthy(), days(0, 1), "Brand search", every=4)
    rows = scaled(rows, days(2, 3), "Brand search", every=0)
    *_, last = team().hears(rows, days(0, 8)).values()
    assert "Brand search: Overspend, then Delivery stopped (2026-03-09 to 2026-03-12, back" in last


def test_a_totals_run_of_days_neither_prolongs_nor_antedates_a_campaigns_fault(team):
    rows = scaled(healthy(), days(0), "Retargeting", cost=20)
    rows = scaled(rows, days(1), "App installs", cost=10)
    rows = scaled(rows, days(2), "Generic search", cost=10)
    found = verdicts_on(team().timeline.monitor, rows, days(0, 2)).query("leads")
    assert found.loc[found["series"] == WHOLE, "since"].tolist() == [str(day(n)) for n in (0, 0, 1)]
    own = found[found["series"] != WHOLE].sort_values("time")
    assert list(own["series"]) == ["Retargeting", "App installs", "Generic search"]
    assert list(own["since"]) == list(own["time"])


def test_revenue_that_stops_while_conversions_go_on_is_told_once(team):
    rows = scaled(healthy(), days(0, 3), "Brand search", conversion_value=0)
    heard = team().hears(rows, days(0, 3))
    assert list(heard) == [0]
    assert re.search(r"Revenue fell\*\nBrand search: ¥0 of revenue .* from 16 conv", heard[0])


def test_a_ramp_of_weeks_is_a_few_messages(team):
    rows = healthy()
    for n in range(-13, 8):
        rows = scaled(rows, days(n, 7), "Shopping feed", every=1.09)
    timeline = team().timeline
    verdicts = verdicts_on(timeline.monitor, rows, days(-13, 7))
    mornings = replay_mornings(timeline.monitor, timeline.settings, verdicts)
    assert 1 <= sum(bool(one.message.findings) for one in mornings) <= 3
    assert "Shopping feed" in mornings[0].message.as_text(5)
    assert not any("back to normal on" in one.message.as_text(5) for one in mornings)


def test_the_findings_are_the_same_in_yen_and_in_dollars(team):
    rows = scaled(healthy(), days(0, 3), "Brand search", conversions=0, conversion_value=0)
    rows = scaled(rows, days(2), "Generic search", cost=3)
    rows = scaled(rows, days(1), "Tiny", cost=5)
    dollars = scaled(rows, days(-190, 13), cost=1 / 150, conversion_value=1 / 150)
    timeline = team().timeline
    judged = [verdicts_on(timeline.monitor, one, days(0, 3)) for one in (rows, dollars)]
    in_yen, in_dollars = (
        findings_table(replay_mornings(timeline.monitor, timeline.settings, one)) for one in judged
    )
    assert {"Brand search", "Generic search"} <= set(in_yen["series"])
    same = ["time", "series", "reason", "topic", "severity"]
    pd.testing.assert_frame_equal(in_yen[same], in_dollars[same])
    assert list(in_yen["stake"]) == pytest.approx(list(150 * in_dollars["stake"]), rel=0.01)


def test_a_floor_of_ones_own_keeps_a_smaller_fault_out_of_messages(team):
    rows = scaled(healthy(), days(0), "Brand search", every=3)
    ads = team(alerts={"min_stake": 100_000})
    assert ads.hears(rows, days(0)) == {}
    assert [one.severity for one in ads.incidents("Brand search")] == ["minor"]
    rows = scaled(healthy(), days(0), "Tiny", cost=5)
    assert "Tiny: CPC" in team(alerts={"min_stake": 0}).hears(rows, days(0))[0]


def test_good_news_alone_can_be_switched_off(team):
    rows = scaled(healthy(), days(0), "Shopping feed", conversions=6, conversion_value=6)
    assert "Conversions surged" in team().hears(rows, days(0))[0]
    rows = scaled(rows, days(0), "Brand search", cost=3)
    text = team(alerts={"good_news": False}).hears(rows, days(0))[0]
    assert ("Brand search" in text, "Shopping feed" in text) == (True, False)


def test_a_healthy_month_has_no_finding(team):
    timeline = team().timeline
    verdicts = verdicts_on(timeline.monitor, healthy(), days(-14, 13))
    assert set(verdicts.loc[verdicts["series"] == WHOLE, "day"]) == set(map(day, range(-14, 14)))
    assert replay_mornings(timeline.monitor, timeline.settings, verdicts) == []
