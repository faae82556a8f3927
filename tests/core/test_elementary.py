import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from mihari.core.elementary import exp, log
from mihari.core.kernels import kernel


@kernel
def logs_and_powers(values):
    found = np.empty((2, len(values)))
    for place in range(len(values)):
        found[0, place] = log(values[place])
        found[1, place] = exp(values[place])
    return found


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_log_matches_numpy_at_any_size_and_near_one(random):
    values = np.append(10 ** random.uniform(-300, 300, 5000), 1 + random.normal(0, 1e-3, 5000))
    assert_allclose(logs_and_powers(values)[0], np.log(values), rtol=1e-15)


def test_exp_matches_numpy(random):
    values = np.append(random.uniform(-700, 700, 5000), random.normal(0, 1, 5000))
    assert_allclose(logs_and_powers(values)[1], np.exp(values), rtol=1e-13)


def test_edges_are_those_of_numpy_but_that_exp_stays_finite():
    logs, powers = logs_and_powers(np.array([0, 1, -1, np.nan, np.inf, -np.inf]))
    assert_array_equal(logs, [-np.inf, 0, np.nan, np.nan, np.inf, np.nan])
    assert_allclose(powers, np.exp([0, 1, -1, np.nan, 700, -700]), rtol=1e-13)


def test_a_value_comes_out_the_same_wherever_it_is_in_the_array(random):
    values = random.uniform(0, 50, 203)
    alone = np.hstack([logs_and_powers(values[place : place + 1]) for place in range(len(values))])
    assert_array_equal(logs_and_powers(values), alone)
