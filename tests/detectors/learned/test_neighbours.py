import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.neighbors import NearestNeighbors

from mihari.detectors.learned.neighbours import Neighbours


@pytest.mark.parametrize("k", [1, 2, 20, 51])
@pytest.mark.parametrize("known", [1, 9, 60, 1001])
def test_the_search_finds_what_scikit_learn_does(k, known):
    random = np.random.default_rng(known)
    rows = random.normal(size=(known, 5))
    queries = np.vstack([random.normal(size=(300, 5)), rows[:20], rows[:5] * 50])
    distances, positions = Neighbours(rows, k).query(queries)
    wanted = NearestNeighbors(n_neighbors=min(k, known)).fit(rows).kneighbors(queries)
    assert_allclose(distances, wanted[0], atol=1e-6)
    assert_array_equal(positions, wanted[1])
