"""Runs, gaps, reruns, late, restated and doubled loads, expiry and outages lose nothing in the end.

The monitor has one family, to keep runs short. For a longer search, set HISTORIES to their number.
"""

import os
import shutil
from collections import Counter

import pandas as pd
from hypothesis import HealthCheck, Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)
from sqlalchemy import select

from mihari.steps.catch_up import DAILY_RETRY_DAYS
from mihari.store import schema
from tests.support import histories as h
from tests.support.deployment import Deployment, day
from tests.support.judging import LAST

NAMES = ("Visits", "Orders", "Signups")
LAST_DAY = 100
ONE_FAMILY = {"aggregate": "sum", "families": ["statistical"], "learning": {"combiner": False}}
HISTORIES = int(os.environ.get("HISTORIES", 3))

series = st.sampled_from(NAMES)
parts = st.sets(st.sampled_from(["slack", "email", "destination", "source"]))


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
        # The last complete day, and the last that is loaded.
        self.today = 0
        self.loaded = 0
        self.down = set()
        # The days whose rows are there twice, and the last day whose rows have expired.
        self.doubled = set()
        self.expired = None

    @initialize()
    def start(self):
        self.daily_run()

    @rule(skipped=st.sampled_from([0, 0, 1, 4, 9, 31]), faulty=st.none() | series, down=parts)
    def next_morning(self, skipped, faulty, down):
        """The first of the days may have a fault. A source that is down loads nothing new."""
        if self.today + skipped + 2 > LAST_DAY:
            return
        if faulty:
            self.set_value(faulty, self.today + 1, 300)
        self.today += 1 + skipped
        self.set_down(down)
        if "source" not in down:
            self.loaded = self.today
        self.daily_run()

    @rule(name=series, ago=st.integers(0, 6), value=st.sampled_from([100, 300]))
    def restate(self, name, ago, value):
        """Only days that the next daily run judges again in any case."""
        if self.today - ago > 0:
            self.set_value(name, self.today - ago, value)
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

    @precondition(lambda self: self.today > 0)
    @rule(kept=st.sampled_from([40, 55]))
    def expire(self, kept):
        """No row expires before its day could be judged."""
        self.expired = max(min([self.loaded, *self.doubled]) - kept, self.expired or -99)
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
        is_old = self.today - min(self.doubled, default=self.today) >= DAILY_RETRY_DAYS
        self.doubled = set()
        for _ in range(7 if is_old else 1):
            self.today += 1
            self.loaded = self.today
            self.daily_run()
        verdicts = self.shop.verdicts()
        assert sorted(set(verdicts["day"])) == [day(n) for n in range(self.today + 1)]
        self.assert_equal_to_a_replay(verdicts)
        copy = self.shop.copy()
        for column in ("series", "time", "status", "score", "incident"):
            assert list(copy[column].dropna()) == list(verdicts[column].dropna()), column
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

    def assert_each_incident_was_told_once(self, channel, texts):
        results = self.shop.results
        with results.database.reading() as connection:
            log = connection.execute(select(schema.deliveries).filter_by(channel=channel)).all()
        note("\n".join(texts))
        given_up = {(row.subject, row.day) for row in log if row.topic == "given_up"}
        assert bool(given_up) == any("too long ago to announce" in text for text in texts)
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
        assert len(opened) == sum("finding" in text.splitlines()[0] for text in texts)

    def daily_run(self):
        self.load()
        self.expect_only_outages(self.shop.daily(self.today))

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


def test_once_all_is_mended_nothing_is_missing(tmp_path_factory, slack, smtp, monkeypatch):
    # Drawing charts would take most of the time.
    monkeypatch.setattr("mihari.reports.message_charts.add_charts", lambda message, *rest: message)
    run_state_machine_as_test(
        lambda: AnyHistory(tmp_path_factory.mktemp("history"), slack, smtp),
        settings=settings(
            max_examples=HISTORIES,
            stateful_step_count=8,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
        ),
    )
