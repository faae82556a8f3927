from importlib import import_module
from string import Formatter

import numpy as np
import pytest

from mihari.alerts.phrases import _PHRASES
from mihari.baseline.baselines import compute_baselines
from mihari.core.text import Phrase
from mihari.kinds.spec import kind_of
from mihari.scoring.findings import Describer
from mihari.training.planting import plant_faults
from tests.support import histories as h
from tests.support.judging import baselines_of, day, final_days, judge, monitor_of, panel_of


def rows():
    usual = {"impressions": 8000, "clicks": 400, "cost": 40_000, "conversions": 12}
    faults = {
        "tracking_break": {"conversions": 0},
        "cpc_spike": {"cost": 120_000},
        "overspend": {name: 3 * x for name, x in usual.items()},
        "click_flood": {"clicks": 1600, "cost": 160_000},
        "delivery_drop": {name: x / 4 for name, x in usual.items()},
        "junk_placements": {"impressions": 80_000},
        "stopped": dict.fromkeys(usual, np.nan),
    }
    series = {name: h.altered(h.campaign(), **(usual | x)) for name, x in faults.items()}
    return h.ad_rows(series | {f"~{n}": h.campaign(n + 1) for n in range(12)})


@pytest.fixture(scope="module")
def alerts():
    return judge(rows(), "ads", currency="yen").xs(day(0), level="time").query("alert")


def test_a_fault_just_after_a_pause_is_not_measured_against_no_spend():
    days = h.campaign(clicks=200)
    days.iloc[-6:-4] = 0
    resumed = h.altered(days, conversions=[0] * 4)
    last = judge(h.ad_rows({"Brand": resumed}), "ads").iloc[0]
    assert (last["reason"], last["since"]) == ("tracking_break", day(3))


@pytest.mark.parametrize(("clicks", "weak"), [(2000, 33), (600, 6)])
def test_a_weak_day_before_a_broken_tag_does_not_hide_that_conversions_have_stopped(clicks, weak):
    series = {"Brand": h.altered(h.campaign(0, clicks), conversions=[weak, 0])}
    rows = h.ad_rows(series | {f"~{n}": h.campaign(n + 1, 2000) for n in range(3)})
    last = judge(rows, "ads").loc["Brand", day(0)]
    assert (last["reason"], last["since"]) == ("tracking_break", day(0))


def test_a_sentence_says_if_it_leaves_a_missing_day_out():
    days = h.altered(h.campaign(), conversions=[0] * 4, clicks=[400, np.nan, 400, 400])
    last = judge(h.ad_rows({"Brand": days}), "ads").iloc[0]
    assert last["summary"].startswith("0 conversions from 1,200 clicks over 3 of 4 days;")


def test_a_high_ctr_is_no_flood_where_clicks_and_cost_fell():
    days = h.altered(h.campaign(), impressions=2500, clicks=370, cost=3700, conversions=1)
    assert judge(h.ad_rows({"Brand": days}), "ads").iloc[0]["reason"] == "delivery_drop"


def test_each_fault_is_named_from_its_pattern(alerts):
    assert len(alerts) == 7
    assert list(alerts["reason"]) == list(alerts.index) == list(alerts["name"])
    assert set(alerts["detectors"]) == {"sequence"}


@pytest.mark.parametrize(
    ("fault", "stake", "words"),
    [
        ("tracking_break", 40_000, "conversions lost, worth 40,000 yen of spend"),
        ("cpc_spike", 80_000, "yen of extra cost"),
        ("click_flood", 120_000, "yen of extra cost"),
        (
            "delivery_drop",
            30_000,
            "less spent than usual, which usually brings about 9 conversions",
        ),
    ],
)
def test_stakes_are_in_money_whatever_the_words(alerts, fault, stake, words):
    assert alerts.loc[fault, "stake"] == pytest.approx(stake, rel=0.12)
    assert alerts.loc[fault, "at_stake"].endswith(words)


def test_in_japanese():
    verdict = judge(rows(), "ads", currency="円", language="ja").loc["cpc_spike", day(0)]
    assert verdict["summary"] == "クリック400回のCPCが300円（通常は約100円、+198%）"
    assert verdict["at_stake"].startswith("追加費用は約")


def test_any_judged_day_can_be_put_into_words():
    series = {f"c{n}": h.campaign(n, clicks) for n, clicks in enumerate([0.5, 3, 30, 400])}
    series["untracked"] = h.campaign().assign(impressions=np.nan, conversions=np.nan)
    baselines = baselines_of(h.ad_rows(series), "ads", final_days(28))
    for row, period in np.argwhere(baselines.judged):
        found = Describer(baselines).describe(row, period, by_score=True, windows=[])
        assert "expected" in found["summary"]
        assert not {"nan", "inf"} & set(f"{found['summary']} {found['at_stake']}".split())


def test_drilled_faults_are_mostly_given_their_own_name():
    panel = panel_of(h.ad_rows({f"c{n}": h.campaign(n) for n in range(8)}), "ads", final_days(84))
    planted = plant_faults(panel, panel.age >= 28, kind_of("ads").faults, 150, seed=0)
    baselines = compute_baselines(monitor_of("ads"), planted.panel, panel.periods.days.first)
    ends = planted.faults.assign(last=lambda f: np.minimum(f["first"] + f["periods"] - 1, 83))
    describer = Describer(baselines)
    named = [
        describer.describe(f.row, f.last, by_score=True, windows=[])["reason"] == f.kind
        for f in ends.itertuples()
    ]
    assert np.mean(named) > 0.65


@pytest.mark.parametrize(
    "module",
    [
        "kinds.ads.wording",
        "kinds.mats.wording",
        "kinds.metrics.spec",
        "scoring.rules",
        "scoring.findings",
        "scoring.groups",
    ],
)
def test_both_languages_of_a_phrase_take_the_same_values(module):
    defined = vars(import_module(f"mihari.{module}")).values()
    tables = [x.values() if isinstance(x, dict) else [x] for x in defined]
    phrases = [x for table in tables for x in table if isinstance(x, Phrase)]
    assert phrases
    for phrase in phrases:
        en, ja = ({field for _, field, _, _ in Formatter().parse(x) if field} for x in phrase)
        assert en == ja, phrase


def test_every_phrase_of_a_message_and_every_reason_is_in_japanese_too():
    reasons = [one for kind in ("ads", "mats", "metrics") for one in kind_of(kind).reasons.values()]
    titles = [phrase for one in reasons for phrase in (one.title, one.advice) if phrase]
    for pair in [*_PHRASES.values(), *titles]:
        en, ja = ({field for _, field, _, _ in Formatter().parse(x) if field} for x in pair)
        # Only English has a plural ending.
        assert en - {"s"} == ja, pair
        assert not pair[1].isascii(), pair
