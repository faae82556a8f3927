"""Computes the scan statistic: the run of latest periods that departs most from its baseline.

Each run is compared with the level as it stood when the run began, so a slow fault cannot hide
by dragging its own baseline along. A run counts only while its latest periods still show the
departure. A period that is back to normal is therefore judged by itself.
"""

from typing import NamedTuple

import numpy as np

from mihari.baseline.noise import measure_deviations
from mihari.baseline.signal import Baseline
from mihari.core.arrays import Bools, Floats, earlier
from mihari.core.kernels import (
    LANES,
    Record,
    across_series,
    aligned,
    inlined,
    lane_record,
    load_lanes,
)

LONGEST_ZEROS = 90
# The best of many runs looks more surprising than it is. Each doubling of length pays this.
_PENALTIES = 0.2 * np.log2(np.arange(1, LONGEST_ZEROS + 1))


class ScanStatistic(NamedTuple):
    """Holds the strongest run in one direction, as (series, periods from `start` on)."""

    # Never negative, in standard deviations.
    deviation: Floats
    periods: Floats
    amount: Floats
    expected: Floats
    exposure: Floats


class _Inputs(NamedTuple):
    amount: Floats
    scale: Floats
    unit: Floats
    exposure: Floats
    level: Floats
    slow: Floats
    gain: Floats
    changed: Bools
    dispersion: Floats
    residual: Floats


_PERIOD = lane_record(" ".join(_Inputs._fields))
# A run's sums, the level that it is set against, and whether a longer one is to be tried.
_RUN = lane_record("amount scale squares exposure level goes_back")
# The terms of the deviation of a run's sum.
_SUM = lane_record("mean unit dispersion deviation")
# For a fall and for a rise: the strongest run so far, and how many periods back it begins.
_BEST = lane_record(size=2, back=2)


def scan_statistics(baseline: Baseline, start: int) -> tuple[ScanStatistic, ScanStatistic]:
    """Find the strongest fall and the strongest rise."""
    signal = baseline.signal
    spec = signal.spec
    inputs = _Inputs(
        amount=signal.net_of(baseline.offset),
        scale=baseline.scale,
        unit=signal.unit,
        exposure=signal.exposure,
        level=baseline.levels.level,
        slow=baseline.levels.slow,
        gain=baseline.levels.gain,
        changed=baseline.levels.changed,
        dispersion=baseline.dispersion,
        residual=baseline.residual,
    )
    found = _scan(
        inputs=inputs,
        is_count=spec.is_count,
        longest=spec.longest,
        longest_zeros=LONGEST_ZEROS if spec.is_count and not spec.pauses else spec.longest,
        start=start,
        period=aligned(1, _PERIOD)[0],
        runs=aligned(LONGEST_ZEROS + 1, _RUN),
        terms=aligned(1, _SUM)[0],
        best=aligned(1, _BEST)[0],
    )
    fall, rise = (_in_own_terms(ScanStatistic(*side), baseline, start) for side in found)
    return fall, rise


def _in_own_terms(scan: ScanStatistic, baseline: Baseline, start: int) -> ScanStatistic:
    """Put the offsets back into the sums. A run of one period has that period's expectation."""
    if not baseline.signal.spec.is_count:
        offsets = np.where(np.isnan(baseline.residual), 0, baseline.offset)
        for back in range(int(np.nanmax(scan.periods, initial=0))):
            offset = np.where(scan.periods > back, earlier(offsets, back)[:, start:], 0)
            scan.amount[:] += offset
            scan.expected[:] += offset
    np.copyto(scan.expected, baseline.expected[:, start:], where=scan.periods == 1)
    return scan


@across_series
def _scan(
    inputs: _Inputs,
    is_count: bool,
    longest: int,
    longest_zeros: int,
    start: int,
    period: Record,
    runs: Record,
    terms: Record,
    best: Record,
) -> Floats:
    """Give (directions, fields, periods, series). `runs` go by length, from the empty one on."""
    periods, rows = inputs.amount.shape
    found = np.full((2, 5, periods - start, rows), np.nan)
    for top in range(0, rows, LANES):
        lanes = min(LANES, rows - top)
        for t in range(start, periods):
            load_lanes(inputs.residual, t, top, period.residual)
            for lane in range(LANES):
                runs[0].goes_back[lane] = (lane < lanes) & (not np.isnan(period.residual[lane]))
                best.size[0, lane] = -period.residual[lane]
                best.size[1, lane] = period.residual[lane]
                best.back[0, lane] = best.back[1, lane] = 0
            for back in range(min(t + 1, longest_zeros)):
                _load(inputs, t - back, top, period)
                run = runs[back + 1]
                going_back = _extend(runs[back], period, back >= longest, run)
                if back:
                    _measure(run, period, is_count, terms)
                    _keep_best(terms.deviation, back, best)
                if not going_back:
                    break
            for lane in range(lanes):
                if not runs[0].goes_back[lane]:
                    continue
                for side in range(2):
                    latest = (2 * side - 1) * inputs.residual[t, top + lane]
                    cell = found[side, :, t - start, top + lane]
                    _write(runs, best, side, lane, latest, is_count, cell)
    return found


@inlined
def _load(inputs: _Inputs, t: int, top: int, period: Record) -> None:
    load_lanes(inputs.amount, t, top, period.amount)
    load_lanes(inputs.scale, t, top, period.scale)
    load_lanes(inputs.unit, t, top, period.unit)
    load_lanes(inputs.exposure, t, top, period.exposure)
    load_lanes(inputs.level, t, top, period.level)
    load_lanes(inputs.slow, t, top, period.slow)
    load_lanes(inputs.gain, t, top, period.gain)
    load_lanes(inputs.changed, t, top, period.changed)
    load_lanes(inputs.dispersion, t, top, period.dispersion)
    load_lanes(inputs.residual, t, top, period.residual)


@inlined
def _extend(shorter: Record, period: Record, only_zeros: bool, run: Record) -> int:
    """Begin the runs one period earlier, and count those that may go back further still.

    The level is NaN where the longer run does not count. Drifting back to the long-run level is no
    departure, so a run's level is its own rate, clipped between that and the current one.
    """
    going_back = 0
    for lane in range(LANES):
        known = not np.isnan(period.residual[lane])
        scale = period.scale[lane] if known else 0.0
        run.amount[lane] = shorter.amount[lane] + (period.amount[lane] if known else 0.0)
        run.exposure[lane] = shorter.exposure[lane] + (period.exposure[lane] if known else 0.0)
        run.scale[lane] = shorter.scale[lane] + scale
        run.squares[lane] = shorter.squares[lane] + scale * scale
        level = period.level[lane]
        slow = period.slow[lane]
        allowed = (shorter.goes_back[lane] != 0) & (not np.isnan(level))
        allowed &= (not only_zeros) | (run.amount[lane] == 0)
        nearest = min(max(run.amount[lane] / run.scale[lane], min(level, slow)), max(level, slow))
        run.level[lane] = nearest if allowed & known else np.nan
        goes_back = allowed & (period.changed[lane] == 0)
        run.goes_back[lane] = goes_back
        going_back += goes_back
    return going_back


@inlined
def _measure(run: Record, period: Record, is_count: bool, terms: Record) -> None:
    """Compute the deviation of each run's sum, which is worth `n` periods.

    In the local level model an error moves all later periods by `gain` times itself, so the
    variance grows by the mean of (1 + j × gain)² for j below n. Count noise does not wander.
    """
    for lane in range(LANES):
        n = run.scale[lane] ** 2 / run.squares[lane]
        gain = period.gain[lane]
        drift = 1 + gain * (n - 1) + gain**2 * (n - 1) * (2 * n - 1) * (1 / 6)
        terms.mean[lane] = run.level[lane] * run.scale[lane]
        terms.unit[lane] = period.unit[lane] * (1.0 if is_count else np.sqrt(n * drift))
        terms.dispersion[lane] = period.dispersion[lane] * (drift / n if is_count else drift * n)
    measure_deviations(
        run.amount, terms.mean, terms.unit, terms.dispersion, is_count, terms.deviation
    )


@inlined
def _keep_best(deviations: Floats, back: int, best: Record) -> None:
    for side in range(2):
        for lane in range(LANES):
            size = (2 * side - 1) * deviations[lane] - _PENALTIES[back]
            if size > max(best.size[side, lane], 0.0):
                best.size[side, lane] = size
                best.back[side, lane] = back


@inlined
def _write(
    runs: Record, best: Record, side: int, lane: int, latest: float, is_count: bool, cell: Floats
) -> None:
    """Write the fields of the strongest run or, if that is over, of the latest period alone."""
    length = int(best.back[side, lane]) + 1
    if length > 1 and not _still_on(runs, length, lane, is_count):
        length = 1
    run = runs[length]
    cell[0] = max(best.size[side, lane] if length > 1 else latest, 0.0)
    cell[1] = length
    cell[2] = run.amount[lane]
    cell[3] = run.level[lane] * run.scale[lane]
    cell[4] = run.exposure[lane]


@inlined
def _still_on(runs: Record, length: int, lane: int, is_count: bool) -> bool:
    """Tell whether every tail of a run is nearer to the run's rate than to the level."""
    rate = runs[length].amount[lane] / runs[length].scale[lane]
    level = runs[length].level[lane]
    halfway = ((np.sqrt(rate) + np.sqrt(level)) / 2) ** 2 if is_count else (rate + level) / 2
    for tail in range(1, length):
        if (runs[tail].amount[lane] / runs[tail].scale[lane] - halfway) * (rate - level) < 0:
            return False
    return True
