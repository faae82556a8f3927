"""Total rows by leaf and period, and work out what each leaf was due in the last period.

A leaf is one combination of the values of all dimensions. Arrays are (leaves, periods).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.config.section import suggestion
from mihari.errors import MihariError

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Bools = NDArray[np.bool_]

_MOST_PERIODS = 57
# The entries that a table of distinct values starts with. pandas would make room for every row.
_FIRST_TABLE = 1024
_WEEK = timedelta(days=7)
# A leaf's rate is shrunk as if it had been due this many more counts at the rate of its like.
_PRIOR_COUNTS = 2.0
# In median absolute deviations. It is three standard deviations of a normal distribution.
_OUTLYING = 4.45
# Keeps a ratio finite where nothing was due, as a share of the whole amount.
_TRACE = 1e-6


@dataclass(frozen=True)
class Leaves:
    # By dimension: the code of each leaf's value, and the values that the codes stand for.
    codes: dict[str, Ints]
    values: dict[str, list[Any]]
    amount: Floats
    exposure: Floats
    # Marks the earlier periods that lie whole weeks before the last, where times are dates.
    same_weekday: Bools

    @classmethod
    def from_rows(
        cls,
        rows: pd.DataFrame,
        time: str,
        dimensions: Sequence[str],
        amount: str,
        exposure: str | None,
    ) -> Self:
        """Total the rows of the latest periods. A row with an unknown number is left out."""
        numbers = [amount, *filter(None, [exposure])]
        _check_columns(rows, [time, *dimensions], numbers)
        period, times = _encode(rows[time], sort=True)
        coded = {name: _encode(rows[name], use_na_sentinel=False) for name in dimensions}
        cells = joint_codes([codes for codes, _ in coded.values()], len(rows))
        example = np.empty(cells.max(initial=-1) + 1, np.intp)
        example[cells] = np.arange(len(cells))
        left_out = max(len(times) - _MOST_PERIODS, 0)
        times = times[left_out:]
        shape = len(example), len(times)
        figures = [rows[name].to_numpy(float, na_value=np.nan) for name in numbers]
        kept = np.logical_and.reduce([period >= left_out, *map(np.isfinite, figures)])
        # In place, since a search spends much of its time on getting memory.
        cells *= shape[1]
        cells += period
        cells -= left_out
        cells[~kept] = spare = shape[0] * shape[1]
        sums = [np.bincount(cells, x, spare + 1)[:spare].reshape(shape) for x in figures]
        for total in sums:
            # A refund can leave a leaf below zero, which no count model allows.
            np.maximum(total, 0, out=total)
        return cls(
            codes={name: codes[example].astype(np.intp) for name, (codes, _) in coded.items()},
            values={name: values.tolist() for name, (_, values) in coded.items()},
            amount=sums[0].astype(float, copy=False),
            exposure=sums[1].astype(float, copy=False) if exposure else np.ones(shape),
            same_weekday=np.array(
                [isinstance(one, date) and not (times[-1] - one) % _WEEK for one in times[:-1]],
                bool,
            ),
        )


@dataclass(frozen=True)
class Expectation:
    """What the leaves had and were due, in the last period and in the calm ones before it."""

    # By leaf.
    amount: Floats
    expected: Floats
    # By leaf and calm period.
    earlier: Floats
    earlier_expected: Floats
    same_weekday: Bools
    # A leaf's variance over its mean, once the move that all share is taken out.
    dispersion: float
    # The least dispersion that is believed: 1 for counts.
    floor: float
    # The standard deviation of the move that all leaves share, as a share of what was due.
    swing: float


def expect(leaves: Leaves, total: float | None = None) -> Expectation | None:
    """Give each leaf its earlier rate at its present exposure. None if there is no earlier rate.

    The expected amounts are scaled to add up to `total`, or else to suit the weekday.
    """
    exposures = leaves.exposure.sum(axis=0)
    if len(exposures) < 2 or not (exposures[-1] > 0 and exposures[:-1].any()):
        return None
    with np.errstate(invalid="ignore", divide="ignore"):
        rates = np.where(exposures > 0, leaves.amount.sum(axis=0) / exposures, np.nan)
    calm = calm_periods(rates[:-1], np.sign(rates[-1] - np.nanmedian(rates[:-1])))
    calm |= leaves.same_weekday & (exposures[:-1] > 0)
    earlier = leaves.amount[:, :-1][:, calm]
    exposure = leaves.exposure[:, :-1][:, calm]
    if not (trace := _TRACE * leaves.amount.sum() / leaves.amount.size):
        return None
    floor = 1.0 if (np.floor(leaves.amount) == leaves.amount).all() else trace
    rate = _shrunk_rates(leaves, earlier.sum(axis=1) + trace, exposure.sum(axis=1), floor)
    earlier_expected = np.multiply(rate[:, None], exposure, dtype=float)
    earlier_expected += trace
    expected = rate * leaves.exposure[:, -1] + trace
    alike = leaves.same_weekday[calm]
    if total is not None:
        expected *= total / expected.sum()
    elif alike.sum() > 1 and earlier[:, alike].any():
        expected *= earlier[:, alike].sum() / earlier_expected[:, alike].sum()
    dispersion = max(pearson_dispersion(earlier, earlier_expected), floor)
    return Expectation(
        amount=leaves.amount[:, -1],
        expected=expected,
        earlier=earlier,
        earlier_expected=earlier_expected,
        same_weekday=alike,
        dispersion=dispersion,
        floor=floor,
        swing=float(np.std(earlier.sum(axis=0) / earlier_expected.sum(axis=0)).clip(max=1)),
    )


def calm_periods(figures: Floats, direction: float) -> Bools:
    """Mark the periods whose figure is known, and no outlier in the given direction.

    A fault often starts a period or two before it is noticed, and may have happened before.
    """
    towards = direction * (figures - np.nanmedian(figures))
    return np.asarray(towards <= _OUTLYING * np.nanmedian(np.abs(towards)))


def pearson_dispersion(amount: Floats, expected: Floats) -> float:
    """Estimate variance over mean, after fitting a factor to each row and to each period.

    Each row counts by its amount, so that empty ones dilute nothing. One period gives 0.
    """
    periods = amount.shape[1]
    if periods < 2 or not amount.any():
        return 0.0
    fitted = expected * (amount.sum(axis=0) / expected.sum(axis=0))
    weights = amount.sum(axis=1)
    fitted *= (weights / fitted.sum(axis=1))[:, None]
    # Where nothing is fitted there is no amount either, so the square stays zero.
    squares = amount - fitted
    squares **= 2
    np.divide(squares, fitted, out=squares, where=fitted > 0)
    shares = weights / weights.sum()
    freedom = (periods - 1) * (1 - shares @ shares)
    return float(shares @ squares.sum(axis=1) / freedom) if freedom > 0 else 0.0


def joint_codes(codes: Sequence[Ints], length: int) -> Ints:
    """Number the distinct combinations of several columns' codes, from 0.

    >>> joint_codes([np.array([0, 0, 1, 0]), np.array([1, 0, 1, 1])], 4)
    array([0, 1, 2, 0])
    """
    joint = np.zeros(length, np.intp)
    for column in codes:
        size = int(column.max(initial=0)) + 1
        if int(joint.max(initial=0)) * size > 2**62:
            joint = pd.factorize(joint)[0]
        joint *= size
        joint += column
    return pd.factorize(joint, size_hint=_FIRST_TABLE)[0]


def _encode(column: pd.Series, **options: bool) -> tuple[NDArray[Any], pd.Index]:
    """Number a column's values, in as few bytes as will do."""
    codes, values = pd.factorize(column, size_hint=_FIRST_TABLE, **options)
    return codes.astype(np.min_scalar_type(-len(values) - 1)), values


def _check_columns(rows: pd.DataFrame, keys: list[str], numbers: list[str]) -> None:
    for name in [*keys, *numbers]:
        if name not in rows:
            raise MihariError(f"no column {name!r}; {suggestion(name, map(str, rows.columns))}")
    for name in numbers:
        if len(rows) and not pd.api.types.is_numeric_dtype(rows[name].infer_objects()):
            raise MihariError(f"column {name!r} holds more than numbers; convert it first")


def _shrunk_rates(leaves: Leaves, amount: Floats, exposure: Floats, unit: float) -> Floats:
    """Shrink each leaf's rate towards the product of its values' effects, fitted one by one."""
    prior = _PRIOR_COUNTS * unit
    like = np.full(len(amount), amount.sum() / exposure.sum())
    for codes in leaves.codes.values():
        effect = (np.bincount(codes, amount) + prior) / (
            np.bincount(codes, like * exposure) + prior
        )
        like *= effect[codes]
    return np.asarray(like * (amount + prior) / (like * exposure + prior))
