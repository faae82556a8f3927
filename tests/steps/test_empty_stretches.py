"""Days that lie far from any of the source's rows are judged without a failed task."""

import pytest

from mihari.core.days import DayRange
from mihari.simulation.ads import simulate_ads
from mihari.simulation.mats import simulate_mats
from tests.support import histories as h
from tests.support.deployment import Deployment, day

HISTORY = DayRange(day(-30), day(0))
ROWS = {
    "ads": lambda: simulate_ads(HISTORY, 3).rows,
    "mats": lambda: simulate_mats(HISTORY, 3).rows,
    "metrics": lambda: h.metric_rows({"orders": h.noisy(2000, 0, count=30)}),
}


@pytest.mark.parametrize("kind", ROWS)
def test_a_backfill_may_begin_long_before_the_rows_and_end_long_after(tmp_path, kind):
    shop = Deployment(tmp_path, kind)
    layout = shop.monitor.layout
    rows = ROWS[kind]().rename(columns={"time": layout.time, "series": layout.series})
    shop.write("rows", rows)
    assert shop.backfill(-90, 260, after=260) == {}
    statuses = shop.verdicts().groupby("day")["status"].agg(set)
    assert "ok" in set().union(*statuses)
    assert set().union(*statuses[statuses.index > day(30)]) <= {"no_data"}
