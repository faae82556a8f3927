import numpy as np
import pytest

from mihari.alerts.phrases import advice
from mihari.baseline.calendar import build_calendar
from tests.support.histories import ad_rows, altered, campaign, ending, mat_rows, noisy
from tests.support.judging import LEARNED, day, final_days, judge, monitor_of, panel_of


@pytest.fixture(scope="module")
def verdicts():
    dear = altered(campaign(), cost=40_000, conversions=10)
    series = {
        "Brand dear": dear,
        "Brand at the limit": altered(dear, cost=36_000, conversions=12),
        "Brand new": dear[-2:],
        "Brand unconverted": altered(campaign(conversion_rate=0.001), conversions=0),
        "Generic dear": dear,
        "Sale [JP]": dear,
    }
    rules = [
        {"signal": "cpa", "above": 3000, "series": ["Brand*"]},
        {"name": "few_clicks", "signal": "clicks", "below": 1000, "series": ["Sale [JP]"]},
    ]
    return judge(ad_rows(series), "ads", rules=rules, currency="yen").xs(day(0), level="time")


@pytest.mark.parametrize("name", ["Brand dear", "Brand new"])
def test_a_broken_rule_alerts_under_its_own_reason_even_in_warm_up(verdicts, name):
    verdict = verdicts.loc[name]
    assert list(verdict[["status", "reason", "observed"]]) == ["alert", "cpa_above", 4000]
    assert verdict["summary"].split(". Also")[0] == "CPA 4,000 yen is above the limit of 3,000 yen"


@pytest.mark.parametrize("name", ["Brand at the limit", "Generic dear"])
def test_no_alert_at_the_limit_or_outside_the_pattern(verdicts, name):
    assert verdicts.loc[name, "status"] == "ok"


def test_spend_without_conversions_breaks_a_limit_on_cpa_which_stays_null(verdicts):
    verdict = verdicts.loc["Brand unconverted"]
    assert (verdict["reason"], np.isnan(verdict["observed"])) == ("cpa_above", True)


def test_a_rule_can_have_a_name_and_match_brackets_literally(verdicts):
    assert verdicts.loc["Sale [JP]", "reason"] == "few_clicks"


def test_a_pattern_that_starts_with_a_bracket_means_the_same_in_rules_and_events():
    series = {name: altered(campaign(count=30), cost=400_000) for name in ("[JP] Brand", "Promo")}
    rule = {"name": "dear", "signal": "cost", "above": 100_000, "series": "[JP]*"}
    reasons = judge(ad_rows(series), "ads", rules=[rule], **LEARNED).xs(day(0), level="time")[
        "reason"
    ]
    assert list(reasons[reasons == "dear"].index) == ["[JP] Brand"]
    sale = {"name": "sale", "expect": "busier", "from": day(0), "to": day(0), "series": "[JP]*"}
    monitor = monitor_of("ads", events=[sale])
    panel = panel_of(ad_rows(series), "ads", final_days(1))
    assert list(panel.series[build_calendar(monitor, panel).special[:, -1]]) == ["[JP] Brand"]


def test_days_without_use_skip_offline_days_and_end_with_use():
    rare = np.tile([0.0] * 9 + [500], 8)
    series = {
        "idle": ending(rare, 500, 0, 0, 0, 0, 500),
        "offline": ending(rare, 500, 0, np.nan, 0, 0, 0),
    }
    verdicts = judge(mat_rows(series), "mats", last=5, rules=[{"days_without_use": 3}])
    broken = verdicts["reason"] == "days_without_use"
    assert list(broken["idle"]) == [False, False, True, True, False]
    assert list(broken["offline"]) == [False, False, False, True, True]


def test_a_rule_keeps_the_words_of_the_finding_beside_it():
    mats = {"by_id": {"a": {"unit_weight_g": 500, "unit_name": "box"}}}
    rows = mat_rows({"a": ending(noisy(2000), 7000)})
    rules = [{"signal": "use", "above": 5000}]
    summary = judge(rows, "mats", mats=mats, rules=rules)["summary"].item()
    assert summary.startswith("use 14 boxes is above the limit of 10 boxes; about ")


def test_a_finding_on_another_signal_follows_the_rule_as_its_own_sentence():
    rows = ad_rows({"a": altered(campaign(), clicks=400, cost=160_000, conversions=10)})
    verdict = judge(rows, "ads", rules=[{"signal": "cpa", "above": 9000}]).iloc[0]
    assert verdict["summary"].startswith(
        "CPA 16,000 is above the limit of 9,000. Also, CPC 400 on 400 clicks; about "
    )
    assert verdict["stake"] == pytest.approx(120_000, rel=0.05)


def test_a_rule_has_a_stake_and_dates_from_its_first_breach():
    days = altered(campaign(), cost=[30_000, 40_000, 40_000], conversions=[15, 10, 10])
    verdict = judge(ad_rows({"a": days[-3:]}), "ads", rules=[{"signal": "cpa", "above": 3000}])
    assert list(verdict.iloc[0][["since", "stake", "at_stake"]]) == [
        *(day(1), 10_000, "about 10,000 spent beyond the limit")
    ]


@pytest.mark.parametrize(
    ("kind", "rule", "words"),
    [
        ("ads", {"signal": "cpa", "above": 60}, "landing page"),
        ("ads", {"signal": "cost", "below": 60, "name": "starved"}, "billing"),
        ("ads", {"signal": "roas", "below": 2, "days": 7}, "prices"),
        ("mats", {"signal": "use", "above": 900}, "theft"),
    ],
)
def test_a_broken_rule_says_where_to_look(kind, rule, words):
    monitor = monitor_of(kind, rules=[rule])
    assert words in advice(monitor.rules[0].reason, monitor)
