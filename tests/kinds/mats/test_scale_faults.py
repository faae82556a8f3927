import numpy as np
import pandas as pd
import pytest

from mihari.kinds.mats.readings import Readings, follow_stock, mat_days
from tests.support.judging import LAST, day, judge

DAYS = 70
TIMES = pd.date_range(end=f"{LAST} 23:00", periods=DAYS * 24, freq="h", tz="UTC")


def hour(ago, clock):
    return (DAYS - 1 - ago) * 24 + clock


def shelf(seed, stolen_at=None):
    """Hourly weights: portions of 100 g go by day, and the box is topped up every ninth morning."""
    rng = np.random.default_rng(seed)
    taken = 100 * rng.poisson(0.8, len(TIMES)) * ((TIMES.hour > 8) & (TIMES.hour < 20))
    if stolen_at:
        taken[stolen_at] += 3000
    fill = (np.arange(len(TIMES)) - 7) // (9 * 24)
    return (
        15_000.0
        - pd.Series(taken).groupby(fill).cumsum().to_numpy()
        + rng.integers(-5, 6, len(TIMES))
    )


def verdicts_of(series, last=21):
    frames = [pd.DataFrame({"time": TIMES, "series": k, "weight_g": x}) for k, x in series.items()]
    return judge(pd.concat(frames), "mats", last)


def reasons(verdicts, name):
    own = verdicts.loc[name]
    return own.loc[own["alert"], "reason"].to_dict()


def use_of(weights, per_day=24):
    times = (np.arange(len(weights)) + 0.5) * 86400 / per_day
    days = (times // 86400).astype(int)
    readings = Readings(times, np.asarray(weights, float), days)
    return mat_days(readings, 86400.0 * np.arange(days[-1] + 2), 10.0)


@pytest.mark.parametrize(("share", "rate"), [(0.5, 0.01), (0.8, 0.03), (0.1, 0.02)])
def test_glitches_are_quiet_and_a_theft_among_them_is_told_that_day(share, rate):
    glitches = np.where(np.random.default_rng(1).random(len(TIMES)) < rate, share, 1)
    glitches[[hour(12, 10), hour(9, 3), hour(9, 4), hour(8, 23)]] = share
    verdicts = verdicts_of({"a": shelf(0) * glitches, "b": shelf(0, hour(2, 21)) * glitches})
    assert reasons(verdicts, "a") == {}
    assert next(iter(reasons(verdicts, "b").items())) == (day(2), "excess")


@pytest.mark.parametrize(
    ("then", "use"),
    [
        pytest.param([3000, 7900], 100, id="a glitch, and some use"),
        pytest.param([3000, 3000, 8000], 0, id="a longer glitch"),
        pytest.param([3000, 9000], 5000, id="taken, then topped up"),
        pytest.param([3000, 5000], 5000, id="taken, then partly refilled"),
        pytest.param([14000, 8000, 14000, 8000], 0, id="two presses"),
        pytest.param([3000], 5000, id="taken in the last reading"),
    ],
)
def test_only_a_fall_that_comes_back_is_a_glitch(then, use):
    assert use_of([*range(9000, 7999, -200), *then]).use.sum() == 1000 + use


@pytest.mark.parametrize(
    ("then", "changes"),
    [
        pytest.param([4000, 7900], [-100], id="exactly half, and back"),
        pytest.param([4000, 3900], [-4100], id="exactly half, and gone"),
        pytest.param([2400, 7900, 2350, 7700], [-5600, 5500, -200], id="the second of a kind"),
        pytest.param([2400, 7900, 2350, 2300], [-5600, 5500, -5600], id="a theft like a glitch"),
    ],
)
def test_on_a_mat_that_is_read_once_a_day_a_likely_glitch_waits_for_the_next(then, changes):
    weights = np.array([*range(9000, 7999, -200), *then], float)
    days = np.arange(len(weights))
    found = follow_stock(Readings(86400 * (days + 0.5), weights, days), 10.0).change[6:]
    assert found[~np.isnan(found)].tolist() == changes


def test_a_box_that_is_topped_up_after_each_use_has_no_glitches():
    assert use_of([9000, 8900, 9000, 9000, 4000, 9000] * 8).use.sum() == 8 * 5100


@pytest.mark.parametrize(("clock", "reason"), [(21, "removed"), (8, "zeroed")])
def test_a_scale_zeroed_under_load_is_told_once_and_its_use_is_measured_again(clock, reason):
    series = {"sound": shelf(0), "zeroed": shelf(0), "robbed": shelf(0, hour(2, 21))}
    for name in ("zeroed", "robbed"):
        series[name][hour(20, clock) :] -= series[name][hour(20, clock)]
    verdicts = verdicts_of(series)
    assert reasons(verdicts, "zeroed") == {day(20): reason}
    assert list(reasons(verdicts, "robbed").items())[:2] == [(day(20), reason), (day(2), "excess")]
    measured = verdicts["observed"].unstack(0)[1:]
    assert measured["zeroed"].to_numpy() == pytest.approx(measured["sound"].to_numpy(), abs=20)


def test_a_zeroed_scale_has_no_weight_until_its_box_comes_off():
    days = use_of([5000, 4900, 0, -100, -200, -300, 6000, 5900, 0, 0, 5900, 5800], per_day=6)
    assert days.use.tolist() == [400, 200]
    assert np.array_equal(days.weight, [np.nan, 5800], equal_nan=True)


@pytest.mark.parametrize("empty", [[-500] * 4, [0, -20, -35, -45], [0, -9999, 0, -9999]])
def test_an_empty_mat_that_reads_below_zero_is_not_in_use(empty):
    days = use_of([5000, 4900, *empty])
    assert (days.use[0], days.weight[0], days.held[0]) == (100, 0, 4900)


@pytest.mark.parametrize("per_day", [1, 8])
def test_a_finished_day_of_a_faulty_scale_never_depends_on_later_readings(per_day):
    for seed in range(100):
        rng = np.random.default_rng(seed)
        weights = 3000 - np.cumsum(
            rng.choice([0, 100, 100, 3000, -3000], 48, p=[0.3] * 3 + [0.05] * 2)
        )
        weights = weights * rng.choice([1, 0.5, 0], 48, p=[0.85, 0.1, 0.05])
        whole = np.column_stack(use_of(weights, per_day))
        for days in range(8 // per_day, 48 // per_day, 8 // per_day):
            np.testing.assert_array_equal(
                np.column_stack(use_of(weights[: per_day * days], per_day)), whole[:days]
            )
