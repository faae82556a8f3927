"""Tracks the level of each series, as it stood before each period.

Four running means with different halflives are blended by how well each has predicted this
series lately. An outlier does not move them. A CUSUM watches the errors, and when a shift has
lasted, the means restart from it and forget what came before. The level they left is kept for
a while, so that going back to it is not news.
"""

from typing import NamedTuple

import numpy as np

from mihari.baseline.noise import (
    PRIOR_DISPERSION,
    deviation,
    estimate_dispersion,
    measure_deviations,
    update_dispersion,
)
from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.elementary import exp, has_rate
from mihari.core.kernels import across_series, inlined, kernel
from mihari.core.signals import SignalSpec

_KEEP = 0.5 ** (1 / np.array([0.5, 2.0, 8.0, 27.0]))
# Short halflives have to earn their weight, and more so where a level is not apt to wander.
_HANDICAP = {True: np.array([2.0, 1.0, 0.0, 0.0]), False: np.array([40.0, 18.0, 2.0, 0.0])}
_LOSS_MEMORY = 0.5 ** (1 / 40)
# In standard deviations.
_OUTLIER = 3.0
_CUSUM_SLACK = 1.0
_CUSUM_PER_PERIOD = 1.3
# In periods: until there is a level, and for how long a former one is no surprise.
_SETTLING = 5
_LEFT_LEVEL_KEPT = 7
# A run of zeros is a break or a stall, not a new habit, until it is this long.
_ZEROS_PATIENCE = 28


class Levels(NamedTuple):
    level: Floats
    # The level before the latest change, while a return to it would be no surprise.
    former: Floats
    # A long-run level that never restarts.
    slow: Floats
    # How far the level follows one error. It widens the band of a sum over several periods.
    gain: Floats
    dispersion: Floats
    # Whether a lasting shift was accepted just before this period.
    changed: Bools


class _State(NamedTuple):
    """Holds what is carried from one period to the next, with an entry for each series."""

    # (halflives, series): the running sums of amount and exposure, their ratio, and its errors.
    totals: Floats
    weights: Floats
    means: Floats
    losses: Floats
    slow_total: Floats
    slow_weight: Floats
    # The sums of `update_dispersion`.
    squares: Floats
    squares_weight: Floats
    seen: Floats
    cusum: Floats
    former: Floats
    # The periods in which the level was last left, the present shift began, and an outlier came.
    left_at: Floats
    shift_began: Floats
    outlier_at: Floats


class _Period(NamedTuple):
    """Holds one period of every series."""

    t: int
    amount: Floats
    exposure: Floats
    unit: Floats
    level: Floats
    dispersion: Floats
    # NaN where there is no error to learn from.
    expected: Floats
    z: Floats
    outlier: Bools
    # The level to start again from, or NaN.
    restart: Floats
    # Room for two steps' intermediate values.
    spare: Floats


def track_levels(
    amount: Floats, exposure: Floats, unit: Floats, age: Ints, spec: SignalSpec
) -> Levels:
    """Track the amount per exposure. All arrays are (series, periods)."""
    handicap = _HANDICAP[spec.wanders]
    return _track(amount, exposure, unit, age, spec.is_count, spec.patience, spec.pauses, handicap)


@across_series
def _track(
    amount: Floats,
    exposure: Floats,
    unit: Floats,
    age: Ints,
    is_count: bool,
    patience: int,
    pauses: bool,
    handicap: Floats,
) -> Levels:
    periods, rows = amount.shape
    level = np.empty((periods, rows))
    former = np.empty((periods, rows))
    slow = np.empty((periods, rows))
    gain = np.empty((periods, rows))
    dispersion = np.empty((periods, rows))
    changed = np.zeros((periods + 1, rows), np.bool_)
    state = _new_state(rows)
    expected = np.empty(rows)
    z = np.empty(rows)
    restart = np.empty(rows)
    outlier = np.empty(rows, np.bool_)
    spare = np.empty((2, rows))
    for t in range(periods):
        now = _Period(
            t=t,
            amount=amount[t],
            exposure=exposure[t],
            unit=unit[t],
            level=level[t],
            dispersion=dispersion[t],
            expected=expected,
            z=z,
            outlier=outlier,
            restart=restart,
            spare=spare,
        )
        _forget(state, age[t])
        _blend(state, now, handicap, gain[t])
        _recall(state, now, pauses, former[t], slow[t])
        _measure(state, now, is_count)
        _jump(state, now, is_count, pauses)
        _update_dispersions(state, now, is_count, pauses)
        _update_means(state, now, is_count)
        _update_cusums(state, now)
        _accept_shifts(state, now, amount, exposure, is_count, patience, pauses)
        _restart(state, now, patience, changed[t + 1])
        for row in range(rows):
            if state.seen[row] < _SETTLING:
                level[t, row] = former[t, row] = slow[t, row] = np.nan
                gain[t, row] = dispersion[t, row] = np.nan
        for row in range(rows):
            state.seen[row] += _is_known(now, row)
    return Levels(level, former, slow, gain, dispersion, changed[:-1])


@kernel
def _new_state(rows: int) -> _State:
    each = len(_KEEP), rows
    return _State(
        totals=np.zeros(each),
        weights=np.zeros(each),
        means=np.full(each, np.nan),
        losses=np.zeros(each),
        slow_total=np.zeros(rows),
        slow_weight=np.zeros(rows),
        squares=np.zeros(rows),
        squares_weight=np.zeros(rows),
        seen=np.zeros(rows),
        cusum=np.zeros(rows),
        former=np.full(rows, np.nan),
        left_at=np.zeros(rows),
        shift_began=np.zeros(rows),
        outlier_at=np.zeros(rows),
    )


@inlined
def _is_known(now: _Period, row: int) -> bool:
    return has_rate(now.amount[row], now.exposure[row])


@inlined
def _forget(state: _State, age: Ints) -> None:
    """Start afresh the series that are new, or back from a long silence."""
    for row in range(len(age)):
        if age[row] <= 0 and state.seen[row]:
            state.totals[:, row] = state.weights[:, row] = state.losses[:, row] = 0.0
            state.means[:, row] = state.former[row] = np.nan
            state.slow_total[row] = state.slow_weight[row] = state.seen[row] = 0.0
            state.squares[row] = state.squares_weight[row] = state.cusum[row] = 0.0


@inlined
def _blend(state: _State, now: _Period, handicap: Floats, gain: Floats) -> None:
    """Average the running means by how well each has done."""
    level = now.level
    best = now.spare[0]
    trust = now.spare[1]
    best[:] = np.inf
    level[:] = gain[:] = trust[:] = 0.0
    for i in range(len(_KEEP)):
        for row in range(len(level)):
            best[row] = min(best[row], state.losses[i, row] + handicap[i])
    for i in range(len(_KEEP)):
        for row in range(len(level)):
            share = exp(-0.25 * (state.losses[i, row] + handicap[i] - best[row]))
            level[row] += share * state.means[i, row]
            gain[row] += share * (1 - _KEEP[i])
            trust[row] += share
    for row in range(len(level)):
        level[row] /= trust[row]
        gain[row] /= trust[row]


@inlined
def _recall(state: _State, now: _Period, pauses: bool, former: Floats, slow: Floats) -> None:
    """Give the long-run level and the former one, which is kept for as long as a pause lasts."""
    for row in range(len(former)):
        if pauses and now.level[row] == 0:
            state.left_at[row] = now.t
        elif now.t - state.left_at[row] > _LEFT_LEVEL_KEPT:
            state.former[row] = np.nan
        former[row] = state.former[row]
        slow[row] = state.slow_total[row] / state.slow_weight[row]


@inlined
def _measure(state: _State, now: _Period, is_count: bool) -> None:
    """Set the period against the level, and mark the outliers."""
    for row in range(len(now.z)):
        now.expected[row] = now.level[row] * now.exposure[row] if _is_known(now, row) else np.nan
        now.dispersion[row] = estimate_dispersion(
            state.squares[row], state.squares_weight[row], PRIOR_DISPERSION, is_count
        )
    measure_deviations(now.amount, now.expected, now.unit, now.dispersion, is_count, now.z)
    for row in range(len(now.z)):
        now.outlier[row] = (abs(now.z[row]) > _OUTLIER) & (state.seen[row] >= _SETTLING)


@inlined
def _jump(state: _State, now: _Period, is_count: bool, pauses: bool) -> None:
    """Follow at once an outlier that goes back to the former level, or that begins a pause."""
    now.restart[:] = np.nan
    for row in range(len(now.z)):
        if not now.outlier[row]:
            continue
        amount = now.amount[row]
        before = state.former[row] * now.exposure[row]
        unit = now.unit[row]
        if not np.isnan(before) and abs(now.z[row]) > abs(
            deviation(amount, before, unit, now.dispersion[row], is_count)
        ):
            now.restart[row] = state.former[row]
            state.former[row] = now.expected[row] = np.nan
        elif pauses and amount == 0:
            now.restart[row] = 0.0
            state.former[row] = now.level[row]
            now.expected[row] = np.nan


@inlined
def _update_dispersions(state: _State, now: _Period, is_count: bool, pauses: bool) -> None:
    """Learn from every error, but for a pause and for an outlier that carries on a shift."""
    for row in range(len(now.z)):
        amount = now.amount[row]
        mean = now.expected[row]
        z = now.z[row]
        shifted = now.outlier[row] & (state.cusum[row] * z > 0)
        paused = pauses & (mean == 0) & (amount == 0)
        squares, weight = update_dispersion(
            total=state.squares[row],
            weight=state.squares_weight[row],
            error=amount - mean,
            z=z,
            mean=mean,
            unit=now.unit[row],
            now=now.dispersion[row],
            is_count=is_count,
        )
        if not (np.isnan(mean) | shifted | paused):
            state.squares[row] = squares
            state.squares_weight[row] = weight


@inlined
def _update_means(state: _State, now: _Period, is_count: bool) -> None:
    # Zero for a series' first period, of which nothing was expected.
    precision = now.spare[0]
    for row in range(len(now.z)):
        variance = _variance(now.expected[row], now.unit[row], now.dispersion[row], is_count)
        precision[row] = 1 / variance if state.seen[row] else 0.0
    taken = now.spare[1]
    for row in range(len(now.z)):
        taken[row] = _is_known(now, row) & (not now.outlier[row])
    for row in range(len(now.z)):
        if taken[row]:
            state.slow_total[row] = state.slow_total[row] * _KEEP[-1] + now.amount[row]
            state.slow_weight[row] = state.slow_weight[row] * _KEEP[-1] + now.exposure[row]
    for i, keep in enumerate(_KEEP):
        totals = state.totals[i]
        weights = state.weights[i]
        means = state.means[i]
        losses = state.losses[i]
        for row in range(len(now.z)):
            if taken[row]:
                error = now.amount[row] - now.exposure[row] * means[row]
                loss = min(error**2 * precision[row], 9.0) if precision[row] else 0.0
                losses[row] = losses[row] * _LOSS_MEMORY + loss
                totals[row] = totals[row] * keep + now.amount[row]
                weights[row] = weights[row] * keep + now.exposure[row]
                means[row] = totals[row] / weights[row]


@inlined
def _update_cusums(state: _State, now: _Period) -> None:
    for row in range(len(now.z)):
        if not np.isnan(now.expected[row]):
            cusum = _cusum_step(state.cusum[row], now.z[row])
            # A run of outliers is dated from its own start, not from the noise before it.
            begins_run = now.outlier[row] & (now.t - state.outlier_at[row] > 2)
            if (cusum * state.cusum[row] <= 0) | begins_run:
                state.shift_began[row] = now.t
            if now.outlier[row]:
                state.outlier_at[row] = now.t
            state.cusum[row] = cusum


@inlined
def _accept_shifts(
    state: _State,
    now: _Period,
    amount: Floats,
    exposure: Floats,
    is_count: bool,
    patience: int,
    pauses: bool,
) -> None:
    """Take the latest periods' rate as the new level, where a shift has lasted long enough."""
    for row in range(len(now.z)):
        needed = 2 if is_count and now.level[row] == 0 else patience
        if not abs(state.cusum[row]) >= _CUSUM_PER_PERIOD * needed:
            continue
        lasted = now.t - state.shift_began[row]
        if lasted >= needed - 1 and not np.isnan(now.expected[row]):
            recent = slice(now.t - needed + 1, now.t + 1)
            rate = _typical_rate(amount[recent, row], exposure[recent, row])
            stalled = is_count and rate == 0 and not pauses and lasted < _ZEROS_PATIENCE
            if not (stalled or np.isnan(rate)):
                now.restart[row] = rate
                state.former[row] = now.level[row]


@inlined
def _restart(state: _State, now: _Period, patience: int, changed: Bools) -> None:
    for row, level in enumerate(now.restart):
        if not np.isnan(level):
            for i in range(len(_KEEP)):
                state.weights[i, row] = min(state.weights[i, row], patience * now.exposure[row])
                state.totals[i, row] = level * state.weights[i, row]
                state.means[i, row] = level
            state.cusum[row] = 0.0
            state.left_at[row] = now.t
            changed[row] = True


@inlined
def _cusum_step(cusum: float, z: float) -> float:
    """Advance a two-sided CUSUM held in one signed number. No single period can add much."""
    z = min(max(z, -_OUTLIER), _OUTLIER)
    up = max(max(cusum, 0) + z - _CUSUM_SLACK, 0)
    down = min(min(cusum, 0) + z + _CUSUM_SLACK, 0)
    return up if up > -down else down


@inlined
def _variance(mean: float, unit: float, dispersion: float, is_count: bool) -> float:
    return unit * (mean + unit) + dispersion * mean**2 if is_count else max(dispersion, unit**2)


@inlined
def _typical_rate(amount: Floats, exposure: Floats) -> float:
    """Compute amount per exposure, without the highest period if it towers over several others."""
    total = weight = top_amount = top_exposure = 0.0
    n = 0
    for i in range(len(amount)):
        if has_rate(amount[i], exposure[i]):
            if n == 0 or amount[i] * top_exposure > top_amount * exposure[i]:
                top_amount = amount[i]
                top_exposure = exposure[i]
            total += amount[i]
            weight += exposure[i]
            n += 1
    rest = (total - top_amount) / (weight - top_exposure)
    return rest if n > 3 and top_amount > 3 * abs(rest) * top_exposure else total / weight
