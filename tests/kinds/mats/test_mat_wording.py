import pytest

from mihari.kinds.kind import Departure
from mihari.kinds.mats import explain, written
from tests.support.judging import monitor_of

MATS = {
    "boxes": {"unit_weight_g": 500, "unit_name": "box"},
    "bread": {"unit_weight_g": 400, "unit_name": "loaf/loaves"},
    "unnamed": {"unit_weight_g": 100},
}
MONITOR = monitor_of("mats", mats={"by_id": MATS})


@pytest.mark.parametrize(
    ("mat", "periods", "used", "expected", "summary"),
    [
        ("plain", 1, 4512, 1234, "4.51 kg used; about 1.2 kg expected"),
        ("plain", 3, 0, 940, "nothing used over 3 days; about 940 g expected"),
        ("boxes", 1, 6990, 2010, "14 boxes used; about 4 boxes expected"),
        ("boxes", 2, 505, 6200, "1 box used over 2 days; about 12 boxes expected"),
        ("bread", 1, 1000, 400, "2.5 loaves used; about 1 loaf expected"),
        ("unnamed", 1, 123_400, 900, "1,234 units used; about 9 units expected"),
    ],
)
def test_summaries(mat, periods, used, expected, summary):
    departure = Departure(periods, used, expected, exposure=periods, deviation=5)
    assert explain({"use": departure}, MONITOR, mat).summary == summary


def test_a_weight_stays_in_grams_because_it_includes_the_container():
    assert written("use", 1500, MONITOR, "boxes") == "3 boxes"
    assert written("weight", 1500, MONITOR, "boxes") == "1.5 kg"
