import numpy as np

from mihari.store.bands import bands_of, packed
from tests.support.judging import final_days
from tests.support.verdicts import frame, verdict


def rows(series, days, value):
    keys = frame(*(verdict(series, day) for day in final_days(days)))[["series", "time", "day"]]
    figures = np.tile([[value, np.nan, 0, np.inf, -1.5, 1], [7] * 6], (days, 1, 1))
    return keys.assign(**packed(["cpa", "cost"], figures))


def test_each_batch_keeps_the_days_before_the_run_that_it_brings(results):
    day = final_days(1)
    verdicts = frame(verdict("a", day.last))
    results.replace("ads", day, verdicts, [rows("a", 5, 1)])
    results.replace("ads", day, verdicts, [rows("a", 2, 2), rows("b", 3, 3)])

    with results.database.reading() as connection:
        a, b = (bands_of(connection, "ads", name, final_days(9)) for name in "ab")
    assert a["cpa"]["observed"].sort_index().tolist() == [1, 1, 1, 2, 2]
    np.testing.assert_array_equal(b["cpa"], [[3, np.nan, 0, np.inf, -1.5, 1]] * 3)
    assert (b["cost"] == 7).all(axis=None)
