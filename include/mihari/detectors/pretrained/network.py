"""A small network that reads a series' latest week. NumPy runs it, and JAX trains it."""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.special import logsumexp

# Arrays of NumPy or of JAX.
Array = Any
Weights = Mapping[str, Array]

_HIDDEN = (160, 80)


def weight_shapes(inputs: int, classes: int) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for layer, shape in enumerate(pairwise((inputs, *_HIDDEN, classes))):
        shapes |= {f"matrix {layer}": shape, f"bias {layer}": shape[1:]}
    return shapes


def logits(weights: Weights, windows: Array, xp: Any = np) -> Array:
    """Turn (cells, inputs) into the logits of health, and then of each kind of fault."""
    units = windows
    for layer in range(len(_HIDDEN) + 1):
        units = xp.maximum(units, 0) if layer else units
        units = units @ weights[f"matrix {layer}"] + weights[f"bias {layer}"]
    return units


def fault_log_odds(weights: Weights, windows: Array) -> Array:
    """Give each cell's log odds of any fault."""
    # In double precision, since rounding would otherwise depend on the size of a batch.
    found = logits(weights, windows.astype(float))
    return logsumexp(found[:, 1:], axis=1) - found[:, 0]


def shifted(weights: Weights, log_odds: float) -> Weights:
    """Return the weights whose log odds of any fault are higher by that much."""
    name = f"bias {len(_HIDDEN)}"
    bias = np.array(weights[name])
    bias[0] -= log_odds
    return {**weights, name: bias}
