"""Find the segments that explain a change, such as one device within one ad group.

A segment is a value of one dimension, or of two or three together. Each is tried as the only
place where the rate changed, by a Poisson likelihood ratio. The likeliest is named if it differs
from the other leaves by more than its own earlier scatter, and is widened if its siblings moved
too. Then the search is repeated on the other leaves.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import kl_div, ndtri

from mihari.causes.leaves import (
    Bools,
    Expectation,
    Floats,
    Ints,
    Leaves,
    calm_periods,
    expect,
    joint_codes,
    pearson_dispersion,
)


@dataclass(frozen=True)
class SearchParameters:
    most_dimensions: int = 3
    most_causes: int = 3
    # A bound on the chance that any segment stands out. Segments overlap, so it is far from met.
    significance: float = 0.2
    # The same, where the leaves together are normal and so there may be nothing to explain.
    quiet_significance: float = 0.01
    # Each added dimension must raise the log likelihood ratio by this share.
    dimension_charge: float = 0.03
    # A further cause must hold this share of the first one's change, and of its relative change.
    further_size: float = 0.3
    further_gravity: float = 0.7
    # A segment's siblings follow it if they moved by this factor, and this many deviations.
    follows: float = 1.5
    clear: float = 3.0
    # In standard deviations: how far a figure must be from what was due to count as changed.
    changed: float = 2.0
    # Within this factor of what was due, the rest is normal however much of it there is.
    normal: float = 1.2


_PARAMETERS = SearchParameters()


@dataclass(frozen=True)
class Cause:
    """A segment, with its amount in the last period and the amount that was due."""

    segment: dict[str, Any]
    amount: float
    expected: float
    # None if the rows have no exposure.
    exposure: float | None = None


@dataclass(frozen=True)
class Localisation:
    """Where a change lies. Without causes, and unless it is `even`, the counts are too small."""

    causes: list[Cause]
    # All that is outside the causes, and whether that is about what was due.
    rest: Cause
    rest_is_normal: bool
    # Whether the change is known to go beyond any one value of each dimension.
    even: bool
    # The dimensions that have more than one value.
    dimensions: list[str]


class _Cuboid(NamedTuple):
    """All segments of some dimensions."""

    dimensions: tuple[str, ...]
    # The number of each leaf's segment.
    segment_of: Ints


class _Candidate(NamedTuple):
    cuboid: _Cuboid
    # Marks its leaves.
    inside: Bools
    # The log likelihood ratio at a dispersion of 1, and how many like it were tried.
    gain: float
    tried: int
    # How far it is from what the move of the other leaves would give.
    change: float


def locate(
    rows: pd.DataFrame,
    *,
    time: str,
    dimensions: Sequence[str],
    amount: str,
    exposure: str | None = None,
) -> list[Cause]:
    """Find the segments that explain the last period against the earlier ones, the likeliest first.

    With an `exposure`, such as clicks for conversions, it is the rate that is compared. The list
    is empty if the change is spread evenly, or if there is too little to tell.

    >>> rows = pd.DataFrame({
    ...     "day": [1, 1, 2, 2, 3, 3],
    ...     "device": ["mobile", "desktop"] * 3,
    ...     "orders": [41, 20, 39, 22, 0, 21],
    ... })
    >>> [cause] = locate(rows, time="day", dimensions=["device"], amount="orders")
    >>> cause.segment, cause.amount, round(cause.expected)
    ({'device': 'mobile'}, 0.0, 40)
    """
    found = localise(rows, time=time, dimensions=dimensions, amount=amount, exposure=exposure)
    return found.causes if found else []


def localise(
    rows: pd.DataFrame,
    *,
    time: str,
    dimensions: Sequence[str],
    amount: str,
    exposure: str | None = None,
    expected: float | None = None,
) -> Localisation | None:
    """Search as `locate` does, and describe the rest too. None if there is no earlier period.

    Given the amount `expected` of the whole, only segments that moved as the whole did are named.
    """
    leaves = Leaves.from_rows(rows, time, dimensions, amount, exposure)
    if (due := expect(leaves, expected)) is None:
        return None
    varied = [name for name, codes in leaves.codes.items() if codes.min() < codes.max()]
    search = _Search(due, list(_cuboids(leaves, varied)))
    found = search.run(0 if expected is None else np.sign(due.amount.sum() - expected))

    def describe(dimensions: Sequence[str], inside: Bools) -> Cause:
        leaf = inside.argmax()
        return Cause(
            segment={name: leaves.values[name][leaves.codes[name][leaf]] for name in dimensions},
            amount=float(due.amount[inside].sum()),
            expected=float(due.expected[inside].sum()),
            exposure=float(leaves.exposure[inside, -1].sum()) if exposure else None,
        )

    # Segments may overlap, and each is described whole.
    whole = [one.cuboid.segment_of == one.cuboid.segment_of[one.inside.argmax()] for one in found]
    rest = ~np.any([np.zeros(len(due.amount), bool), *whole], axis=0)
    return Localisation(
        causes=[
            describe(one.cuboid.dimensions, own) for one, own in zip(found, whole, strict=True)
        ],
        rest=describe((), rest),
        rest_is_normal=search.is_normal(rest),
        even=not found and search.is_even(),
        dimensions=varied,
    )


def _cuboids(leaves: Leaves, dimensions: Sequence[str]) -> Iterator[_Cuboid]:
    for depth in range(1, _PARAMETERS.most_dimensions + 1):
        for names in combinations(dimensions, depth):
            codes = [leaves.codes[name] for name in names]
            yield _Cuboid(names, joint_codes(codes, len(leaves.amount)))


@dataclass(frozen=True)
class _Search:
    due: Expectation
    cuboids: list[_Cuboid]

    def run(self, direction: float) -> list[_Candidate]:
        """List the causes. `direction` is 1 for rises only, -1 for falls, and 0 for either."""
        found: list[_Candidate] = []
        left = np.ones(len(self.due.amount), bool)
        while len(found) < _PARAMETERS.most_causes and (best := self._likeliest(left, direction)):
            if (found and not self._compares(best, found[0])) or not self._stands_out(best, left):
                break
            found.append(self._widened(best, left))
            left = left & ~found[-1].inside
            direction = np.sign(best.change)
        return found if found and self._outweigh(left) else []

    def is_normal(self, leaves: Bools) -> bool:
        """Tell whether some leaves together have about what they were due."""
        amount, expected = self._sums(leaves)
        near = expected / _PARAMETERS.normal <= amount <= expected * _PARAMETERS.normal
        return near or abs(self._deviation(amount, expected)) < _PARAMETERS.changed

    def is_even(self) -> bool:
        """Tell whether the change remains when any one value of any dimension is left out."""
        change = self.due.amount - self.due.expected
        direction = np.sign(change.sum())
        rests = [
            one.segment_of != np.bincount(one.segment_of, direction * change).argmax()
            for one in self.cuboids
            if len(one.dimensions) == 1
        ]
        return bool(rests) and all(
            not self.is_normal(rest) and direction * change[rest].sum() > 0 for rest in rests
        )

    def _likeliest(self, left: Bools, direction: float) -> _Candidate | None:
        """Find the segment of the leaves `left` that fits best, less a charge for its depth."""
        amounts = self.due.amount * left
        expecteds = self.due.expected * left
        best = None
        best_score = -np.inf
        for cuboid in self.cuboids:
            amount = np.bincount(cuboid.segment_of, amounts).astype(float)
            expected = np.bincount(cuboid.segment_of, expecteds).astype(float)
            present = np.flatnonzero(expected)
            if len(present) < 2:
                continue
            fit, gain, change = _contrast(amount[present], expected[present], self.due.swing)
            fit[direction * change < 0] = -np.inf
            at = fit.argmax()
            charge = (1 + _PARAMETERS.dimension_charge) ** len(cuboid.dimensions)
            score = fit[at] / charge / self.due.dispersion - np.log(len(present))
            if score > best_score:
                inside = left & (cuboid.segment_of == present[at])
                tried = len(present) * len(self.cuboids)
                best = _Candidate(cuboid, inside, gain[at], tried, change[at])
                best_score = score
        return best

    def _compares(self, further: _Candidate, first: _Candidate) -> bool:
        """Tell whether a further cause is about as large and as grave as the first."""

        def gravity(one: _Candidate) -> float:
            amount, expected = self._sums(one.inside)
            return abs(amount - expected) / max(amount, expected)

        large = abs(further.change) >= _PARAMETERS.further_size * abs(first.change)
        return large and gravity(further) >= _PARAMETERS.further_gravity * gravity(first)

    def _stands_out(self, candidate: _Candidate, left: Bools) -> bool:
        """Test a segment against its own earlier scatter, with Bonferroni's correction."""
        due = self.due
        others = left & ~candidate.inside
        parts = np.stack([candidate.inside, others]).astype(float)
        earlier = parts @ due.earlier
        earlier_expected = parts @ due.earlier_expected
        inside, outside = earlier / earlier_expected
        calm = calm_periods(inside - outside, np.sign(candidate.change)) | due.same_weekday
        own = pearson_dispersion(earlier[:, calm], earlier_expected[:, calm])
        amount, expected = self._sums(left)
        usual = earlier_expected.sum(axis=0)
        # Beyond the noise of counting, scatter grows with the level and with the period's length.
        growth = max(self._factor(others), 1) * np.sqrt(max(expected / usual.mean(), 1))
        dispersion = due.floor + (max(own, due.dispersion) - due.floor) * growth
        # What was due is itself an estimate.
        dispersion *= 1 + min(amount, expected) / usual.sum()
        chance = (
            _PARAMETERS.quiet_significance if self.is_normal(left) else _PARAMETERS.significance
        )
        critical = ndtri(chance / candidate.tried)
        return bool(2 * candidate.gain / dispersion >= critical**2)

    def _widened(self, candidate: _Candidate, left: Bools) -> _Candidate:
        """Drop a dimension from a segment for as long as its siblings moved the same way."""
        names = set(candidate.cuboid.dimensions)
        leaf = candidate.inside.argmax()
        parents = []
        for cuboid in self.cuboids:
            if set(cuboid.dimensions) < names and len(cuboid.dimensions) == len(names) - 1:
                inside = left & (cuboid.segment_of == cuboid.segment_of[leaf])
                if (left & ~inside).any() and self._siblings_follow(candidate, inside, left):
                    amount, expected = self._sums(inside)
                    expected *= self._factor(left & ~inside)
                    gain = kl_div(amount, expected)
                    parents.append(
                        _Candidate(cuboid, inside, gain, candidate.tried, amount - expected)
                    )
        if not parents:
            return candidate
        return self._widened(max(parents, key=lambda one: one.gain), left)

    def _siblings_follow(self, candidate: _Candidate, parent: Bools, left: Bools) -> bool:
        """Tell whether the rest of a parent segment moved too, and not in a few large parts."""
        siblings = parent & ~candidate.inside
        if not siblings.any():
            return True
        sign = np.sign(candidate.change)
        numbers = candidate.cuboid.segment_of[siblings]
        amounts = np.bincount(numbers, self.due.amount[siblings])
        expecteds = np.bincount(numbers, self.due.expected[siblings]) * self._factor(left & ~parent)
        beyond = sign * (amounts - _PARAMETERS.follows**sign * expecteds)
        deviation = self._deviation(amounts.sum(), expecteds.sum())
        if beyond.sum() <= 0 or abs(deviation) < _PARAMETERS.clear:
            return False
        most = expecteds[beyond > 0].sum() > expecteds.sum() / 2
        largest = np.abs(amounts - expecteds).max()
        return bool(most or largest < _PARAMETERS.further_size * abs(candidate.change))

    def _outweigh(self, rest: Bools) -> bool:
        """Tell whether the causes hold more of the change than the move that the rest shows."""
        amount, expected = self._sums(~rest)
        factor = self._factor(rest)
        shared = 0 if self.is_normal(rest) else abs(factor - 1) - self.due.swing
        return bool(abs(amount - factor * expected) > shared * self.due.expected.sum())

    def _sums(self, leaves: Bools) -> tuple[float, float]:
        return float(self.due.amount[leaves].sum()), float(self.due.expected[leaves].sum())

    def _factor(self, leaves: Bools) -> float:
        amount, expected = self._sums(leaves)
        return amount / expected

    def _deviation(self, amount: float, expected: float) -> float:
        """Measure how far an amount is from what was due, in standard deviations."""
        deviance = 2 * kl_div(amount, expected) / self.due.dispersion
        return float(np.sign(amount - expected) * np.sqrt(max(deviance, 0)))


def _contrast(amount: Floats, expected: Floats, swing: float) -> tuple[Floats, Floats, Floats]:
    """Set each segment against all the others. Give two log likelihood ratios, and its change.

    The first is of "it changed and the others are normal" against "nothing changed", and is minus
    infinity if it moved less than they did. The second is of "it differs" against "all are alike".
    """
    other_amount = (amount.sum() - amount).clip(min=0)
    other_expected = (expected.sum() - expected).clip(min=expected.min())
    own = amount / expected
    others = other_amount / other_expected
    change = (own - others) * expected
    normal = others.clip(np.exp(-2 * swing), np.exp(2 * swing)) * other_expected
    fit = (
        kl_div(amount, expected)
        + kl_div(other_amount, other_expected)
        - kl_div(other_amount, normal)
    )
    # On the scale of logarithms, it is further from 1 than the others are.
    further = (own * others - 1) * change > 0
    shared = amount.sum() / expected.sum()
    gain = kl_div(amount, shared * expected) + kl_div(other_amount, shared * other_expected)
    return np.where(further, fit, -np.inf), gain, change
