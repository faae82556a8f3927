import sqlite3
from contextlib import closing

import pandas as pd
import pytest

from mihari.config.settings import Settings
from mihari.store.drills import latest_drill
from mihari.store.results import open_results
from tests.support.histories import ad_rows, campaign, metric_rows, noisy
from tests.support.judging import LAST, day
from tests.support.runs import write_rows

MONITOR = "kind: ads\nsource: {file: ads.csv}\nfamilies: [ewm]\nlearning: {combiner: false}\n"


@pytest.fixture
def ads(command, tmp_path):
    rows = ad_rows({name: campaign(n) for n, name in enumerate(["=1+1", "Brand", "Shoes"])})
    write_rows(rows, "ads", tmp_path / "ads.csv")
    (tmp_path / "ads.yaml").write_text(MONITOR)


def all_but_drills(home):
    with closing(sqlite3.connect(home / "results.db")) as database:
        lines = [line for line in database.iterdump() if "mihari_drills" not in line]
    return lines, sorted(path for path in (home / "objects").rglob("*") if path.is_file())


def test_a_monitors_drill_is_printed_listed_and_recorded(command, ads, tmp_path):
    command(f"run ads --from {LAST} --to {LAST}")
    before = all_but_drills(tmp_path / "home")
    command(f"drill ads --to {LAST} --faults 10")
    outcome = command(f"drill ads --to {LAST} --faults 60 --out lists")
    assert all_but_drills(tmp_path / "home") == before

    faults = pd.read_csv(tmp_path / "lists" / "planted-faults.csv")
    summary = latest_drill(open_results(Settings.from_environment()), "ads").summary
    assert set(faults["series"]) == {"'=1+1", "Brand", "Shoes"}
    assert (summary.alerts.planted, summary.alerts.caught) == (len(faults), faults["caught"].sum())
    assert {one.fault: one.delivered.caught for one in summary.by_fault} == dict(
        faults.groupby("fault")["delivered"].sum()
    )
    rows = {line.split()[0]: line.split()[1:] for line in outcome.out.splitlines() if line}
    assert rows["Alerts"][0] == rows["verdict"][3] == f"{faults['caught'].mean():.0%}"
    assert rows["ewm_hotelling"][0] == "ewm"


def test_a_file_is_drilled_with_no_store_and_says_what_abstained(command, tmp_path):
    write_rows(metric_rows({"a": noisy(100, count=45)}), "metrics", tmp_path / "a.csv")
    outcome = command("drill a.csv --kind metrics")
    assert outcome.out.startswith(f"a.csv, {day(44)} to {LAST}: ")
    assert "no model for any day: neighbours, boundary, isolation, neural" in outcome.out
    assert f"No combiner was in use for 31 days from {day(30)} on" in outcome.out
    assert not (tmp_path / "home").exists()


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("ads.csv", "say what the file holds"),
        ("ads --grain hour", "remove the file options"),
        (f"ads --from {LAST} --to {day(1)}", "swap them"),
        (f"ads --to {LAST} --out ads.csv", "cannot write there"),
        ("ads.csv --kind ads --from 2026-06-01", f"has rows for {day(83)} to {LAST}"),
        (f"ads --to {day(65)}", "too little history"),
        (f"ads --to {day(-60)}", "no rows for"),
    ],
)
def test_what_cannot_be_drilled_is_refused(command, ads, tmp_path, line, said):
    source = (tmp_path / "ads.csv").read_bytes()
    outcome = command(f"drill {line}")
    assert (outcome.code, outcome.out) == (1, "")
    assert said in outcome.err
    assert (tmp_path / "ads.csv").read_bytes() == source
