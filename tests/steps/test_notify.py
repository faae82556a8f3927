"""Timelines of runs, against Airflow's real hooks and servers on loopback."""

import email
import email.policy
import logging
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

from mihari.config.channels import CHANNELS
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.days import DayRange
from mihari.errors import MihariError, UnavailableError
from mihari.orchestration.connections import AirflowConnections
from mihari.steps.notify import notify, notify_failure
from mihari.steps.run import Run
from mihari.store.results import open_results
from tests.support.verdicts import DAY, alert, frame, verdict

NOW = datetime(2026, 3, 9, 23, tzinfo=UTC)  # 08:00 on the 10th in Tokyo
FINDING = "Brand search: 0 conversions from 412 clicks; about 12 expected"


def monitor(**channels):
    return Monitor(name="ads", kind="ads", source={"table": "t"}, timezone="Asia/Tokyo", **channels)


@pytest.fixture
def run(tmp_path, slack, smtp):
    both = monitor(
        slack={"connection": slack.connection},
        email={"connection": smtp.connection, "to": ["a@example.com", "b@example.com"]},
    )
    return Run(both, DayRange(DAY, DAY), "run-1", Settings.at(tmp_path), AirflowConnections())


def published(run, *rows):
    open_results(run.settings).replace("ads", run.days, frame(*rows), [])


def reasons(run, now=NOW, backfill=False):
    return [notify(run, channel, now, backfill).reason.name for channel in CHANNELS]


def test_each_channel_gets_one_ranked_message(run, slack, smtp):
    published(
        run,
        alert("A rule", score=np.nan),
        alert("Brand search", score=9),
        alert("Boots", score=5, since="2026-03-07", summary="cost 900; about 300 expected"),
        verdict("Healthy", score=20),
    )
    assert reasons(run) == ["sent", "sent"]
    assert slack.texts[0].splitlines() == [
        "ads: 3 findings for 2026-03-09",
        FINDING,
        "Boots: cost 900; about 300 expected (since 2026-03-07)",
        FINDING.replace("Brand search", "A rule"),
    ]
    [mail] = smtp.messages
    assert mail["Subject"] == "[Mihari] ads: 3 findings for 2026-03-09"
    assert smtp.recipients == [["a@example.com", "b@example.com"]]
    assert FINDING in smtp.texts[0]
    assert "<b>Brand search</b>" in mail.get_body("html").get_content()
    assert not run.settings.outbox.exists()


def test_a_rerun_sends_only_what_is_new(run, slack):
    published(run, alert("Brand search"))
    reasons(run)
    rerun = replace(run, id="run-2")
    assert reasons(rerun) == ["already_delivered"] * 2
    published(rerun, alert("Brand search"), alert("Boots"))
    assert reasons(rerun) == ["sent"] * 2
    assert ["Brand search" in text for text in slack.texts] == [True, False]


def test_a_retry_reaches_only_the_channel_that_failed(run, slack, smtp):
    published(run, alert("Brand search"))
    smtp.refusals.append("451 try later")
    with pytest.raises(UnavailableError, match=r"'ads', email.*451"):
        reasons(run)
    assert reasons(run) == ["already_delivered", "sent"]
    assert (len(slack.messages), len(smtp.messages)) == (1, 1)


def test_quiet_days_backfills_and_old_days_send_nothing(run, slack, smtp, caplog):
    caplog.set_level(logging.INFO, "mihari")
    assert reasons(run) == ["no_findings"] * 2
    published(run, verdict("Healthy"), verdict("Silent", status="no_data"))
    assert reasons(run) == ["no_findings"] * 2
    published(run, alert("Brand search"))
    assert reasons(run, backfill=True) == ["backfill"] * 2
    midnight_in_tokyo = datetime(2026, 3, 12, 15, tzinfo=UTC)
    assert reasons(run, midnight_in_tokyo) == ["too_old"] * 2
    assert slack.messages == smtp.messages == []
    assert all(f"slack: {name}" in caplog.text for name in ("no_findings", "backfill", "too_old"))
    assert reasons(run, midnight_in_tokyo - timedelta(seconds=1)) == ["sent"] * 2


def test_a_long_catch_up_tells_only_of_its_last_days(run, slack):
    run = replace(run, days=DayRange(DAY - timedelta(89), DAY))
    published(run, alert("Old", run.days.first), *(alert("Brand search", day) for day in run.days))
    reasons(run)
    assert slack.texts == [
        f"ads: 1 finding for 2026-03-07 to 2026-03-09\n{FINDING} (2026-03-09, 2 other days too)"
    ]


def test_a_series_bad_hours_are_one_finding(run, slack):
    times = [f"2026-03-09T{hour}:00:00+09:00" for hour in (13, 14, 15)]
    published(run, *(alert("Brand search", time=t, since=t, score=9 * ("T14" in t)) for t in times))
    reasons(run)
    assert slack.texts[0].endswith(f"{FINDING} (2026-03-09 14:00, 2 other hours too)")


def test_an_empty_day_is_one_data_missing_message(run, slack):
    published(run, *(verdict(name, status="no_data", reason="data_missing") for name in "xyz"))
    assert reasons(run) + reasons(run) == ["sent"] * 2 + ["already_delivered"] * 2
    assert slack.texts[0].startswith("ads: data missing for 2026-03-09\n")
    assert len(slack.texts[0].splitlines()) == 2


def test_a_missing_family_is_told_even_without_findings(run, slack, smtp):
    published(run, verdict("Healthy", missing_families="ewm,forecast"))
    assert reasons(run) + reasons(run) == ["sent"] * 2 + ["already_delivered"] * 2
    assert all("failed: ewm, forecast" in text for text in (slack.texts[0], smtp.texts[0]))


def test_without_channels_both_messages_go_to_the_outbox(run, slack):
    bare = replace(run, monitor=monitor())
    published(run, alert("Brand search"), alert("広告"))
    assert reasons(bare) + reasons(bare) == ["outbox"] * 2 + ["already_delivered"] * 2
    eml, txt = sorted(run.settings.outbox.iterdir())
    assert (eml.suffix, txt.suffix) == (".eml", ".txt")
    assert all(
        FINDING in f.read_text("utf-8") and "広告" in f.read_text("utf-8") for f in (eml, txt)
    )
    assert email.message_from_bytes(eml.read_bytes(), policy=email.policy.default).get_body("html")
    slack_only = replace(run, monitor=monitor(slack={"connection": slack.connection}))
    assert reasons(slack_only) == ["sent", "not_configured"]


def test_a_refused_message_is_still_owed(run, slack):
    published(run, alert("Brand search"))
    slack.refuse_next(410, "channel_is_archived")
    with pytest.raises(MihariError, match="channel_is_archived"):
        reasons(run)
    assert reasons(run) == ["sent"] * 2


def failure_reasons(run, failed, backfill=False):
    return [decision.reason.name for decision in notify_failure(run, failed, NOW, backfill)]


def test_a_failed_run_is_told_once(run, slack, smtp):
    assert failure_reasons(run, ["extract"], backfill=True) == ["backfill"] * 2
    assert failure_reasons(run, {"extract": "no column 'cost'"}) == ["sent"] * 2
    assert failure_reasons(run, ["extract"]) == ["already_delivered"] * 2
    assert failure_reasons(replace(run, id="run-2"), ["extract"]) == ["sent"] * 2
    assert slack.texts[0].startswith("ads: run failed for 2026-03-09")
    assert "extract: no column 'cost'" in smtp.texts[0]


def test_a_failure_is_told_though_the_store_and_one_channel_are_down(run, slack, smtp):
    (run.settings.home / "results.db").write_text("not a database at all")
    slack.refuse_next(500)
    assert failure_reasons(run, ["publish"]) == ["undeliverable", "sent"]
    assert "publish" in smtp.texts[0]
