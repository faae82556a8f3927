"""Fits one signal's baseline from its season, level, common factor and calendar."""

from dataclasses import dataclass, replace

import numpy as np

from mihari.baseline.calendar import Calendar, allowance
from mihari.baseline.common_factor import (
    Peers,
    common_factors,
    estimate_variance_inflation,
    nearest_peer_factors,
)
from mihari.baseline.level import Levels, track_levels
from mihari.baseline.noise import (
    PRIOR_DISPERSION,
    amount_at,
    deviation,
    estimate_dispersion,
    update_dispersion,
)
from mihari.baseline.recurring import recurring_departures
from mihari.baseline.seasonality import season_factors, season_offsets
from mihari.core.arrays import Bools, Floats, Ints, divide, earlier, kernel
from mihari.core.periods import Periods
from mihari.core.signals import Signal

BAND_DEVIATIONS = 3.0
# A closed day keeps a trace of scale, so that amounts can still be divided by it.
_LEAST_FACTOR = 1e-9
# On a holiday some shops close and others do not. A common move this large need not be followed.
_OPTIONAL_BEYOND = 0.15
# In its peers' volatility, no residual counts for more than this.
_LARGEST_RESIDUAL = 4
# A few peers say little, so this many are added that have the mean residual of normal noise.
_CALM_PEERS = 4
_CALM_RESIDUAL = 0.8


@dataclass(frozen=True)
class Baseline:
    """Expects `level × scale + offset` of a signal. Arrays are (series, periods)."""

    signal: Signal
    levels: Levels
    # Exposure, times season, common factor and calendar for a count.
    scale: Floats
    # The season and calendar of an amount that is not a count.
    offset: Floats
    common_factor: Floats
    dispersion: Floats
    expected: Floats
    # Signed and in standard deviations.
    residual: Floats
    # The range that the calendar or an optional common move allows. Otherwise both are `expected`.
    least: Floats
    most: Floats
    # Holidays, events, and the days on which this series is known to differ.
    special: Bools

    @property
    def own_scale(self) -> Floats:
        """`scale` without the common factor: what the series would do whatever its peers did."""
        return self.scale / self.common_factor

    def volatility(self, reference_size: int, first: int) -> Floats:
        """Average the size of each series' peers' residuals, as (series, periods from `first`).

        A series is not its own peer, or in a small account a fault would excuse itself.
        """
        own = np.minimum(np.abs(self.residual[:, first:]), _LARGEST_RESIDUAL)
        own[reference_size:] = np.nan
        known = ~np.isnan(own)
        sizes = np.nansum(own, axis=0) - np.nan_to_num(own) + _CALM_PEERS * _CALM_RESIDUAL
        return np.asarray(sizes / (known.sum(axis=0) - known + _CALM_PEERS))

    def band(self, cells: tuple[Ints | slice, Ints | slice]) -> tuple[Floats, Floats]:
        """Compute the lowest and highest amount that would have been no surprise."""
        unit = self.signal.unit[cells]
        is_count = self.signal.spec.is_count
        reach = np.array(BAND_DEVIATIONS)
        low = amount_at(-reach, self.least[cells], unit, self.dispersion[cells], is_count)
        return low, amount_at(reach, self.most[cells], unit, self.dispersion[cells], is_count)


def fit_baseline(
    signal: Signal, periods: Periods, age: Ints, peers: Peers, calendar: Calendar
) -> Baseline:
    spec = signal.spec
    unit = signal.unit
    reference_size = peers.reference_size
    offset = np.zeros(unit.shape)
    common_factor = np.ones(unit.shape)
    scale = np.where(signal.exposure > 0, signal.exposure, np.nan)
    ordinary = _without(signal, calendar.special)
    if spec.is_count:
        scale *= _with_carried(season_factors(ordinary, periods, reference_size), signal.carried)
    else:
        offset = season_offsets(ordinary, periods)
    recurring = recurring_departures(ordinary, scale, offset, periods)
    recurs = recurring != 0
    levels = track_levels(_without(ordinary, recurs).amount - offset, scale, unit, age, spec)
    variance_inflation = np.ones(len(periods))
    if spec.is_count:
        unplanned = _without(signal, calendar.planned | recurs)
        common_factor, variance_inflation = _common_factor(
            unplanned, levels.level * scale, levels.dispersion, peers
        )
    moved = common_factor
    common_factor = np.where(calendar.special, 1.0, common_factor)
    if spec.nearest_peers:
        common_factor, ends = _as_followed(common_factor, signal.amount, levels.level * scale)
    scale *= common_factor
    level = _nearest_level((signal.amount - offset) / scale, levels)
    usual = level * scale + offset
    least, most = usual * ends if spec.nearest_peers else (usual, usual.copy())
    special = calendar.special | recurs
    if special.any():
        at = np.nonzero(special)
        due = usual[at]
        low, high = (
            x[at] for x in allowance(signal, usual, moved, calendar, periods, reference_size)
        )
        widened = recurs[at] & ~calendar.planned[at]
        share = recurring[at] if spec.is_count else divide(recurring[at] * np.sign(due), abs(due))
        low = np.where(widened, np.fmin(low, 1 + share), low)
        high = np.where(widened, np.fmax(high, 1 + share), high)
        factor = _nearest_factor(signal.amount[at], due, low, high)
        if spec.pauses:
            # Divided by a mere trace of scale, an empty day would read as any rate at all.
            factor = np.fmax(factor, np.minimum(divide(unit[at] / 2, due), 1))
        if spec.is_count:
            scale[at] *= factor
        else:
            offset[at] += np.nan_to_num(due) * (factor - 1)
        least[at], most[at] = _range(due, low, high)
    prior = np.zeros(len(periods))
    if spec.is_count:
        prior = _reference_median(levels.dispersion[:reference_size])
    mean = level * scale
    dispersion, residual = _residuals(
        amount=signal.amount - offset,
        mean=mean,
        unit=unit,
        first_dispersion=levels.dispersion,
        prior=prior,
        variance_inflation=variance_inflation,
        resting=(levels.level == 0) | special,
        is_count=spec.is_count,
    )
    return Baseline(
        signal=signal,
        levels=levels,
        scale=scale,
        offset=offset,
        common_factor=common_factor,
        dispersion=dispersion,
        expected=mean + offset,
        residual=residual,
        least=least,
        most=most,
        special=special,
    )


def _without(signal: Signal, cells: Bools) -> Signal:
    return replace(signal, amount=np.where(cells, np.nan, signal.amount)) if cells.any() else signal


def _with_carried(season: Floats, carried: Floats | None) -> Floats:
    """Season what was carried over as half from the day before and half from an average day."""
    if carried is None:
        return season
    return season + carried * ((np.nan_to_num(earlier(season, 1), nan=1.0) + 1) / 2 - season)


def _nearest_factor(amount: Floats, usual: Floats, low: Floats, high: Floats) -> Floats:
    wanted = np.nan_to_num(divide(amount * np.sign(usual), np.abs(usual)), nan=1.0)
    return np.maximum(np.clip(wanted, low, high), _LEAST_FACTOR)


def _range(usual: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Turn factors into amounts. An end without a limit is NaN; a negative metric swaps ends."""
    near = usual * low
    far = usual * np.where(np.isinf(high), np.nan, high)
    return np.where(usual < 0, far, near), np.where(usual < 0, near, far)


def _common_factor(
    signal: Signal, mean: Floats, dispersion: Floats, peers: Peers
) -> tuple[Floats, Floats]:
    """Compute the factor on each baseline, and the variance inflation of each period."""
    # A quarter of a count keeps a zero finite. Below a few counts an error says too little.
    counts = mean / signal.unit
    errors = np.log((signal.amount / signal.unit + 0.25) / (counts + 0.25))
    errors[~(counts >= 2)] = np.nan
    variance = dispersion + divide(np.ones(1), counts)
    factors = common_factors(errors, variance, peers.reference_size, peers.itself)
    inflation = np.ones(errors.shape[1])
    if signal.spec.nearest_peers:
        factors *= nearest_peer_factors(errors - np.log(factors), variance, peers)
        deviations = (errors / np.sqrt(variance))[: peers.reference_size]
        inflation = estimate_variance_inflation(deviations) ** 2
    return np.clip(factors, *signal.spec.common_range), inflation


def _as_followed(common_factor: Floats, amount: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """Find the part of the common factor that was followed, and the range of factors on that."""
    optional = np.abs(common_factor - 1) > _OPTIONAL_BEYOND
    low, high = np.where(
        optional, [np.minimum(common_factor, 1), np.maximum(common_factor, 1)], common_factor
    )
    followed = _nearest_factor(amount, usual, low, high)
    return followed, np.array([low, high]) / followed


def _nearest_level(rate: Floats, levels: Levels) -> Floats:
    """Clip the rate between the old level and the new: after a change, either is no surprise."""
    low = np.fmin(levels.level, levels.former)
    high = np.fmax(levels.level, levels.former)
    return np.where(np.isnan(rate), levels.level, np.minimum(np.maximum(rate, low), high))


@kernel
def _reference_median(dispersion: Floats) -> Floats:
    medians = np.full(dispersion.shape[1], PRIOR_DISPERSION)
    for t in range(dispersion.shape[1]):
        known = dispersion[:, t][~np.isnan(dispersion[:, t])]
        if len(known):
            medians[t] = np.sort(known)[len(known) // 2]
    return medians


@kernel
def _residuals(
    amount: Floats,
    mean: Floats,
    unit: Floats,
    first_dispersion: Floats,
    prior: Floats,
    variance_inflation: Floats,
    resting: Bools,
    is_count: bool,
) -> tuple[Floats, Floats]:
    """Estimate the dispersion that the common factor leaves, and the residuals by it."""
    dispersion = np.full(amount.shape, np.nan)
    residual = np.full(amount.shape, np.nan)
    for row in range(amount.shape[0]):
        squares = periods = previous = 0.0
        for t in range(amount.shape[1]):
            if np.isnan(first_dispersion[row, t]):
                squares = periods = previous = 0.0
                continue
            now = first_dispersion[row, t]
            if is_count:
                now = estimate_dispersion(squares, periods, np.sqrt(prior[t] * now), is_count)
            dispersion[row, t] = now * variance_inflation[t]
            y = amount[row, t]
            m = mean[row, t]
            u = unit[row, t]
            if np.isnan(y) or np.isnan(m):
                continue
            z = residual[row, t] = deviation(y, m, u, dispersion[row, t], is_count)
            # A fault widens the band once, not on each day that it goes on.
            if not (abs(z) > 3 and z * previous > 6) and not resting[row, t]:
                squares, periods = update_dispersion(
                    squares, periods, y - m, z, m, u, now, is_count
                )
            previous = z
    return dispersion, residual
