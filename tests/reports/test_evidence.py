"""Charts show what their sentences say."""

import numpy as np
import pandas as pd
import pytest

from mihari.reports.band_chart import band_chart
from mihari.reports.drawing import Polygon
from mihari.reports.evidence import SeriesEvidence
from tests.support.judging import day, monitor_of
from tests.support.verdicts import verdict

TIMES = [day(ago) for ago in reversed(range(14))]


def band(observed, expected, low, high):
    figures = {"observed": observed, "expected": expected, "low": low, "high": high}
    return pd.DataFrame(figures | {"trend": np.nan}, TIMES, dtype=float)


def evidence(bands, *findings, **monitor_keys):
    """Only the findings have verdicts, as after a monitor's first run."""
    rows = [verdict("a", **{"status": "alert"} | one) for one in findings]
    verdicts = pd.DataFrame(rows).set_index("time")
    return SeriesEvidence(monitor_of("ads", **monitor_keys), verdicts, bands)


# A CPA of 50 has become one of 200, and the band has followed it. The last day has no conversions.
LOSS = {
    "cost": band(1000, 1000, 800, 1200),
    "clicks": band(400, 400, 300, 500),
    "cpa": band([50] * 7 + [200] * 6 + [None], [50] * 9 + [200] * 5, 25, None),
}
WEEK = {"time": day(0), "since": day(6), "signal": "cpa", "baseline": 0.02}


def test_a_cpa_is_drawn_as_conversions_against_the_level_from_before():
    quantity, given, periods = evidence(LOSS, WEEK).as_told("cpa", day(0))
    assert (quantity, given) == ("conversions", "cost")
    assert periods["observed"].tolist() == [20] * 7 + [5] * 6 + [0]
    assert periods["level"].dropna().to_dict() == dict.fromkeys(TIMES[7:], 20)
    assert list(periods.index[periods["shaded"]]) == TIMES[7:]
    assert periods[["low", "high"]].iloc[0].tolist() == [0, 40]


def test_no_band_is_drawn_around_a_finding_that_lies_inside_it():
    shapes = band_chart(evidence(LOSS, WEEK).as_told("cpa", day(0)).periods, "conversions")
    outline, shade = (one for one in shapes if isinstance(one, Polygon))
    assert outline.x.max() < shade.x.min()
    assert np.ptp(shade.x) == pytest.approx(7 * (outline.x[1] - outline.x[0]))


def test_the_level_allows_for_conversions_that_are_still_to_come():
    half = {"cost": 1000, "conversions": 1, "expected_conversions": 2.5, "expected_cpa": 200}
    last = evidence(LOSS, WEEK | half).as_told("cpa", day(0)).periods.iloc[-1]
    assert (last["observed"], last["level"]) == pytest.approx((1, 10))


def test_findings_that_count_the_same_share_a_chart_and_ongoing_ones_are_marked():
    by_clicks = {"time": day(9), "since": day(9), "signal": "conversion_rate", "baseline": 0.1}
    spend = {"time": day(8), "since": day(8), "signal": "cost", "baseline": 300}
    series = evidence(LOSS, by_clicks, spend, WEEK | {"status": "ongoing"})
    periods = series.as_told("cpa", day(0)).periods
    assert list(periods.index[periods["alert"]]) == [day(9)]
    assert list(periods.index[periods["ongoing"]]) == [day(0)]
    assert periods.loc[day(9), "level"] == 40
    assert series.as_told("cost").periods["level"].dropna().to_dict() == {day(8): 300}


def test_a_series_too_young_for_a_band_is_drawn_from_its_verdicts():
    young = WEEK | {"cost": 500, "conversions": 2}
    last = evidence({}, young).as_told("cpa", day(0)).periods.iloc[-1]
    assert (last["observed"], last["level"]) == (2, 10)


def test_a_rule_is_drawn_in_its_own_terms_against_its_limit():
    broken = {"time": day(1), "since": day(1), "signal": "cpa", "reason": "cpa_above"}
    series = evidence(LOSS, broken, rules=[{"signal": "cpa", "above": 120}])
    quantity, _, periods = series.as_told("cpa", day(1))
    assert quantity == "cpa"
    assert periods.loc[day(1), ["observed", "level"]].tolist() == [200, 120]
