import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, date, datetime

import openpyxl
import pytest

from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.sources.labels import check_label_table
from mihari.steps import labels as step
from mihari.store.results import open_results
from tests.support.judging import monitor_of
from tests.support.verdicts import DAY, frame, verdict

MONITOR = monitor_of("ads", timezone="Asia/Tokyo")
TODAY = DayRange(DAY, DAY)


def march(day):
    return date(2026, 3, day)


def by_aiko(day):
    """On the morning after `day` in Tokyo, when it is still `day` in UTC."""
    return {"author": "aiko", "now": datetime(2026, 3, day, 23, tzinfo=UTC)}


@pytest.fixture
def settings(settings):
    settings.home.mkdir(exist_ok=True)
    open_results(settings).replace("test", TODAY, frame(verdict("Brand"), verdict("夏セール")))
    return settings


def labels(settings, by=None, monitor=MONITOR):
    return step.labels_of(monitor, settings, None, by)


def test_a_replay_sees_the_labels_of_its_own_day(settings):
    step.add_label(MONITOR, settings, "Brand", DayRange(march(8), DAY), "real", **by_aiko(10))
    second = step.add_label(MONITOR, settings, "Brand", TODAY, "false_alarm", **by_aiko(12))
    step.retract_label(MONITOR, settings, second, **by_aiko(14))
    step.retract_label(MONITOR, settings, second, **by_aiko(20))
    seen = [labels(settings, march(day))["label"].tolist() for day in (9, 10, 13, 14)]
    assert seen == [[], ["real"], ["real", "false_alarm"], ["real"]]
    assert labels(settings).to_numpy().tolist() == [
        ["Brand", march(8), DAY, "real", "aiko", "", march(10)]
    ]
    assert step.label_history(MONITOR, settings)["retracted_by"].tolist() == [None, "aiko"]


def test_a_label_replaces_those_within_its_days_from_then_on(settings):
    step.add_label(MONITOR, settings, "Brand", TODAY, "real", **by_aiko(10))
    step.add_label(MONITOR, settings, "夏セール", TODAY, "missed", **by_aiko(10))
    step.add_label(MONITOR, settings, "Brand", DayRange(march(8), DAY), "normal", **by_aiko(12))
    seen = [labels(settings, march(day))["label"].tolist() for day in (11, 12)]
    assert seen == [["real", "missed"], ["missed", "normal"]]


def test_people_labelling_at_once_get_ids_of_their_own(settings):
    def add(_):
        return step.add_label(MONITOR, settings, "Brand", TODAY, "real", **by_aiko(10))

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(add, range(8))) == list(range(1, 9))


@pytest.mark.parametrize(
    ("series", "days", "label", "said"),
    [
        ("brnd", TODAY, "real", "did you mean 'Brand'"),
        ("Brand", TODAY, "false", "is no label"),
        ("Brand", DayRange(DAY, march(11)), "real", "2026-03-11 has not ended"),
        ("Brand", DayRange(DAY, march(1)), "real", "swap them"),
    ],
)
def test_a_bad_label_is_refused(settings, series, days, label, said):
    with pytest.raises(MihariError, match=said):
        step.add_label(MONITOR, settings, series, days, label, **by_aiko(10))
    assert labels(settings).empty


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Series,First,Last,Label\r\n夏セール,2026/3/8,2026/3/9,False alarm\r\n,,,\r\n", "cp932"),
        ("series;first;last;label\r\n夏セール;08.03.2026;09.03.2026;false_alarm\r\n", "utf-8-sig"),
        ("label\tseries\tfirst\tlast\r\nfalse-alarm\t夏セール\t8 Mar 2026\t46090\r\n", "utf-16"),
        ("", "xlsx"),
    ],
)
def test_files_as_excel_saves_them_are_imported_once(settings, tmp_path, text, encoding):
    path = tmp_path / "labels"
    if encoding == "xlsx":
        book = openpyxl.Workbook()
        book.active.append(["series", "first", "last", "label"])
        book.active.append(["夏セール", datetime(2026, 3, 8), DAY, "false_alarm"])
        book.save(path)
    else:
        path.write_bytes(text.encode(encoding))
    assert step.import_labels(MONITOR, settings, path, **by_aiko(20)) == (1, 0)
    assert step.import_labels(MONITOR, settings, path, **by_aiko(21) | {"author": "ben"}) == (0, 1)
    (row,) = labels(settings).to_numpy().tolist()
    assert row == ["夏セール", march(8), DAY, "false_alarm", "aiko", "", march(10)]


def test_bad_rows_are_named_and_none_is_imported(settings, tmp_path):
    rows = ["Brand,2026-03-01,real", "Brnad,2026-03-01,real", "Brand,soon,real", "Brand,2026-03-01"]
    (path := tmp_path / "labels.csv").write_text("\n".join(["series,first,label", *rows, ""]))
    with pytest.raises(MihariError, match=r"line 3: .*'Brand'\?\n.*line 4: .*'soon'.*\n.*line 5"):
        step.import_labels(MONITOR, settings, path, **by_aiko(20))
    assert labels(settings).empty


def test_a_day_that_reads_two_ways_needs_its_order(settings, tmp_path):
    (path := tmp_path / "labels.csv").write_text("series,first,label\nBrand,3/2/2026,real\n")
    with pytest.raises(MihariError, match="could be 2026-02-03 or 2026-03-02; give --date-order"):
        step.import_labels(MONITOR, settings, path, **by_aiko(20))
    step.import_labels(MONITOR, settings, path, order="mdy", **by_aiko(20))
    assert labels(settings)["last"].tolist() == [march(2)]


def test_a_warehouse_table_joins_the_stored_labels(settings, caplog):
    with closing(sqlite3.connect(settings.home / "warehouse.db")) as database, database:
        database.execute("create table known (series, first, label, effective)")
        rows = [("missed", "2026-03-15"), ("real", None), ("typo", None)]
        database.executemany("insert into known values (42, '2026-03-09', ?, ?)", rows)
    monitor = monitor_of("ads", labels={"table": "known"})
    step.add_label(MONITOR, settings, "Brand", TODAY, "normal", **by_aiko(12))
    found = labels(settings, monitor=monitor)
    assert found[["series", "label", "effective"]].to_numpy().tolist() == [
        ["42", "real", march(10)],
        ["Brand", "normal", march(12)],
        ["42", "missed", march(15)],
    ]
    assert "row 3: 'typo' is no label" in caplog.text
    assert len(labels(settings, march(14), monitor)) == 2
    with pytest.raises(MihariError, match="row 3"):
        check_label_table(monitor.labels, settings, None)
    with pytest.raises(MihariError, match="table 'absent'"):
        labels(settings, monitor=monitor_of("ads", labels={"table": "absent"}))


def test_feedback_is_bounded_as_it_accumulates_and_can_be_taken_back(settings):
    given = [("less", 10)] * 5 + [("keep", 11), ("more", 12)]
    for choice, day in given:
        last = step.give_feedback(MONITOR, settings, "Brand", choice, **by_aiko(day))
    step.give_feedback(MONITOR, settings, "夏セール", "more", **by_aiko(11))
    step.retract_feedback(MONITOR, settings, last, **by_aiko(14))
    assert step.feedback_of(MONITOR, settings).to_numpy().tolist() == [
        ["Brand", march(10), -3],
        ["Brand", march(11), -3],
        ["Brand", march(12), -2],
        ["Brand", march(14), -3],
        ["夏セール", march(11), 1],
    ]
