import pandas as pd
import pytest

from mihari.config.settings import Settings
from mihari.detectors.families import score_family
from mihari.store.objects import open_objects
from mihari.store.results import open_results
from tests.support import histories as h
from tests.support.clock import NOON_ZONE, YESTERDAY
from tests.support.judging import LAST
from tests.support.runs import write_rows


@pytest.fixture
def yesterday(tmp_path):
    """Writes the monitor `shop`, whose tracking broke yesterday, in a zone where it is noon."""
    rows = h.ad_rows({"Brand": h.altered(h.campaign(), clicks=412, conversions=0)})
    rows["time"] += pd.Timedelta(YESTERDAY - LAST)
    write_rows(rows, "ads", tmp_path / "ads.csv")
    (tmp_path / "shop.yaml").write_text(
        f"kind: ads\ntimezone: {NOON_ZONE}\nsource: {{file: ads.csv}}\n"
    )
    return YESTERDAY


def stored():
    return open_results(Settings.from_environment()).verdicts("shop")


def messages():
    return sorted(path for path in Settings.from_environment().outbox.rglob("*") if path.is_file())


def test_with_no_days_it_judges_yesterday_and_tells_once(command, yesterday):
    code, out, _ = command("run shop")
    assert code == 0
    assert f"{yesterday}  Brand: 0 conversions from 412 clicks" in out
    sent = messages()
    assert any("412 clicks" in path.read_text() for path in sent)
    assert command("run shop.yaml").code == 0
    assert (list(stored()["day"]), messages()) == ([yesterday], sent)


@pytest.fixture
def channels(yesterday, tmp_path, slack, smtp):
    with (tmp_path / "shop.yaml").open("a") as monitor:
        monitor.write(f"slack: {{connection: {slack.bot_connection}, channel: '#ads'}}\n")
        monitor.write(f"email: {{connection: {smtp.connection}, to: [team@example.com]}}\n")


def test_its_messages_carry_charts(command, channels, slack, smtp):
    assert command("run shop").code == 0
    assert [file[:4] for file in slack.files.values()] == [b"\x89PNG"]
    [mail] = smtp.messages
    assert "image/png" in [part.get_content_type() for part in mail.walk()]


def test_a_failed_family_is_reported_and_does_not_stop_the_day(
    command, channels, slack, smtp, monkeypatch
):
    def score_or_crash(baselines, family, models):
        return 1 / 0 if family == "forecast" else score_family(baselines, family, models)

    monkeypatch.setattr("mihari.steps.detect.score_family", score_or_crash)
    code, _, err = command("run shop")
    assert (code, "error: forecast.detect failed: ZeroDivisionError" in err) == (1, True)
    # That family has no say in an ad verdict.
    assert stored()[["alert", "missing_families"]].to_numpy().tolist() == [[True, None]]
    for findings, failure in (slack.texts, smtp.texts):
        assert "Brand: 0 conversions from 412 clicks" in findings
        assert "forecast.detect" in failure


def test_a_slack_error_is_reported_and_skips_neither_email_nor_pruning(
    command, channels, slack, smtp
):
    objects = open_objects(Settings.from_environment().objects_url)
    objects.put("models/shop/lof/unrecorded", b"left by a task that was killed")
    slack.token = "revoked"
    code, _, err = command("run shop")
    assert (code, "error: notify_slack failed" in err, slack.messages) == (1, True, [])
    findings, failure = smtp.texts
    assert "Brand: 0 conversions from 412 clicks" in findings
    assert all(words in failure for words in ("notify_slack", "invalid_auth"))
    assert objects.get("models/shop/lof/unrecorded") is None


def test_a_backfill_stores_verdicts_and_sends_nothing(command, yesterday):
    assert command(f"run shop --from {yesterday - pd.Timedelta(days=1)}").code == 0
    assert (list(stored()["alert"]), messages()) == ([False, True], [])


@pytest.mark.parametrize("age", [0, 200])
def test_announce_sends_a_backfills_last_days_once_however_old(command, yesterday, tmp_path, age):
    last = yesterday - pd.Timedelta(days=age)
    rewrite(tmp_path, last, {"Brand": h.altered(h.campaign(clicks=1000), conversions=[0, 30])})
    backfill = f"run shop --from {last - pd.Timedelta(days=1)} --to {last}"
    assert ("--announce" in command(backfill).out, messages()) == (True, [])
    assert command(f"{backfill} --announce").code == 0
    sent = messages()
    assert any("Brand: 0 conversions" in path.read_text() for path in sent)
    assert "already_delivered" in command(f"{backfill} --announce").out
    assert messages() == sent


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("run shops", "did you mean 'shop'"),
        ("run shop --from yesterday", "--from"),
        ("run shop --to 2999-01-01", "has not ended"),
        ("run shop --from 2020-03-09 --to 2020-03-01", "swap them"),
        ("run shop --from 0001-01-01", "at most"),
        ("run shop --to 2020-03-01", "shop: the source has no rows"),
    ],
)
def test_bad_arguments_are_explained(command, yesterday, line, words):
    code, _, err = command(line)
    assert code != 0
    assert words in err
    assert stored().empty


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("{file: absent.csv}", "absent.csv"),
        ("{file: ads.csv, columns: {cost: spend}}", "spend"),
        ("{table: ads}", "ads"),
        ("{table: ads, connection: nowhere}", "nowhere"),
    ],
)
def test_a_bad_source_names_the_monitor(command, yesterday, tmp_path, source, words):
    (tmp_path / "shop.yaml").write_text(f"kind: ads\nsource: {source}\n")
    code, _, err = command("run shop")
    message = err[err.index("error: wait_for_data failed: shop: ") :]
    assert (code, words in message, "Traceback" in err) == (1, True, False)
    assert stored().empty


def rewrite(tmp_path, last, campaigns):
    rows = h.ad_rows(campaigns)
    rows["time"] += pd.Timedelta(last - LAST)
    write_rows(rows, "ads", tmp_path / "ads.csv")


def test_late_data_is_reported_and_makes_no_false_drop(command, yesterday, tmp_path):
    campaigns = {name: h.campaign(seed) for seed, name in enumerate("abcd")}
    unloaded = {name: h.altered(campaigns[name], clicks=float("nan")) for name in "ab"}
    rewrite(tmp_path, yesterday, campaigns | unloaded)
    assert command("run shop").code == 0
    assert list(stored()["status"]) == ["no_data", "no_data", "ok", "ok"]
    assert any("2 of the usual 4 series have no rows" in path.read_text() for path in messages())


def test_a_restated_day_is_judged_again_by_the_daily_run(command, yesterday, tmp_path):
    restated = yesterday - pd.Timedelta(days=3)

    def conversions_were(count):
        days = h.altered(h.campaign(clicks=1000), conversions=[count, 30, 30, 30])
        rewrite(tmp_path, yesterday, {"Brand": days})

    conversions_were(2)
    command(f"run shop --to {restated}")
    assert list(stored()["alert"]) == [True]
    conversions_were(30)
    assert command("run shop").code == 0
    assert list(stored()["alert"]) == [False] * 4
    assert "withdrawn" in command("incidents list shop --all").out


@pytest.mark.parametrize("verbose", [False, True])
def test_a_command_logs_only_when_asked_to(command, tmp_path, caplog, verbose):
    (tmp_path / "shop.yaml").write_text("kind: metrics\nsource: {table: rows}\n")
    caplog.set_level("INFO")
    assert command(f"{'--verbose' * verbose} incidents list shop").code == 0
    assert ("Running upgrade" in caplog.text) == verbose
