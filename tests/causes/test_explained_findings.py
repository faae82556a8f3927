"""A finding's causes, from the source's rows to messages, tables, the page and a scan."""

import json
import re
import threading
from functools import cache
from types import SimpleNamespace

import pandas as pd
import pytest
import sqlalchemy as sa

from mihari.causes.by_factor import explain_by_factor
from mihari.causes.wording import Wording
from mihari.config.kinds import dimension_column
from mihari.config.source import Source
from mihari.core.days import DayRange
from mihari.core.groups import WHOLE
from mihari.errors import MihariError
from mihari.kinds.spec import Factor, Product
from mihari.orchestration.connections import AirflowConnections
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import Fault
from mihari.simulation.segments import SegmentFault, split_ads
from mihari.sources.rows import check_source
from mihari.steps import explain
from mihari.store import schema
from mihari.store.extract_cache import CachedSource
from mihari.store.frames import read_frame
from tests.support import histories as h
from tests.support.deployment import Deployment, day
from tests.support.judging import UNLEARNED, monitor_of
from tests.support.page import Page
from tests.support.runs import write_rows

QUICK = UNLEARNED | {"families": ["pretrained"], "currency": "¥", "rejudge_days": 0}
TODAY = DayRange(day(0), day(0))
MOBILE_IN_KITCHEN = {"ad_group": "Kitchen", "device": "Mobile"}
WHERE = r"Where: Mobile in Kitchen: ¥[\d,]+ spent where about ¥[\d,]+ was due; the rest is normal"


@cache
def troubled():
    """Retargeting overspends in one segment, and App installs delivers little in all of them."""
    whole = simulate_ads(
        DayRange(day(-70), day(0)), 5, faults=[Fault("App installs", "delivery_drop", TODAY)]
    )
    overspend = SegmentFault("Retargeting", "overspend", TODAY, 14, MOBILE_IN_KITCHEN)
    return split_ads(whole, [overspend]).rows


@pytest.fixture
def shop_with(tmp_path, slack):
    def deploy(rows=None, **keys):
        channel = {"slack": {"connection": slack.connection}}
        shop = Deployment(tmp_path / "home", **QUICK | channel | keys)
        shop.load(troubled() if rows is None else rows, until=0)
        return shop

    return deploy


def parts_of(shop, series):
    with shop.results.database.reading() as connection:
        query = sa.select(schema.causes).filter_by(series=series).order_by("number")
        return read_frame(connection, query)


def test_messages_tables_and_the_page_name_the_segment_and_the_factors(
    shop_with, slack, smtp, tmp_path
):
    shop = shop_with(email={"connection": smtp.connection, "to": ["ads@example.com"]})
    assert shop.daily(0) == {}
    for [text] in (slack.texts, smtp.texts):
        assert re.search(WHERE, text)
        assert re.search(r"Why: clicks [\d,]+ → [\d,]+ \(\+¥[\d,]+\), CPC ¥", text)
        # The title says that delivery fell, so no line says that clicks did.
        assert "Why: Spread evenly across ad group and device" in text
    assert "Where: Mobile in Kitchen" in smtp.messages[0].get_body(["html"]).get_content()

    verdict = shop.verdicts().set_index("series").loc["Retargeting"]
    parts = parts_of(shop, "Retargeting").set_index("split")
    change = verdict["observed"] - verdict["expected"]
    assert parts.loc["factor", "effect"].sum() == pytest.approx(change)
    assert parts.loc[["segment", "rest"], "effect"].sum() == pytest.approx(change)
    assert json.loads(parts.at["segment", "name"]) == MOBILE_IN_KITCHEN
    raw = troubled().query("series == 'Retargeting' and time == time.max()")
    for name, value in MOBILE_IN_KITCHEN.items():
        raw = raw[raw[dimension_column(name)] == value]
    assert parts.at["segment", "observed"] == raw["cost"].item()

    page = Page(shop.settings, tmp_path / "monitors")
    page.monitor("shop", kind="ads", currency="¥")
    shown = page.read(page.incident("Retargeting", "shop"), "sam")
    assert verdict["segment"] in shown
    assert re.search(rf"Mobile in Kitchen ¥[\d,]+ ¥{raw['cost'].item():,.0f} \+¥", shown)
    assert "Cost by factor" in shown

    # Once the rows are mended, the causes go with the finding.
    shop.load(split_ads(simulate_ads(DayRange(day(-70), day(0)), 5)).rows, until=0)
    shop.backfill(0, 0, after=0)
    assert parts_of(shop, "Retargeting").empty


def test_a_japanese_message_has_no_english_but_the_sources_own(shop_with, slack):
    shop_with(language="ja").daily(0)
    [text] = slack.texts
    assert "発生箇所: KitchenのMobileは費用が¥" in text
    assert "要因: 広告グループ、デバイスによる偏りなし" in text
    own = {"Kitchen", "Mobile", "Retargeting", "App", "installs", "CPC", "shop"}
    assert set(re.findall("[a-zA-Z]+", text)) <= own


def test_a_route_hears_of_no_segment_or_series_but_its_own(shop_with, slack):
    route = {"name": "apps", "series": ["App*"], "slack": {"connection": slack.connection}}
    shop_with(alerts={"routes": [route]}).daily(0)
    everything, routed = slack.texts
    assert "Kitchen" in everything
    assert "Spread evenly" in routed
    assert not re.search("Kitchen|Retargeting", routed)


def test_only_the_series_with_findings_are_looked_up_and_only_by_the_named_dimensions(
    shop_with, slack
):
    statements = []

    def note(connection, cursor, statement, parameters, *others):
        if re.search(r"\bdevice\b|\bad_group\b", statement):
            statements.append((statement, parameters))

    healthy = split_ads(simulate_ads(DayRange(day(-70), day(0)), 5)).rows
    shop = shop_with(healthy, dimensions="Device")
    sa.event.listen(sa.Engine, "before_cursor_execute", note)
    try:
        shop.daily(0)
        assert statements == []
        shop.load(troubled(), until=0)
        shop.daily(0)
    finally:
        sa.event.remove(sa.Engine, "before_cursor_execute", note)
    [(statement, parameters)] = statements
    assert "ad_group" not in statement
    assert ("Retargeting" in parameters, "Brand search" in parameters) == (True, False)
    assert "Where: Mobile: " in slack.texts[-1]


@pytest.mark.parametrize("trouble", ["error", "slow", "misspelt"])
def test_a_look_up_in_trouble_leaves_the_alert_with_its_factors(
    shop_with, slack, monkeypatch, caplog, trouble
):
    released = threading.Event()

    def look_up(*arguments):
        if trouble == "slow":
            released.wait()
        raise RuntimeError("cannot reach postgresql://me:hunter2@db/ads")

    if trouble == "misspelt":
        shop = shop_with(dimensions=["devcie"])
    else:
        monkeypatch.setattr(CachedSource, "segments", look_up)
        shop = shop_with(**{"lookup_seconds": 0.05} if trouble == "slow" else {})
    problems = shop.daily(0)
    logged = caplog.text
    released.set()
    assert problems == {}
    [text] = slack.texts
    assert ("Why: clicks" in text, "Where" in text, "evenly" in text) == (True, False, False)
    said = {"error": "me:***@db", "slow": "after 0.05 s", "misspelt": "did you mean 'device'"}
    assert said[trouble] in logged
    assert "hunter2" not in logged
    assert parts_of(shop, "Retargeting")["split"].iloc[-1] == "unavailable"


def test_findings_are_sent_even_if_the_whole_task_fails(shop_with, slack, monkeypatch):
    monkeypatch.setattr(explain, "explain_findings", lambda *arguments: 1 / 0)
    assert shop_with().daily(0) == {"explain": "ZeroDivisionError"}
    findings, _ = slack.texts
    assert "Retargeting: spent" in findings


def test_check_lists_the_dimensions_and_refuses_one_that_is_not_there(shop_with):
    def check(**keys):
        shop = shop_with(**keys)
        return check_source(shop.monitor, day(1), shop.settings, AirflowConnections())

    assert "split by ad_group, device" in check()
    assert "split by" not in check(dimensions=[])
    with pytest.raises(MihariError, match="no column 'devcie' to split by; did you mean 'device'"):
        check(dimensions=["devcie"])


def test_a_dimension_that_only_recent_files_have_is_no_cause(shop_with, slack, tmp_path):
    (drops := tmp_path / "drops").mkdir()
    rows = troubled()
    recent = rows["time"] >= str(day(-7))
    unsplit = rows[~recent].groupby(["time", "series"], as_index=False).sum(numeric_only=True)
    write_rows(unsplit, "ads", drops / "1.csv")
    write_rows(rows[recent], "ads", drops / "2.csv")
    shop = shop_with()
    shop.monitor = shop.monitor.model_copy(update={"source": Source(folder=drops)})
    shop.daily(0)
    assert re.search(WHERE, slack.texts[0])


def test_a_total_keeps_a_shift_in_mix_apart_from_a_change_in_rates(shop_with, slack):
    series = {f"Steady {n}": h.campaign(n, 100, conversion_rate=0.1) for n in range(3)}
    series["Good"] = h.campaign(8, h.ending([1200] * h.DAYS, 200), conversion_rate=0.12)
    series["Poor"] = h.campaign(9, h.ending([600] * h.DAYS, 1600), conversion_rate=0.02)
    rows = h.ad_rows(series)
    shop = shop_with(rows.assign(time=rows["time"] - (rows["time"].max() - pd.Timestamp(day(0)))))
    shop.daily(0)
    assert re.search(
        "CPA moved mostly with the mix: cost (rose in Poor|fell in Good)", slack.texts[0]
    )
    effects = parts_of(shop, WHOLE).groupby("split")["effect"].sum()
    assert effects[["mix", "rate", "remainder"]].sum() == pytest.approx(effects["whole"])
    assert effects["factor"] == pytest.approx(effects["whole"])
    assert effects["mix"] > 3 * abs(effects["rate"]) + 3 * abs(effects["remainder"])


def test_a_scan_and_a_load_recognise_a_files_dimensions(command, tmp_path):
    titles = {dimension_column("ad_group"): "Ad set name", dimension_column("device"): "デバイス"}
    rows = troubled().rename(columns=titles).replace({"Kitchen": "<b>Kitchen"})
    write_rows(rows[rows["time"] > str(day(-30))], "ads", tmp_path / "ads.csv")
    assert command("scan ads.csv --kind ads --last 1 --out out").code == 0
    findings = pd.read_csv(tmp_path / "out/findings.csv").set_index("series")
    assert findings.at["Retargeting", "segment"].startswith("Mobile in <b>Kitchen: ")
    assert findings.at["Retargeting", "why"].startswith("clicks ")
    assert "Where: Mobile in &lt;b&gt;Kitchen" in (tmp_path / "out/report.html").read_text()
    assert "Mobile in <b>Kitchen" in set(pd.read_csv(tmp_path / "out/causes.csv")["label"])
    refused = command("scan ads.csv --kind ads --out out --dimension Store")
    assert (refused.code, "no column 'Store' to split by" in refused.err) == (1, True)

    (tmp_path / "ads.yaml").write_text("kind: ads\nsource: {table: ads}\n")
    (tmp_path / "plain.csv").write_text("date,campaign,clicks,cost\n2026-01-01,Old,1,1\n")
    assert [command(f"load {name}.csv").code for name in ("plain", "ads", "plain")] == [0, 0, 0]
    loaded = pd.read_sql_table("ads", f"sqlite:///{tmp_path}/home/warehouse.db")
    assert set(loaded["device"].dropna()) == {"Mobile", "Desktop", "Tablet"}
    assert "<b>Kitchen" in set(loaded["ad_group"])


def test_a_broken_rules_factors_say_how_many_days_they_cover():
    factors = (Factor("conversion_rate", 0.01, 0.05, -1), Factor("cpc", 40, 40))
    rule = SimpleNamespace(signal="cpa", reason="cpa_above", time="2026-03-09", since="2026-03-08")
    why = explain_by_factor(rule, Product("cpa", factors), None, {}, Wording(monitor_of("ads"))).why
    assert why.startswith("CPA 800 → 4,000 over 2 days, from conversion rate")


def test_the_figures_of_a_ratio_differ_by_the_sum_of_its_parts():
    factors = (Factor("conversion_rate", 0.019, 0.0247, -1), Factor("cpc", 0.564, 0.36))
    finding = SimpleNamespace(signal="cpa", reason="cpa_high")
    wording = Wording(monitor_of("ads"))
    why = explain_by_factor(finding, Product("cpa", factors), None, {}, wording).why
    usual, seen = map(float, re.match(r"CPA ([\d.]+) → ([\d.]+)", why).groups())
    parts = [float(part) for part in re.findall(r"\(\+([\d.]+)\)", why)]
    assert sum(parts) == pytest.approx(seen - usual, abs=0.1)
