"""Compute the network's inputs. They use no later period, and no unit of money or size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from mihari.core.arrays import Bools, Floats, Ints, inlined, kernel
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
        _fill_own(own, signal.amount, signal.exposure, signal.unit, age, special, first)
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
) -> None:
    """Set each amount against its running means, its recent roughness, range and weekday."""
    # Rows: the weighted sums of amounts, exposures, errors and periods. Columns: the memories.
    sums = np.zeros((4, len(_MEMORIES)))
    # Rows: the weighted sums of moves and of their weights. Columns: the weekdays.
    weekdays = np.zeros((2, 7))
    gaps = np.zeros(len(_MEMORIES))
    for row in range(len(amount)):
        highest = lowest = shortfall = 0.0
        for t in range(amount.shape[1]):
            if age[row, t] < 0:
                continue
            if age[row, t] == 0:
                sums[:2] = weekdays[:] = shortfall = 0.0
                sums[2] = _FIRST_ROUGHNESS
                sums[3] = 1.0
            seen = amount[row, t]
            exposed = exposure[row, t]
            one = unit[row, t]
            if np.isnan(seen) or not exposed > 0 or special[row, t]:
                continue
            rate = (seen + one / 2) / exposed
            kept = seen
            if sums[1, 0] == 0:
                highest = lowest = rate
            else:
                for k in range(len(_MEMORIES)):
                    due = exposed * sums[0, k] / sums[1, k]
                    gaps[k] = np.log((seen + one / 2) / (due + one / 2))
                weekday = weekdays[0, t % 7] / (weekdays[1, t % 7] + 1)
                # A CUSUM of the log likelihood ratio that two thirds of the count are lost.
                lost = max(shortfall + (2 / 3 * due - np.log(3) * seen) / (one + due / 6), 0)
                if t >= first:
                    out = own[row, t - first]
                    for k in range(len(_MEMORIES)):
                        rough = sums[2, k] / sums[3, k] + 0.01
                        out[_GAPS + k] = _squashed(2 * gaps[k])
                        out[_DEVIATIONS + k] = _squashed((gaps[k] - weekday) / (2 * rough))
                        out[_ROUGHNESS + k] = 2 * np.sqrt(rough) - 1
                    out[_COUNT] = min(np.log1p(due / one), 8.0) / 2 - 1
                    out[_WEEKDAY] = _squashed(2 * weekday)
                    out[_ZERO] = seen == 0
                    out[_ABOVE] = 2 * (rate - highest) / (rate + highest)
                    out[_BELOW] = 2 * (lowest - rate) / (rate + lowest)
                    out[_SHORTFALL] = _squashed(lost / 3)
                    out[_EVIDENCE] = due / (due + 5 * one)
                shortfall = min(lost, 20)
                highest = max(rate, highest * (1 - _RANGE_DECAY * (1 - rate / highest)))
                lowest = min(rate, lowest / (1 - _RANGE_DECAY * (1 - lowest / rate)))
                for k, memory in enumerate(_ROUGHNESS_MEMORIES):
                    error = min(abs(gaps[k] - weekday), 5 * sums[2, k] / sums[3, k] + 0.02)
                    sums[2, k] = memory * sums[2, k] + error
                    sums[3, k] = memory * sums[3, k] + 1
                weekdays[0, t % 7] = _WEEKDAY_MEMORY * weekdays[0, t % 7] + min(max(gaps[1], -3), 1)
                weekdays[1, t % 7] = _WEEKDAY_MEMORY * weekdays[1, t % 7] + 1
                kept = min(seen, _MOST_RATIO * (due + one)) if age[row, t] > 7 else seen
            for k, memory in enumerate(_MEMORIES):
                sums[0, k] = memory * sums[0, k] + (kept if k == 2 else seen)
                sums[1, k] = memory * sums[1, k] + exposed


@inlined
def _squashed(value: float) -> float:
    """Keep a small value as it is, and draw a large one in, to at most 5 either way."""
    return value / (1 + abs(value) / 5)
