"""Holds the verdicts of `mihari scan`, under default settings, to those on record.

To rewrite the record on purpose: `REWRITE_GOLDEN=1 .venv/bin/pytest tests/golden`.
"""

import os
import shutil
from pathlib import Path

import pandas as pd
import pytest
from sqlalchemy import Double

from mihari.config.monitor import Monitor
from mihari.store import schema

INPUTS = Path(__file__).parent / "inputs"
EXPECTED = Path(__file__).parent / "expected"

# The judged periods lie in one 28-day block, so each scan fits its models once.
OPTIONS = {
    "ads": "--kind ads --last 21",
    "mats": "--kind mats --last 21",
    "daily_metrics": "--kind metrics --last 21",
    "hourly_metrics": "--kind metrics --grain hour --last 48",
}

FAMILIES = {
    "statistical": {"z_score", "iqr", "hotelling", "mahalanobis"},
    "forecast": {"regression_band", "autoregression", "change_point", "seasonal_count"},
    "ewm": {"ewm_hotelling"},
    "pretrained": {"sequence"},
}

# Series, period and reason of one alert for each planted fault.
PLANTED = {
    "ads": {
        ("Brand search", "2025-03-25", "tracking_break"),
        ("Generic search", "2025-03-26", "overspend"),
        ("Retargeting", "2025-03-28", "cpc_spike"),
        ("App installs", "2025-03-31", "delivery_drop"),
        ("Lookalike audiences", "2025-04-01", "click_flood"),
        ("Competitor terms", "2025-04-02", "stopped"),
        ("Shopping feed", "2025-04-08", "overspend"),
    },
    "mats": {
        ("Bread flour", "2025-03-26", "excess"),
        ("Milk", "2025-04-02", "offline"),
        ("Coffee beans", "2025-04-03", "under"),
        ("Sugar", "2025-04-09", "removed"),
        ("Butter", "2025-04-10", "no_use"),
    },
    "daily_metrics": {
        ("orders", "2025-03-26", "high"),
        ("sessions", "2025-03-31", "low"),
        ("latency_ms", "2025-04-03", "high"),
    },
    "hourly_metrics": {
        ("orders", "2025-03-24T10:00:00", "high"),
        ("sessions", "2025-03-25T12:00:00", "low"),
    },
}

NUMBERS = [column.name for column in schema.verdicts.columns if isinstance(column.type, Double)]
RELATIVE_TOLERANCE = 1e-4
ABSOLUTE_TOLERANCE = 1e-6
SCORE_TOLERANCE = 1e-3


def read_verdicts(path):
    """Read a file of verdicts, with every column but the numbers as the text that was written."""
    verdicts = pd.read_csv(path, dtype=str, keep_default_na=False, encoding="utf-8-sig")
    for column in verdicts.columns.intersection(NUMBERS):
        verdicts[column] = pd.to_numeric(verdicts[column]).astype(float)
    return verdicts.sort_values(["series", "time"], ignore_index=True)


def read_alerts(case):
    """Read the alerts on record for one case, with the findings that a total's alert covers."""
    verdicts = read_verdicts(EXPECTED / f"{case}.csv")
    return verdicts[verdicts["status"].isin(["alert", "ongoing"])]


@pytest.mark.parametrize("case", OPTIONS)
def test_a_scan_gives_the_verdicts_on_record(case, command, tmp_path):
    shutil.copy(INPUTS / f"{case}.csv.gz", tmp_path)
    outcome = command(f"scan {case}.csv.gz {OPTIONS[case]} --out results")
    assert outcome.code == 0, outcome.err
    found = read_verdicts(tmp_path / "results" / "verdicts.csv")
    record = EXPECTED / f"{case}.csv"
    if os.environ.get("REWRITE_GOLDEN") == "1":
        found.to_csv(record, index=False, float_format="%.8g", lineterminator="\n")

    expected = read_verdicts(record)
    found = found[expected.columns].set_index(["series", "time"])
    expected = expected.set_index(["series", "time"])
    texts = expected.columns.difference(NUMBERS)
    assert found[texts].to_dict("index") == expected[texts].to_dict("index")
    for column in expected.columns.intersection(NUMBERS):
        pd.testing.assert_series_equal(
            found[column],
            expected[column],
            rtol=RELATIVE_TOLERANCE,
            atol=SCORE_TOLERANCE if column == "score" else ABSOLUTE_TOLERANCE,
            obj=column,
        )


@pytest.mark.parametrize("case", OPTIONS)
def test_every_family_with_a_say_flags_an_alert_on_record(case):
    flagged = set(read_alerts(case)["detectors"].str.split(",").explode())
    monitor = Monitor(name=case, kind=case.split("_")[-1], source={"table": "rows"})
    flagging = [family for family, detectors in FAMILIES.items() if detectors & flagged]
    assert flagging == list(monitor.deciding_families)


@pytest.mark.parametrize("case", OPTIONS)
def test_every_planted_fault_is_an_alert_on_record(case):
    alerts = read_alerts(case)[["series", "time", "reason"]]
    assert PLANTED[case] <= set(alerts.itertuples(index=False, name=None))


def test_campaigns_that_broke_together_are_part_of_their_totals_alert_on_record():
    together = read_alerts("ads").query("time == '2025-04-08'")
    assert set(zip(together["status"], together["reason"], strict=True)) == {
        ("ongoing", "overspend")
    }
    assert len(together) >= 6
