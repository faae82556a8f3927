import re

import numpy as np
import pytest

from mihari.alerts.replay import replay_mornings
from mihari.config.settings import Settings
from tests.support.histories import DAYS, ad_rows, altered, campaign, ending
from tests.support.judging import day, judge, monitor_of

NAN = np.nan
WEEK = np.tile([1, 1, 1, 1, 1, 0.3, 0.3], 12)


@pytest.fixture(scope="module")
def verdicts():
    usual = campaign()
    costly = campaign(1, conversion_rate=0.001).assign(cost=lambda days: days["cost"] * 1.25)
    series = {
        **{f"sound {n}": campaign(10 + n) for n in range(8)},
        "weekends": campaign(2, 400 * WEEK),
        "broken": altered(usual, clicks=412, cost=50_000, conversions=0),
        "rarely converts": altered(costly, cost=50_000, conversions=0),
        "small, broken": altered(campaign(3, 100, 0.025), conversions=np.zeros(7)),
        "fractional": usual.assign(conversions=usual["conversions"] * 0.37),
        "untracked": usual.assign(conversions=NAN),
        "stopped": altered(usual, clicks=[NAN] * 5),
        "mended": altered(usual, conversions=[0, 0, 0, 12, 13]),
        "dear": altered(usual, cost=3 * usual["cost"].iloc[-1]),
    }
    return judge(ad_rows(series), "ads", last=7)


def test_no_conversions_where_twelve_were_expected_is_an_alert(verdicts):
    verdict = verdicts.loc["broken", day(0)]
    assert (verdict["alert"], verdict["status"], verdict["since"]) == (True, "alert", day(0))
    assert verdict["summary"].startswith("0 conversions from 412 clicks; about 1")
    assert verdict["observed"] < verdict["low"] < verdict["expected"] < verdict["high"]


@pytest.mark.parametrize("name", ["rarely converts", "weekends", "fractional", "untracked"])
def test_ordinary_campaigns_are_judged_and_quiet(verdicts, name):
    assert set(verdicts.loc[name, "status"]) == {"ok"}


def test_evidence_on_a_small_campaign_adds_up_over_days(verdicts):
    alerts = verdicts.loc["small, broken", "alert"]
    assert (alerts[day(6)], alerts[day(0)]) == (False, True)
    assert verdicts.loc[("small, broken", day(0)), "since"] <= day(5)


def test_a_campaign_that_stops_is_reported_once_and_shows_no_old_row(verdicts, tmp_path):
    silent = verdicts.loc[["stopped"]].query("time >= @day(4)")
    mornings = replay_mornings(monitor_of("ads"), Settings.at(tmp_path), silent.reset_index())
    assert [str(one.day) for one in mornings] == [day(4)]
    assert (silent["observed"].fillna(0) == 0).all()
    assert "ok" not in set(silent["status"])


def test_a_day_back_to_normal_does_not_alert(verdicts):
    assert list(verdicts.loc["mended"].loc[day(4) :, "alert"]) == [True] * 3 + [False] * 2


def test_dearer_clicks_are_named_as_such(verdicts):
    verdict = verdicts.loc["dear", day(0)]
    assert (verdict["alert"], verdict["signal"]) == (True, "cpc")
    assert verdict["observed"] == pytest.approx(3 * verdict["expected"], rel=0.2)


def test_every_finding_and_no_other_verdict_has_words(verdicts):
    assert verdicts["summary"].notna().equals(verdicts["status"].isin(["alert", "ongoing"]))
    assert not np.isinf(verdicts[["score", "observed", "expected"]]).any(axis=None)


def test_days_without_any_rows_are_missing_data_and_enter_no_baseline():
    outage = ending(np.ones(DAYS), *[NAN] * 9, 1, 1)
    rows = ad_rows({f"c{n}": campaign(n).mul(outage, axis=0) for n in range(3)})
    verdicts = judge(rows, "ads", last=4)
    missing = verdicts.query("time <= @day(2)")
    assert (len(missing), set(missing["status"])) == (6, {"no_data"})
    assert set(missing["reason"]) == {"data_missing"}
    assert missing[["score", "observed"]].isna().all(axis=None)
    assert not verdicts["alert"].any()
    assert set(verdicts.drop(missing.index)["status"]) == {"ok"}


def test_a_break_in_every_campaign_at_once_is_not_excused_as_shared():
    rows = ad_rows({f"c{n}": altered(campaign(n, 1500), conversions=0) for n in range(8)})
    assert judge(rows, "ads")["leads"].all()


@pytest.mark.parametrize(
    ("share", "words"),
    [(0.001, r"spent [\d,]+; next to nothing expected$"), (0.05, r"expected \(\d\d×\)$")],
)
def test_a_jump_from_very_little_has_no_percentage(share, words):
    small = campaign(1)
    small.iloc[:-1] *= share
    rows = ad_rows({"small": small.round({"clicks": 0}), "large": campaign(2)})
    assert re.search(words, judge(rows, "ads").loc["small", "summary"].item())
