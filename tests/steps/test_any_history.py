"""Gaps, reruns, late, restated and doubled loads, expiry, outages and dead tasks lose nothing.

The monitor has one family, to keep runs short. For a longer search, set HISTORIES to their number.
"""

import os
import shutil
from collections import Counter

import pandas as pd
import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import select

from mihari.store import schema
from mihari.store.publications import OWED_DAYS
from tests.support import histories as h
from tests.support.deployment import Deployment, day, failing
from tests.support.judging import LAST

NAMES = ("Visits", "Orders", "Signups")
LAST_DAY = 100
ONE_FAMILY = {"aggregate": "sum", "families": ["statistical"], "learning": {"combiner": False}}
HISTORIES = int(os.environ.get("HISTORIES", 3))

series = st.sampled_from(NAMES)
parts = st.sets(st.sampled_from(["slack", "email", "destination", "source"]))
tasks = st.sets(st.sampled_from(["publish", "publish_scores", "notify_slack"]), max_size=1)


class AnyHistory(RuleBasedStateMachine):
    def __init__(self, folder, slack, smtp):
        super().__init__()
        self.slack = slack
        self.smtp = smtp
        self.folder = folder
        slack.messages.clear()
        smtp.messages.clear()
        self.shop = Deployment(
            folder / "home",
            "metrics",
            slack={"connection": slack.connection},
            email={"connection": smtp.connection, "to": "team@example.com"},
            destination={"folder": folder / "copy" / "verdicts"},
            **ONE_FAMILY,
        )
        (folder / "copy").mkdir()
        count = 64 + LAST_DAY
        self.rows = h.metric_rows(
            {name: h.noisy(100, n, count=count) for n, name in enumerate(NAMES)}
        )
        self.rows["time"] += day(LAST_DAY + 8) - LAST
        # The last complete day, the last that is loaded, and the last that a run has published.
        self.today = 0
        self.loaded = 0
        self.published = 0
        self.down = set()
        # The days whose rows are there twice, and the last day whose rows have expired.
        self.doubled = set()
        self.expired = None
        # The days that were restated, or whose run lost a task.
        self.disturbed = set()

    @initialize(faulty=series, down=parts)
    def start(self, faulty, down):
        """Every history has a fault to tell, whichever rules it goes on to draw."""
        self.daily_run()
        self.next_morning(0, faulty, down, ())

    @rule(
        skipped=st.sampled_from([4, 0, 0, 1, 9, 31]),
        faulty=series | st.none(),
        down=parts,
        dying=tasks,
    )
    def next_morning(self, skipped, faulty, down, dying):
        """The first of the days may have a fault. A source that is down loads nothing new."""
        if self.today + skipped + 2 > LAST_DAY:
            return
        if faulty:
            self.set_value(faulty, self.today + 1, 300)
        if dying:
            self.disturbed.add(self.published)
        self.today += 1 + skipped
        self.set_down(down)
        if "source" not in down:
            self.loaded = self.today
        self.daily_run(dying)

    @rule(name=series, ago=st.sampled_from([0, 1, 3, 6, 12, 30]), value=st.sampled_from([300, 100]))
    def restate(self, name, ago, value):
        """The older days lie in weeks that daily runs take from the cache."""
        n = max(self.today - ago, 1)
        self.set_value(name, n, value)
        self.disturbed.add(n)
        self.daily_run()

    @rule(ago=st.integers(0, 6))
    def load_twice(self, ago):
        if 0 < self.today - ago <= self.loaded:
            self.doubled.add(self.today - ago)
            self.daily_run()
            verdicts = self.shop.verdicts()
            assert set(verdicts["held"][verdicts["day"] == day(self.today - ago)]) == {
                "held_copies"
            }

    @rule(kept=st.sampled_from([40, 55]))
    def expire(self, kept):
        """No row expires before its day could be judged."""
        waiting = min([self.published, *self.doubled, *self.disturbed])
        self.expired = max(waiting - kept, self.expired or -99)
        self.daily_run()

    @rule(ago=st.integers(0, 12), length=st.integers(0, 12), load=st.booleans())
    def rerun_by_hand(self, ago, length, load):
        last = max(self.today - ago, 0)
        self.loaded = self.today if load else self.loaded
        self.load()
        self.expect_only_outages(self.shop.backfill(max(last - length, 0), last, self.today))

    def teardown(self):
        self.set_down(set())
        # A day that was mended is seen at once if it is recent, and else within seven runs.
        oldest = min([self.today, *self.doubled, *self.disturbed])
        is_old = self.today - oldest >= self.shop.monitor.rejudge_days
        self.doubled = set()
        for _ in range(7 if is_old else 1):
            self.today += 1
            self.loaded = self.today
            self.daily_run()
        verdicts = self.shop.verdicts()
        assert sorted(set(verdicts["day"])) == [day(n) for n in range(self.today + 1)]
        self.assert_equal_to_a_replay(verdicts)
        copy = self.shop.copy().reset_index(drop=True)
        for column in verdicts.columns.drop("day"):
            assert copy[column].dropna().to_dict() == verdicts[column].dropna().to_dict(), column
        for channel, server in (("slack", self.slack), ("email", self.smtp)):
            self.assert_each_incident_was_told_once(channel, server.texts)

    def assert_equal_to_a_replay(self, verdicts):
        fresh = Deployment(self.folder / "fresh", "metrics", **ONE_FAMILY)
        fresh.load(self.rows, self.today)
        assert fresh.backfill(0, self.today, self.today) == {}
        # Ids count incidents in the order in which they were found.
        replayed = fresh.verdicts().drop(columns="incident")
        # Baselines have less history once rows have expired, but no day may lose its figures.
        same = list(replayed if self.expired is None else ["series", "time", "observed", "held"])
        pd.testing.assert_frame_equal(verdicts[same], replayed[same])
        if self.expired is None:
            pd.testing.assert_frame_equal(*(x.results.scores("shop") for x in (self.shop, fresh)))

    def assert_each_incident_was_told_once(self, channel, texts):
        results = self.shop.results
        with results.database.reading() as connection:
            log = connection.execute(select(schema.deliveries).filter_by(channel=channel)).all()
        given_up = {(row.subject, row.day) for row in log if row.topic == "given_up"}
        assert bool(given_up) == any("too long ago to announce" in text for text in texts)
        for row in (row for row in log if row.topic == "given_up"):
            assert (row.delivered_at.date() - row.day).days > OWED_DAYS
        findings = [text for text in texts if "finding" in text.splitlines()[0]]
        for row in (row for row in log if row.topic == "opened"):
            assert any(row.subject in text for text in findings), row
        topics = Counter((row.incident, row.topic) for row in log)
        for one in results.incidents("shop").find(["open", "resolved"]):
            sent = [
                row.topic for row in results.deliveries_of("shop", one.id) if row.channel == channel
            ]
            if one.leads and "opened" not in sent:
                assert any(
                    name == one.series and one.first_day <= when <= one.last_day
                    for name, when in given_up
                ), one
        for number in {row.incident for row in log if row.topic == "opened"}:
            # It is announced anew only if the team has heard that it was over.
            ends = topics[number, "withdrawn"] + topics[number, "resolved"]
            assert topics[number, "opened"] <= 1 + ends
        opened = {row.run for row in log if row.topic == "opened"}
        assert len(opened) == len(findings)

    def daily_run(self, dying=()):
        self.load()
        with failing(*dying):
            problems = self.shop.daily(self.today)
        self.expect_only_outages({task: problems[task] for task in problems if task not in dying})
        if not {"extract", "publish"} & problems.keys():
            self.published = self.loaded

    def load(self):
        days = self.rows["time"].dt.date
        rows = pd.concat([self.rows, self.rows[days.isin(map(day, self.doubled))]])
        if self.expired is not None:
            rows = rows[rows["time"].dt.date > day(self.expired)]
        self.shop.load(rows, self.loaded)

    def expect_only_outages(self, problems):
        tasks = {"slack": "notify_slack", "email": "notify_email", "destination": "export"}
        allowed = {tasks[part] for part in self.down - {"source"}}
        assert problems.keys() <= allowed | (
            {"extract"} if self.loaded < self.today - 28 else set()
        ), problems

    def set_value(self, name, n, value):
        cell = (self.rows["series"] == name) & (self.rows["time"].dt.date == day(n))
        self.rows.loc[cell, "value"] = value

    def set_down(self, down):
        self.slack.refusals[:] = [(503, "", {})] * 1000 * ("slack" in down)
        self.smtp.refusals[:] = ["451 try later"] * 1000 * ("email" in down)
        copy = self.folder / "copy"
        if "destination" in down - self.down:
            copy.rename(self.folder / "away")
            copy.touch()
        elif "destination" in self.down - down:
            copy.unlink()
            shutil.move(self.folder / "away", copy)
        self.down = down


@pytest.fixture
def new_history(tmp_path_factory, slack, smtp, monkeypatch):
    # Drawing charts would take most of the time.
    monkeypatch.setattr("mihari.reports.message_charts.add_charts", lambda message, *rest: message)
    return lambda: AnyHistory(tmp_path_factory.mktemp("history"), slack, smtp)


# A search that is short enough for every change draws few rules. These two mix most of them.
def test_a_week_of_outages_loses_nothing(new_history):
    history = new_history()
    history.start("Visits", down={"slack"})
    history.next_morning(1, "Orders", down={"email", "destination"}, dying={"notify_slack"})
    history.next_morning(0, "Signups", down={"source"}, dying=())
    history.rerun_by_hand(ago=0, length=0, load=True)
    history.next_morning(0, None, down=set(), dying={"publish"})
    history.next_morning(0, None, down={"destination"}, dying={"publish_scores"})
    history.teardown()


def test_a_long_gap_and_changes_to_old_rows_lose_nothing(new_history):
    history = new_history()
    history.start("Visits", down=set())
    history.next_morning(31, "Orders", down={"slack"}, dying=())
    history.next_morning(9, None, down=set(), dying=())
    history.restate("Signups", ago=30, value=300)
    history.load_twice(ago=2)
    history.teardown()


def test_a_fault_that_returns_just_after_its_incident_ended_is_told_again(new_history, slack):
    history = new_history()
    history.start("Orders", down=set())
    history.next_morning(0, None, down=set(), dying=())
    history.next_morning(0, "Orders", down=set(), dying=())
    assert sum("1 finding" in text for text in slack.texts) == 2
    history.teardown()


def test_once_all_is_mended_nothing_is_missing(new_history):
    run_state_machine_as_test(
        new_history,
        settings=settings(
            max_examples=HISTORIES,
            stateful_step_count=8,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
