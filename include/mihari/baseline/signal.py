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
    estimate_dispersion,
    measure_deviations,
    update_dispersion,
)
from mihari.baseline.recurring import recurring_departures
from mihari.baseline.seasonality import season_factors, season_offsets
from mihari.core.arrays import Bools, Floats, Ints, divide, earlier, marked_cells
from mihari.core.elementary import log
from mihari.core.kernels import across_series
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
    """Expects `level × scale + offset` of a signal. Arrays are (series, periods).

    Several fields may be one array, so none is to be written to.
    """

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
    ordinary = _without(signal, calendar.special)
    if spec.is_count:
        offset = np.broadcast_to(0.0, unit.shape)
        scale = _with_carried(season_factors(ordinary, periods, reference_size), signal.carried)
        scale *= signal.exposure
    else:
        offset = season_offsets(ordinary, periods)
        scale = signal.exposure.astype(float)
    np.copyto(scale, np.nan, where=signal.exposure <= 0)
    recurring = recurring_departures(ordinary, scale, offset, periods)
    recurs = recurring != 0
    special = calendar.special | recurs
    amount = signal.net_of(offset)
    levels = track_levels(_blanked(amount, special), scale, unit, age, spec)

    variance_inflation = np.ones(len(periods))
    prior = np.zeros(len(periods))
    if spec.is_count:
        unplanned = _without(signal, calendar.planned | recurs)
        moved, variance_inflation = _common_factor(unplanned, levels, scale, peers)
        prior = _reference_median(levels.dispersion[:reference_size])
    else:
        moved = np.ones_like(scale)
    common_factor = _blanked(moved, calendar.special, 1.0)
    if spec.nearest_peers:
        common_factor, ends = _as_followed(common_factor, signal.amount, levels.level * scale)
    scale *= common_factor
    mean = _nearest_mean(amount, scale, levels.level, levels.former)
    usual = mean if spec.is_count else mean + offset
    least, most = (usual * end for end in ends) if spec.nearest_peers else (usual, usual)

    if special.any():
        at = marked_cells(special)
        due = usual[at]
        low, high = allowance(signal, usual, moved, calendar, periods, reference_size, at)
        widened = recurs[at] & ~calendar.planned[at]
        share = recurring[at] if spec.is_count else divide(recurring[at] * np.sign(due), abs(due))
        low = np.where(widened, np.fmin(low, 1 + share), low)
        high = np.where(widened, np.fmax(high, 1 + share), high)
        least = np.copy(least)
        most = np.copy(most)
        least[at], most[at] = _range(due, low, high)
        factor = _nearest_factor(signal.amount[at], due, low, high)
        if spec.pauses:
            # Divided by a mere trace of scale, an empty day would read as any rate at all.
            factor = np.fmax(factor, np.minimum(divide(unit[at] / 2, due), 1))
        if spec.is_count:
            scale[at] *= factor
            mean[at] *= factor
        else:
            offset[at] += np.nan_to_num(due) * (factor - 1)
    dispersion, residual = _residuals(
        amount=signal.net_of(offset),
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
        expected=mean if spec.is_count else mean + offset,
        residual=residual,
        least=least,
        most=most,
        special=special,
    )


def _without(signal: Signal, cells: Bools) -> Signal:
    return replace(signal, amount=_blanked(signal.amount, cells))


def _blanked(values: Floats, cells: Bools, blank: float = np.nan) -> Floats:
    if cells.any():
        values = np.copy(values)
        values[marked_cells(cells)] = blank
    return values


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
    signal: Signal, levels: Levels, scale: Floats, peers: Peers
) -> tuple[Floats, Floats]:
    """Compute the factor on each baseline, and the variance inflation of each period."""
    errors, variance = _log_errors(
        signal.amount, signal.unit, scale, levels.level, levels.dispersion
    )
    factors = common_factors(errors, variance, peers.reference_size, peers.itself)
    inflation = np.ones(errors.shape[1])
    if signal.spec.nearest_peers:
        factors *= nearest_peer_factors(errors - np.log(factors), variance, peers)
        deviations = (errors / np.sqrt(variance))[: peers.reference_size]
        inflation = estimate_variance_inflation(deviations) ** 2
    return np.clip(factors, *signal.spec.common_range, out=factors), inflation


@across_series
def _log_errors(
    amount: Floats, unit: Floats, scale: Floats, level: Floats, dispersion: Floats
) -> tuple[Floats, Floats]:
    """Compute each count's log error and the variance of that. A few counts say too little."""
    errors = np.empty(amount.shape)
    variance = np.empty(amount.shape)
    for t in range(len(amount)):
        for row in range(amount.shape[1]):
            one = unit[t, row]
            mean = level[t, row] * scale[t, row]
            # A quarter of a count keeps a zero finite.
            error = log((amount[t, row] + one / 4) / (mean + one / 4))
            errors[t, row] = error if mean >= 2 * one else np.nan
            variance[t, row] = dispersion[t, row] + one / mean
    return errors, variance


def _as_followed(common_factor: Floats, amount: Floats, usual: Floats) -> tuple[Floats, Floats]:
    """Find the part of the common factor that was followed, and the range of factors on that."""
    optional = np.abs(common_factor - 1) > _OPTIONAL_BEYOND
    low, high = np.where(
        optional, [np.minimum(common_factor, 1), np.maximum(common_factor, 1)], common_factor
    )
    followed = _nearest_factor(amount, usual, low, high)
    return followed, np.array([low, high]) / followed


@across_series
def _nearest_mean(amount: Floats, scale: Floats, level: Floats, former: Floats) -> Floats:
    """Clip the amount between the old level's and the new one's: either is no surprise."""
    nearest = np.empty(level.shape)
    for t in range(len(level)):
        for row in range(level.shape[1]):
            seen = amount[t, row]
            new = level[t, row] * scale[t, row]
            old = former[t, row] * scale[t, row]
            clipped = min(max(seen, min(new, old)), max(new, old))
            nearest[t, row] = new if np.isnan(seen) | np.isnan(old) else clipped
    return nearest


def _reference_median(dispersion: Floats) -> Floats:
    known = (~np.isnan(dispersion)).sum(axis=0)
    if not known.any():
        return np.full(len(known), PRIOR_DISPERSION)
    middle = np.sort(dispersion, axis=0)[known // 2, np.arange(len(known))]
    return np.where(known > 0, middle, PRIOR_DISPERSION)


@across_series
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
    dispersion = np.empty(amount.shape)
    residual = np.empty(amount.shape)
    squares = np.zeros(amount.shape[1])
    periods = np.zeros(amount.shape[1])
    previous = np.zeros(amount.shape[1])
    now = np.zeros(amount.shape[1])
    for t in range(len(amount)):
        for row in range(len(now)):
            first = first_dispersion[t, row]
            if np.isnan(first):
                squares[row] = periods[row] = previous[row] = 0.0
            own = estimate_dispersion(squares[row], periods[row], np.sqrt(prior[t] * first), True)
            now[row] = own if is_count & (not np.isnan(first)) else first
            dispersion[t, row] = now[row] * variance_inflation[t]
        measure_deviations(amount[t], mean[t], unit[t], dispersion[t], is_count, residual[t])
        if not is_count:
            continue
        for row in range(len(now)):
            z = residual[t, row]
            total, weight = update_dispersion(
                squares[row], periods[row], 0.0, z, mean[t, row], unit[t, row], now[row], True
            )
            # A fault widens the band once, not on each day that it goes on.
            goes_on = (abs(z) > 3) & (z * previous[row] > 6)
            if not (np.isnan(z) | goes_on | resting[t, row]):
                squares[row] = total
                periods[row] = weight
            previous[row] = previous[row] if np.isnan(z) else z
    return dispersion, residual
