import numpy as np
import pytest
from numpy.testing import assert_allclose

from mihari.baseline.slot_means import slot_means
from mihari.core.kernels import LANES


def obvious_slot_means(gaps, noise, previous, roots):
    """One series, with each period's slot gathered afresh."""
    scatter, weight = (0.01, 1) if roots else (0, 0)
    for u in previous:
        slot = []
        while u >= 0 and len(slot) < 16:
            slot += [] if np.isnan(gaps[u]) else [u]
            u = previous[u]
        if len(slot) < (1 if roots else 2):
            yield np.nan, np.nan
            continue
        lower, middle, upper = np.quantile(gaps[slot], [0.25, 0.5, 0.75])
        if len(slot) > 1:
            square = ((upper - lower) / 1.35) ** 2 * (1 + 4 / len(slot))
            most = 9 * scatter / weight + noise[slot[0]] if weight > 3 else np.inf
            scatter = 0.95 * scatter + min(square, most)
            weight = 0.95 * weight + 1
        variances = np.maximum(scatter / weight, noise[slot])
        clipped = gaps[slot].clip(middle - 2 * variances**0.5, middle + 2 * variances**0.5)
        mean = np.average(clipped ** (1 + roots), weights=1 / variances) ** (1 / (1 + roots))
        apart = np.ptp(gaps[slot]) ** 2 if len(slot) == 2 else 0
        yield mean, max(1 / (1 / variances).sum(), apart)


@pytest.mark.parametrize("roots", [True, False])
def test_slot_means_match_the_obvious_way_in_every_lane(roots):
    random = np.random.default_rng(0)
    gaps = random.lognormal(0, 0.5, (LANES + 3, 90)).round(1)
    gaps[random.random(gaps.shape) < 0.2] = gaps[1] = np.nan
    noise = random.uniform(0.01, 0.5, gaps.shape)
    previous = np.maximum(np.arange(90) - 3, -1)
    # As when the clocks change, two periods follow the same one.
    previous[40] = previous[41]
    found = np.stack(slot_means(gaps, noise, previous, roots), axis=-1)
    for row in (0, 1, LANES - 1, LANES, LANES + 2):
        wanted = list(obvious_slot_means(gaps[row], noise[row], previous, roots))
        assert_allclose(found[row], wanted, rtol=1e-10)
