"""Trouble in the source, through daily runs on a warehouse and a Slack on loopback.

Monitors have default settings, unless a test says otherwise. Most share one set of trained models.
"""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, time, timedelta

import numpy as np
import pandas as pd
import pytest

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.config.source import Source
from mihari.core.days import DayRange
from mihari.orchestration.connections import AirflowConnections
from mihari.simulation.mats import simulate_mats
from mihari.steps.run import Run
from mihari.steps.runner import Runner
from mihari.store.models import DatabaseModelStore
from mihari.store.objects import open_objects
from mihari.store.results import open_results, read_day_counts
from tests.support import histories as h
from tests.support.judging import LAST, UNLEARNED, day, final_days
from tests.support.servers import sql

NAMES = ["Alpha", "Bravo", "Charlie", "Delta", "Echo", "Foxtrot"]
# So many days end before any model has enough to learn from.
SHORT = 30


def account(count=150):
    rows = h.ad_rows({name: h.campaign(seed, count=count) for seed, name in enumerate(NAMES)})
    return rows.assign(time=rows["time"].dt.strftime("%Y-%m-%d"))


def scaled(rows, chosen, factor):
    figures = ["impressions", "clicks", "cost", "conversions"]
    return rows.assign(**{x: rows[x].mask(chosen, (rows[x] * factor).round()) for x in figures})


class Shop:
    """A monitor on a table of the embedded warehouse, or on a file."""

    def __init__(self, home, slack=None, kind="ads", on_file=False, models=None, **keys):
        home.mkdir(exist_ok=True)
        self.path = home / ("rows.csv" if on_file else "warehouse.db")
        source = {"file": self.path} if on_file else {"table": "facts"}
        channel = slack and {"connection": slack.connection}
        self.monitor = Monitor(name="test", kind=kind, source=source, slack=channel, **keys)
        self.settings = Settings.at(home)
        self.results = open_results(self.settings)
        self.slack = slack
        self.models = DatabaseModelStore(
            self.results, open_objects(self.settings.objects_url), "test"
        )
        for record in models.records() if models else ():
            self.models.put(models.get(record.key))

    def load(self, rows):
        layout = self.monitor.layout
        rows = rows.rename(columns={"time": layout.time, "series": layout.series})
        if self.monitor.source.file:
            rows.to_csv(self.path, index=False)
            return
        with closing(sqlite3.connect(self.path)) as connection:
            rows.to_sql("facts", connection, if_exists="replace", index=False)

    def run(self, ago=0, first_ago=None):
        """Run on the morning after a day, and return what Slack got. A range is a backfill."""
        last = LAST - timedelta(ago)
        daily = first_ago is None
        days = DayRange(last if daily else LAST - timedelta(first_ago), last)
        run = Run(
            self.monitor,
            days,
            str(days),
            self.settings,
            AirflowConnections(),
            daily=daily,
            backfill=not daily,
            in_process=True,
        )
        heard = len(self.heard)
        Runner(strict=True).run(run, datetime.combine(last + timedelta(1), time(8), UTC))
        return self.heard[heard:]

    @property
    def heard(self):
        return self.slack.texts if self.slack else []

    def published_by(self, ago):
        with self.results.database.reading() as connection:
            return read_day_counts(connection, "test")[LAST - timedelta(ago)].run

    def verdicts(self, ago=0):
        verdicts = self.results.verdicts("test")
        return verdicts[verdicts["time"] == day(ago)].set_index("series")


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """Those of the block that ends on LAST. They learn only from the days before it."""
    shop = Shop(tmp_path_factory.mktemp("trained"))
    shop.load(account())
    shop.run()
    assert {record.status for record in shop.models.records()} == {"fitted"}
    return shop.models


@pytest.fixture
def shop(tmp_path, slack, models):
    return Shop(tmp_path, slack, models=models)


@pytest.fixture(params=["table", "file"])
def either(request, tmp_path, slack, models):
    """A file would need models of its own, so its monitor learns nothing."""
    if request.param == "file":
        return Shop(tmp_path, slack, on_file=True, **UNLEARNED)
    return Shop(tmp_path, slack, models=models)


def test_undated_rows_are_told_once_and_the_rest_is_judged(shop):
    rows = account()
    shop.load(pd.concat([rows, rows[:15].assign(time="0000-00-00")]))
    [text] = shop.run(1)
    assert "set aside (15)" in text
    assert "0000-00-00" in text
    assert shop.run() == []
    assert set(shop.verdicts()["status"]) == {"ok"}
    shop.load(pd.concat([rows, *[rows[:15].assign(time="0000-00-00")] * 10]))
    [text] = shop.run()
    assert "set aside (150)" in text


def test_a_mat_that_writes_1970_stops_no_other(tmp_path, slack):
    shop = Shop(tmp_path, slack, "mats")
    rows = h.mat_rows({name: h.noisy(2000, seed, count=SHORT) for seed, name in enumerate(NAMES)})
    rows["time"] = rows["time"].dt.strftime("%Y-%m-%d %H:%M")
    stray = pd.concat([rows[:1]] * 288).assign(time="1970-01-01 00:05")
    shop.load(pd.concat([rows, stray]))
    [text] = shop.run()
    assert "set aside (288)" in text
    assert "Alpha" in text
    assert set(shop.verdicts()["status"]) == {"ok"}


def test_rows_of_1970_or_of_no_time_are_told_from_a_column_of_dates_too(tmp_path, slack):
    url = f"duckdb:///{tmp_path / 'typed.duckdb'}"
    shop = Shop(tmp_path, slack)
    shop.monitor = shop.monitor.model_copy(update={"source": Source(url=url, table="facts")})
    account(SHORT).rename(columns={"time": "date", "series": "campaign"}).to_csv(
        rows := tmp_path / "rows.csv", index=False
    )
    sql(url, f"create table facts as from '{rows}'")
    sql(url, "insert into facts (date, campaign) values ('1970-01-01', 'Echo'), (null, 'Alpha')")
    [text] = shop.run(1)
    assert all(words in text for words in ("set aside (2)", "'date'", "Alpha", "Echo"))
    assert shop.run() == []
    assert set(shop.verdicts()["status"]) == {"ok"}


def test_a_mat_whose_clock_goes_back_a_day_is_named_with_that_cause(tmp_path, slack):
    shop = Shop(tmp_path, slack, "mats")
    rows = simulate_mats(final_days(SHORT), 3).rows
    mat = rows["series"].iloc[0]
    late = (rows["series"] == mat) & (rows["time"] >= pd.Timestamp(day(0), tz="UTC"))
    shop.load(rows.assign(time=rows["time"].mask(late, rows["time"] - timedelta(1))))
    texts = shop.run(1)
    assert [mat in text for text in texts if "a clock goes back" in text] == [True]
    assert shop.verdicts(1)["held"].dropna().to_dict() == {mat: "held_clock"}
    assert not shop.verdicts(1)["alert"].any()


def test_a_column_that_is_null_for_a_day_holds_only_its_signals(shop):
    rows = account()
    today = rows["time"] == day(0)
    rows = scaled(rows, today & (rows["series"] == "Echo"), 5)
    shop.load(rows.assign(conversions=rows["conversions"].mask(today)))
    notice, finding = shop.run()
    verdicts = shop.verdicts()
    assert "no values in 'conversions'" in notice
    assert "Echo" in finding
    assert verdicts.loc[verdicts["alert"], "reason"].to_dict() == {"Echo": "overspend"}
    assert set(verdicts["held"]) == {"held_null_column"}
    assert verdicts["conversions"].isna().all()


def test_a_renamed_column_is_named_once_and_judged_when_it_is_back(either):
    shop = either
    shop.load(account())
    assert shop.run(3) == []
    shop.load(account().rename(columns={"conversions": "sales_made"}))
    [text] = shop.run(2)
    assert "no values in 'conversions'" in text
    assert shop.run(1) == []
    assert set(shop.verdicts(1)["held"]) == {"held_null_column"}
    shop.load(account())
    assert shop.run() == []
    assert shop.results.verdicts("test")["held"].isna().all()


def test_a_day_loaded_twice_is_held_and_judged_once_mended(shop):
    rows = account()
    rows = scaled(rows, (rows["time"] == day(1)) & (rows["series"] == "Echo"), 5)
    shop.load(pd.concat([rows, rows[rows["time"] == day(1)]]))
    [text] = shop.run(1)
    assert "loaded twice" in text
    assert ", ".join(NAMES) in text
    assert set(shop.verdicts(1)["reason"]) == {"held_copies"}
    shop.load(rows)
    [text] = shop.run()
    assert "Echo" in text
    assert shop.verdicts(1)["alert"].sum() == 1


def test_a_part_loaded_day_is_held_though_one_row_is_dated_today(shop):
    rows = scaled(account(), account()["time"] == day(1), 0.6)
    shop.load(rows[(rows["time"] < day(0)) | (rows["series"] == "Alpha")])
    [text] = shop.run(1)
    assert "either the load is unfinished or spending fell" in text
    shop.load(rows)
    assert shop.run() == []
    assert set(shop.verdicts(1)["reason"]) == {"held_incomplete"}
    assert not shop.results.totals("test")["alert"].any()


def test_an_old_held_day_is_judged_again_only_once_its_rows_change(shop):
    rows = account()
    own = (rows["time"] == day(15)) & (rows["series"] == "Echo")
    shop.load(pd.concat([rows, rows[own]]))
    shop.run(2, first_ago=16)
    shop.run(1)
    assert shop.published_by(15) != shop.published_by(1)
    assert shop.verdicts(15).loc["Echo", "held"] == "held_copies"
    shop.load(rows)
    shop.run()
    assert shop.published_by(15) == shop.published_by(0)
    assert shop.verdicts(15)["held"].isna().all()


def test_a_bad_row_worth_next_to_nothing_is_judged_once_mended(shop):
    rows = account()
    extra = rows[(rows["time"] == day(15))][:1].assign(impressions=1, clicks=0, conversions=0)
    shop.load(pd.concat([rows, extra.assign(cost=-1)]))
    shop.run(1, first_ago=16)
    assert shop.verdicts(15).loc["Alpha", "held"] == "held_bad_rows"
    shop.load(pd.concat([rows, extra.assign(cost=1)]))
    shop.run()
    assert shop.verdicts(15)["held"].isna().all()


def test_absent_campaigns_are_named_in_one_message(shop):
    rows = account()
    shop.load(rows[(rows["time"] < day(0)) | rows["series"].isin(NAMES[3:])])
    [text] = shop.run()
    assert all(name in text for name in NAMES[:3])
    assert list(shop.verdicts()["reason"][:3]) == ["held_absent"] * 3


def test_one_campaign_in_a_new_currency_holds_only_its_money(shop):
    rows = account().assign(currency="JPY")
    changed = (rows["series"] == "Echo") & (rows["time"] >= day(1))
    rows.loc[changed, ["currency", "cost"]] = "USD", 260
    shop.load(rows)
    [text] = shop.run(1)
    assert "currency" in text
    assert "Echo" in text
    assert shop.run() == []
    verdicts = shop.verdicts()
    assert verdicts["held"].dropna().to_dict() == {"Echo": "held_currency"}
    assert set(verdicts["status"]) == {"ok"}


def test_a_whole_account_in_a_dearer_currency_is_not_taken_for_a_part_load(shop):
    rows = account().assign(currency="JPY")
    rows.loc[rows["time"] == day(0), ["currency", "cost"]] = "USD", 260
    shop.load(rows)
    [text] = shop.run()
    assert "currency" in text
    assert set(shop.verdicts()["held"]) == {"held_currency"}


def test_a_history_that_is_loaded_twice_is_told_once(tmp_path, slack):
    shop = Shop(tmp_path, slack)
    rows = account(SHORT)
    shop.load(rows)
    shop.run(2)
    shop.load(pd.concat([rows, rows]))
    [text] = shop.run(1)
    assert "history loaded twice" in text
    shop.load(rows)
    assert shop.run() == []


def test_a_nul_in_a_name_is_stored_as_its_sign(shop):
    shop.load(account().replace("Echo", "Ec\0ho"))
    [text] = shop.run()
    assert "NUL" in text
    assert shop.verdicts().loc["Ec␀ho", "status"] == "ok"


def test_an_account_that_is_reloaded_after_ten_days_is_judged_again(shop):
    rows = account()
    shop.load(rows[(rows["time"] < day(10)) | rows["series"].isin(NAMES[2:])])
    shop.run(1, first_ago=12)
    assert shop.verdicts(10)["alert"].any()
    shop.load(rows)
    shop.run()
    assert set(shop.results.verdicts("test")["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("restated", "runs", "keys"),
    [
        pytest.param(lambda rows: rows["time"] <= day(0), 1, {}, id="by another connection"),
        pytest.param(
            lambda rows: rows["time"].between(day(60), day(58)), 7, UNLEARNED, id="three old days"
        ),
    ],
)
def test_restated_history_is_noticed_and_runs_again_equal_a_replay(
    tmp_path, models, restated, runs, keys
):
    daily = Shop(tmp_path / "daily", models=None if keys else models, **keys)
    daily.load(account())
    daily.run(10, first_ago=18)
    daily.run(9)
    trained = {record.fitted_at for record in daily.models.records()}
    rows = account()
    rows = scaled(rows, restated(rows) & (rows["series"] == "Echo"), 3)
    daily.load(rows)
    for ago in range(8, 8 - runs, -1):
        daily.run(ago)
    replayed = Shop(tmp_path / "replayed", **keys)
    replayed.load(rows)
    replayed.run(ago, first_ago=18)
    pd.testing.assert_frame_equal(daily.results.verdicts("test"), replayed.results.verdicts("test"))
    assert trained
    assert trained.isdisjoint(record.fitted_at for record in daily.models.records())


def test_a_restatement_keeps_the_verdicts_of_rows_that_have_expired(tmp_path):
    shop = Shop(tmp_path, **UNLEARNED)
    rows = account()
    shop.load(rows)
    shop.run(62, first_ago=64)
    shop.run(1)
    before = shop.verdicts(63)
    shop.load(scaled(rows, rows["time"] == day(40), 1.2)[rows["time"] > day(50)])
    shop.run()
    assert set(before["status"]) == {"ok"}
    pd.testing.assert_frame_equal(shop.verdicts(63), before)


def test_an_alert_is_not_withdrawn_while_its_day_is_held(shop):
    rows = account()
    rows = scaled(rows, (rows["time"] == day(2)) & (rows["series"] == "Echo"), 5)
    shop.load(rows)
    assert "Echo" in shop.run(2)[0]
    shop.load(pd.concat([rows, rows[rows["time"] == day(2)]]))
    [text] = shop.run(1)
    assert "loaded twice" in text
    shop.load(rows)
    [text] = shop.run()
    assert "back to normal" in text
    assert "finding" not in text


def test_an_alert_is_not_withdrawn_when_a_failed_reload_takes_its_rows(shop):
    rows = account()
    rows = scaled(rows, (rows["time"] == day(2)) & (rows["series"] == "Echo"), 5)
    shop.load(rows)
    assert "Overspend" in shop.run(2)[0]
    shop.load(rows[(rows["time"] < day(5)) | (rows["series"] != "Echo")])
    assert not any("Overspend" in text for text in shop.run(1))
    shop.load(rows)
    [text] = shop.run()
    assert "back to normal" in text
    assert "finding" not in text


def test_a_second_blank_column_is_named_too(shop):
    rows = account()
    rows["conversions"] = rows["conversions"].mask(rows["time"] >= day(1))
    shop.load(rows)
    shop.run(1)
    shop.load(rows.assign(impressions=rows["impressions"].mask(rows["time"] == day(0))))
    [text] = shop.run()
    assert "'impressions'" in text


def test_rows_that_expire_or_trickle_in_retrain_nothing(shop):
    rows = account()
    shop.load(rows)
    shop.run(2)
    trained = shop.models.records()
    late = rows["conversions"] + (rows["series"] == "Echo") * (rows["time"] > day(30))
    shop.load(rows.assign(conversions=late)[rows["time"] > day(50)])
    shop.run(1)
    shop.run()
    assert shop.models.records() == trained != []


def test_an_id_stays_one_series_through_a_rename_that_rewrites_its_rows(either, tmp_path):
    shop = either
    rows = account()
    rows = rows.assign(campaign_id=rows["series"].map(NAMES.index))
    broken = (rows["series"] == "Echo") & (rows["time"] >= day(1))
    rows["conversions"] = np.where(broken, 0, 10 * rows["conversions"])
    shop.load(rows)
    assert len(shop.run(1)) == 1
    shop.load(rows.replace("Echo", "Echo 2026"))
    if shop.monitor.source.file:
        (tmp_path / "objects" / "series" / "test.json").unlink()
    assert not any("ithdrawn" in text or "finding" in text for text in shop.run())
    [incident] = [one for one in shop.results.incidents("test").find() if one.series != "∑:"]
    assert (incident.series, incident.name) == ("Echo", "Echo 2026")
    assert shop.verdicts().loc["Echo", "name"] == "Echo 2026"
