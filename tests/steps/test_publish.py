import shutil
import sqlite3
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pandas as pd
import pytest

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.config.source import Destination
from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.orchestration.connections import AirflowConnections
from mihari.steps.run import Run
from mihari.store.results import open_results
from tests.support.runs import run_tasks
from tests.support.servers import sql

LAST = date(2026, 3, 9)


@pytest.fixture
def run(tmp_path):
    """A run that has decided two days of one series, the second far too high."""
    values = np.append(np.random.default_rng(0).normal(100, 5, 39), 900)
    rows = {"timestamp": pd.date_range(end=LAST, periods=40), "series": "a", "value": values}
    pd.DataFrame(rows).to_csv(tmp_path / "rows.csv", index=False)
    source = {"file": tmp_path / "rows.csv"}
    destination = {"table": "verdicts"}
    monitor = Monitor(name="m", kind="metrics", source=source, destination=destination)
    days = DayRange(LAST - timedelta(1), LAST)
    run = Run(monitor, days, "run", Settings.at(tmp_path), AirflowConnections())
    run_tasks(run, "extract", "baseline", "statistical.detect", "decide", "gather")
    return run


def test_publishing_twice_leaves_one_row_per_key_in_both_places(run):
    run_tasks(run, "publish", "publish_scores", "export")
    results = open_results(run.settings)
    scores = results.scores("m")
    run_tasks(run, "publish", "publish_scores", "export")
    assert list(results.verdicts("m")["alert"]) == [False, True]
    assert set(scores["family"]) == {"statistical"}
    assert results.scores("m").equals(scores)
    warehouse = sqlite3.connect(run.settings.home / "warehouse.db")
    assert warehouse.execute("select time, alert from verdicts order by time").fetchall() == [
        ("2026-03-08", 0),
        ("2026-03-09", 1),
    ]


def test_an_unfit_destination_is_left_as_it_is_and_the_verdicts_are_kept(run):
    sqlite3.connect(run.settings.home / "warehouse.db").execute("create table sales (yen)")
    monitor = run.monitor.model_copy(update={"destination": Destination(table="sales")})
    with pytest.raises(MihariError, match="not a table of verdicts"):
        run_tasks(replace(run, monitor=monitor), "publish", "export")
    assert len(open_results(run.settings).verdicts("m")) == 2


def test_a_new_destination_gets_the_days_that_were_published_before(run, tmp_path):
    run_tasks(run, "publish", "export")
    monitor = run.monitor.model_copy(update={"destination": Destination(folder=tmp_path / "copy")})
    run_tasks(replace(run, monitor=monitor), "export")
    assert len(pd.read_parquet(tmp_path / "copy")) == 2


@pytest.mark.parametrize(
    ("change", "days"),
    [
        pytest.param("drop table verdicts", 2, id="dropped"),
        pytest.param("delete from verdicts", 2, id="pointed at an empty one"),
        pytest.param("delete from verdicts where day < '2026-03-09'", 1, id="old days expired"),
    ],
)
def test_a_destination_that_lost_its_latest_day_is_filled_again(run, change, days):
    run_tasks(run, "publish", "export")
    url = f"sqlite:///{run.settings.home / 'warehouse.db'}"
    sql(url, change)
    run_tasks(run, "export")
    assert sql(url, "select count(*) from verdicts") == [(days,)]


def test_a_destination_folder_that_was_deleted_is_filled_again(run, tmp_path):
    monitor = run.monitor.model_copy(update={"destination": Destination(folder=tmp_path / "copy")})
    run = replace(run, monitor=monitor)
    run_tasks(run, "publish", "export")
    shutil.rmtree(tmp_path / "copy")
    run_tasks(run, "export")
    assert len(pd.read_parquet(tmp_path / "copy")) == 2
