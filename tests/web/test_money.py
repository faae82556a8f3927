"""Totals, stakes, endings and ongoing moves, on the page and in `mihari incidents`."""

import re

import pandas as pd
import pytest

from mihari.core.days import DayRange
from mihari.core.groups import WHOLE, encode_groups, total_key
from mihari.steps.run import Run
from mihari.store.results import read_day_counts
from mihari.web.content.overview import Record
from tests.support.accounts import account_losing_conversions
from tests.support.judging import final_days
from tests.support.page import NOW, PATHS, ago, names, words
from tests.support.runs import replay
from tests.support.verdicts import alert, verdict
from tests.web.test_charts import chart_of
from tests.web.test_lists import listed, rows_of

ACME = encode_groups({"client": "Acme"})
ONGOING = {"alert": False, "status": "ongoing", "score": 1.0}
# Spend of 1,000 a day, which has tripled.
JUMP = {
    "reason": "overspend",
    "signal": "cost",
    "baseline": 1000.0,
    "recovery": 1500.0,
    "stake": 2000.0,
    "total_stake": 2000.0,
    "severity": "critical",
    "detectors": "z_score,iqr",
}


def publish(page, *rows):
    verdicts = pd.DataFrame(rows)
    page.results.replace("ads", DayRange(verdicts["day"].min(), verdicts["day"].max()), verdicts)


@pytest.fixture
def incidents(bare, command, monkeypatch):
    """Run `mihari incidents` on the page's monitors and results."""
    monkeypatch.setenv("MIHARI_MONITORS", str(bare.folder))
    monkeypatch.setattr("mihari.cli.incidents._results", lambda: bare.results)
    return lambda line: command(f"incidents {line}").out


def test_a_total_is_found_charted_downloaded_and_leads_to_its_series(bare, incidents, tmp_path):
    rows = account_losing_conversions()
    file = tmp_path / "ads.csv"
    rows.rename(columns={"time": "date", "series": "campaign"}).to_csv(file, index=False)
    monitor = bare.monitor(
        families=["statistical"], source={"file": str(file)}, group_by=["client"]
    )
    replay(Run(monitor, final_days(7), "daily", bare.settings, bare.host.connections))
    totals = ["Whole account", "Acme (client)", "Birch (client)"]
    shown = listed(bare)
    assert (shown[0], sorted(shown[:3])) == (totals[0], sorted(totals))
    assert names(bare.get(PATHS.monitor("ads", "series", q="acme", totals=1))) == [totals[1]]

    url = bare.incident(total_key("client", "Acme"))
    members = set(rows.loc[rows["client"] == "Acme", "series"])
    assert set(names(bare.get(url))) == members
    assert set(names(bare.get(PATHS.monitor("ads", "series", q="Acme")))) == {totals[1], *members}
    said = incidents(f"show ads {url.rpartition('/')[2]}")
    assert set(re.findall(r"Behind it: (.*) \(about", said)) == members
    assert totals[1] in incidents("list ads")

    chart = chart_of(bare, bare.incident(WHOLE))
    assert {"roas", "order_value", "conversion_value"} <= chart["signals"].keys()
    drawn = chart["signals"][chart["signal"]]
    daily = rows.groupby("time")["conversions"].sum()
    assert drawn["observed"] == pytest.approx(daily.tail(len(chart["times"])).tolist())
    assert drawn["level"][-1] > 2 * drawn["observed"][-1]
    for at, signal in chart["alerts"] + chart["ongoing"]:
        if signal in drawn["judged"] and drawn["low"][at] is not None:
            assert drawn["observed"][at] < drawn["low"][at]

    assert len(rows_of(bare.get(PATHS.series("ads", WHOLE, "verdicts.csv")))) == 7
    day = rows_of(bare.get(PATHS.monitor("ads", "totals.csv", first=ago(0), last=ago(0))))
    assert {row["name"] for row in day} == set(totals)


def test_a_total_is_labelled_and_silenced_under_its_name(bare):
    publish(bare, verdict("a", ago(0)), alert(WHOLE, ago(0), name="Whole account", **JUMP))
    bare.post(f"{bare.incident(WHOLE)}/label", label="real")
    bare.post(PATHS.series("ads", WHOLE, "silence"), until=str(ago(-3)))
    assert "Real · aiko Silenced" in bare.read(bare.incident(WHOLE))
    assert "Silenced" not in bare.read(PATHS.series("ads", "a"))
    assert names(bare.get(PATHS.monitor("ads", "activity"))) == ["Whole account"] * 3


def test_a_series_shows_its_id_its_groups_and_their_silences(bare):
    publish(bare, alert("a", ago(0), series_id="4711", groups=ACME), alert("b", ago(0)))
    days = DayRange(ago(0), ago(-3))
    bare.results.silences("ads").add(
        "*", days, "Sale", "ben", NOW, exact=False, group="client=Acme"
    )
    page = bare.get(PATHS.series("ads", "a"))
    assert "Id 4711 client: Acme" in words(page.text)
    assert PATHS.series("ads", total_key("client", "Acme")) in page.text
    assert "for all of group client=Acme" in words(page.text)
    assert bare.read(PATHS.monitor("ads")).count("Silenced") == 1
    assert bare.read(PATHS.monitor("ads", "activity")).count("group client=Acme") == 2
    assert names(bare.get(PATHS.monitor("ads", "series", q="4711"))) == ["a"]


@pytest.mark.parametrize(
    ("after", "ending"),
    [
        ({"cost": 1000.0}, f"Back to normal on {ago(7)}."),
        ({"cost": 3000.0}, "Cost is now about 3,000 a day; it was 1,000."),
        ({"cost": 3000.0, "score": 2.6, "threshold": 2.8}, "Under a raised threshold on"),
    ],
)
def test_an_incident_says_how_it_ended_and_what_it_cost(bare, incidents, after, ending):
    later = (verdict("a", ago(n), season=1.0, **after) for n in range(8))
    publish(bare, alert("a", ago(9), **JUMP), alert("a", ago(8), **JUMP | ONGOING), *later)
    page = bare.read(bare.incident("a"))
    shown = incidents("show ads 1")
    for text in (page, shown, incidents("list ads --all")):
        assert ending in text
        assert "4,000" in text
        assert "critical" in text.lower()
        assert ("to normal" in text) == (after["cost"] == 1000)
    for text in (page, shown):
        assert "Flagged by: z-score, IQR" in text


def test_closing_names_its_author_holds_through_later_alerts_and_can_be_undone(bare, incidents):
    publish(bare, alert("a", ago(1), **JUMP))
    url = bare.incident("a")
    assert bare.post(f"{url}/close", "vera").status_code == 403
    answer = bare.post(f"{url}/close", "ben", back=url)
    assert "is closed already, by ben" in bare.post(f"{url}/close").text
    publish(bare, alert("a", ago(0), **JUMP))
    for text in (bare.read(url), incidents("show ads 1")):
        assert "Closed by ben." in text
        assert "to normal" not in text
    assert listed(bare) == []
    bare.undo(answer)
    assert listed(bare) == ["a"]
    assert "taken back already" in bare.undo(answer).text


def test_minor_incidents_are_counted_and_kept_off_the_board_unless_they_were_sent(bare, incidents):
    minor = {"severity": "minor", "leads": False}
    sent = alert("outage", ago(0), severity="minor")
    publish(bare, alert("dear", ago(0), **JUMP), alert("cents", ago(0), **minor), sent)
    assert listed(bare) == names(bare.get(PATHS.home)) == ["dear", "outage"]
    assert listed(bare, minor=1) == ["dear", "outage", "cents"]
    assert "2 to review" in bare.read(PATHS.home)
    for text in (bare.read(PATHS.home), incidents("list ads")):
        assert "1 minor incident" in text
        assert "cents" not in text
    assert "cents" in incidents("list ads --all")


def test_a_day_with_an_ongoing_move_or_a_totals_alert_is_not_quiet(bare):
    total = alert(WHOLE, ago(1), **JUMP)
    publish(bare, verdict("a", ago(1)), total, alert("a", ago(0), **JUMP | ONGOING))
    with bare.results.database.reading() as connection:
        [week] = Record(read_day_counts(connection, "ads"), ago(0)).weeks(1)
    days = [(square.state, square.found) for square in week[-2:]]
    assert days == [("alerts", "1 total with a finding"), ("ongoing", "1 ongoing")]
    assert "a Ongoing" in bare.read(PATHS.monitor("ads", "series"))
    assert f"Ongoing on {ago(0)} Overspend" in bare.read(PATHS.series("ads", "a"))
    assert chart_of(bare, PATHS.series("ads", "a"))["ongoing"] == [[1, "cost"]]
    assert "did alert" in bare.post(PATHS.series("ads", "a", "missed"), day=str(ago(0))).text


def test_the_preview_does_not_promise_to_change_what_money_raised(bare):
    usual = JUMP | {"threshold": 2.33, "score": 2.4}
    publish(
        bare,
        alert("a", ago(0), **usual),
        alert("a", ago(1), **usual | {"leads": False}),
        alert("a", ago(2), **usual | ONGOING | {"score": 2.2}),
    )
    less = bare.read(PATHS.series("ads", "a", "alert/less"))
    assert "Past alerts removed 1 " in less
    assert str(ago(0)) not in less
    assert "1 costly alert scored under the new threshold, and may stay" in less
    assert "Past alerts added 0 " in bare.read(PATHS.series("ads", "a", "alert/more"))
