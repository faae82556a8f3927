"""Who hears of pacing and stock, and how often. Stores, Slack and mail are real or on loopback."""

import re
from datetime import UTC, datetime

import pandas as pd
import pytest

from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.errors import UnavailableError
from mihari.store import schema
from mihari.store.frames import read_frame
from tests.support.histories import ending, noisy
from tests.support.plans import Planner, ending_at, march, shelf, spending, steady

CLIENTS = {"Brand": "Acme", "Video": "Acme", "Zed search": "Zed"}
SITES = {"Flour": "Ginza", "Milk": "Ginza", "Rice": "Ueno"}


@pytest.fixture
def home(tmp_path):
    return Settings.at(tmp_path / "home")


def account(settings, slack, **keys):
    rows = spending({name: noisy(10_000, seed) for seed, name in enumerate(CLIENTS)})
    keys = {"slack": {"connection": slack.connection}, "budgets": [{"amount": 600_000}]} | keys
    rows = rows.assign(client=rows["series"].map(CLIENTS))
    return Planner.at(settings, rows, "ads", group_by="client", currency="¥", **keys)


def shop(settings, slack, **keys):
    """Flour is to be ordered from the 12th and Milk from the 14th. Rice runs out on the 15th."""
    stocks = {"Flour": 1500, "Milk": 3500, "Rice": -300}
    rows = pd.concat([ending_at(name, stock) for name, stock in stocks.items()])
    mats = {"lead_days": 3, "by_id": {name: {"site": site} for name, site in SITES.items()}}
    keys = {"slack": {"connection": slack.connection}, "mats": mats} | keys
    return Planner.at(settings, rows, "mats", **keys)


def stored(planner, table):
    with planner.results.database.reading() as connection:
        return read_frame(connection, table.select().order_by(table.c.day, table.c.series))


def test_a_budget_is_told_once_and_again_if_its_amount_changes(settings, slack):
    planner = account(settings, slack)
    for day in (13, 13, 14):
        planner.plan(march(day))
    [text] = slack.texts
    assert text.startswith("ads: 1 budget heading over as of 2026-03-13\n*Heading over budget*")
    assert re.search(r"of ¥600,000 spent. .* runs out around 2026-03-2[01]\. To land on it", text)
    account(settings, slack, budgets=[{"amount": 700_000}]).plan(march(15))
    assert "of ¥700,000 spent" in slack.texts[1]


def test_a_message_that_slack_refused_is_sent_by_the_next_try_and_email_only_once(
    home, slack, smtp
):
    planner = account(home, slack, email={"connection": smtp.connection, "to": "a@example.com"})
    for _ in range(4):
        slack.refuse_next(503)
    with pytest.raises(UnavailableError):
        planner.plan(march(14))
    assert (len(slack.messages), len(smtp.messages)) == (0, 1)
    slack.refusals.clear()
    planner.plan(march(15))
    assert (len(slack.messages), len(smtp.messages)) == (1, 1)


def test_a_backfill_and_a_silence_send_nothing_but_leave_it_owed(home, slack):
    planner = account(home, slack)
    planner.plan(march(13), backfill=True)
    days = DayRange(march(14), march(14))
    planner.results.silences("ads").add("*", days, "sale", "aiko", datetime.now(UTC), exact=False)
    planner.plan(march(14))
    # A rerun of an earlier day would tell of a state that is over.
    planner.plan(march(13))
    assert slack.messages == []
    planner.plan(march(15))
    assert len(slack.messages) == 1
    assert list(stored(planner, schema.pacing)["status"]) == ["over"] * 3


def test_a_route_hears_of_its_own_budgets_alone(home, slack, smtp):
    email = {"connection": smtp.connection, "to": "acme@example.com"}
    route = {"name": "acme", "group": {"client": "Acme"}, "email": email, "exclusive": True}
    owners = [{}, {"campaign": "Brand"}, {"campaign": "Zed search"}]
    owners += [{"group": {"client": name}} for name in ("Acme", "Zed")]
    budgets = [owner | {"amount": 200_000} for owner in owners]
    account(home, slack, budgets=budgets, alerts={"routes": [route]}).plan(march(15))
    named = [set(re.findall(r"^[-•] (.*?):", x, re.M)) for x in (*smtp.texts, *slack.texts)]
    assert named == [{"Acme (client)", "Brand"}, {"Whole account", "Zed (client)", "Zed search"}]


def test_each_site_gets_its_whole_list_on_the_days_that_bring_news(settings, slack):
    planner = shop(settings, slack)
    heard = {}
    for day in (12, 13, 14, 14, 15):
        before = len(slack.messages)
        planner.plan(march(day))
        heard.setdefault(day, []).extend(x.partition(" as of")[0] for x in slack.texts[before:])
    assert {day: sorted(titles) for day, titles in heard.items()} == {
        12: ["mats: 1 to order at Ginza", "mats: 1 to order at Ueno"],
        13: [],
        14: ["mats: 2 to order at Ginza"],
        15: ["mats: 1 out of stock at Ueno"],
    }
    assert "• Flour: 2.5 kg on the mat, about 2.5 days of use or less" in slack.texts[2]


def test_a_shortage_after_a_refill_is_news_and_a_long_list_is_shown_whole(home, slack):
    def a_little_on_the_14th(left, stock):
        return 1500 * (left == 1)

    mats = [shelf(f"Mat {n}", steady(), a_little_on_the_14th, stock=86_000) for n in range(15)]
    planner = Planner.at(
        home, pd.concat(mats), "mats", slack={"connection": slack.connection}, mats={"lead_days": 3}
    )
    for day in (13, 14, 15):
        planner.plan(march(day))
    assert [text.count("• Mat") for text in slack.texts] == [15, 15]


@pytest.mark.parametrize("deployed", [account, shop])
def test_japanese_messages_have_no_english_but_names(home, slack, deployed):
    deployed(home, slack, language="ja").plan(march(15))
    assert slack.texts
    words = set(re.findall("[a-zA-Z]+", " ".join(slack.texts)))
    assert words <= {"ads", "mats", "kg", "g", *SITES, *SITES.values()}


@pytest.mark.parametrize(("deployed", "table"), [(account, schema.pacing), (shop, schema.stock)])
def test_the_dag_and_one_process_store_and_send_the_same(tmp_path, slack, deployed, table):
    in_airflow = deployed(Settings.at(tmp_path / "dag"), slack)
    in_airflow.plan(march(15))
    sent = slack.texts
    in_process = deployed(Settings.at(tmp_path / "run"), slack)
    assert in_process.run(march(15)) == {}
    assert slack.texts[-len(sent) :] == sent
    pd.testing.assert_frame_equal(stored(in_airflow, table), stored(in_process, table))


def test_a_list_of_budgets_that_is_away_holds_up_no_alert(home, slack):
    rows = spending({"Brand": ending(noisy(10_000), 90_000), "Video": noisy(10_000, 1)})
    keys = {
        "slack": {"connection": slack.connection},
        "budgets_from": {"file": home.home / "no.csv"},
    }
    assert list(Planner.at(home, rows, "ads", **keys).run(march(15))) == ["plan"]
    assert "Brand" in slack.texts[0]
    assert "run failed" in slack.texts[1]
