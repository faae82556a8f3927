import re

import pytest

from mihari.core.days import DayRange
from mihari.incidents.intraday_alerts import IntradayResult
from mihari.intraday.wording import Words
from mihari.steps.labels import add_label, feedback_of, label_history
from mihari.store.intraday_alerts import record
from tests.support.page import NOW, PATHS, ago, words
from tests.support.verdicts import alert, verdict


def labels(page):
    found = label_history(page.monitor(), page.settings)
    return found[["series", "first", "last", "label", "author", "retracted_by"]].values.tolist()


def test_a_label_covers_the_incident_is_given_once_and_can_be_undone(page):
    page.publish(alert("Past", ago(4)))
    url = page.incident("Past")
    page.post(f"{url}/label", label="false_alarm")
    answer = page.post(f"{url}/label", label="false_alarm", back=url)

    assert answer.url.path == url
    assert "False alarm · aiko" in words(answer.text)
    assert "is marked as" not in page.read(url)
    page.post(PATHS.monitor("ads", "undo/label/1"), "ben")
    assert labels(page) == [["Past", ago(5), ago(4), "false_alarm", "aiko", "ben"]]
    assert "False alarm ·" not in page.read(url)
    assert "taken back by ben" in page.read(PATHS.monitor("ads", "activity"))


def standing(page):
    return [row[3] for row in labels(page) if row[5] is None]


def test_a_change_of_mind_replaces_the_earlier_label(page):
    url = page.incident("Large")
    first = page.post(f"{url}/label", label="real")
    second = page.post(f"{url}/label", "ben", label="false_alarm", back=url)
    assert "a false alarm, no longer as real" in words(second.text)
    assert "replaced by ben" in page.read(PATHS.monitor("ads", "activity"))
    assert "taken back or replaced already, by ben" in page.undo(first).text
    assert standing(page) == ["false_alarm"]
    page.undo(second)
    assert standing(page) == []


def test_a_wider_label_stays_and_the_notice_says_so(page):
    week = DayRange(ago(6), ago(0))
    add_label(page.monitor(), page.settings, "Large", week, "normal", author="ben", now=NOW)
    answer = page.undo(page.post(f"{page.incident('Large')}/label", label="real"))
    assert "Another, by ben, marks some of its days as normal" in answer.text
    assert standing(page) == ["normal"]


@pytest.mark.parametrize(
    ("action", "form"),
    [("acknowledge", {}), ("close", {}), ("label", {"label": "real"}), ("missed", {"day": ago(1)})],
)
def test_the_second_to_act_is_told_so_and_gets_no_undo(page, action, form):
    base = PATHS.series("ads", "Large") if action == "missed" else page.incident("Large")
    first = page.post(f"{base}/{action}", **form)
    second = page.post(f"{base}/{action}", "ben", **form)
    notice = re.search(r'class="notice.*?</div>', second.text, re.S)[0]
    assert ("already, by aiko" in notice, "Undo" in notice) == (True, False)
    assert "/undo/" not in second.text

    # Nor does an old Undo reach what the second has done since.
    page.undo(first)
    page.post(f"{base}/{action}", "ben", **form)
    page.undo(first)
    assert "already, by ben" in page.post(f"{base}/{action}", **form).text


def test_an_incident_that_joined_another_keeps_its_link_and_acknowledgement(bare):
    bare.publish(alert("a", ago(2)), verdict("a", ago(1)), alert("a", ago(0)))
    later = PATHS.incident("ads", 2)
    bare.post(f"{later}/acknowledge", "ben")
    bare.publish(alert("a", ago(1)))

    assert f"Incident 1 · {ago(2)} to {ago(0)}" in bare.read(later)
    assert "Acknowledged · ben" in bare.read(later)
    assert "None to review" in bare.read(PATHS.home)
    bare.post(PATHS.monitor("ads", "undo/acknowledgement/2"))
    assert "1 to review" in bare.read(PATHS.home)


def test_only_a_quiet_day_can_be_marked_as_missed(page):
    url = PATHS.series("ads", "Past", "missed")
    assert "did alert" in page.post(url, day=str(ago(5))).text
    for day in (ago(50), ago(-1)):
        assert "has no verdict on" in page.post(url, day=str(day)).text
    page.post(url, day=str(ago(2)))
    assert labels(page) == [["Past", ago(2), ago(2), "missed", "aiko", None]]
    page.undo(page.post(url, day=str(ago(2))))
    assert standing(page) == []


def test_a_silence_is_of_that_series_alone_until_it_is_ended(bare):
    bare.publish(alert("a*", ago(0)), alert("ab", ago(0)))
    url = PATHS.series("ads", "a*", "silence")
    for until in (ago(1), ago(-400)):
        assert bare.post(url, until=str(until)).status_code == 400
    answer = bare.post(url, until=str(ago(-3)), reason="Sale")

    [silence] = bare.results.silences("ads").all()
    assert (silence.first, silence.last, silence.author) == (ago(0), ago(-3), "aiko")
    assert "Silenced" in bare.read(bare.incident("a*"))
    assert "Silenced" not in bare.read(bare.incident("ab"))
    bare.undo(answer)
    assert bare.results.silences("ads").all()[0].ended_by == "aiko"


def test_a_shorter_silence_replaces_the_one_under_way_but_no_other(page):
    silences = page.results.silences("ads")
    for series, first, last in (("Large", 3, -9), ("Large", -5, -6), ("Small", 0, -9)):
        silences.add(series, DayRange(ago(first), ago(last)), "Sale", "ben", NOW, exact=True)
    answer = page.post(PATHS.series("ads", "Large", "silence"), until=str(ago(-2)))
    assert f"until {ago(-2)}, no longer until {ago(-9)}. Another silence covers it" in answer.text
    assert [(one.series, one.first, one.last) for one in silences.all() if not one.ended_at] == [
        ("Large", ago(-5), ago(-6)),
        ("Small", ago(0), ago(-9)),
        ("Large", ago(3), ago(-2)),
    ]


@pytest.mark.parametrize(("direction", "changed"), [("less", [3]), ("more", [1])])
def test_the_preview_lists_only_what_a_step_really_changes(bare, direction, changed):
    """The threshold goes from 2.33 to 2.58 or 2.05."""
    bare.monitor(rules=[{"signal": "cpa", "above": 5}])
    usual = {"threshold": 2.33}
    bare.publish(
        verdict("a", ago(0), score=2.0, **usual),
        verdict("a", ago(1), score=2.2, **usual),
        alert("a", ago(2), score=2.7, **usual),
        alert("a", ago(3), score=2.4, **usual),
        alert("a", ago(4), score=2.4, reason="cpa_above", **usual),
        alert("a", ago(5), score=2.2, reason="cpa_above", **usual),
        verdict("a", ago(6), score=None, status="no_data"),
    )
    table = bare.get(PATHS.series("ads", "a", f"alert/{direction}")).text.split('id="changed"')[1]
    assert [n for n in range(7) if str(ago(n)) in table] == changed
    assert feedback_of(bare.monitor(), bare.settings).empty

    bare.post(PATHS.series("ads", "a", f"alert/{direction}"), steps="0")
    back = PATHS.series("ads", "a", f"alert/{'more' if direction == 'less' else 'less'}")
    assert "No past alert would have been" in bare.read(back)


def test_sensitivity_moves_one_step_for_each_preview_up_to_the_limit(page):
    def steps():
        return feedback_of(page.monitor(), page.settings)["steps"].tolist()

    url = PATHS.series("ads", "Small", "alert/less")
    assert "above a score of 2.58" in page.post(url, steps="0").text
    assert "has changed since" in page.post(url, steps="0").text
    assert steps() == [-1]
    page.post(url, steps="-1")
    last = page.post(url, steps="-2")
    assert "cannot alert any less" in page.post(url, steps="-3").text
    assert "which is the limit" in page.read(url)
    page.undo(last)
    assert steps() == [-2]


@pytest.mark.parametrize("judged", [["flour"], ["sugar"], []])
def test_an_incident_of_today_can_be_read_and_labelled(bare, judged):
    monitor = bare.monitor("mats")
    for series in judged:
        bare.publish(verdict(series, ago(0)), monitor="mats")
    found = Words(monitor, "flour", ago(-1)).removal(NOW.timestamp() - 1800, NOW.timestamp(), 900)
    outcome = IntradayResult("flour", ago(-1), [found], [], 0, NOW.timestamp())
    record(bare.results.database, "mats", [outcome], monitor.timezone)
    url = bare.incident("flour", "mats")
    assert "found within the day" in bare.read(url)
    assert "See its open incident" in bare.read(PATHS.series("mats", "flour"))
    assert "Real · aiko" in words(bare.post(f"{url}/label", label="real", back=url).text)

    bare.publish(verdict("flour", ago(-1)), verdict("flour", ago(-2)), monitor="mats")
    assert f"Detectors on {ago(-1)}" in bare.read(url)
    assert "found within the day" not in bare.read(url)
