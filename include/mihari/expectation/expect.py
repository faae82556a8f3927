"""Season, level and shared move, put together for one signal."""

from dataclasses import dataclass

import numpy as np

from mihari.arrays import Bools, Floats, Ints, divide, kernel
from mihari.expectation.level import Levels, track_levels
from mihari.expectation.noise import PRIOR_SPREAD, amount_at, deviation, learn_spread, spread_from
from mihari.expectation.season import season_factors, season_offsets
from mihari.expectation.shared import shared_factors
from mihari.expectation.siblings import Siblings
from mihari.expectation.twins import twin_factors
from mihari.periods import Periods
from mihari.signals import Signal

BAND_DEVIATIONS = 3.0


@dataclass(frozen=True)
class Expectation:
    """A signal's expected amount is `level × scale + offset`."""

    signal: Signal
    levels: Levels
    # Exposure, times season and shared move for a count.
    scale: Floats
    # The season of an amount that is not a count.
    offset: Floats
    shared: Floats
    spread: Floats
    expected: Floats
    # Signed and in standard deviations.
    residual: Floats

    def band(self, cells: tuple[slice, slice]) -> tuple[Floats, Floats]:
        """The lowest and highest amount that would have been no surprise."""
        noise = self.expected[cells], self.signal.unit[cells], self.spread[cells]
        reach, counted = np.array(BAND_DEVIATIONS), self.signal.traits.counted
        return amount_at(-reach, *noise, counted), amount_at(reach, *noise, counted)


def expect(signal: Signal, periods: Periods, age: Ints, siblings: Siblings) -> Expectation:
    traits, unit, pool = signal.traits, signal.unit, siblings.pool
    offset, shared = np.zeros(unit.shape), np.ones(unit.shape)
    scale = np.where(signal.exposure > 0, signal.exposure, np.nan)
    if traits.counted:
        scale *= season_factors(signal, periods, pool)
    else:
        offset = season_offsets(signal, periods)
    amount = signal.amount - offset
    levels = track_levels(amount, scale, unit, age, traits)
    if traits.counted:
        shared = _shared_move(signal, levels.level * scale, levels.spread, siblings)
        scale *= shared
    level = _nearest_level(amount / scale, levels)
    prior = _pool_median(levels.spread[:pool]) if traits.counted else np.zeros(len(periods))
    spread, residual = _residuals(
        amount, level * scale, unit, levels.spread, prior, levels.level == 0, traits.counted
    )
    expected = level * scale + offset
    return Expectation(signal, levels, scale, offset, shared, spread, expected, residual)


def _shared_move(signal: Signal, mean: Floats, spread: Floats, siblings: Siblings) -> Floats:
    # A quarter of a count keeps a zero finite. Below a few counts an error says too little.
    counts = mean / signal.unit
    errors = np.log((signal.amount / signal.unit + 0.25) / (counts + 0.25))
    errors[~(counts >= 2)] = np.nan
    variance = spread + divide(np.ones(1), counts)
    factors = shared_factors(errors, variance, siblings.pool, siblings.itself)
    if signal.traits.twins:
        factors *= twin_factors(errors - np.log(factors), variance, siblings)
    return np.clip(factors, *signal.traits.shared)


def _nearest_level(rate: Floats, levels: Levels) -> Floats:
    """Just after a change, anything between the old level and the new is no surprise."""
    low, high = np.fmin(levels.level, levels.former), np.fmax(levels.level, levels.former)
    return np.where(np.isnan(rate), levels.level, np.clip(rate, low, high))


@kernel
def _pool_median(spread: Floats) -> Floats:
    medians = np.full(spread.shape[1], PRIOR_SPREAD)
    for t in range(spread.shape[1]):
        known = spread[:, t][~np.isnan(spread[:, t])]
        if len(known):
            medians[t] = np.sort(known)[len(known) // 2]
    return medians


@kernel
def _residuals(
    amount: Floats,
    mean: Floats,
    unit: Floats,
    first_spread: Floats,
    prior: Floats,
    resting: Bools,
    counted: bool,
) -> tuple[Floats, Floats]:
    """The spread that is left once the shared move is allowed for, and the residuals by it."""
    spread, residual = np.full(amount.shape, np.nan), np.full(amount.shape, np.nan)
    for row in range(amount.shape[0]):
        squares = periods = previous = 0.0
        for t in range(amount.shape[1]):
            if np.isnan(first_spread[row, t]):
                squares = periods = previous = 0.0
                continue
            now = first_spread[row, t]
            if counted:
                now = spread_from(squares, periods, np.sqrt(prior[t] * now), counted)
            spread[row, t] = now
            y, m, u = amount[row, t], mean[row, t], unit[row, t]
            if np.isnan(y) or np.isnan(m):
                continue
            z = residual[row, t] = deviation(y, m, u, now, counted)
            # A fault widens the band once, not on each day that it goes on.
            if not (abs(z) > 3 and z * previous > 6) and not resting[row, t]:
                squares, periods = learn_spread(squares, periods, y, m, u, now, counted)
            previous = z
    return spread, residual
