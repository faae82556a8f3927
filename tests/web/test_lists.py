import csv
import io
import re

import pytest

from mihari.core.days import DayRange
from mihari.store.results import read_day_counts
from mihari.web.content.overview import Record
from tests.support.page import PATHS, ago, names
from tests.support.verdicts import alert, verdict

AWKWARD = ["<script>alert(1)</script>", "春の/../セール 100%", "=1+1", "'; --", "a\nb", 'x"y_?#']


def listed(page, /, **query):
    return names(page.get(PATHS.monitor("ads", **query)))


def rows_of(answer):
    assert answer.content.startswith(b"\xef\xbb\xbf")
    return list(csv.DictReader(io.StringIO(answer.content.decode("utf-8-sig"))))


def test_the_overview_ranks_by_stake_and_says_how_fresh_it_is(page):
    assert names(page.get(PATHS.home)) == ["Large", "Small"]
    text = page.read(PATHS.home)
    for said in ("2 to review", f"Data up to {ago(0)} 4 of 4 series", "Failed", "about ¥100 lost"):
        assert said in text
    assert "behind" not in text
    assert names(page.get(f"{PATHS.home}?q=PAS")) == ["Past"]


def test_a_critical_incident_comes_before_a_dearer_warning_as_in_a_message(page):
    page.publish(
        alert("Small", ago(0), stake=100.0, severity="critical"),
        alert("Large", ago(0), stake=5000.0, severity="warning"),
    )
    assert listed(page) == ["Small", "Large"]


def test_filters_narrow_the_list_and_reviewed_incidents_go_last(page):
    page.post(f"{page.incident('Large')}/acknowledge")
    page.post(f"{page.incident('Past')}/label", label="false_alarm")

    assert listed(page, state="all") == ["Small", "Large", "Past"]
    assert listed(page, state="resolved") == listed(page, state="all", day=ago(5)) == ["Past"]
    assert listed(page, review="pending") == ["Small"]
    assert listed(page, review="acknowledged") == listed(page, reason="overspend") == ["Large"]
    assert listed(page, state="all", review="false_alarm") == ["Past"]
    assert listed(page, state="all", review="real") == listed(page, q="%") == []
    assert "No incident fits" in page.read(PATHS.monitor("ads", q="nothing"))
    assert names(page.get(PATHS.monitor("ads") + "?q=&day=&reason=&review=")) == ["Small", "Large"]


def test_a_search_finds_every_incident_that_shows_its_words_or_its_day(page):
    page.publish(
        alert("ÉTÉ Распродажа", ago(8), reason="tracking_break", since=str(ago(9))),
        alert("Cents", ago(8), reason="overspend", severity="minor", leads=False),
    )
    searches = {
        "Overspend": ["Large", "Cents"],
        "overspend LARGE": ["Large"],
        "¥100": ["Small"],
        str(ago(5)): ["Past"],
        f"{ago(8):%Y/%m/%d} cents": ["Cents"],
        **{text: ["ÉTÉ Распродажа"] for text in ("tracking", "été", "РАСПРОДАЖА", str(ago(9)))},
        "абвгдежзийклмнопрстуфхцчшщъыьэюя 2026-02-30": [],
    }
    assert {text: listed(page, q=text) for text in searches} == searches
    assert names(page.get(f"{PATHS.home}?q=Overspend")) == ["Large", "Cents"]
    assert len(rows_of(page.get(PATHS.monitor("ads", "incidents.csv", q="Overspend")))) == 2
    assert listed(page, day=ago(5)) == ["Past"]
    assert listed(page, q="Overspend", minor="0") == ["Large"]
    assert listed(page, q="tracking", state="withdrawn") == []


def test_activity_shows_a_series_by_its_name_and_its_id(bare):
    bare.publish(alert("m-07", ago(0), name="Butter"))
    bare.post(f"{bare.incident('m-07')}/label", label="real")
    bare.post(PATHS.series("ads", "m-07", "silence"), until=str(ago(-3)))
    assert bare.read(PATHS.monitor("ads", "activity")).count("Butter (m-07)") == 3


def test_paging_shows_each_once_and_keeps_the_filters(bare):
    bare.publish(*(alert(f"s{n:02}", ago(0), stake=float(n)) for n in range(60)))
    for part in ("", "series"):
        url = PATHS.monitor("ads", part, q="s")
        seen = []
        while url:
            answer = bare.get(url)
            seen += names(answer)
            following = re.search(r'rel="next" href="([^"]+)"', answer.text)
            url = following and following[1].replace("&amp;", "&")
            assert not url or "q=s" in url
        assert sorted(seen) == [f"s{n:02}" for n in range(60)]
    assert listed(bare, page=99) == [f"s{n:02}" for n in reversed(range(10))]


def test_the_calendar_tells_quiet_days_from_those_never_judged(bare):
    bare.publish(alert("a", ago(9)), verdict("a", ago(8)))
    bare.publish(verdict("a", ago(4)), verdict("a", ago(3), status="no_data"))
    with bare.results.database.reading() as connection:
        record = Record(read_day_counts(connection, "ads"), ago(0))

    states = [square.state for week in record.weeks(2) for square in week]
    assert states[3:11] == ["outside", "alerts", "quiet", *["unjudged"] * 3, "quiet", "no_data"]
    assert record.gaps(2) == [DayRange(ago(2), ago(0)), DayRange(ago(7), ago(5))]
    text = bare.read(PATHS.home)
    assert "4 days behind" in text
    assert f"Not yet judged: {ago(2)} to {ago(0)}, {ago(7)} to {ago(5)}" in text


def test_publishing_a_day_again_replaces_its_tally(page):
    page.publish(verdict("Small", ago(0), missing_families="neural"))
    text = page.read(PATHS.home)
    assert "1 of 1 series" in text
    assert "which failed: neural" in text


def test_names_stay_text_in_every_view_and_download(bare):
    bare.publish(*(alert(name, ago(0), summary=name) for name in AWKWARD))
    for name in AWKWARD:
        bare.post(PATHS.series("ads", name, "silence"), until=str(ago(-3)), reason=name)
        shown = bare.post(f"{bare.incident(name)}/label", label="real")
        assert "is marked as real" in shown.text
        views = bare.incident(name), PATHS.series("ads", name), PATHS.monitor("ads", q=name)
        for url in (*views, PATHS.series("ads", name, "alert/less")):
            assert " ".join(name.split()) in bare.read(url)
            assert "<script>alert" not in bare.get(url).text
    for part in ("series", "activity"):
        assert set(names(bare.get(PATHS.monitor("ads", part)))) == set(AWKWARD)

    safe = {f"'{name}" if name == "=1+1" else name for name in AWKWARD}
    days = {"first": ago(1), "last": ago(0)}
    for url in (
        PATHS.monitor("ads", "incidents.csv"),
        PATHS.monitor("ads", "verdicts.csv", **days),
    ):
        rows = rows_of(bare.get(url))
        assert {row["series"] for row in rows} == {row["summary"] for row in rows} == safe
    assert rows_of(bare.get(PATHS.series("ads", "=1+1", "verdicts.csv")))[0]["series"] == "'=1+1"


def test_downloads_follow_the_filters_and_have_one_header(page):
    page.post(f"{page.incident('Past')}/label", label="real")
    [row] = rows_of(page.get(PATHS.monitor("ads", "incidents.csv", state="resolved")))
    assert (row["series"], row["label"], row["labelled_by"]) == ("Past", "real", "aiko")
    rows = rows_of(page.get(PATHS.monitor("ads", "verdicts.csv", first=ago(2), last=ago(0))))
    assert [row["day"] for row in rows] == [str(ago(n)) for n in (2, 1, 0) for _ in range(4)]


def test_empty_views_say_what_to_do(bare):
    advice = {
        "": "Nothing has been judged yet",
        "series": "after the monitor's first run",
        "models": "mihari drill ads",
        "activity": "Nothing yet",
    }
    for part, said in advice.items():
        assert said in bare.read(PATHS.monitor("ads", part))
    assert rows_of(bare.get(PATHS.monitor("ads", "incidents.csv"))) == []


@pytest.mark.parametrize("settings", ["sqlite"], indirect=True)
def test_a_broken_monitor_is_shown_to_its_readers_and_spares_the_others(page):
    (page.folder / "mats.yaml").write_text("kind: mats\nsorce: {table: t}\n")
    assert "mats Does not run" in page.read(PATHS.home)
    assert names(page.get(PATHS.home)) == ["Large", "Small"]
    assert page.get(PATHS.monitor("mats")).status_code == 503
    assert "Does not run" not in page.read(PATHS.home, "vera")
