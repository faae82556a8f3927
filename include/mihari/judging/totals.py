"""The sum of a group of series against the sum of their expectations, without the shared move."""

from typing import NamedTuple

import numpy as np

from mihari.arrays import Bools, Floats, Ints, divide
from mihari.expectation.expect import Expectation
from mihari.expectation.noise import LEAST_SPREAD, deviation
from mihari.judging.block import Block
from mihari.kinds.kind import Total
from mihari.trailing import trailing_moments, trailing_quantile

LEAST_SERIES = 3
# Strict, since every series that takes part then alerts. No market makes a total of nothing.
_FAR_OUT, _FAR_OUT_IF_NOTHING = 6.0, 5.0
# The others must be this far out too, so that one large series is never taken for the group.
_FAR_OUT_WITHOUT_LARGEST = 3.0
_SPANS = (1, 2, 4, 7)
_HISTORY = 56
_LEAST_HISTORY = 14
# A series that is due fewer counts than this shows nothing either way.
_LEAST_COUNTS = 0.2
_NEARLY_ALL = 0.85


class Stray(NamedTuple):
    deviation: float
    periods: int
    # The series that take part, and whether the witnesses among them are all at zero.
    rows: Ints
    nothing: bool


class _Sums(NamedTuple):
    """Series by periods, with zeros where a series is not judged."""

    amount: Floats
    mean: Floats
    # The variance of counting alone.
    variance: Floats


def stray_total(block: Block, total: Total, rows: Ints, witnesses: Ints) -> dict[int, Stray]:
    """The periods to be judged in which the witnesses' total is far out and most take part."""
    expectation, judged = _expectation(block, total.signal), block.evidence.judged
    cells = _unshared(expectation, witnesses)
    spread = _spread(*(x.sum(axis=0, keepdims=True) for x in cells))
    strays = {}
    for t in range(block.start, len(spread)):
        seen = judged[witnesses, t - block.start] & (cells.mean[:, t] > 0)
        if np.isnan(spread[t]) or seen.sum() < LEAST_SERIES:
            continue
        for periods in _SPANS:
            span = slice(t - periods + 1, t + 1)
            if found := _stray(_Sums(*(x[seen, span] for x in cells)), total.sign, spread[t]):
                size, halfway, nothing = found
                run = _unshared(expectation, rows, span)
                members = judged[rows, t - block.start] & (run.mean[:, -1] > 0)
                members &= _takes_part(run, total.sign, halfway)
                strays[t - block.start] = Stray(size, periods, rows[members], nothing)
                break
    return strays


def _expectation(block: Block, signal: str) -> Expectation:
    return next(e for e in block.evidence.expectations if e.signal.traits.name == signal)


def _unshared(e: Expectation, rows: Ints, span: slice = slice(None)) -> _Sums:
    at = rows, span
    known, mean = ~np.isnan(e.residual[at]), e.expected[at] / e.shared[at]
    parts = e.signal.amount[at], mean, mean * e.signal.unit[at]
    return _Sums(*(np.where(known, x, 0.0) for x in parts))


def _spread(amount: Floats, mean: Floats, variance: Floats) -> Floats:
    """The total's spread beyond counting noise, from the larger of its earlier errors.

    Totals have heavy tails, so the spread is that of a normal curve through their top tenth.
    """
    unit = divide(variance, mean)
    errors = np.abs(np.log((amount + unit) / (mean + unit)))
    seen, counting, _ = trailing_moments(
        divide(variance, (mean + unit) ** 2) + 0 * errors, _HISTORY, 0
    )
    spread = (trailing_quantile(errors, 0.9, _HISTORY, 0) / 1.645) ** 2 - counting
    return np.asarray(np.where(seen >= _LEAST_HISTORY, np.fmax(spread, LEAST_SPREAD), np.nan)[0])


def _stray(run: _Sums, sign: int, spread: float) -> tuple[float, float, bool] | None:
    """How far out the run is, the factor past which a series takes part, and if those are zero."""
    amount, mean, variance = (x.sum(axis=1) for x in run)

    def how_far(some: Bools) -> float:
        unit = variance[some].sum() / mean[some].sum()
        return sign * deviation(amount[some].sum(), mean[some].sum(), unit, spread, True)

    size = how_far(np.ones(len(amount), bool))
    if size < (_FAR_OUT if amount.any() else _FAR_OUT_IF_NOTHING):
        return None
    # Halfway on the scale of roots, but a rise by half is a rise however far the rest went.
    halfway = min(((1 + np.sqrt(amount.sum() / mean.sum())) / 2) ** 2, 1.5)
    due = mean**2 >= _LEAST_COUNTS * variance
    takes_part = _takes_part(run, sign, halfway)
    still_on = sign * (run.amount[:, -1].sum() - halfway * run.mean[:, -1].sum()) > 0
    most = takes_part.sum() >= LEAST_SERIES and takes_part.sum() > due.sum() / 2
    others = np.arange(len(amount)) != np.argmax(sign * (amount - mean))
    if not (still_on and most and how_far(others) >= _FAR_OUT_WITHOUT_LARGEST):
        return None
    return size, halfway, not amount[takes_part].any()


def _takes_part(run: _Sums, sign: int, halfway: float) -> Bools:
    amount, mean, variance = (x.sum(axis=1) for x in run)
    return np.asarray(
        (mean**2 >= _LEAST_COUNTS * variance) & (sign * (amount - halfway * mean) > 0)
    )


def closures(block: Block, rows: Ints, witnesses: Ints) -> tuple[Bools, Ints, Ints]:
    """For the days to be judged: the mats at rest on a day when nearly all that were due are.

    Also how many such days have run, and since which. A day that is closed by habit or by the
    calendar neither adds to the run nor ends it, and has the count 0.
    """
    e = _expectation(block, "use")
    use, mean, variance = _unshared(e, witnesses)
    open_by_habit = mean >= 0.3 * e.levels.level[witnesses] * e.signal.exposure[witnesses]
    due = (mean**2 > variance) & open_by_habit & ~block.calendar.may_close[witnesses]
    rests = (due & (use == 0)).sum(axis=0)
    closed = (rests >= LEAST_SERIES) & (rests >= _NEARLY_ALL * due.sum(axis=0))
    reopened = ~closed & ((use > 0).sum(axis=0) > (1 - _NEARLY_ALL) * (mean > 0).sum(axis=0))
    counted = np.cumsum(closed)
    before = np.maximum.accumulate(np.where(reopened, counted, 0))
    days, began = np.where(closed, counted - before, 0), np.searchsorted(counted, before + 1)
    use, mean, _ = _unshared(e, rows)
    resting = (closed & (use == 0) & (mean > 0))[:, block.start :] & block.evidence.judged[rows]
    return resting, days[block.start :], began[block.start :]
