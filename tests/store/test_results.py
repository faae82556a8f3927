import multiprocessing
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import timedelta
from itertools import product
from threading import Barrier

import numpy as np
import pandas as pd
import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import inspect

from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.detectors.registry import DETECTORS
from mihari.errors import MihariError
from mihari.store import schema
from mihari.store.migrate import VERSION_TABLE
from mihari.store.results import open_results
from tests.support.servers import sql
from tests.support.verdicts import DAY, alert, frame, scores_of, verdict

TODAY = DayRange(DAY, DAY)


def store(results, verdicts, monitor="ads", days=TODAY):
    results.replace(monitor, days, verdicts)
    results.replace_scores(monitor, days, [scores_of(verdicts)])


def test_migrations_build_the_tables_as_defined(results):
    with results.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, schema.metadata) == []
        # Alembic compares neither of these.
        for name, table in schema.metadata.tables.items():
            key = inspect(connection).get_pk_constraint(name)["constrained_columns"]
            assert key == table.primary_key.columns.keys()
        assert all(name.startswith("mihari_") for name in inspect(connection).get_table_names())


def test_rows_come_back_as_they_went_in(results):
    names = sorted(["Café", "cafe", "Cafe", "cafe ", "007", "'; --", "%s ? :x", "広告🍞", "a\nb"])
    names = sorted([*names, "", '"a",b', "\\N", "a\r\n\\.\nb"])
    written = frame(alert(names[0], score=0.1 + 0.2), *(verdict(name) for name in names[1:]))
    store(results, written[::-1])
    read = results.verdicts("ads")
    assert read.pop("incident").tolist() == [1] + [None] * (len(names) - 1)
    assert read.to_csv() == written.drop(columns="incident").to_csv()
    assert (read["day"][0], read["summary"][1], read["score"][0]) == (DAY, None, 0.1 + 0.2)
    scores = written[["series", "time", "day"]].assign(family="ewm", detector="hotelling")
    assert results.scores("ads").to_csv() == scores.assign(score=1.5, flag=read["alert"]).to_csv()
    assert results.verdicts("ADS").dtypes.equals(results.verdicts("ads").dtypes)
    assert results.verdicts("ADS").empty


def test_scores_keep_their_detectors_when_others_come_and_go(results):
    keys = frame(verdict("a"), verdict("b"))[["series", "time", "day"]]
    for detectors in (
        {"x old": [1, 2], "x kept": [3, 4]},
        {"y new": [np.inf, 5], "x kept": [6, None]},
    ):
        columns = {f"{name} score": np.array(own, float) for name, own in detectors.items()}
        flags = {f"{name} flag": [True, False] for name in detectors}
        results.replace_scores("ads", TODAY, [keys.assign(**columns, **flags)])
    found = results.scores("ads").drop(columns=["time", "day"]).fillna(-1)
    assert found.to_numpy().tolist() == [
        ["a", "x", "kept", 6.0, True],
        ["a", "y", "new", -1, True],
        ["b", "y", "new", 5.0, False],
    ]


def test_every_detector_has_a_slot():
    assert len(DETECTORS) <= schema.SCORE_SLOTS


def test_only_rows_that_differ_are_written(tmp_path):
    results = open_results(Settings.at(tmp_path))
    store(results, frame(*map(verdict, ("same", "changed", "gone"))))
    with results.database.writing("test") as connection:
        connection.exec_driver_sql("create table written (how, series)")
        for table, how in product(("verdicts", "packed_scores"), ("insert", "update", "delete")):
            row = "new" if how == "insert" else "old"
            connection.exec_driver_sql(
                f"create trigger {how}_{table} after {how} on mihari_{table} "
                f"begin insert into written values ('{how} {table}', {row}.series); end"
            )
    store(results, frame(verdict("same"), verdict("changed", score=None), verdict("new")))
    assert sorted(sql(f"sqlite:///{tmp_path}/results.db", "select * from written")) == [
        ("delete packed_scores", "gone"),
        ("delete verdicts", "gone"),
        ("insert packed_scores", "new"),
        ("insert verdicts", "new"),
        ("update verdicts", "changed"),
    ]


def test_an_open_ended_band_is_stored_as_null(results):
    store(results, frame(alert("a", high=np.inf)))
    assert results.verdicts("ads")["high"].isna().all()


def test_any_order_of_replacements_leaves_the_latest_of_each_day(results):
    random = np.random.default_rng(0)
    expected = {}
    for lock in range(25):
        monitor = str(random.choice(["a", "b"]))
        first = DAY + timedelta(int(random.integers(8)))
        days = DayRange(first, first + timedelta(int(random.integers(3))))
        rows = [verdict(s, day, score=lock) for s in "xyz" for day in days if random.random() < 0.6]
        store(results, frame(*rows), monitor, days)
        expected = {k: v for k, v in expected.items() if k[0] != monitor or k[2] not in days}
        expected |= {(monitor, row["series"], row["day"]): lock for row in rows}
    read = pd.concat(results.verdicts(name).assign(monitor=name) for name in "ab")
    assert read.set_index(["monitor", "series", "day"])["score"].to_dict() == expected
    assert len(results.scores("a")) + len(results.scores("b")) == len(expected)


def test_a_failure_halfway_changes_nothing_and_readers_never_see_the_gap(results, settings):
    store(results, frame(verdict("old")))

    def failing(*frames):
        yield from frames
        assert list(open_results(settings).verdicts("ads")["series"]) == ["old"]
        assert list(open_results(settings).scores("ads")["series"]) == ["old"]
        raise TimeoutError

    with pytest.raises(TimeoutError):
        results.replace("ads", TODAY, frame(verdict("new")), failing())
    with pytest.raises(TimeoutError):
        results.replace_scores("ads", TODAY, failing(scores_of(frame(verdict("new")))))
    assert [*results.verdicts("ads")["series"], *results.scores("ads")["series"]] == ["old", "old"]


def test_rows_that_do_not_fit_are_refused(results):
    with pytest.raises(ValueError, match="outside"):
        store(results, frame(verdict("a", DAY + timedelta(1))))
    with pytest.raises(MihariError, match=r"'ads'.*at most 512"):
        store(results, frame(verdict("x" * 513)))
    store(results, frame(verdict("🍞" * 512)))


def test_tasks_that_start_together_all_succeed(settings):
    together = Barrier(8)

    def task(n):
        together.wait()
        store(open_results(settings), frame(verdict(f"s{n}")), monitor=f"m{n % 2}")

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(task, range(8)))
    assert [len(open_results(settings).verdicts(name)) for name in ("m0", "m1")] == [1, 1]


def test_processes_that_start_together_migrate_once(settings):
    spawn = multiprocessing.get_context("spawn")
    code = "together.wait(60); open_results(settings)"
    names = {"together": spawn.Barrier(3), "open_results": open_results, "settings": settings}
    tasks = [spawn.Process(target=exec, args=(code, names)) for _ in range(3)]
    for task in tasks:
        task.start()
    for task in tasks:
        task.join()
    assert [task.exitcode for task in tasks] == [0, 0, 0]


def test_sqlite_lets_readers_pass_a_writer(tmp_path):
    open_results(Settings.at(tmp_path))
    database = sqlite3.connect(tmp_path / "results.db")
    assert database.execute("pragma journal_mode").fetchall() == [("wal",)]


def test_tables_of_a_newer_release_are_left_alone(results, settings):
    with results.database.writing("test") as connection:
        connection.exec_driver_sql(f"update {VERSION_TABLE} set version_num = '999'")
    with pytest.raises(MihariError, match="Upgrade Mihari"):
        open_results(settings)


@pytest.mark.parametrize(
    "url",
    [
        "hunter2",
        "sqlite://",
        "duckdb:///x.db",
        "postgresql+nodriver://me:hunter2@127.0.0.1/db?password=hunter2",
        "postgresql+nodriver://me:x@hunter2@127.0.0.1/db",
    ],
)
def test_a_bad_url_is_explained_without_its_password(tmp_path, url):
    with pytest.raises(MihariError, match=r"MIHARI_RESULTS_URL|driver") as raised:
        open_results(replace(Settings.at(tmp_path), results_url=url))
    assert "hunter2" not in str(raised.value)
