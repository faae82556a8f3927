from datetime import timedelta

import pytest
from sqlalchemy import create_engine, inspect

from mihari.days import DayRange
from mihari.errors import MihariError
from mihari.store.destination import DestinationTable
from tests.support.verdicts import DAY, alert, frame, verdict

TODAY = DayRange(DAY, DAY)


@pytest.fixture
def engine(tmp_path):
    return create_engine(f"sqlite:///{tmp_path / 'warehouse.db'}")


def sql(engine, statement):
    with engine.begin() as connection:
        result = connection.exec_driver_sql(statement)
        return result.all() if result.returns_rows else None


def test_monitors_share_a_table_and_replace_only_their_own_days(engine):
    before = DAY - timedelta(1)
    ads, mats = (DestinationTable(engine, "main.My verdicts", name) for name in ("ads", "mats"))
    ads.replace(DayRange(before, DAY), frame(verdict("a", before), verdict("gone")))
    mats.replace(TODAY, frame(verdict("m")))
    ads.replace(TODAY, frame(alert("a")))
    assert sql(engine, 'select monitor, series, day, alert from "My verdicts" order by 1, 3') == [
        ("ads", "a", "2026-03-08", 0),
        ("ads", "a", "2026-03-09", 1),
        ("mats", "m", "2026-03-09", 0),
    ]


def test_a_table_of_another_shape_is_left_as_it_is(engine):
    sql(engine, "create table sales as select 'ads' as monitor, '2026-03-09' as day, 5 as yen")
    table = DestinationTable(engine, "sales", "ads")
    for attempt in (table.check, lambda: table.replace(TODAY, frame(verdict("a")))):
        with pytest.raises(MihariError, match=r"'ads'.*'sales'.*lacks alert.*also has yen"):
            attempt()
    assert sql(engine, "select * from sales") == [("ads", "2026-03-09", 5)]


def test_checking_creates_nothing(engine):
    DestinationTable(engine, "verdicts", "ads").check()
    assert inspect(engine).get_table_names() == []


def test_a_refused_insert_keeps_the_old_rows(engine):
    table = DestinationTable(engine, "verdicts", "ads")
    table.replace(TODAY, frame(verdict("old")))
    sql(engine, "create unique index one_a_day on verdicts (day)")
    with pytest.raises(MihariError, match="UNIQUE"):
        table.replace(TODAY, frame(verdict("a"), verdict("b")))
    assert sql(engine, "select series from verdicts") == [("old",)]
