"""How often a team hears from a monitor whose series are all healthy, from rows to messages."""

from datetime import UTC, datetime, time, timedelta
from unittest.mock import patch

import pytest

from mihari.alerts.receivers import Receiver
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import Fault
from mihari.steps.notify import notify
from mihari.steps.run import Run
from mihari.store.results import open_results
from tests.support.judging import COMBINED, final_days, judge_with_totals, monitor_of

# One block of days, of which the last has a fault.
DAYS = 27
CAMPAIGNS = 200


def mornings(verdicts, home):
    """Each day's messages."""
    settings = Settings.at(home)
    results = open_results(settings)
    for day, rows in verdicts.groupby("day"):
        run = Run(monitor_of("ads"), DayRange(day, day), str(day), settings, None)
        results.replace("test", run.days, rows)
        now = datetime.combine(day + timedelta(1), time(8), UTC)
        with patch.object(Receiver, "send", autospec=True, side_effect=Receiver.send) as send:
            notify(run, "slack", now)
        yield [call.args[1] for call in send.call_args_list]


@pytest.fixture(scope="module")
def verdicts():
    faults = [Fault("Brand search", "tracking_break", final_days(1))]
    rows = simulate_ads(final_days(200), CAMPAIGNS, faults=faults).rows
    return judge_with_totals(rows, "ads", last=DAYS + 1, **COMBINED).reset_index()


def test_two_hundred_clean_series_seldom_make_a_message(verdicts, tmp_path):
    *clean, [broken] = mornings(verdicts, tmp_path)
    findings = sum(any(message.findings for message in sent) for sent in clean)
    flagged = verdicts.query("alert")["day"].nunique()
    print(f"Of {DAYS} clean days, {findings} brought a finding, {sum(map(bool, clean))} a message")
    # Without false-discovery control, each of these mornings would have one.
    assert flagged > DAYS / 3
    assert findings <= DAYS / 5
    assert broken.findings[0].name == "Brand search"
