"""Fits and runs the combiner's gradient-boosted trees. They are kept in LightGBM's text format."""

from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING

import numpy as np

from mihari.core.arrays import Bools, Floats

if TYPE_CHECKING:
    from lightgbm import Booster

_TREES = 20
_SETTINGS = {
    "objective": "binary",
    "max_depth": 2,
    "num_leaves": 4,
    "learning_rate": 0.3,
    "lambda_l2": 30,
    "feature_fraction": 0.4,
    "min_data_in_leaf": 1,
    "min_sum_hessian_in_leaf": 1,
    # Every way of running a day must train the same trees.
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


def boost(rows: Floats, rising: Bools, positive: Bools, weight: Floats, seed: int) -> str:
    """Fit the log odds of a row being positive, which never fall as a `rising` feature grows."""
    import lightgbm  # Slow to import, and most ad monitors have no trees.

    settings = _SETTINGS | {"monotone_constraints": rising.astype(int).tolist(), "seed": seed}
    table = lightgbm.Dataset(rows, positive, weight=weight)
    return lightgbm.train(settings, table, _TREES).model_to_string()


def any_fault(by_group: Sequence[Sequence[str]], rows: Floats) -> Floats:
    """Compute the log odds of a fault of any group, each by the mean of its models."""
    log_odds = [np.mean([_predict(text, rows) for text in own], axis=0) for own in by_group]
    return np.asarray(np.logaddexp.reduce(log_odds))


def gains(by_group: Sequence[Sequence[str]]) -> Floats:
    """Sum how much each feature lowered the loss."""
    found = [_load(text).feature_importance("gain") for own in by_group for text in own]
    return np.asarray(np.sum(found, axis=0))


def _predict(text: str, rows: Floats) -> Floats:
    return np.asarray(_load(text).predict(rows, raw_score=True, num_threads=1))


# Each batch asks for the same models.
@lru_cache(maxsize=32)
def _load(text: str) -> "Booster":
    from lightgbm import Booster

    return Booster(model_str=text)
