"""Computes the likelihood ratio of a fault in several signals at once, begun today or yesterday.

Healthy errors are multivariate t. A fault shifts them by one of its effects. A departure beyond an
effect counts as that effect made larger, so the ratio goes on rising, slowly, with its size.
"""

from typing import NamedTuple

import numpy as np

from mihari.core.arrays import Floats, Ints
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
    today: Errors, yesterday: Errors, correlation: Floats, shifts: Floats, others: Floats
) -> Floats:
    """Compute log ratios, (cells, effects). `others` adds other signals, yesterday and today."""
    begun = _shifted(yesterday, correlation, shifts) + others[0] + np.log(_GOES_ON)
    goes_on = _shifted(today, correlation, _LEFT_ON_SECOND * shifts, yesterday.width)
    begun[np.isnan(yesterday.error).all(axis=1)] = -np.inf
    return np.asarray(
        np.logaddexp(_shifted(today, correlation, shifts), begun + goes_on) + others[1]
    )


def _shifted(
    errors: Errors, correlation: Floats, shifts: Floats, calmer: Floats | float = np.inf
) -> Floats:
    """Compute the log likelihood of each shift over that of none, as (cells, shifts).

    A fault widens the next period's forecast. `calmer` is the width as it was before that.
    """
    known = ~np.isnan(errors.error)
    error = np.nan_to_num(errors.error)
    signals = known.sum(axis=1, keepdims=True)
    both = known[:, :, None] & known[:, None, :]
    inverse = np.linalg.inv(np.where(both, correlation, np.eye(known.shape[1]))) * both
    width = np.where(known, errors.width, 1.0)
    narrow = np.where(known, np.fmin(width, calmer), 1.0)
    healthy = np.einsum("ni,nij,nj->n", error / width, inverse, error / width)[:, None]
    precision = inverse / narrow[:, :, None] / narrow[:, None, :]
    pull = np.einsum("nij,nj->ni", precision, error)
    along = pull @ shifts.T
    outer = np.einsum("ei,ej->ije", shifts, shifts).reshape(-1, len(shifts))
    length = precision.reshape(len(error), -1) @ outer + 1e-12
    size = np.maximum(along / length, 1)
    left = np.sum(pull * error, axis=1, keepdims=True) + size * (size * length - 2 * along)
    ratio = np.log((_DOF + healthy) / (_DOF + np.maximum(left, 0)))
    narrowed = np.log(width / narrow).sum(axis=1, keepdims=True)
    return np.asarray((_DOF + signals) / 2 * ratio + narrowed - _ENLARGEMENT_COST * np.log(size))
