import numpy as np
import pytest
from numpy.testing import assert_allclose

from mihari.baseline.noise import LEAST_DISPERSION, amount_at, deviation


@pytest.mark.parametrize("reach", [-3.0, 3.0])
def test_an_amount_lies_as_far_out_as_was_asked_unless_even_zero_does_not(reach):
    means, units, dispersions = np.meshgrid(
        [0, *np.logspace(-6, 8, 40)], [0.01, 1, 300], np.geomspace(LEAST_DISPERSION, 100, 20)
    )
    amounts = amount_at(np.array(reach), means, units, dispersions, is_count=True)
    reached = np.vectorize(deviation)(amounts, means, units, dispersions, True)
    assert_allclose(reached[amounts != 0], reach, atol=1e-3)
    assert (reached[amounts == 0] > reach).all()
