"""Reading each warehouse through its Airflow connection."""

import json
from datetime import date, timedelta

import pandas as pd
import pytest

from mihari.config.settings import Settings
from mihari.errors import MihariError, UnavailableError
from mihari.orchestration.connections import AirflowConnections
from mihari.sources.rows import check_source, read_rows
from mihari.store.extract_cache import CachedSource
from tests.support.sources import extracted, listed, march, watch
from tests.support.warehouses import dates_in, recorded

pytestmark = pytest.mark.warehouses

ADS = {"date": "date", "campaign_id": "int", "campaign": "text", "clicks": "int", "cost": "float"}
CONNECTIONS = AirflowConnections()


@pytest.fixture
def read(warehouse, tmp_path):
    def rows(days, kind="ads", zone="UTC", table=None, **source):
        place = {"table": warehouse.name(table)} if table else {}
        monitor = watch(kind, zone, connection="warehouse", **place, **source)
        return extracted(monitor, days, tmp_path, CONNECTIONS)

    return rows


def a_month_of_ads(warehouse):
    rows = [(day, 7, "Old" if day.day < 3 else "広告", 1, day.day) for day in march(1, 30)]
    warehouse.create("ads", ADS, rows)


def test_a_table_is_read_by_its_longest_name_and_days_without_rows_give_none(warehouse, read):
    a_month_of_ads(warehouse)
    assert listed(read(march(9, 10), table="ads")) == [(9, "Old", 9), (10, "Old", 10)]
    assert read(march(31, 31), table="ads").empty


@pytest.mark.parametrize("column", ["instant", "clock"])
def test_times_with_and_without_a_zone_fall_on_the_monitors_days(warehouse, read, column):
    times = pd.date_range("2026-03-05", periods=200, freq="h")
    columns = {"mat_id": "text", "measured_at": column, "weight_g": "float"}
    warehouse.create("mats", columns, [("A", str(time), 5) for time in times])
    # MySQL's driver gives no zone with any time.
    told = column == "clock" or warehouse.fields["conn_type"] == "mysql"
    written_in = {"written_in": "UTC"} if told else {}
    found = read(march(8, 8), "mats", "America/New_York", table="mats", **written_in)["time"]
    assert (len(found), found.min()) == (23, pd.Timestamp("2026-03-08 05:00Z"))


@pytest.mark.only_on("bigquery")
@pytest.mark.parametrize(
    ("column", "bound_as"), [("instant", "TIMESTAMP"), ("clock", "DATE"), ("date", "DATE")]
)
def test_bigquery_gets_parameters_that_compare_with_the_column(warehouse, read, column, bound_as):
    columns = {"timestamp": column, "value": "float"}
    warehouse.create("metrics", columns, [("2026-03-09", 5)])
    for source in {"table": "metrics"}, {"query": f"select * from {warehouse.quoted('metrics')}"}:
        with recorded() as sent:
            assert len(read(march(9, 9), "metrics", **source)) == 1
        assert sent[-1][0].count(f":{bound_as})s") == 2


def test_a_query_may_hold_json_paths_comments_and_percent_signs(warehouse, read):
    rows = [(json.dumps({"day": str(day)}), day.day) for day in march(8, 12)]
    warehouse.create("raw", {"payload": "json", "cost": "float"}, rows)
    query = f"""
        select cast({warehouse.json_path} as date) as date, '5% :off' as campaign, 1 as clicks, cost
        from {warehouse.quoted("raw")} -- not :today
        where cast({warehouse.json_path} as date) between :start and :end;"""
    assert listed(read(march(9, 10), query=query)) == [(9, "5% :off", 9), (10, "5% :off", 10)]


def test_dates_stored_as_text_in_several_ways_are_all_found(warehouse, read):
    written = ["2026-03-01", "20260309", "2026/03/10", "2026-03-11 00:00", "2026-03-20"]
    columns = {"date": "text", "campaign": "text", "clicks": "int", "cost": "float"}
    warehouse.create("ads", columns, [(day, "A", 1, n) for n, day in enumerate(written)])
    assert listed(read(march(9, 11), table="ads")) == [(9, "A", 1), (10, "A", 2), (11, "A", 3)]


@pytest.mark.parametrize("column", ["instant", "clock", "date"])
def test_rows_that_lie_on_no_day_are_counted_by_series(warehouse, tmp_path, column):
    clock = "" if column == "date" else " 12:00:00"
    days = {"A": "2026-03-09", "B": "1970-01-02"}
    rows = [*((name, days[name] + clock, 5) for name in "ABB"), ("C", None, 5)]
    warehouse.create("metrics", {"series": "text", "timestamp": column, "value": "float"}, rows)
    monitor = watch("metrics", connection="warehouse", table=warehouse.name("metrics"))
    source = CachedSource(monitor, Settings.at(tmp_path), CONNECTIONS, None)
    assert len(pd.concat(source.chunks(march(9, 9)))) == 1
    assert source.count_undated(march(9, 9)).unplaced == {"B": 2, "C": 1}


def test_one_series_can_be_asked_for(warehouse, tmp_path):
    columns = {"mat_id": "text", "measured_at": "clock", "weight_g": "float"}
    warehouse.create("mats", columns, [(mat, "2026-03-09 12:00:00", 5) for mat in "AB"])
    monitor = watch("mats", connection="warehouse", table=warehouse.name("mats"))
    (rows,) = read_rows(monitor, march(9, 9), Settings.at(tmp_path), CONNECTIONS, "B")
    assert rows["series"].tolist() == ["B"]


@pytest.mark.parametrize("column", ["date", "text"])
def test_after_the_first_reading_every_statement_is_bounded_by_date(warehouse, tmp_path, column):
    rows = [(day, 7, "Old" if day.day < 3 else "New", 1, 1) for day in march(1, 30)]
    warehouse.create("ads", ADS | {"date": column}, rows)
    monitor = watch(connection="warehouse", table=warehouse.name("ads"))
    source = CachedSource(monitor, Settings.at(tmp_path), CONNECTIONS, None)
    list(source.chunks(march(19, 20)))
    with recorded() as sent:
        assert pd.concat(source.chunks(march(20, 21)))["series"].tolist() == ["Old", "Old"]
    scans = [(sql, dates_in(values)) for sql, values in sent if "campaign_id" in sql.lower()]
    billed = warehouse.fields["conn_type"] not in ("postgres", "mysql")
    if billed or column == "date":
        assert [days for _, days in scans] == [[date(2026, 3, 19), date(2026, 3, 23)]] * 2
        assert not any("NOT" in sql.replace("IS NOT NULL", "") for sql, _ in scans)
    # Any other asks for the header, and for no row.
    assert len(sent) <= len(scans) + 1
    with recorded() as sent:
        list(source.chunks(march(21, 21), glance=True))
    assert len(sent) == 1


def test_check_shows_statements_that_the_warehouse_accepts(warehouse, tmp_path):
    a_month_of_ads(warehouse)
    monitor = watch(connection="warehouse", table=warehouse.name("ads"))
    summary, *lines = check_source(
        monitor, date(2026, 3, 21), Settings.at(tmp_path), CONNECTIONS
    ).splitlines()
    assert "20 rows of 1 series" in summary
    assert [len(warehouse.sql(line.partition(": ")[2])) for line in lines] == [5, 2, 21, 0, 2]


def test_a_missing_table_gives_its_cause_and_is_not_retried(warehouse, read):
    with pytest.raises(MihariError, match=r"(?i)the database said: .*absent") as raised:
        read(march(9, 9), table="absent")
    assert not isinstance(raised.value, UnavailableError)


# BigQuery's emulator answers a bad query with an empty result.
@pytest.mark.only_on("postgresql", "mysql", "snowflake", "clickhouse")
def test_a_refused_query_gives_its_cause_and_is_not_retried(warehouse, read):
    a_month_of_ads(warehouse)
    with pytest.raises(MihariError, match=r"(?i)the database said: .*outlay") as raised:
        read(march(9, 9), query=f"select outlay from {warehouse.quoted('ads')}")
    assert not isinstance(raised.value, UnavailableError)


@pytest.mark.only_on("postgresql", "mysql")
def test_a_wrong_password_is_not_retried_but_a_server_that_is_away_is(warehouse, read, monkeypatch):
    from tests.support.ports import refusing_port

    wrong = warehouse.fields | {"password": "hunter2"}
    monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", json.dumps(wrong))
    with pytest.raises(MihariError, match=r"authentication failed|Access denied") as raised:
        read(march(9, 9), table="ads")
    assert not isinstance(raised.value, UnavailableError)
    assert "hunter2" not in str(raised.value)
    with refusing_port() as port:
        monkeypatch.setenv("AIRFLOW_CONN_WAREHOUSE", json.dumps(wrong | {"port": port}))
        with pytest.raises(UnavailableError, match="refused"):
            read(march(9, 9), table="ads")


def test_fivetrans_google_table_gets_its_campaigns_names(warehouse, read):
    stats = {"_fivetran_id": "text", "customer_id": "int", "base_campaign": "text", "id": "int"}
    stats |= {"date": "date", "clicks": "int", "cost_micros": "int"}
    day = date(2026, 3, 9)
    warehouse.create("campaign_stats", stats, [("k", 9, "c", n, day, 1, 2_500_000) for n in (1, 2)])
    history = [(1, "Renamed", "2026-02-01 00:00:00"), (1, "Lamps", "2026-01-01 00:00:00")]
    columns = {"id": "int", "name": "text", "updated_at": "clock"}
    warehouse.create("campaign_history", columns, history)
    assert listed(read(march(9, 9), table="campaign_stats")) == [(9, "2", 2.5), (9, "Lamps", 2.5)]


def test_airbytes_meta_table_gives_the_purchases_of_its_latest_sync(warehouse, read):
    columns = {"_airbyte_extracted_at": "instant", "date_start": "date", "campaign_name": "text"}
    columns |= {"ad_id": "text", "clicks": "int", "spend": "float", "actions": "json"}
    rows = [
        (f"2026-03-{synced} 03:00:00", "2026-03-09", "Lamps", ad, 1, 5, [action])
        for synced, purchases in ((10, "1"), (11, "2"))
        for action in [{"action_type": "purchase", "value": purchases}]
        for ad in "ab"
    ]
    warehouse.create("ads_insights", columns, rows)
    found = read(march(9, 9), table="ads_insights")
    assert found[["cost", "conversions"]].sum().tolist() == [10, 4]


@pytest.mark.only_on("bigquery")
@pytest.mark.parametrize("prefix", ["", "p_"])
def test_googles_transfer_is_read_by_partition_with_its_latest_names(warehouse, read, prefix):
    stats = {"_DATA_DATE": "date", "segments_date": "date", "campaign_id": "int"}
    stats |= {"metrics_clicks": "int", "metrics_cost_micros": "int"}
    rows = [(day, day, 501, 1, day.day * 10**6) for day in march(1, 20)]
    warehouse.create("ads_CampaignBasicStats_123", stats, rows)
    latest = date(2026, 3, 20)
    names = {"_DATA_DATE": "date", "_LATEST_DATE": "date", "campaign_id": "int"}
    copies = [(latest, latest, 501, "Lamps"), (latest - timedelta(1), latest, 501, "Old")]
    warehouse.create("ads_Campaign_123", names | {"campaign_name": "text"}, copies)
    with recorded() as sent:
        found = read(march(9, 9), table=f"{prefix}ads_CampaignBasicStats_123")
    assert listed(found) == [(9, "Lamps", 9)]
    assert all("`_DATA_DATE` >=" in statement for statement, _ in sent)
