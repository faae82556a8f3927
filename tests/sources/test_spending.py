"""What runs ask of a table, which a warehouse would bill them for."""

from dataclasses import replace
from datetime import date, timedelta

import pandas as pd
import pytest

from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.sources.query_text import as_subquery
from mihari.steps.extract import extract
from mihari.steps.run import Run
from mihari.steps.wait import State, check_completeness
from tests.support.servers import sql
from tests.support.sources import watch
from tests.support.warehouses import dates_in, recorded

DAY = date(2026, 3, 9)


@pytest.fixture
def url(tmp_path):
    """Three years of one campaign up to the day before, which was renamed in its first month."""
    url = f"duckdb:///{tmp_path / 'warehouse.duckdb'}"
    sql(
        url,
        "create table ads as select day::date as date, 7 as campaign_id, 50 as clicks, 9 as cost, "
        "if(day < '2023-02-01', 'First', 'Second') as campaign "
        "from range(date '2023-01-01', date '2026-03-09', interval 1 day) as days(day)",
    )
    return url


def daily(url, home, day=DAY):
    monitor = watch(url=url, table="ads")
    return Run(monitor, DayRange(day, day), str(day), Settings.at(home), None, daily=True)


def scans(sent):
    reads = (one for one in sent if "FROM ads" in one[0] and "count(" not in one[0])
    return [dates_in(values) for text, values in reads if "false" not in text]


def names(run):
    return set(pd.concat(run.source.chunks(DayRange(DAY - timedelta(3), DAY)))["series"])


def test_only_a_monitors_first_run_looks_at_its_whole_history(url, tmp_path):
    with recorded() as sent:
        extract(daily(url, tmp_path, DAY - timedelta(2)))
    assert sum(days[0].year < 2025 for days in scans(sent)) == 1
    with recorded() as sent:
        extract(daily(url, tmp_path, DAY - timedelta(1)))
    assert scans(sent)
    assert [dates_in(values) for text, values in sent if "count(" in text] == [[date(1990, 1, 1)]]
    # Besides the recent weeks, up to two older blocks are checked for a restatement.
    older = {tuple(days) for days in scans(sent) if days[0] <= DAY - timedelta(45)}
    assert len(older) <= 2
    assert all(days[-1] - days[0] < timedelta(35) for days in older)
    assert names(daily(url, tmp_path)) == {"First"}


def test_a_series_keeps_its_name_when_a_loader_rewrites_its_history(url, tmp_path):
    assert names(daily(url, tmp_path)) == {"First"}
    sql(url, "update ads set campaign = 'Another'")
    sql(url, "insert into ads values ('2026-03-08', 3, 1, 1, 'First')")
    assert names(daily(url, tmp_path)) == {"First", "First (3)"}


def test_a_changed_source_or_column_is_surveyed_again(url, tmp_path):
    run = daily(url, tmp_path)
    names(run)
    sql(url, "alter table ads alter date type varchar using strftime(date, '%Y%m%d')")
    assert names(run) == {"First"}
    later = watch(url=url, query="select * from ads where date > '2024'")
    # The id keeps its series, though the new source has never held its first name.
    assert names(replace(run, monitor=later)) == {"First"}
    [survey] = tmp_path.glob("**/surveys/ads/*")
    assert "Second" in survey.read_text()
    assert "First" not in survey.read_text()


def test_each_later_look_of_a_wait_is_one_statement_about_a_few_days(url, tmp_path):
    assert check_completeness(daily(url, tmp_path)).state is State.empty
    sql(url, "insert into ads values ('2026-03-09', 7, 50, 9, 'Second')")
    for state in State.settling, State.complete:
        with recorded() as sent:
            assert check_completeness(daily(url, tmp_path)).state is state
        assert [dates_in(values) for text, values in sent if "FROM ads" in text] == [
            [date(2026, 3, 7), date(2026, 3, 12)]
        ]


def test_a_day_and_a_time_apart_are_bounded_by_the_day(url, tmp_path):
    sql(url, "create table mats as select date, time '09:30' as time, 5 as weight_g from ads")
    run = replace(daily(url, tmp_path), monitor=watch("mats", url=url, table="mats"))
    day = DAY - timedelta(1)
    with recorded() as sent:
        (rows,) = run.source.chunks(DayRange(day, day))
    assert rows["time"].tolist() == [pd.Timestamp("2026-03-08 09:30Z")]
    assert dates_in(sent[-1][1]) == [date(2026, 3, 7), date(2026, 3, 10)]


@pytest.mark.parametrize(
    ("dialect", "text"),
    [
        ("snowflake", 'v:start::date, v[0]:end, parse_json(x):a.b, "V":day, $1:c, $$ :x $$'),
        ("databricks", "raw:store.book[0]::string, raw:['a:b'], `my col`:day"),
        ("bigquery", r"'it\'s :late', json_value(v, '$.a:b')"),
        ("postgresql", r"'C:\', ':x', tags[1:n]"),
    ],
)
def test_colons_that_are_no_parameters_reach_the_warehouse_as_written(dialect, text):
    query = as_subquery(f"select {text} where d >= :start", "", ("start",), dialect).compile()
    assert (str(query), list(query.params)) == (f"select {text} where d >= :start", ["start"])
