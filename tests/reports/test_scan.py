import re
from html.parser import HTMLParser

import numpy as np
import pandas as pd
import pytest

from mihari.core.groups import WHOLE
from mihari.reports.band_chart import band_chart, value_range
from mihari.reports.drawing import BOTTOM, COLOURS, TOP, Label, Line, unbroken_runs
from mihari.reports.scan import render_scan_report
from mihari.simulation.ads import simulate_ads
from mihari.steps.scan import Scan
from tests.support.judging import final_days, monitor_of
from tests.support.verdicts import DAY, alert, verdict


def times(count, unit="D"):
    moments = pd.date_range(end=DAY, periods=count, freq=unit)
    return list(moments.strftime("%Y-%m-%d" if unit == "D" else "%Y-%m-%dT%H:%M:%S+09:00"))


def bands(names, when, signals=("cost", "conversion_rate"), **values):
    keys = pd.MultiIndex.from_product([names, when, signals], names=["series", "time", "signal"])
    usual = {"observed": 10.0, "expected": 10.0, "low": 8.0, "high": 12.0, "trend": np.nan}
    return keys.to_frame(index=False).assign(**usual | values)


def render(rows, bands_for, title="ads.csv"):
    verdicts = pd.DataFrame(list(rows), columns=[*verdict("") | {"total_stake": np.nan}])
    return render_scan_report(title, monitor_of("ads"), verdicts, [], bands_for)


def report(rows, when, **values):
    return render(rows, lambda names: bands(names, when, **values))


def captions(page):
    return re.findall(r"<figcaption><b>(.*?)</b>", page)


class Parsed(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags = set()
        self.links = []
        self.texts = []
        self.feed(page)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.texts.append(text)


def test_charts_the_fifty_highest_and_lists_the_rest():
    rows = [alert("rule", score=np.nan), *(verdict(f"s{n:02}", score=n) for n in range(52))]
    asked = []

    def bands_for(names):
        asked.append(names)
        return bands(names[:2], times(5))

    page = render(rows, bands_for)
    assert asked == [["rule", *(f"s{n:02}" for n in range(51, 2, -1))]]
    assert re.findall(r"<bdi>(.*?)</bdi>", page) == asked[0]
    assert re.findall(r"<tr><td>(.*?)<", page) == ["s02", "s01", "s00"]
    assert "0 conversions from 412 clicks; about 12 expected" in page


def test_each_alert_has_its_fault_its_stake_and_where_to_look():
    row = alert("m-1", name="Brand", reason="overspend", at_stake="about ¥900 of extra cost")
    page = report([row], times(20))
    for words in ("<bdi>Brand<", "<b>Overspend<", "About ¥900 of extra cost · Check budgets"):
        assert words in page


def test_names_stay_text_and_nothing_is_loaded():
    name = '<script>alert("春のセール")</script> & {{ 1 }}'
    page = render([alert(name, summary=name)], lambda n: bands(n, times(20)), name)
    parsed = Parsed(page)
    assert parsed.texts.count(name) == 3
    assert not parsed.tags & {"script", "link", "img"}
    assert not parsed.links
    assert "://" not in page
    assert "春" not in page[page.index("<svg") : page.index("</svg>")]


def test_charts_follow_the_pages_theme():
    page = report([alert("a")], times(20))
    assert not re.search('#[0-9a-f]{6}[;"]', page[page.index("<svg") :])
    assert all(f"--{name}: {colour};" in page for name, colour in COLOURS.items())


def test_charts_the_signals_that_alerts_name():
    when = times(20)
    rows = [
        alert("a", signal="cost", score=9, time=when[3]),
        alert("a"),
        verdict("b", signal="cost"),
    ]
    rows.append(alert("c", signal="conversions", score=1))
    assert captions(report(rows, when)) == ["Cost", "Conversion rate", "Conversions", "Cost"]


@pytest.mark.parametrize(
    ("count", "unit", "charts"),
    [(1, "D", 1), (3, "D", 1), (5, "h", 1), (900, "D", 2), (1600, "h", 2)],
)
def test_any_length_of_history(count, unit, charts):
    when = times(count, unit)
    page = report([alert("a", time=when[0], since=None)], when)
    assert page.count("<svg") == charts
    assert len(page) < 80_000


@pytest.mark.parametrize(
    "values",
    [
        dict.fromkeys(["observed", "expected", "low", "high"], np.nan),
        dict.fromkeys(["observed", "expected", "low", "high"], 0.0),
        dict.fromkeys(["observed", "expected", "low", "high"], -5.0),
        {"high": np.inf},
    ],
)
def test_empty_flat_and_open_ended_bands_are_drawn(values):
    page = report([alert("a")], times(20), **values)
    assert "var(--alert)" in page[page.index("<svg") :]


def test_says_what_was_not_judged():
    page = report([verdict("a", score=np.nan, status="warming_up")], times(3))
    assert "Nothing could be judged" in page
    assert "1 warming up" in page
    assert "Nothing could be judged" in report([], [])


def periods_of(when):
    periods = bands(["a"], when, ["cost"]).set_index("time")
    return periods.assign(level=np.nan, alert=False, ongoing=False, shaded=False)


def labels(shapes, anchor):
    return [one.text for one in shapes if isinstance(one, Label) and one.anchor == anchor]


def test_a_spike_is_cut_off_and_labelled():
    periods = periods_of(times(30))
    periods.loc[times(30)[10], ["observed", "expected", "alert"]] = [25_000, 900, True]
    shapes = band_chart(periods, "cost")
    assert labels(shapes, "end") == ["0", "10", "20", "30"]
    assert labels(shapes, "start") == ["25k"]
    heights = np.concatenate([one.y for one in shapes if isinstance(one, Line)])
    assert TOP == np.nanmin(heights) < np.nanmax(heights) <= BOTTOM


@pytest.mark.parametrize(
    ("count", "unit", "named_months", "pattern"),
    [
        (1, "D", True, r"[A-Z]\w\w \d\d"),
        (30, "D", False, r"\d\d/\d\d"),
        (30, "h", True, r"[A-Z]\w\w \d\d \d\d:00"),
        (100, "h", True, r"[A-Z]\w\w \d\d"),
        (900, "D", True, r"[A-Z]\w\w 20\d\d"),
    ],
)
def test_the_time_axis_has_a_few_labels_that_suit_its_span(count, unit, named_months, pattern):
    shown = labels(band_chart(periods_of(times(count, unit)), "cost", named_months), "middle")
    assert min(count, 2) <= len(set(shown)) == len(shown) <= 4
    assert all(re.fullmatch(pattern, text) for text in shown)


def test_the_range_always_holds_the_usual_band():
    random = np.random.default_rng(0)
    for _ in range(200):
        level = random.choice([-1, 1]) * 10 ** random.uniform(-3, 8)
        width = abs(level) * 10 ** random.uniform(-3, 0)
        observed = random.normal(level, width / 3, random.integers(3, 200))
        observed[0] += random.choice([-1, 1]) * 1e4 * abs(level)
        usual = np.full(len(observed), level)
        bottom, top = value_range(observed, usual - width, usual + width)
        assert bottom <= level - width < level + width <= top
        assert 2 * width / (top - bottom) > 0.03


def test_each_charted_signals_worst_alert_is_listed_first():
    when = times(20)
    rows = [alert("a", time=when[n], signal="cost", score=9 + n) for n in range(2)]
    page = report([*rows, alert("a", time=when[5], score=4)], when)
    assert re.findall("<time>(.*?)<", page) == [when[1], when[5], when[0]]


def test_the_table_of_a_large_scan_is_cut_short_and_the_totals_are_not():
    rows = [verdict(f"s{n}", score=n) for n in range(1200)]
    page = render(rows, lambda names: bands(names[:1], times(5)))
    assert page.count("<tr><td>") == 950
    assert "The next 950 series" in page
    assert "of 1,200" in page


def test_bands_are_the_same_whether_kept_or_computed_again():
    rows = simulate_ads(final_days(40), campaigns=4).rows
    wanted = [WHOLE, rows["series"].iloc[0]]
    found = []
    for charted in (True, False):
        scan = Scan(monitor_of("ads"), [rows], charted=charted)
        scan.verdicts()
        found.append(scan.bands(wanted).set_index(["series", "signal", "time"]).sort_index())
    assert set(found[0].index.unique("series")) == set(wanted)
    pd.testing.assert_frame_equal(*found)


def test_no_line_is_drawn_across_days_that_have_no_verdict():
    shapes = band_chart(periods_of(times(30)[:8] + times(30)[20:]), "cost")
    [observed] = (one for one in shapes if isinstance(one, Line) and one.stroke == "ink")
    assert [run.stop - run.start for run in unbroken_runs(observed.y)] == [8, 10]
