import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from mihari.core.rolling import trailing_moments, trailing_quantile

pytestmark = pytest.mark.parametrize(("window", "start"), [(1, 0), (7, 0), (28, 50), (500, 3)])


@pytest.fixture
def values():
    """Smooth, tied, far from zero, and empty rows, all with gaps."""
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(4, 120))
    rows[1], rows[2], rows[3] = rows[1].round(), rows[2] + 1e6, np.nan
    rows[rng.random(rows.shape) < 0.2] = rows[:, 60:75] = np.nan
    return rows


def windows(values, window):
    return pd.DataFrame(values.T).shift().rolling(window, min_periods=0)


def test_moments_match_pandas(values, window, start):
    rolling = windows(values, window)
    wanted = [x.T.to_numpy()[:, start:] for x in (rolling.count(), rolling.mean(), rolling.std())]
    assert_allclose(trailing_moments(values, window, start), wanted, atol=1e-6)


@pytest.mark.parametrize("share", [0.0, 0.25, 0.5, 1.0])
def test_quantiles_match_pandas(values, window, start, share):
    values = np.vstack([np.roll(values, shift, axis=1) for shift in range(20)])
    wanted = windows(values, window).quantile(share).T.to_numpy()[:, start:]
    assert_allclose(trailing_quantile(values, share, window, start), wanted, atol=1e-9)
