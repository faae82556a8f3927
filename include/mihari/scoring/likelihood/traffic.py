"""Computes the likelihood ratio of a fault in several signals at once, begun today or yesterday.

Healthy errors are multivariate t. A fault shifts them by one of its effects. A departure beyond an
effect counts as that effect made larger, so the ratio goes on rising, slowly, with its size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mihari.core.arrays import Floats, Ints
from mihari.core.elementary import exp, log
from mihari.core.kernels import across_series
from mihari.core.rolling import trailing_ewm

_DOF = 5  # Degrees of freedom.
# The probability that a fault goes on for a second period, and how much of it the forecast has
# not yet followed by then.
_GOES_ON = 0.5
_LEFT_ON_SECOND = 2 / 3
# A series' own correlations count this much against independence.
_OWN_SHARE = 0.8
_HALFLIFE = 20.0
_MOST_DEVIATIONS = 3
# An effect that has to be x times as large is x to this power less likely.
_ENLARGEMENT_COST = 5


class Errors(NamedTuple):
    """Holds forecast errors, with signals on the last axis. An unknown error is NaN."""

    error: Floats
    width: Floats

    def at(self, cells: tuple[Ints, Ints]) -> "Errors":
        return Errors(self.error[cells], self.width[cells])

    def correlations(self, cells: tuple[Ints, Ints]) -> Floats:
        """Correlate the signals in each cell. A budget cap, for one, ties clicks to their price."""
        z = np.nan_to_num(np.clip(self.error / self.width, -_MOST_DEVIATIONS, _MOST_DEVIATIONS))
        z[np.isnan(self.error).all(axis=-1)] = np.nan
        signals = z.shape[-1]
        own = np.empty((len(cells[0]), signals, signals))
        for i, j in zip(*np.triu_indices(signals), strict=True):
            own[:, i, j] = own[:, j, i] = trailing_ewm(z[..., i] * z[..., j], _HALFLIFE)[cells]
        blend = _OWN_SHARE * np.nan_to_num(own) + (1 - _OWN_SHARE) * np.eye(signals)
        size = np.sqrt(np.diagonal(blend, axis1=-2, axis2=-1))
        return np.asarray(blend / size[..., None] / size[..., None, :])


def traffic_ratios(
    today: Errors, yesterday: Errors, correlation: Floats, shifts: Floats, others: Sequence[Floats]
) -> Floats:
    """Compute log ratios, (cells, effects). `others` adds other signals, yesterday and today."""
    inverse = _inverse_of_known(correlation, today)
    begun = _shifted(yesterday, _inverse_of_known(correlation, yesterday), shifts)
    begun[np.isnan(yesterday.error).all(axis=1)] = -np.inf
    begun += others[0]
    begun += _shifted(today, inverse, _LEFT_ON_SECOND * shifts, yesterday.width)
    return _either_day(_shifted(today, inverse, shifts), begun, others[1])


def _inverse_of_known(correlation: Floats, errors: Errors) -> Floats:
    """Invert each cell's correlations among its known signals. The others get zeros."""
    known = ~np.isnan(errors.error)
    both = known[:, :, None] & known[:, None, :]
    return np.asarray(np.linalg.inv(np.where(both, correlation, np.eye(known.shape[1]))) * both)


def _shifted(
    errors: Errors, inverse: Floats, shifts: Floats, calmer: Floats | float = np.inf
) -> Floats:
    """Compute the log likelihood of each shift over that of none, as (cells, shifts).

    A fault widens the next period's forecast. `calmer` is the width as it was before that.
    """
    known = ~np.isnan(errors.error)
    error = np.where(known, errors.error, 0.0)
    width = np.where(known, errors.width, 1.0)
    narrow = np.where(known, np.fmin(width, calmer), 1.0)
    precision = inverse / narrow[:, :, None] / narrow[:, None, :]
    pull = np.einsum("nij,nj->ni", precision, error)
    outer = np.einsum("ei,ej->eij", shifts, shifts).reshape(len(shifts), -1)
    return _t_ratios(
        along=(shifts @ pull.T).T,
        length=(outer @ precision.reshape(len(error), -1).T).T,
        unshifted=np.einsum("ni,ni->n", pull, error),
        healthy=np.einsum("ni,nij,nj->n", error / width, inverse, error / width),
        power=(_DOF + known.sum(axis=1)) / 2,
        narrowed=np.log((width / narrow).prod(axis=1)),
    )


@across_series
def _t_ratios(
    along: Floats,
    length: Floats,
    unshifted: Floats,
    healthy: Floats,
    power: Floats,
    narrowed: Floats,
) -> Floats:
    """Enlarge each shift to fit the error, and compare the distances from it and from zero."""
    ratios = np.empty(along.shape)
    for effect in range(len(along)):
        for cell in range(along.shape[1]):
            squared = length[effect, cell] + 1e-12
            size = max(along[effect, cell] / squared, 1.0)
            left = unshifted[cell] + size * (size * squared - 2 * along[effect, cell])
            ratio = log((_DOF + healthy[cell]) / (_DOF + max(left, 0.0)))
            cost = _ENLARGEMENT_COST * log(size)
            ratios[effect, cell] = power[cell] * ratio + narrowed[cell] - cost
    return ratios


@across_series
def _either_day(new: Floats, going_on: Floats, others: Floats) -> Floats:
    """Add the likelihoods of a fault that is new and of one that goes on, all being logs."""
    ratios = np.empty(new.shape)
    for effect in range(len(new)):
        for cell in range(new.shape[1]):
            first = new[effect, cell]
            second = going_on[effect, cell] + np.log(_GOES_ON)
            either = max(first, second) + log(1 + exp(-abs(first - second)))
            ratios[effect, cell] = either + others[effect, cell]
    return ratios
