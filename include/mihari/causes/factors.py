"""Split a change into parts that add up exactly: by factor, and for a total by series."""

from collections.abc import Mapping
from itertools import permutations
from math import factorial, prod

import numpy as np

from mihari.core.arrays import Floats
from mihari.kinds.spec import Product

# What `series_parts` takes of each series.
FIGURES = ("amount", "due", "expected", "exposure", "expected_exposure")


def factor_parts(product: Product) -> list[float]:
    """Give each factor its Shapley value: its effect, averaged over the orders of changing them.

    Unlike shares of logarithms, these are defined where a factor falls to zero.

    >>> from mihari.kinds.spec import Factor
    >>> factor_parts(Product("cost", (Factor("clicks", 300, 100), Factor("cpc", 3, 2))))
    [500.0, 200.0]
    """
    factors = product.factors
    parts = [0.0] * len(factors)
    for order in permutations(range(len(factors))):
        terms = [one.expected**one.power for one in factors]
        for at in order:
            before = prod(terms)
            terms[at] = factors[at].observed ** factors[at].power
            parts[at] += (prod(terms) - before) / factorial(len(factors))
    return parts


def series_parts(members: Mapping[str, Floats]) -> dict[str, Floats]:
    """Split each series' change of amount into `volume`, `mix` and `rate`.

    This is price-volume-mix analysis. Volume is its change of exposure at the usual rate of the
    whole, mix is what its own usual rate adds to that, and rate is the rest. A series that did
    not change has no part. `due` is the amount that its usual rate gives at its present exposure.

    >>> members = {
    ...     "amount": [100, 900], "due": [100, 600], "expected": [100, 300],
    ...     "exposure": [100, 200], "expected_exposure": [100, 100],
    ... }
    >>> series_parts({name: np.array(values) for name, values in members.items()})
    {'volume': array([  0., 200.]), 'mix': array([  0., 100.]), 'rate': array([  0, 300])}
    """
    usual_rate = np.sum(members["expected"]) / np.sum(members["expected_exposure"])
    volume = (members["exposure"] - members["expected_exposure"]) * usual_rate
    return {
        "volume": volume,
        "mix": members["due"] - members["expected"] - volume,
        "rate": members["amount"] - members["due"],
    }
