"""Season, level, shared move and calendar, put together for one signal."""

from dataclasses import dataclass, replace

import numpy as np

from mihari.arrays import Bools, Floats, Ints, divide, earlier, kernel
from mihari.expectation.calendar import Calendar, allowance
from mihari.expectation.level import Levels, track_levels
from mihari.expectation.noise import PRIOR_SPREAD, amount_at, deviation, learn_spread, spread_from
from mihari.expectation.season import season_factors, season_offsets
from mihari.expectation.shared import discord_of, shared_factors
from mihari.expectation.siblings import Siblings
from mihari.expectation.twins import twin_factors
from mihari.periods import Periods
from mihari.signals import Signal

BAND_DEVIATIONS = 3.0
# A closed day keeps a trace of scale, so that amounts can still be divided by it.
_LEAST_FACTOR = 1e-9
# On a holiday some shops close and others do not. A shared move this large need not be followed.
_OPTIONAL_BEYOND = 0.15


@dataclass(frozen=True)
class Expectation:
    """A signal's expected amount is `level × scale + offset`."""

    signal: Signal
    levels: Levels
    # Exposure, times season, shared move and calendar for a count.
    scale: Floats
    # The season and calendar of an amount that is not a count.
    offset: Floats
    shared: Floats
    spread: Floats
    expected: Floats
    # Signed and in standard deviations.
    residual: Floats
    # The range that the calendar or an optional shared move allows. Otherwise both are `expected`.
    least: Floats
    most: Floats

    def unrest(self, pool: int, first: int) -> Floats:
        """For each period from `first` on, the mean size of the pool's residuals, each up to 4."""
        sizes = np.minimum(np.abs(self.residual[:pool, first:]), 4)
        return divide(np.nansum(sizes, axis=0), np.sum(~np.isnan(sizes), axis=0, dtype=float))

    def band(self, cells: tuple[Ints | slice, Ints | slice]) -> tuple[Floats, Floats]:
        """The lowest and highest amount that would have been no surprise."""
        noise = self.signal.unit[cells], self.spread[cells], self.signal.traits.counted
        reach = np.array(BAND_DEVIATIONS)
        low = amount_at(-reach, self.least[cells], *noise)
        return low, amount_at(reach, self.most[cells], *noise)


def expect(
    signal: Signal, periods: Periods, age: Ints, siblings: Siblings, calendar: Calendar
) -> Expectation:
    traits, unit, pool = signal.traits, signal.unit, siblings.pool
    offset, shared = np.zeros(unit.shape), np.ones(unit.shape)
    scale = np.where(signal.exposure > 0, signal.exposure, np.nan)
    ordinary = _without(signal, calendar.special)
    if traits.counted:
        scale *= _with_carried(season_factors(ordinary, periods, pool), signal.carried)
    else:
        offset = season_offsets(ordinary, periods)
    levels = track_levels(ordinary.amount - offset, scale, unit, age, traits)
    discord = np.ones(len(periods))
    if traits.counted:
        unplanned = _without(signal, calendar.planned)
        shared, discord = _shared_move(unplanned, levels.level * scale, levels.spread, siblings)
    moved, shared = shared, np.where(calendar.special, 1.0, shared)
    if traits.twins:
        shared, ends = _as_followed(shared, signal.amount, levels.level * scale)
    scale *= shared
    level = _nearest_level((signal.amount - offset) / scale, levels)
    usual = level * scale + offset
    least, most = usual * ends if traits.twins else (usual, usual)
    if calendar.special.any():
        low, high = allowance(signal, usual, moved, calendar, periods, pool)
        factor = _nearest_factor(signal.amount, usual, low, high)
        if traits.counted:
            scale *= factor
        else:
            offset += np.nan_to_num(usual) * (factor - 1)
        least, most = np.where(calendar.special, _range(usual, low, high), (least, most))
    prior = _pool_median(levels.spread[:pool]) if traits.counted else np.zeros(len(periods))
    resting = (levels.level == 0) | calendar.special
    spread, residual = _residuals(
        *(signal.amount - offset, level * scale, unit, levels.spread),
        *(prior, discord, resting, traits.counted),
    )
    expected = level * scale + offset
    return Expectation(
        signal, levels, scale, offset, shared, spread, expected, residual, least, most
    )


def _without(signal: Signal, cells: Bools) -> Signal:
    return replace(signal, amount=np.where(cells, np.nan, signal.amount)) if cells.any() else signal


def _with_carried(season: Floats, carried: Floats | None) -> Floats:
    """What was carried over is taken as half from the day before and half from an average day."""
    if carried is None:
        return season
    return season + carried * ((np.nan_to_num(earlier(season, 1), nan=1.0) + 1) / 2 - season)


def _nearest_factor(amount: Floats, usual: Floats, low: Floats, high: Floats) -> Floats:
    wanted = np.nan_to_num(divide(amount * np.sign(usual), np.abs(usual)), nan=1.0)
    return np.maximum(np.clip(wanted, low, high), _LEAST_FACTOR)


def _range(usual: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """An end without a limit is NaN. A negative metric has its ends the other way round."""
    near, far = usual * low, usual * np.where(np.isinf(high), np.nan, high)
    return np.where(usual < 0, far, near), np.where(usual < 0, near, far)


def _shared_move(
    signal: Signal, mean: Floats, spread: Floats, siblings: Siblings
) -> tuple[Floats, Floats]:
    """The factor on each expectation, and the one on each period's spread."""
    # A quarter of a count keeps a zero finite. Below a few counts an error says too little.
    counts = mean / signal.unit
    errors = np.log((signal.amount / signal.unit + 0.25) / (counts + 0.25))
    errors[~(counts >= 2)] = np.nan
    variance = spread + divide(np.ones(1), counts)
    factors = shared_factors(errors, variance, siblings.pool, siblings.itself)
    widened = np.ones(errors.shape[1])
    if signal.traits.twins:
        factors *= twin_factors(errors - np.log(factors), variance, siblings)
        widened = discord_of((errors / np.sqrt(variance))[: siblings.pool]) ** 2
    return np.clip(factors, *signal.traits.shared), widened


def _as_followed(shared: Floats, amount: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """The part of the shared move that was made, and the least and most factor on that."""
    optional = np.abs(shared - 1) > _OPTIONAL_BEYOND
    low, high = np.where(optional, [np.minimum(shared, 1), np.maximum(shared, 1)], shared)
    followed = _nearest_factor(amount, usual, low, high)
    return followed, np.array([low, high]) / followed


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
    discord: Floats,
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
            spread[row, t] = now * discord[t]
            y, m, u = amount[row, t], mean[row, t], unit[row, t]
            if np.isnan(y) or np.isnan(m):
                continue
            z = residual[row, t] = deviation(y, m, u, spread[row, t], counted)
            # A fault widens the band once, not on each day that it goes on.
            if not (abs(z) > 3 and z * previous > 6) and not resting[row, t]:
                squares, periods = learn_spread(squares, periods, y - m, z, m, u, now, counted)
            previous = z
    return spread, residual
