import sqlite3
import traceback
from datetime import date, datetime
from decimal import Decimal
from types import SimpleNamespace
from uuid import UUID

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sqlalchemy as sa

from mihari.errors import MihariError, UnavailableError
from mihari.sources import sql
from mihari.sources.databases import _expand
from tests.support.sources import extracted, listed, march, read, refusal, watch


def database(folder, columns, rows, table="ads"):
    connection = sqlite3.connect(folder / "warehouse.db")
    with connection:
        connection.execute(f"create table {table} ({columns})")
        connection.executemany(f"insert into {table} values ({','.join('?' * len(rows[0]))})", rows)
    connection.close()
    return f"sqlite:///{folder / 'warehouse.db'}"


@pytest.fixture
def ads(tmp_path):
    rows = [(str(day), "A", 1, day.day) for day in march(1, 30)]
    return database(tmp_path, "DATE, CAMPAIGN, CLICKS, COST", rows)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y-%m-%d 00:00:00", "%m/%d/%Y", "%Y%m%d", int])
def test_dates_of_any_type_and_quoted_names(tmp_path, form):
    days = [int(f"{d:%Y%m%d}") if form is int else d.strftime(form) for d in march(1, 30)]
    url = database(
        tmp_path, '"Day", "group", clicks, cost', [(d, 7, 1, None) for d in days], '"a b"'
    )
    monitor = watch(url=url, table="main.a b", columns={"campaign": "GROUP"})
    assert listed(extracted(monitor, march(9, 10), tmp_path)) == [(9, "7", 0), (10, "7", 0)]


@pytest.mark.parametrize(
    "write", [pd.Timestamp.isoformat, pd.Timestamp.timestamp, lambda t: t.value // 10**6]
)
def test_days_are_the_monitors_local_days(tmp_path, write):
    times = pd.date_range("2026-03-01", periods=400, freq="h", tz="UTC")
    url = database(tmp_path, "mat_id, measured_at, weight_g", [(1, write(t), 5) for t in times])
    monitor = watch("mats", "America/New_York", url=url, table="ads")
    found = extracted(monitor, march(8, 8), tmp_path)["time"]
    assert (len(found), found.min()) == (23, pd.Timestamp("2026-03-08 05:00Z"))


@pytest.mark.parametrize(
    "written",
    [
        ["2026-03-01", "2026-03-09", "2026/03/10", "Mar 11, 2026", "20260312", "2026/03/20"],
        ["20260301", "20260309", "20260310", "2026-3-11", "2026/3/12", "2026/3/1"],
        ["2026/03/01", "2026/03/09", "2026/3/10", "２０２６/０３/１１", "2026-03-12", "20260320"],
        [20260301, 20260309, 46091, "2026-03-11", 1773273600, "2026-03-20"],
    ],
)
def test_rows_are_not_lost_where_dates_are_written_in_several_ways(tmp_path, written):
    rows = [(day, f"name {n}", 7, 1, n) for n, day in enumerate(written)]
    database(tmp_path, "date, campaign, campaign_id, clicks, cost", rows)
    found = listed(extracted(watch(table="ads"), march(9, 12), tmp_path))
    assert found == [(day, "name 0", day - 8) for day in (9, 10, 11, 12)]


def test_cost_in_millionths_is_read_in_currency_units(tmp_path):
    database(tmp_path, "date, campaign, clicks, cost_micros", [("2026-03-09", "A", 1, 12_340_000)])
    assert listed(extracted(watch(table="ads"), march(9, 9), tmp_path)) == [(9, "A", 12.34)]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y%m%d"])
def test_only_the_days_needed_are_fetched_in_chunks(tmp_path, form, monkeypatch):
    rows = [(day.strftime(form), "A", 1, 1) for day in march(1, 30)]
    ads = database(tmp_path, "date, campaign, clicks, cost", rows)
    monkeypatch.setattr(sql, "CHUNK_ROWS", 3)
    monitor = watch(connection="warehouse", table="ads")
    connections = SimpleNamespace(engine={"warehouse": sa.create_engine(ads)}.get)
    with sql.open_sql(monitor.source, monitor.layout, march(9, 11), None, connections) as reader:
        assert [len(chunk.rows) for chunk in reader.sheet.chunks([0], march(9, 11))] == [3, 2]


@pytest.mark.parametrize(
    "query",
    [
        "select * from ads;",
        "select * from ads where date between :start and :end -- not :today",
        "with a as (select * from ads where campaign != ' :x; --') select * from a order by 1",
    ],
)
def test_a_query_is_cut_to_the_days(tmp_path, ads, query):
    (tmp_path / "ads.sql").write_text(query)
    rows = extracted(watch(url=ads, query_file=tmp_path / "ads.sql"), march(9, 10), tmp_path)
    assert listed(rows) == [(9, "A", 9), (10, "A", 10)]


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ({"table": "other"}, "no such table: other; put data there with 'mihari load FILE'"),
        ({"query": "select * from ads where date = :day"}, "unknown parameter :day"),
        ({"query": "select date, campaign, clicks from ads"}, "no cost column among"),
        ({"query": "delete from ads returning *"}, "the database said"),
        ({"query": "drop table ads"}, "the database said"),
        ({"query_file": "absent.sql"}, "cannot be read"),
        ({"url": "sqlite:///typo.db", "table": "ads"}, "there is no database at"),
        ({"url": "sqlite:///${NOT_SET}", "table": "ads"}, "environment variable NOT_SET"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(tmp_path, ads, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    said = refusal(extracted, watch(**source), march(1, 2), tmp_path)
    assert said.startswith("watch: ")
    assert message in said
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(
    "url", ["nosuch://u:hunter2@host/db", "u:hunter2@host", "postgresql://u:a@hunter2@127.0.0.1/db"]
)
def test_a_password_reaches_no_message(tmp_path, url):
    with pytest.raises(MihariError) as caught:
        extracted(watch(url=url, table="ads"), march(1, 2), tmp_path)
    assert "hunter2" not in "".join(traceback.format_exception(caught.value))


def test_a_password_from_the_environment_may_hold_any_character(monkeypatch):
    monkeypatch.setenv("SECRET", "p@ss/w:rd%41")
    monkeypatch.setenv("SERVER", "db:5433")
    url = sa.make_url(_expand("postgresql://u:${SECRET}@${SERVER}/ads"))
    assert (url.password, url.host, url.port) == ("p@ss/w:rd%41", "db", 5433)


def test_a_locked_database_is_worth_a_retry(tmp_path, ads):
    writer = sqlite3.connect(tmp_path / "warehouse.db")
    writer.execute("begin exclusive")
    with pytest.raises(UnavailableError):
        extracted(watch(url=f"{ads}?timeout=0", table="ads"), march(1, 2), tmp_path)
    writer.close()


def test_null_keys_are_set_aside_and_long_ids_stay_apart(tmp_path, caplog):
    keys = [2**53, 2**53 + 1, "007", 7.0, None]
    database(tmp_path, "date, campaign, clicks, cost", [("2026-03-09", k, 1, "1.5") for k in keys])
    rows = extracted(watch(table="ads"), march(9, 9), tmp_path)
    assert rows["series"].tolist() == ["9007199254740992", "9007199254740993", "007", "7"]
    assert "the row of '2026-03-09', '', column 'campaign': '' names no series" in caplog.text


@pytest.mark.parametrize("day", [date(2026, 3, 9), datetime(2026, 3, 9)])
def test_decimal_columns(tmp_path, day):
    table = {"DAY": [day], "CAMPAIGN_ID": Decimal(10**20 + 1), "CLICKS": 1, "COST": Decimal("0.30")}
    pd.DataFrame(table).to_parquet(tmp_path / "export")
    assert listed(read(tmp_path / "export")) == [(9, "100000000000000000001", 0.3)]


def test_uuid_keys_and_a_column_of_nulls(tmp_path):
    table = {"date": [date(2026, 3, 9)], "campaign": [UUID(int=1)], "clicks": [1], "cost": [None]}
    pq.write_table(pa.table(table), tmp_path / "export")
    assert listed(read(tmp_path / "export")) == [(9, str(UUID(int=1)), 0)]
    pq.write_table(pa.table(table | {"date": [None]}), tmp_path / "export")
    assert "row 1, column 'date'" in refusal(read, tmp_path / "export")
    pq.write_table(pa.table(table | {"campaign": [None]}), tmp_path / "export")
    assert "names no series" in refusal(read, tmp_path / "export")
