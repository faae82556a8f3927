"""Takes a robust mean of the latest periods in each slot, such as the last sixteen Mondays.

Each gap is clipped to two standard deviations around the slot's median, and weighted by its
precision. Its variance is the scatter within slots, or its own noise if that is larger.
"""

import numpy as np

from mihari.core.arrays import Floats, Ints
from mihari.core.kernels import (
    LANES,
    Record,
    across_series,
    aligned,
    inlined,
    lane_record,
    load_lanes,
    store_lanes,
)
from mihari.core.rolling import column_quantiles, replace_sorted

_CYCLES = 16
_SCATTER_MEMORY = 0.95
# Until a series shows its own scatter, the roots of its ratios are taken to have this one.
_FIRST_SCATTER = 0.1**2

# A slot's latest gaps, with a spare row of infinity.
_SLOT = lane_record("count oldest newest_noise", ordered=_CYCLES + 1)
# `reach` is how far a gap may lie from the median by its own noise.
_PERIOD = lane_record("gap noise reach precision")
# The sums for the scatter within slots, pooled over the slots, and the latest slot's quartiles.
_SCATTER = lane_record("total weight lower upper")
_SWAP = lane_record("leaving joining")
_MEAN = lane_record("median reach precision wanted total weight mean variance")


def slot_means(gaps: Floats, noise: Floats, previous: Ints, roots: bool) -> tuple[Floats, Floats]:
    """Compute the robust mean of each slot's earlier gaps, and its variance.

    `previous` is each period's last one in the same slot, or -1. With `roots`, gaps are roots of
    ratios. The ratios themselves are then averaged, which is unbiased for small counts.
    """
    # Each period's slot is kept for a cycle, until the next period in that slot is built from it.
    kept = 1 + np.max(np.arange(len(previous)) - previous, where=previous >= 0, initial=0)
    return _slot_means(
        gaps=gaps,
        noise=noise,
        previous=previous,
        roots=roots,
        slots=aligned(kept, _SLOT),
        history=aligned(len(previous), _PERIOD),
        scatter=aligned(1, _SCATTER)[0],
        swap=aligned(1, _SWAP)[0],
        found=aligned(1, _MEAN)[0],
    )


@across_series
def _slot_means(
    gaps: Floats,
    noise: Floats,
    previous: Ints,
    roots: bool,
    slots: Record,
    history: Record,
    scatter: Record,
    swap: Record,
    found: Record,
) -> tuple[Floats, Floats]:
    means = np.empty(gaps.shape)
    variance = np.empty(gaps.shape)
    kept = len(slots)
    for top in range(0, gaps.shape[1], LANES):
        scatter.total[:] = _FIRST_SCATTER if roots else 0.0
        scatter.weight[:] = 1.0 if roots else 0.0
        for t in range(len(gaps)):
            load_lanes(gaps, t, top, history[t].gap)
            load_lanes(noise, t, top, history[t].noise)
            _weigh(history[t])
            slot = slots[t % kept]
            if previous[t] < 0:
                slot.ordered[:] = np.inf
                slot.count[:] = 0.0
            else:
                slots[t % kept] = slots[previous[t] % kept]
                _add_gaps(slot, history[previous[t]], swap)
            _pool_scatter(slot, scatter)
            _average(slot, history, previous, t, scatter, roots, found)
            store_lanes(found.mean, means, t, top)
            store_lanes(found.variance, variance, t, top)
    return means, variance


@inlined
def _weigh(period: Record) -> None:
    for lane in range(LANES):
        period.reach[lane] = 2 * np.sqrt(period.noise[lane])
        period.precision[lane] = 1 / period.noise[lane]


@inlined
def _add_gaps(slot: Record, period: Record, swap: Record) -> None:
    """Add a period's gap to each series that has one, in place of its oldest if it has enough."""
    for lane in range(LANES):
        joins = not np.isnan(period.gap[lane])
        full = slot.count[lane] == _CYCLES
        swap.joining[lane] = period.gap[lane]
        swap.leaving[lane] = slot.oldest[lane] if joins & full else np.nan
        if joins:
            slot.newest_noise[lane] = period.noise[lane]
    replace_sorted(slot.ordered, slot.count, swap.leaving, swap.joining)


@inlined
def _pool_scatter(slot: Record, scatter: Record) -> None:
    """Add to the sums the variance that the slot's quartiles show."""
    column_quantiles(slot.ordered, slot.count, 0.25, scatter.lower)
    column_quantiles(slot.ordered, slot.count, 0.75, scatter.upper)
    for lane in range(LANES):
        total = scatter.total[lane]
        weight = scatter.weight[lane]
        sigma = (scatter.upper[lane] - scatter.lower[lane]) * (1 / 1.35)
        square = sigma**2 * (1 + 4 / slot.count[lane])
        if weight > 3:
            square = min(square, 9 * total / weight + slot.newest_noise[lane])
        if slot.count[lane] > 1:
            scatter.total[lane] = _SCATTER_MEMORY * total + square
            scatter.weight[lane] = _SCATTER_MEMORY * weight + 1


@inlined
def _average(
    slot: Record,
    history: Record,
    previous: Ints,
    t: int,
    scatter: Record,
    roots: bool,
    found: Record,
) -> None:
    """Go back from a period as far as its slot's oldest gap, and take the mean."""
    column_quantiles(slot.ordered, slot.count, 0.5, found.median)
    left = 0
    for lane in range(LANES):
        usual = scatter.total[lane] / scatter.weight[lane] if scatter.weight[lane] > 0 else 0.0
        found.reach[lane] = 2 * np.sqrt(usual)
        found.precision[lane] = 1 / usual
        found.total[lane] = found.weight[lane] = 0.0
        found.wanted[lane] = slot.count[lane]
        left += int(slot.count[lane])
    while left:
        t = previous[t]
        left -= _add_clipped(history[t], roots, slot, found)
    # One gap could be an outlier, and without `roots` no reference sample checks it.
    least = 1 if roots else 2
    for lane in range(LANES):
        variance = 1 / found.weight[lane] if slot.count[lane] >= least else np.nan
        mean = found.total[lane] * variance
        found.mean[lane] = np.sqrt(mean) if roots else mean
        # Of two values, either may be the outlier.
        apart = (slot.ordered[1, lane] - slot.ordered[0, lane]) ** 2
        found.variance[lane] = max(variance, apart) if slot.count[lane] == 2 else variance


@inlined
def _add_clipped(period: Record, roots: bool, slot: Record, found: Record) -> int:
    """Add a period's gaps to the means that still want one, and count those."""
    added = 0
    for lane in range(LANES):
        gap = period.gap[lane]
        reach = max(found.reach[lane], period.reach[lane])
        precision = min(found.precision[lane], period.precision[lane])
        value = min(max(gap, found.median[lane] - reach), found.median[lane] + reach)
        term = (value * value if roots else value) * precision
        if (found.wanted[lane] > 0) & (not np.isnan(gap)):
            found.total[lane] += term
            found.weight[lane] += precision
            found.wanted[lane] -= 1
            slot.oldest[lane] = gap
            added += 1
    return added
