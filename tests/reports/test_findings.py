"""Scan's report and the messages' charts, on an account that the real steps have judged."""

import html
import re

import pytest

from mihari.alerts.replay import replay_mornings
from mihari.cli.output import overview
from mihari.config.settings import Settings
from mihari.core.groups import WHOLE
from mihari.reports.message_charts import add_charts, stored_evidence
from mihari.reports.scan import render_scan_report
from mihari.steps.scan import Scan
from mihari.store.results import open_results
from tests.support.accounts import BAD_DAYS, account_losing_conversions
from tests.support.judging import final_days, monitor_of

MONITOR = monitor_of("ads", families=["statistical"])
DAYS = 21


@pytest.fixture(scope="module")
def scan():
    return Scan(MONITOR, [account_losing_conversions()], DAYS)


@pytest.fixture(scope="module")
def verdicts(scan):
    return scan.verdicts()


@pytest.fixture(scope="module")
def home(tmp_path_factory, verdicts):
    settings = Settings.at(tmp_path_factory.mktemp("home"))
    open_results(settings).replace(MONITOR.name, final_days(DAYS), verdicts)
    return settings


@pytest.fixture(scope="module")
def mornings(verdicts, home):
    return replay_mornings(MONITOR, home, verdicts)


def test_the_report_opens_with_the_account_and_the_words_of_its_messages(scan, verdicts, mornings):
    page = html.unescape(render_scan_report("ads.csv", MONITOR, verdicts, mornings, scan.bands))
    account, rest = page.split("<h2>The costliest finding")
    findings, series = rest.split("<h2>All series")
    titles = re.findall("<figcaption><b>(.*?)</b>", account)
    assert titles == ["Cost", "Conversions, for the cost", "Revenue, for the cost"]
    # The charts reach further back than the days that were judged.
    assert f"{final_days(57).first} to" in account

    told = [one for morning in mornings for one in morning.message.findings]
    costliest = max(told, key=lambda one: one.alert.full_stake)
    first = findings.split("<article")[1]
    assert costliest.alert.series == WHOLE
    for words in (costliest.title, costliest.summary, costliest.at_stake, costliest.details[0]):
        assert words in first
    assert "<svg" in first
    assert findings.count("<b>Whole account</b>") == 1
    assert "Whole account" not in series


def test_a_totals_chart_adds_up_to_its_sentence(home, mornings):
    findings = [one for morning in mornings for one in morning.message.findings]
    alerts = [one.alert for one in findings if one.alert.series == WHOLE]
    assert any(alert.since < alert.time for alert in alerts)
    with open_results(home).database.reading() as connection:
        for alert in alerts:
            quantity, _, periods = stored_evidence(alert, connection, MONITOR, alert.day)
            own = periods[periods["shaded"]]
            said = re.match(r"(\d+) conversions .* about ([\d,]+) conversions", alert.summary)
            assert (quantity, own.index[0], own.index[-1]) == (
                "conversions",
                alert.since,
                alert.time,
            )
            assert own["observed"].sum() == int(said[1])
            assert own["level"].sum() == pytest.approx(int(said[2].replace(",", "")), rel=0.05)


@pytest.mark.parametrize(
    ("language", "caption"),
    [
        ("en", "Conversions (black) against what was expected for the"),
        ("ja", "コンバージョン数の実績"),
    ],
)
def test_a_totals_finding_has_a_chart_that_says_what_it_counts(home, mornings, language, caption):
    morning = next(one for one in mornings if one.day == final_days(BAD_DAYS).first)
    monitor = MONITOR.model_copy(update={"language": language})
    with open_results(home).database.reading() as connection:
        chart = add_charts(morning.message, connection, monitor, morning.day).findings[0].chart
    assert chart.caption.startswith(f"Whole account: {caption}")
    assert chart.png.startswith(b"\x89PNG")


def test_the_terminal_counts_series_and_calls_totals_by_name(verdicts):
    text = overview(verdicts)
    assert text.startswith(f"{4 * DAYS} verdicts on 4 series")
    assert "  Whole account: " in text
    assert WHOLE not in text
