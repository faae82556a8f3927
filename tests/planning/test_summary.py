"""The weekly summary, `mihari report`, the page's panels and a scan's plan."""

import re
import shutil
from dataclasses import replace
from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest
import yaml

from mihari.config.planning import WeeklySummary
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.orchestration.connections import AirflowConnections
from mihari.reports.summary import summarise
from mihari.steps.labels import add_label
from mihari.steps.run import Run
from mihari.steps.summary import send_summaries
from tests.support.histories import ending, metric_rows, noisy
from tests.support.page import PATHS, Page, words
from tests.support.plans import Planner, ending_at, march, spending, steady
from tests.support.runs import write_rows

VIDEO = "<b>Video</b>"
CLIENTS = {"Brand": "Acme", VIDEO: "Acme", "Zed search": "Zed", "Zed feed": "Zed"}
KEYS = {
    "group_by": "client",
    "currency": "¥",
    "budgets": [{"amount": 4e5, "group": {"client": name}} for name in ("Acme", "Zed")],
}
WEEK = DayRange(march(9), march(15))
ACME = WeeklySummary(group={"client": "Acme"})


def account_rows():
    """Brand and Zed search each overspend on the 11th. Nothing was loaded for 24 February."""
    cost = {name: noisy(10_000, seed).round() for seed, name in enumerate(CLIENTS)}
    for name in ("Brand", "Zed search"):
        cost[name][-5] = 60_000
    rows = spending(cost)
    return rows.assign(client=rows["series"].map(CLIENTS))[rows["time"] != "2026-02-24"]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    settings = Settings.at(tmp_path_factory.mktemp("history"))
    planner = Planner.at(settings, account_rows(), "ads", **KEYS)
    assert planner.run(march(2) - timedelta(7), march(15), backfill=True) == {}
    return planner


@pytest.fixture
def planner(history, tmp_path):
    shutil.copytree(history.settings.home, tmp_path / "home")
    return replace(history, settings=Settings.at(tmp_path / "home"))


def text_of(planner, wanted=ACME, days=WEEK):
    return summarise(planner.results, planner.monitor, wanted, days).message().as_text(40)


def send(planner, day, summaries, **kind):
    monitor = planner.monitor.model_copy(update={"summaries": summaries})
    run = Run(monitor, DayRange(day, day), "run", planner.settings, AirflowConnections(), **kind)
    send_summaries(run, datetime.combine(day + timedelta(1), time(8), UTC))


def test_a_groups_summary_agrees_with_its_rows_and_holds_nothing_of_other_groups(planner):
    rows = account_rows().query("client == 'Acme'").set_index("time").sort_index()
    now = rows.loc["2026-03-09":, "cost"].sum()
    before = rows.loc["2026-03-02":"2026-03-08", "cost"].sum()
    text = text_of(planner)
    assert text.startswith("Acme: summary for 2026-03-09 to 2026-03-15")
    assert f"- Cost: ¥{now:,.0f} ({now / before - 1:+.0%} from ¥{before:,.0f})" in text
    found = re.search(r"1 incident, with about ¥(.*) at stake\n- Brand: Overspend, about ¥\1", text)
    assert int(found[1].replace(",", "")) == pytest.approx(50_000, rel=0.15)
    assert "(2026-03-11; back to normal on 2026-03-12)" in text
    assert "Heading over budget\n- Acme (client): " in text
    assert not re.search("Zed|Whole account|http", text)


def test_a_missing_day_is_named_and_left_out_of_both_sides(planner):
    text = text_of(planner, days=DayRange(march(2) - timedelta(7), march(1)))
    assert "There are no results for 2026-02-24" in text
    # The week after cannot be compared with six days.
    assert re.search(r"- Cost: ¥[\d,]+\n", text_of(planner, days=DayRange(march(2), march(8))))


def test_figures_that_lack_days_of_their_own_say_so(tmp_path):
    rows = spending({name: noisy(10_000, seed).round() for seed, name in enumerate("abc")})
    rows.loc[rows["time"].between("2026-03-11", "2026-03-12"), "conversions"] = np.nan
    planner = Planner.at(Settings.at(tmp_path), rows, "ads")
    assert planner.run(march(2), march(15), backfill=True) == {}
    note = "Not known for 2026-03-11, 2026-03-12, and so given and compared without 2 days: "
    assert note + "Conversions, CPA." in text_of(planner, WeeklySummary())
    page = Page(planner.settings, tmp_path / "monitors")
    page.monitor()
    assert "Conversions without 2 days; CPA without 2 days" in page.read(PATHS.home)


def test_an_offline_mat_is_neither_in_stock_nor_a_fall_in_use(tmp_path):
    flour = ending_at("Flour", 500)
    rows = pd.concat([ending_at("Ample", 30_000), flour[flour["time"] < "2026-03-14"]])
    planner = Planner.at(Settings.at(tmp_path), rows, "mats")
    assert planner.run(march(2), march(15), backfill=True) == {}
    text = text_of(planner, WeeklySummary())
    assert "Use leaves out 2 days on which a mat could not be measured, against 0" in text
    assert "Not weighed\n- Flour" in text
    assert "Nothing needs ordering" not in text


def test_an_incident_that_is_labelled_a_false_alarm_is_left_out(planner):
    days = DayRange(march(11), march(11))
    now = datetime(2026, 3, 16, tzinfo=UTC)
    add_label(planner.monitor, planner.settings, "Brand", days, "false_alarm", author="a", now=now)
    assert "Brand" not in text_of(planner)


def test_a_summary_may_be_in_another_language_than_its_monitor(planner):
    text = text_of(planner, ACME.model_copy(update={"language": "ja"}))
    assert set(re.findall("[a-zA-Z]+", text)) <= {"Acme", "client", "Brand", "CPA", "ROAS"}


def test_each_summary_is_sent_once_to_its_own_channel_and_never_by_a_backfill(planner, smtp):
    email = {"connection": smtp.connection, "to": "acme@example.com"}
    wanted = [WeeklySummary(name="acme", group={"client": "Acme"}, title="Acme Ltd", email=email)]
    send(planner, march(15), wanted, backfill=True)
    assert smtp.messages == []
    for day in (8, 9, 14, 15, 15, 16):
        send(planner, march(day), wanted)
    assert [one["Subject"] for one in smtp.messages] == [
        "[Mihari] Acme Ltd: summary for 2026-03-02 to 2026-03-08",
        "[Mihari] Acme Ltd: summary for 2026-03-09 to 2026-03-15",
    ]


def test_a_week_waits_two_days_for_missing_data_and_is_not_sent_if_it_was_not_judged(planner):
    def in_outbox(day):
        send(planner, day, [WeeklySummary()])
        return len(list(planner.settings.outbox.glob("*summary*.eml")))

    days = [march(1) - timedelta(1), march(1), march(2), march(3)]
    assert [in_outbox(day) for day in days] == [0, 0, 0, 1]


def test_report_writes_any_range_as_text_and_as_a_page(planner, command, tmp_path):
    monitor = {"kind": "ads", "source": {"table": "ads"}} | KEYS
    (tmp_path / "ads.yaml").write_text(yaml.safe_dump(monitor))
    code, out, _ = command("report ads --from 2026-03-04 --to 2026-03-12 --out a/report.html")
    page = (tmp_path / "a" / "report.html").read_text()
    assert code == 0
    for text in (out, words(page)):
        assert all(x in text for x in ("2026-03-04 to 2026-03-12", "Zed search", "of ¥400,000"))
    hint = command("report ads --from 2026-02-25 --to 2026-03-03").err
    assert "Run 'mihari run ads --from 2026-02-18 --to 2026-02-22'" in hint
    assert "judge those days" in command("report ads --to 2025-01-31").err
    assert "did you mean 'client'" in command("report ads --group clients=Acme").err


def test_the_overview_opens_on_totals_and_budgets_and_names_stay_text(planner, tmp_path):
    keys = KEYS | {"budgets": [{"amount": 2e5, "campaign": VIDEO}]}
    Planner.at(planner.settings, account_rows(), "ads", **keys).plan(march(15), backfill=True)
    page = Page(planner.settings, tmp_path / "monitors")
    page.monitor(**keys)
    cost = account_rows().query("time >= '2026-03-09'")["cost"].sum()
    text = page.read(PATHS.home)
    assert f"Cost ¥{cost:,.0f}" in text
    assert "Budgets On 2026-03-15: 1 heading over budget" in text
    assert "&lt;b&gt;Video" in page.get(PATHS.home).text
    assert "Nothing matches" in page.read(PATHS.monitor("ads", "plan", q="%"))
    assert VIDEO in page.read(PATHS.monitor("ads", "plan", q="acme", page=9))


def test_the_page_and_the_summary_list_stock_by_urgency(settings, tmp_path):
    rows = pd.concat([ending_at("Ample", 30_000), ending_at("Bare", -300), ending_at("Due", 4000)])
    planner = Planner.at(settings, rows, "mats", mats={"lead_days": 3})
    assert planner.run(march(9), march(15), backfill=True) == {}
    page = Page(settings, tmp_path / "monitors")
    page.monitor("mats", mats={"lead_days": 3})
    text = page.read(PATHS.monitor("mats", "plan"))
    assert re.search("Bare Out of stock .* Due To order .* Ample In stock", text)
    assert page.get(PATHS.monitor("mats", "plan"), user="ben").status_code == 404
    summary = text_of(planner, WeeklySummary())
    assert re.search(r"- Use: 2[\d.]+ kg\n.*Out of stock\n- Bare.*To order\n- Due", summary, re.S)


def test_metrics_are_summed_up_series_by_series(tmp_path):
    rows = metric_rows({"load": ending(steady(40), *np.full(7, 42.0))})
    planner = Planner.at(Settings.at(tmp_path), rows, "metrics")
    assert planner.run(march(2), march(15), backfill=True) == {}
    assert "- load: 42 (+5% from 40)" in text_of(planner, WeeklySummary())


def test_a_scan_writes_its_pacing_in_the_messages_the_report_and_a_table(command, tmp_path):
    write_rows(spending({"Brand": noisy(10_000, count=20)}), "ads", tmp_path / "ads.csv")
    assert command("scan ads.csv --kind ads --last 3 --budget 200000 --out out").code == 0
    assert (tmp_path / "out/messages.txt").read_text().count("heading over") == 1
    assert "Heading over budget" in (tmp_path / "out/report.html").read_text()
    assert list(pd.read_csv(tmp_path / "out/pacing.csv")["status"]) == ["over"] * 3
    assert "mats have no budgets" in command("scan a.csv --kind mats --budget 1 --out out").err
