"""Days without any rows: long before or after the source's, or on weekdays that it is off."""

import pytest

from mihari.core.days import DayRange
from mihari.simulation.ads import simulate_ads
from mihari.simulation.mats import simulate_mats
from tests.support import histories as h
from tests.support.deployment import Deployment, day
from tests.support.judging import UNLEARNED

HISTORY = DayRange(day(-30), day(0))
ROWS = {
    "ads": lambda: simulate_ads(HISTORY, 3).rows,
    "mats": lambda: simulate_mats(HISTORY, 3).rows,
    "metrics": lambda: h.metric_rows({"orders": h.noisy(2000, 0, count=30)}),
}


@pytest.mark.parametrize("kind", ROWS)
def test_a_backfill_may_begin_long_before_the_rows_and_end_long_after(tmp_path, kind):
    budgets = {"budgets": [{"campaign": "Brand search", "amount": 1e5}]} if kind == "ads" else {}
    shop = Deployment(tmp_path, kind, **budgets)
    layout = shop.monitor.layout
    rows = ROWS[kind]().rename(columns={"time": layout.time, "series": layout.series})
    shop.write("rows", rows)
    assert shop.backfill(-90, 260, after=260) == {}
    statuses = shop.verdicts().groupby("day")["status"].agg(set)
    assert "ok" in set().union(*statuses)
    assert set().union(*statuses[statuses.index > day(30)]) <= {"no_data"}


def test_a_weekday_that_never_has_rows_is_not_missing_data_but_any_other_is(tmp_path, slack):
    rows = simulate_ads(DayRange(day(-60), day(7)), 3).rows
    shop = Deployment(tmp_path, slack={"connection": slack.connection}, **UNLEARNED)
    told = []
    for n in range(4, 8):
        shop.load(rows[rows["time"].dt.day_of_week < 5], until=min(n, 4))
        before = len(slack.texts)
        assert shop.daily(n) == {}
        told += [f"{day(n):%A}" for text in slack.texts[before:] if "data missing" in text]
    assert told == ["Monday"]
