"""Money: how much of it matters to an account, and the moves that cost that much.

Rarity finds a fault, and money decides who hears of it. A rare move that is worth cents is minor.
A large one alerts however erratic or new its series is, and whatever its peers did.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from mihari.baseline.baselines import RANGE_DAYS, Baselines
from mihari.baseline.noise import deviation
from mihari.baseline.scan_statistic import LONGEST_ZEROS
from mihari.config.monitor import Monitor
from mihari.core.arrays import Floats, divide
from mihari.core.groups import belongs_to, group_of_total
from mihari.core.kernels import across_series
from mihari.core.panel import Panel
from mihari.core.patterns import matches
from mihari.core.rolling import trailing_means, trailing_quantile
from mihari.kinds.spec import CostlyMove

# Shares of the yardstick: the least stake that is sent, the least that always is, and the least
# that is critical.
FLOOR = 0.06
LARGE = 0.25
# From this share on, a series that moves with its total is told with it. The floor stays below it.
NOTABLE = 0.1
CRITICAL = 0.5
# The yardstick is the account's usual daily spend, but at most that of this many typical series.
# Otherwise nothing that happens to one of 10,000 campaigns would matter.
_MOST_SERIES = 8
# And at least that of this many. Otherwise every swing of a lone campaign would be large.
_LEAST_SERIES = 3
# A series alerts by the size of a move alone if that would be large among this many average ones.
# So a campaign raises about as few such alerts in a small account as in a large one.
_LEAST_SERIES_FOR_COSTLY = 8
_USUAL_DAYS = 28
_LATELY_DAYS = 3
# An account must be this old before a first day of spend counts as a jump.
_SETTLED_DAYS = 7
# Spend must also leave, by this factor, the range in which it lay before.
_BEYOND_RANGE = 1.3
# The chance, over all series, that the noise of counting alone makes a costly move in a day.
_BY_COUNTING = 0.005
# Clicks and conversions come in bursts, so their counts vary as if they came this many at a time.
_BURST = 2
# A move goes on if it was there in one of this many periods before.
_GOES_ON = 3
_LONGEST_ZEROS = LONGEST_ZEROS - _GOES_ON


class Thresholds(NamedTuple):
    """Stakes, each as series by the periods to be judged."""

    floor: Floats
    large: Floats
    # The least that alerts whatever the score.
    costly: Floats
    critical: Floats
    # By period of the panel: the deviations of counting noise that a costly move must pass.
    significance: Floats


class CostlyRun(NamedTuple):
    """The costliest run of one move that ends in each period to be judged."""

    move: CostlyMove
    # Zero where there is no such run.
    stake: Floats
    periods: Floats
    # The most that such a run cost in the few periods before. If large, this one is no news.
    earlier_stake: Floats


def stake_thresholds(baselines: Baselines, totals: Panel | None, steps: Floats) -> Thresholds:
    """Work out the stakes that matter. Each step of feedback halves or doubles them."""
    monitor = baselines.monitor
    spend = baselines.kind.spend
    chosen = monitor.alerts.min_stake
    if spend is None or totals is None:
        never = np.full(steps.shape, np.inf)
        floor = np.full(steps.shape, chosen or 0.0)
        return Thresholds(floor, never, never, never, np.full(len(baselines.periods), np.inf))

    usual, typical = (
        _usual(totals.values[name], baselines.start) for name in (spend, "typical_spend")
    )
    yardsticks = np.fmax(np.fmin(usual, _MOST_SERIES * typical), _LEAST_SERIES * typical)
    average = np.fmin(typical, divide(usual, _usual(totals.values["members"], baselines.start)))
    yardstick = np.tile(yardsticks[0], (len(steps), 1))
    of_series = np.tile(average[0], (len(steps), 1))
    groups = baselines.panel.attributes["groups"]
    for row, key in enumerate(totals.series):
        # A group with a route of its own is somebody's whole account.
        if _is_routed(key, monitor):
            members = [belongs_to(own or None, key) for own in groups]
            yardstick[members] = np.fmin(yardstick[members], yardsticks[row])
            of_series[members] = np.fmin(of_series[members], average[row])
    if baselines.panel.of_totals:
        yardstick = np.fmax(yardstick, usual)
    yardstick /= 2.0**steps

    # While the account spends far more than usual, as in a sale, small sums matter less.
    lately = trailing_quantile(totals.values[spend][:1], 0.5, _LATELY_DAYS, baselines.start)
    share = np.fmin(FLOOR * np.fmax(lately / usual[0], 1), NOTABLE)
    floor = share * yardstick if chosen is None else np.full(steps.shape, chosen)
    series = 1 if baselines.panel.of_totals else totals.values["members"][0]
    significance = -ndtri(_BY_COUNTING / np.fmax(series * np.ones(len(totals.periods)), 25))
    large = np.fmax(LARGE * yardstick, floor)
    least = LARGE * _LEAST_SERIES_FOR_COSTLY * of_series / 2.0**steps
    costly = large if baselines.panel.of_totals else np.fmax(large, least)
    return Thresholds(floor, large, costly, CRITICAL * yardstick, significance)


def costly_runs(baselines: Baselines, thresholds: Thresholds) -> list[CostlyRun]:
    """Find the runs in which a signal is several times off the level at which the run began."""
    moves = [move for move in baselines.kind.costly_moves if move.signal in baselines.named]
    return [_costly_run(baselines, move, thresholds.significance) for move in moves]


def usual_levels(baselines: Baselines, signal: str) -> Floats:
    """Give the level that a run is compared with, for each period from `earliest` on.

    The current level may have followed a spike or a fault, so a ratio takes its long-run level,
    and a volume the middle one of those two and its recent median. A series too young for a level
    takes the mean of its days so far. In a running account, its first day is set against no spend.
    """
    if signal not in baselines.usual_levels:
        baselines.usual_levels[signal] = _usual_levels(baselines, signal)
    return baselines.usual_levels[signal]


def _usual_levels(baselines: Baselines, signal: str) -> Floats:
    baseline = baselines.named[signal]
    first = baselines.earliest
    lead_in = min(first, RANGE_DAYS)
    amount = baseline.signal.net_of(baseline.offset)[:, first - lead_in :]
    scale = baseline.scale[:, first - lead_in :]
    current = baseline.levels.level[:, first:]
    levels = np.empty_like(baseline.scale)
    levels[:, :first] = np.nan
    level = levels[:, first:]
    level[:] = baseline.levels.slow[:, first:]
    if baseline.signal.spec.pauses:
        recent = trailing_quantile(amount / scale, 0.5, RANGE_DAYS, lead_in)
        np.clip(recent, np.minimum(level, current), np.maximum(level, current), out=level)
    active = baselines.panel.age[:, first:] >= 0
    young = np.isnan(current) & active & ~baselines.calendar.planned[:, first:]
    if len(rows := np.flatnonzero(young.any(axis=1))):
        known = 0 * amount[rows] * scale[rows]
        so_far = divide(
            *(trailing_means(x[rows] + known, RANGE_DAYS, lead_in)[1] for x in (amount, scale))
        )
        if signal == baselines.kind.spend:
            running = np.cumsum(baselines.panel.loaded)[first:] > _SETTLED_DAYS
            so_far = np.where(running, np.nan_to_num(so_far), np.nan)
        level[rows] = np.where(young[rows], so_far, level[rows])
    return levels


def _usual(spend: Floats, start: int) -> Floats:
    """Take the median of the latest days that had any spend, or without those the day's own."""
    usual = trailing_quantile(np.where(spend > 0, spend, np.nan), 0.5, _USUAL_DAYS, start)
    return np.where(np.isnan(usual), spend[:, start:], usual)


def _is_routed(total: str, monitor: Monitor) -> bool:
    group = group_of_total(total)
    return any(
        route.group
        and all(matches(route.group.get(name, ()), value) for name, value in group.items())
        for route in monitor.alerts.routes
        if group
    )


def _costly_run(baselines: Baselines, move: CostlyMove, significance: Floats) -> CostlyRun:
    baseline = baselines.named[move.signal]
    signal = baseline.signal
    is_spend = move.signal == baselines.kind.spend
    first = baselines.earliest
    # Runs that end a few periods before the judged ones tell whether a move is news.
    start = baselines.start - _GOES_ON - first
    reach = np.s_[:, first:]
    amount = signal.amount[reach]
    scale = baseline.scale[reach] / baseline.common_factor[reach]
    # What the series has lately been used to is no news either.
    usual_range = baseline.levels.level[reach] * _BEYOND_RANGE**move.sign
    if is_spend:
        begin = max(start - move.longest, 0)
        edge = trailing_quantile(amount / scale, float(move.sign > 0), RANGE_DAYS, begin)
        usual_range[:, begin:] = edge * _BEYOND_RANGE**move.sign
    factor = move.total_factor if baselines.panel.of_totals else move.factor
    stake, periods = _scan_runs(
        amount=amount,
        scale=scale,
        level=usual_levels(baselines, move.signal)[reach],
        usual_range=usual_range,
        unit=_BURST * signal.unit[reach],
        spent=signal.exposure[reach],
        is_spend=is_spend,
        factor=float(factor**move.sign),
        longest=move.longest,
        significance=significance[first:],
        start=start,
    )
    before = [stake[:, _GOES_ON - back : -back] for back in range(1, _GOES_ON + 1)]
    return CostlyRun(move, stake[:, _GOES_ON:], periods[:, _GOES_ON:], np.max(before, axis=0))


@across_series
def _scan_runs(
    amount: Floats,
    scale: Floats,
    level: Floats,
    usual_range: Floats,
    unit: Floats,
    spent: Floats,
    is_spend: bool,
    factor: float,
    longest: int,
    significance: Floats,
    start: int,
) -> tuple[Floats, Floats]:
    """Return the stake and length of the costliest run that ends in each period from `start` on.

    A run counts while it is `factor` times its level, and every tail of it is halfway there.
    """
    stakes, lengths = np.zeros((2, len(amount) - start, amount.shape[1]))
    sign = 1.0 if factor > 1 else -1.0
    for t in range(max(start, 0), len(amount)):
        for row in range(amount.shape[1]):
            if np.isnan(amount[t, row] * scale[t, row]):
                continue
            total = weight = cost = 0.0
            # The rate of the tail that shows the move least.
            mildest = sign * np.inf
            for u in range(t, max(t - _LONGEST_ZEROS, -1), -1):
                if np.isnan(amount[u, row] * scale[u, row]):
                    continue
                total += amount[u, row]
                weight += scale[u, row]
                cost += spent[u, row]
                if t - u >= longest and (is_spend or total > 0):
                    break
                rate = total / weight
                mildest = sign * min(sign * mildest, sign * rate)
                usual = level[u, row]
                first = amount[u, row] / scale[u, row]
                least = min(sign * mildest, sign * first) - sign * usual * np.sqrt(factor)
                if not (sign * (rate - usual * factor) > 0 and least > 0):
                    continue
                if sign * (rate - usual_range[u, row]) <= 0:
                    continue
                mean = usual * weight
                if sign * deviation(total, mean, unit[u, row], 1e-6, True) < significance[t]:
                    continue
                stake = abs(total - mean) if is_spend else cost * (1 - total / mean)
                if stake > stakes[t - start, row]:
                    stakes[t - start, row] = stake
                    lengths[t - start, row] = t - u + 1
    return stakes, lengths
