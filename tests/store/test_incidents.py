import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from mihari.core.days import DayRange
from mihari.errors import MihariError
from tests.support.timeline import Timeline, bad, day, drawn, fine, morning_after
from tests.support.verdicts import DAY, frame

NOW = morning_after(0)


@pytest.fixture
def ads(settings):
    return Timeline.at(settings)


def spans(timeline):
    found = timeline.incidents.find(["open", "resolved"])
    return sorted((one.series, one.first, one.last, one.state, one.alerts) for one in found)


def obvious_spans(marks, times):
    """A run of alerts and unjudged periods, read off a drawing with a regular expression."""
    return sorted(
        (name, times[m.start()], times[m.end() - 1], state, m[0].count("A"))
        for name, line in marks.items()
        for m in re.finditer("A([-A]*A)?", line)
        for state in ["resolved" if "." in line[m.end() :] else "open"]
    )


def random_marks(random, periods):
    return {name: "".join(random.choice(list("AA..-"), periods)) for name in "abcdefgh"}


def rows_of(marks, times, per_day, first, last):
    return [
        drawn(name, line[at], at // per_day)[0] | {"time": times[at], "since": None}
        for name, line in marks.items()
        for at in range(first * per_day, (last + 1) * per_day)
    ]


@pytest.mark.parametrize("per_day", [1, 3])
@pytest.mark.parametrize("seed", range(2))
def test_spans_depend_on_the_verdicts_alone_and_ids_last(ads, seed, per_day):
    random = np.random.default_rng(seed)
    days = 12
    hours = [""] if per_day == 1 else [f"T0{hour}:00:00+09:00" for hour in range(per_day)]
    times = [f"{day(n)}{hour}" for n in range(days) for hour in hours]
    stored = dict.fromkeys("abcdefgh", "-" * len(times))
    owners = {}
    for first in [*random.permutation(days), *random.permutation(days)]:
        last = min(days - 1, int(first + random.integers(3)))
        first = int(first)
        marks = random_marks(random, len(times))
        a = first * per_day
        b = (last + 1) * per_day
        ads.publish(*rows_of(marks, times, per_day, first, last))
        stored = {name: line[:a] + marks[name][a:b] + line[b:] for name, line in stored.items()}
        assert spans(ads) == obvious_spans(stored, times)
        every = {
            one.id: one for one in ads.incidents.find(["open", "resolved", "withdrawn", "merged"])
        }
        assert {number: every[number].series for number in owners} == owners
        assert all(every[one.merged_into or one.id].state != "merged" for one in every.values())
        owners = {number: one.series for number, one in every.items()}


def test_ten_backfills_at_once_give_the_spans_of_one_pass(ads):
    marks = random_marks(np.random.default_rng(5), 20)
    times = [str(day(n)) for n in range(20)]
    with ThreadPoolExecutor(10) as pool:
        list(pool.map(lambda n: ads.publish(*rows_of(marks, times, 1, n, n)), range(20)))
    assert spans(ads) == obvious_spans(marks, times)


def test_an_incident_goes_through_its_statuses_under_one_id(ads):
    statuses = []
    for row in (bad("a", 0), bad("a", 1), fine("a", 2, status="stopped"), bad("a", 3, stake=200)):
        ads.publish(row)
        statuses.append(ads.incidents.get(1).status)
    ads.incidents.acknowledge(1, "aiko", NOW)
    statuses.append(ads.incidents.get(1).status)
    for marks in ("AA-A.", "....."):
        ads.publish(*drawn("a", marks))
        statuses.append(ads.incidents.get(1).status)
    assert statuses == [
        *("opened", "continuing", "continuing", "worsened"),
        *("acknowledged", "resolved", "withdrawn"),
    ]


def test_when_two_join_the_older_survives_with_the_acknowledgement(ads):
    ads.publish(*drawn("a", "A.A"))
    ads.incidents.acknowledge(2, "aiko", NOW)
    ads.publish(bad("a", 1))
    [joined] = ads.incidents.find()
    assert (joined.id, joined.acknowledged_by, ads.incidents.get(2)) == (1, "aiko", joined)
    ads.incidents.acknowledge(1, "ben", NOW)
    ads.incidents.unacknowledge(1, "chie", NOW)
    assert [(one.author, one.retracted_by) for one in ads.incidents.acknowledgements(2)] == [
        ("aiko", "chie")
    ]
    assert ads.incidents.get(1).status == "continuing"


@pytest.mark.parametrize("order", [(0, 28, 57, 86), (86, 57, 28, 0), (57, 0, 86, 28)])
def test_an_incident_lapses_when_its_series_is_not_judged_for_28_days(ads, order):
    for n in order:
        ads.publish(bad("a", n) if n < 86 else fine("other", n))
    found = sorted((one.first_day, one.last_day, one.lapsed) for one in ads.incidents.find())
    assert found == [(day(0), day(28), True), (day(57), day(57), True)]
    ads.publish(bad("a", 85))
    assert [one.first_day for one in ads.incidents.find(["open"])] == [day(57)]


def test_the_hour_that_the_clocks_repeat_is_in_order(ads):
    early = "2026-03-09T02:00:00+02:00"
    late = "2026-03-09T02:00:00+01:00"
    ads.publish(bad("a", 0, time=early, since=early), fine("a", 0, time=late))
    assert ads.incidents.get(1).ended == late


def test_a_publish_that_fails_changes_no_incident(ads):
    ads.publish(bad("a", 0))

    def broken_bands():
        raise OSError
        yield

    with pytest.raises((OSError, MihariError)):
        ads.results.replace("ads", DayRange(DAY, DAY), frame(fine("a", 0)), broken_bands())
    assert (ads.incidents.get(1).state, ads.results.verdicts("ads")["alert"][0]) == ("open", True)


@pytest.mark.parametrize("number", [0, 2, 10**30])
def test_an_unknown_id_is_explained(ads, number):
    ads.publish(bad("a", 0))
    with pytest.raises(MihariError, match=f"ads has no incident {number}"):
        ads.incidents.acknowledge(number, "aiko", NOW)
    with pytest.raises(MihariError, match=f"ads has no silence {number}"):
        ads.silences.end(number, "aiko", NOW)
