import html
import json
import logging
import re
from datetime import UTC, datetime

import numpy as np
import pytest
from pydantic import ValidationError

from mihari.alerts import slack as slack_module
from mihari.alerts.channels import check_channels, deliver
from mihari.alerts.wording import findings_message
from mihari.config.channels import EmailChannel, SlackChannel
from mihari.config.monitor import Monitor
from mihari.days import DayRange
from mihari.errors import MihariError, UnavailableError
from mihari.orchestration.connections import AirflowConnections
from tests.support.ports import refusing_port
from tests.support.verdicts import DAY, alert, frame

MONITOR = Monitor(
    name="ads",
    kind="ads",
    source={"table": "t"},
    slack={"connection": "test_slack"},
    email={"connection": "test_smtp", "to": ["a@example.com", "b@example.com"]},
)


def send(channel, *rows):
    alerts = frame(*rows or [alert("Brand search")])
    message = findings_message("ads", alerts, [], [], DayRange(DAY, DAY))
    deliver(
        message, MONITOR, channel, AirflowConnections(), None, datetime(2026, 3, 10, tzinfo=UTC)
    )


@pytest.fixture
def pauses(monkeypatch):
    seconds = []
    monkeypatch.setattr(slack_module.time, "sleep", seconds.append)
    return seconds


def test_users_text_stays_text(slack, smtp):
    name = "Men's <Sale> & <!channel> *50%* :x:\r\nBcc: x@example.com\u2028広告"
    flat = "Men's <Sale> & <!channel> *50%* :x: Bcc: x@example.com 広告"
    send("slack", alert(name))
    send("email", alert(name))
    sent = json.dumps(slack.messages[0])
    assert "<" not in sent
    assert '"type": "mrkdwn"' not in sent
    assert f"\n{flat}: " in html.unescape(slack.texts[0])
    assert flat in smtp.texts[0]
    assert "<Sale>" not in smtp.messages[0].get_body("html").get_content()
    assert smtp.recipients == [["a@example.com", "b@example.com"]]


def test_any_findings_fit_slack_and_each_is_shown_or_counted(slack):
    random = np.random.default_rng(0)
    for count in (1, 20, 21, 300):
        for letter in 'a&"広':
            texts = [letter * int(random.integers(1, 500)) for _ in range(count)]
            send("slack", *(alert(f"{n}{text}", summary=text) for n, text in enumerate(texts)))
            shown = sum(block["type"] == "section" for block in slack.messages[-1]["blocks"])
            more = re.search(r"and (\d+) more", slack.texts[-1])
            assert shown > 0
            assert shown + (int(more[1]) if more else 0) == count


def test_a_long_email_counts_the_rest(smtp):
    send("email", *(alert(f"s{n}") for n in range(300)))
    for part in ("plain", "html"):
        assert "and 200 more" in smtp.messages[0].get_body(part).get_content()


def test_retry_after_is_honoured(slack, pauses):
    slack.refuse_next(429, headers={"Retry-After": "30"})
    slack.refuse_next(429, headers={"retry-after": "7"})
    send("slack")
    assert (pauses, len(slack.messages)) == ([30, 7], 1)


@pytest.mark.parametrize(("seconds", "expected"), [("3600", []), ("2", [2, 2, 2])])
def test_a_long_or_endless_pause_is_left_to_the_tasks_retry(slack, pauses, seconds, expected):
    for _ in range(9):
        slack.refuse_next(429, headers={"Retry-After": seconds})
    with pytest.raises(UnavailableError, match="429"):
        send("slack")
    assert pauses == expected


def failure_without_secret(caplog, secret):
    caplog.set_level(logging.DEBUG)
    caplog.set_level(logging.DEBUG, "airflow")
    with pytest.raises(MihariError, match="'ads', slack: connection 'test_slack'") as raised:
        send("slack")
    error = raised.value
    while error:
        assert secret not in repr(error)
        error = error.__context__
    assert secret not in caplog.text
    return raised.type


@pytest.mark.parametrize(
    ("status", "expected"), [(500, UnavailableError), (404, MihariError), (200, MihariError)]
)
def test_a_page_that_echoes_the_url_is_not_quoted(slack, caplog, status, expected):
    slack.refuse_next(status, f"<html>Cannot POST {slack.url}</html>")
    assert failure_without_secret(caplog, slack.secret) is expected


@pytest.mark.parametrize(("tail", "expected"), [("", UnavailableError), (" x", MihariError)])
def test_a_dead_or_mistyped_url_is_not_quoted(monkeypatch, caplog, tail, expected):
    with refusing_port() as port:
        fields = {"conn_type": "slackwebhook", "password": f"http://127.0.0.1:{port}/s3cret{tail}"}
        monkeypatch.setenv("AIRFLOW_CONN_TEST_SLACK", json.dumps(fields))
        assert failure_without_secret(caplog, "s3cret") is expected


def test_one_bad_address_does_not_hold_back_the_others(smtp, caplog):
    smtp.refused_recipients["a@example.com"] = "550 no such user"
    send("email")
    assert smtp.recipients == [["b@example.com"]]
    assert "refused the recipient a@example.com" in caplog.text
    smtp.refused_recipients["b@example.com"] = "550 no such user"
    with pytest.raises(MihariError, match=r"every recipient \(550\)"):
        send("email")


def test_checking_sends_nothing_and_finds_a_missing_sender(slack, smtp, monkeypatch):
    assert len(check_channels(MONITOR, AirflowConnections())) == 2
    assert slack.messages == smtp.messages == []
    del smtp.fields["extra"]["from_email"]
    monkeypatch.setenv(*smtp.environment.popitem())
    with pytest.raises(MihariError, match=r"'ads', email.*from_email"):
        check_channels(MONITOR, AirflowConnections())


def test_addresses_and_connection_ids_are_validated():
    assert EmailChannel(to="ops@example.com").to == ["ops@example.com"]
    for to in ("ops", "a@example.com, b@example.com", "a@example.com\nBcc: b@example.com"):
        with pytest.raises(ValidationError, match="not one address"):
            EmailChannel(to=to)
    with pytest.raises(ValidationError, match="id of an Airflow connection") as raised:
        SlackChannel(connection="http://127.0.0.1/services/s3cret")
    assert "s3cret" not in str(raised.value)
