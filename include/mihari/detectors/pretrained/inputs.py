"""Compute the network's inputs. They use no later period, and no unit of money or size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.elementary import has_rate, log
from mihari.core.kernels import (
    LANES,
    Record,
    aligned,
    by_period,
    inlined,
    kernel,
    lane_record,
    load_lanes,
)
from mihari.core.signals import Signal

Singles = NDArray[np.float32]

# What running means keep of their past each period: halflives of 0.7, 4 and 20.
_MEMORIES = 0.5 ** (1 / np.array([0.7, 4.0, 20.0]))
# And running means of the size of the errors against each of those.
_ROUGHNESS_MEMORIES = 0.5 ** (1 / np.array([6.0, 14.0, 30.0]))
_WEEKDAY_MEMORY = 0.8
# Each period, the highest and lowest rates come this much of the way back to the latest.
_RANGE_DECAY = 0.06
# Before anything is known of it, a series is taken to be this rough, in log ratios.
_FIRST_ROUGHNESS = 0.3
# The slowest mean takes an amount as at most this many times the expected.
_MOST_RATIO = 3.0
# The mean size of a deviation, which is in units of twice the roughness.
_USUAL_DEVIATION = 0.47

# Places among a signal's inputs. The first three have one entry for each memory.
_GAPS, _DEVIATIONS, _ROUGHNESS = 0, 3, 6
_COUNT, _WEEKDAY, _ZERO, _ABOVE, _BELOW, _SHORTFALL, _EVIDENCE, _PEERS = range(9, 17)
_WIDTH = _PEERS + 2
# The network sees all the inputs of a period, and these of so many periods before it.
_REMEMBERED = np.array([_GAPS, _GAPS + 2, _DEVIATIONS + 1, _PEERS])
LOOK_BACK = 6

# What each series carries from period to period. Weighted sums have a row for each memory, or for
# each weekday.
_STATE = lane_record(
    "highest lowest shortfall",
    amounts=len(_MEMORIES),
    exposures=len(_MEMORIES),
    errors=len(_MEMORIES),
    periods=len(_MEMORIES),
    weekday_moves=7,
    weekday_weights=7,
)
_NOW = lane_record("seen exposed one age special usable rate due weekday lost", gaps=len(_MEMORIES))


class Witnesses(NamedTuple):
    """Says which rows show how each series' peers moved."""

    # Each row's account, numbered from 0.
    account: Ints
    # The first this many rows are the witnesses.
    size: int
    # The witness that each row is or copies, or -1. No series is its own peer.
    itself: Ints


def network_inputs(
    signals: Sequence[Signal], age: Ints, special: Bools, witnesses: Witnesses, first: int
) -> Singles:
    """Give (series, periods from `first` on, inputs). `special` cells count as unknown."""
    inputs = np.zeros((len(age), age.shape[1] - first, len(signals) * _WIDTH + 1), np.float32)
    inputs[:, :, -1] = np.minimum(np.log1p(np.maximum(age[:, first:], 0)), 4) / 2 - 1
    for number, signal in enumerate(signals):
        own = inputs[:, :, number * _WIDTH : (number + 1) * _WIDTH]
        _fill_own(
            own=own,
            amount=by_period(signal.amount),
            exposure=by_period(signal.exposure),
            unit=by_period(signal.unit),
            age=by_period(age),
            special=by_period(special),
            first=first,
            state=aligned(1, _STATE)[0],
            now=aligned(1, _NOW)[0],
        )
        _fill_peers(own, witnesses)
    return inputs


def windows(inputs: Singles, row: Ints, period: Ints) -> Singles:
    """Join what the network sees of each cell, as (cells, inputs). Periods index `inputs`."""
    columns = (np.arange(0, inputs.shape[2] - 1, _WIDTH)[:, None] + _REMEMBERED).ravel()
    earlier = np.maximum(period[:, None] - np.arange(1, LOOK_BACK + 1), 0)
    before = inputs[row[:, None], earlier].take(columns, axis=2)
    return np.hstack([inputs[row, period], before.reshape(len(row), -1)])


@kernel
def _fill_peers(own: Singles, witnesses: Witnesses) -> None:
    """Give the peers' mean move and how unusual their moves are, less of both if they are few."""
    # The last row stays zero, for the series that are no witnesses.
    terms = np.zeros((witnesses.size + 1, own.shape[1], 3))
    sums = np.zeros((witnesses.account.max() + 1, own.shape[1], 3))
    for row in range(witnesses.size):
        for t in range(own.shape[1]):
            weight = own[row, t, _EVIDENCE]
            move = np.float64(own[row, t, _GAPS + 1])
            size = np.float64(min(abs(own[row, t, _DEVIATIONS + 1]), 2))
            for k, term in enumerate((1.0, move, (size - _USUAL_DEVIATION) * 3)):
                terms[row, t, k] = weight * term
                sums[witnesses.account[row], t, k] += terms[row, t, k]
    for row, itself in enumerate(witnesses.itself):
        for t in range(own.shape[1]):
            everyone = sums[witnesses.account[row], t]
            weight = everyone[0] - terms[itself, t, 0] + 1.5
            for k in (1, 2):
                others = everyone[k] - terms[itself, t, k]
                own[row, t, _PEERS + k - 1] = others / weight


@kernel
def _fill_own(
    own: Singles,
    amount: Floats,
    exposure: Floats,
    unit: Floats,
    age: Ints,
    special: Bools,
    first: int,
    state: Record,
    now: Record,
) -> None:
    """Set each amount against its running means, its recent roughness, range and weekday.

    All arrays but `own` are (periods, series).
    """
    for top in range(0, len(own), LANES):
        for t in range(len(amount)):
            load_lanes(amount, t, top, now.seen)
            load_lanes(exposure, t, top, now.exposed)
            load_lanes(unit, t, top, now.one)
            load_lanes(age, t, top, now.age)
            load_lanes(special, t, top, now.special)
            _forget(state, now)
            _compare(state, now, t % 7)
            if t >= first:
                for lane in range(min(LANES, len(own) - top)):
                    if now.usable[lane] and state.exposures[0, lane]:
                        _write(state, now, lane, own, top + lane, t - first)
            _learn_errors(state, now, t % 7)
            _learn_amounts(state, now)


@inlined
def _forget(state: Record, now: Record) -> None:
    """Start afresh the series that are new."""
    new = 0
    for lane in range(LANES):
        new += now.age[lane] == 0
    if not new:
        return
    for lane in range(LANES):
        if now.age[lane] == 0:
            state.amounts[:, lane] = state.exposures[:, lane] = state.shortfall[lane] = 0.0
            state.weekday_moves[:, lane] = state.weekday_weights[:, lane] = 0.0
            state.errors[:, lane] = _FIRST_ROUGHNESS
            state.periods[:, lane] = 1.0


@inlined
def _compare(state: Record, now: Record, weekday: int) -> None:
    for k in range(len(_MEMORIES)):
        for lane in range(LANES):
            half = now.one[lane] / 2
            now.due[lane] = now.exposed[lane] * state.amounts[k, lane] / state.exposures[k, lane]
            now.gaps[k, lane] = log((now.seen[lane] + half) / (now.due[lane] + half))
    moves = state.weekday_moves[weekday]
    weights = state.weekday_weights[weekday]
    for lane in range(LANES):
        seen = now.seen[lane]
        due = now.due[lane]
        known = has_rate(seen, now.exposed[lane])
        now.usable[lane] = known & (now.age[lane] >= 0) & (now.special[lane] == 0)
        now.rate[lane] = (seen + now.one[lane] / 2) / now.exposed[lane]
        now.weekday[lane] = moves[lane] / (weights[lane] + 1)
        # A CUSUM of the log likelihood ratio that two thirds of the count are lost.
        step = (2 / 3 * due - np.log(3) * seen) / (now.one[lane] + due / 6)
        now.lost[lane] = max(state.shortfall[lane] + step, 0.0)


@inlined
def _write(state: Record, now: Record, lane: int, own: Singles, row: int, period: int) -> None:
    out = own[row, period]
    rate = now.rate[lane]
    due = now.due[lane]
    for k in range(len(_MEMORIES)):
        rough = state.errors[k, lane] / state.periods[k, lane] + 0.01
        out[_GAPS + k] = _squashed(2 * now.gaps[k, lane])
        out[_DEVIATIONS + k] = _squashed((now.gaps[k, lane] - now.weekday[lane]) / (2 * rough))
        out[_ROUGHNESS + k] = 2 * np.sqrt(rough) - 1
    out[_COUNT] = min(np.log1p(due / now.one[lane]), 8.0) / 2 - 1
    out[_WEEKDAY] = _squashed(2 * now.weekday[lane])
    out[_ZERO] = now.seen[lane] == 0
    out[_ABOVE] = 2 * (rate - state.highest[lane]) / (rate + state.highest[lane])
    out[_BELOW] = 2 * (state.lowest[lane] - rate) / (rate + state.lowest[lane])
    out[_SHORTFALL] = _squashed(now.lost[lane] / 3)
    out[_EVIDENCE] = due / (due + 5 * now.one[lane])


@inlined
def _learn_errors(state: Record, now: Record, weekday: int) -> None:
    moves = state.weekday_moves[weekday]
    weights = state.weekday_weights[weekday]
    for lane in range(LANES):
        if (now.usable[lane] != 0) & (state.exposures[0, lane] != 0):
            state.shortfall[lane] = min(now.lost[lane], 20.0)
            moves[lane] = _WEEKDAY_MEMORY * moves[lane] + min(max(now.gaps[1, lane], -3.0), 1.0)
            weights[lane] = _WEEKDAY_MEMORY * weights[lane] + 1
    for k in range(len(_MEMORIES)):
        for lane in range(LANES):
            most = 5 * state.errors[k, lane] / state.periods[k, lane] + 0.02
            error = min(abs(now.gaps[k, lane] - now.weekday[lane]), most)
            if (now.usable[lane] != 0) & (state.exposures[0, lane] != 0):
                state.errors[k, lane] = _ROUGHNESS_MEMORIES[k] * state.errors[k, lane] + error
                state.periods[k, lane] = _ROUGHNESS_MEMORIES[k] * state.periods[k, lane] + 1


@inlined
def _learn_amounts(state: Record, now: Record) -> None:
    for lane in range(LANES):
        if now.usable[lane]:
            rate = now.rate[lane]
            seen = now.seen[lane]
            is_first = state.exposures[0, lane] == 0
            highest = state.highest[lane] + _RANGE_DECAY * (rate - state.highest[lane])
            lowest = state.lowest[lane] / (1 - _RANGE_DECAY * (1 - state.lowest[lane] / rate))
            state.highest[lane] = rate if is_first else max(rate, highest)
            state.lowest[lane] = rate if is_first else min(rate, lowest)
            capped = min(seen, _MOST_RATIO * (now.due[lane] + now.one[lane]))
            kept = seen if is_first | (now.age[lane] <= 7) else capped
            for k in range(len(_MEMORIES)):
                memory = _MEMORIES[k]
                state.amounts[k, lane] = memory * state.amounts[k, lane] + (
                    kept if k == 2 else seen
                )
                state.exposures[k, lane] = memory * state.exposures[k, lane] + now.exposed[lane]


@inlined
def _squashed(value: float) -> float:
    """Keep a small value as it is, and draw a large one in, to at most 5 either way."""
    return value / (1 + abs(value) / 5)
