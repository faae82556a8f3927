"""Pretraining, at a size that takes seconds."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from mihari.config.kinds import KIND_NAMES, layout_of
from mihari.detectors.pretrained.network import fault_log_odds
from mihari.detectors.pretrained.sequence import RARE, weights_file
from mihari.training.pretrain import pretrain
from mihari.training.simulated_examples import simulate_examples

pytestmark = pytest.mark.parametrize("kind", [k for k in KIND_NAMES if layout_of(k).pretrained])


def caught(weights, examples):
    """Return the shares of healthy and of faulty days whose score is rare."""
    rare = fault_log_odds(weights, examples.windows) > RARE
    return [rare[(examples.label > 0) == fault].mean() for fault in (False, True)]


def test_a_seed_gives_the_same_examples(kind):
    first, second = (simulate_examples(kind, 10, np.random.default_rng(1)) for _ in range(2))
    assert np.isfinite(first.windows).all()
    for one, other in zip(first, second, strict=True):
        assert_array_equal(one, other)


def test_a_little_training_learns_faults_and_the_shipped_weights_know_them_better(kind):
    unseen = simulate_examples(kind, 150, np.random.default_rng(1))
    brief = caught(pretrain(kind, batches=200, seed=0, held_out=1), unseen)
    shipped = caught(dict(np.load(weights_file(kind))), unseen)
    assert brief[0] < 0.02
    assert 0.005 < shipped[0] < 0.015
    assert 0.15 < brief[1] < shipped[1]
