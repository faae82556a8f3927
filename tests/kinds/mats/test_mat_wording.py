import numpy as np
import pytest

from mihari.core.panel import Panel
from mihari.core.periods import Periods
from mihari.kinds.mats.wording import explain
from mihari.kinds.spec import Departure, Subject
from tests.support.judging import final_days, monitor_of

MATS = {
    "boxes": {"unit_weight_g": 500, "unit_name": "box"},
    "bread": {"unit_weight_g": 400, "unit_name": "loaf/loaves"},
    "unnamed": {"unit_weight_g": 100},
    "箱": {"unit_weight_g": 500, "unit_name": "箱"},
}


def subject(mat, weight=9000.0, language="en"):
    monitor = monitor_of("mats", mats={"by_id": MATS}, language=language)
    periods = Periods(final_days(1), monitor.timezone)
    values = {"weight": np.array([[weight]])}
    return Subject(monitor, Panel(np.array([mat]), periods, np.ones((1, 1), bool), values), 0, 0)


def use(periods, used, expected):
    return {"use": Departure(periods, used, expected, exposure=periods, deviation=5)}


@pytest.mark.parametrize(
    ("mat", "periods", "used", "expected", "summary"),
    [
        ("plain", 1, 4512, 1234, "4.51 kg used; about 1.2 kg expected (+266%)"),
        ("plain", 3, 0, 940, "nothing used over 3 days; about 940 g expected"),
        ("boxes", 1, 6990, 2010, "14 boxes used; about 4 boxes expected (+248%)"),
        ("boxes", 2, 505, 6200, "1 box used over 2 days; about 12 boxes expected (−92%)"),
        ("bread", 1, 1000, 400, "2.5 loaves used; about 1 loaf expected (+150%)"),
        ("unnamed", 1, 123_400, 900, "1,234 units used; about 9 units expected (140×)"),
        ("plain", 1, 900, 0.03, "900 g used; about 0 g expected"),
    ],
)
def test_summaries(mat, periods, used, expected, summary):
    assert explain(use(periods, used, expected), subject(mat)).summary == summary


@pytest.mark.parametrize(
    ("weight", "left"),
    [
        (9000, "; at this rate, at most 3 days of stock left"),
        (2000, "; at this rate, under a day of stock left"),
        (np.nan, ""),
    ],
)
def test_excess_says_how_long_the_stock_can_last(weight, left):
    stake = explain(use(1, 4000, 1000), subject("plain", weight)).stake
    assert (stake.amount, stake.words) == (3000, f"about 3 kg more than usual{left}")


def test_in_japanese():
    found = explain(use(2, 7000, 2000), subject("箱", language="ja"))
    assert found.summary == "直近2日間で使用量が14箱（通常は約4箱、+250%）"
    assert found.stake.words == "消費は通常より約10箱増、このペースでは在庫は最長3日分"


def test_a_weight_stays_in_grams_because_it_includes_the_container():
    assert subject("boxes").written("use", 1500) == "3 boxes"
    assert subject("boxes").written("weight", 1500) == "1.5 kg"
