"""Finds the states of a metric that its baseline cannot: a frozen value, and a fall to zero.

A frozen value is no surprise on any one day, and nor is a zero in a series that is noisy enough.
Both are judged by how seldom the series has done such a thing.
"""

from functools import partial

import numpy as np

from mihari.core.arrays import Bools, Floats, Ints, earlier, run_lengths
from mihari.core.kernels import kernel
from mihari.core.panel import Panel
from mihari.core.rolling import trailing_means, trailing_quantile
from mihari.core.text import Phrase, number
from mihari.kinds.spec import Condition, Stake, Subject

_HABIT_DAYS = 56
_LEAST_HISTORY = 14
_LEAST_REPEATS = 3
# A run is news once chance would give it less often than this.
_FROZEN_CHANCE = 1e-4
_ZERO_CHANCE = 2e-3
# A period that is zero more often than this is not usually busy.
_OFTEN_ZERO = 0.1

_FROZEN = {
    "day": Phrase(
        "value has been exactly {value} for {count} days, though it usually changes",
        "値が{count}日間{value}のまま変わっていません（通常は変動します）",
    ),
    "hour": Phrase(
        "value has been exactly {value} for {count} hours, though it usually changes",
        "値が{count}時間{value}のまま変わっていません（通常は変動します）",
    ),
}
_ZERO = {
    "day": Phrase(
        "value has been 0 for {count} days, though it seldom is",
        "値が{count}日間0のままです（通常はほとんど0になりません）",
    ),
    "hour": Phrase(
        "value has been 0 for {count} hours, though it seldom is at this time of day",
        "値が{count}時間0のままです（この時間帯は通常ほとんど0になりません）",
    ),
}


def value_conditions(panel: Panel, may_close: Bools) -> list[Condition]:
    """Mark the frozen values, which are news once, and the falls to zero."""
    value = panel.values["value"]
    stuck = frozen(panel)
    repeated = run_lengths(value == earlier(value, 1)) + 1
    describe_frozen = partial(_describe, _FROZEN, repeated)
    gone = _fallen_to_zero(panel, may_close)
    describe_zero = partial(_describe, _ZERO, run_lengths(value == 0))
    return [
        Condition("frozen", "no_data", stuck, _begins(stuck & ~may_close), describe_frozen),
        # Each period of it alerts, so its incident cannot end while the value is zero.
        Condition("dropout", "ok", gone, gone, describe_zero, "value", periods=2),
    ]


def frozen(panel: Panel) -> Bools:
    """Mark where a value other than zero has repeated for far longer than the series' habit."""
    value = panel.values["value"]
    before = earlier(value, 1)
    window = _HABIT_DAYS * panel.periods.per_day
    # Zeros repeat for reasons of their own.
    same = np.where(np.isnan(value + before) | (value == 0), np.nan, value == before)
    repeats = run_lengths(same == 1)
    if not (repeats >= _LEAST_REPEATS).any():
        return np.zeros(value.shape, bool)
    began = np.minimum(np.arange(value.shape[1]) - repeats + 1, value.shape[1] - 1)

    def before_run(history: Floats) -> Floats:
        return np.take_along_axis(np.nan_to_num(history), began, axis=1)

    count, share = map(before_run, trailing_means(same, window, 0))
    first = (count * share + 1) / (count + 2)
    # One repeat may make the next likelier, as at a ceiling.
    following = np.where(earlier(same, 1) == 1, same, np.nan)
    tries, kept = map(before_run, trailing_means(following, window, 0))
    chance = first * np.maximum((tries * kept + 2 * first) / (tries + 2), first) ** (repeats - 1)
    longest = before_run(trailing_quantile(repeats.astype(float), 1.0, window, 0))
    unusual = (repeats >= _LEAST_REPEATS) & (repeats > 2 * longest) & (chance < _FROZEN_CHANCE)
    # In the end, a constant is the series' new habit.
    recent = repeats <= window
    return np.asarray(unusual & recent & (count >= _LEAST_HISTORY - 1))


def _fallen_to_zero(panel: Panel, may_close: Bools) -> Bools:
    """Mark the zeros that end a run too long for chance, in periods that are usually busy."""
    value = panel.values["value"]
    periods = panel.periods
    zero: Bools = value == 0
    if not zero.any():
        return zero
    known = np.where(np.isnan(value) | may_close, np.nan, zero)
    days, zeros = _slot_counts(known, periods.same_slot(1), _HABIT_DAYS)
    weeks, weekly_zeros = _slot_counts(known, periods.same_slot(7), _HABIT_DAYS // 7)
    # The chance of a zero at this time of the week, shrunk towards that at this time of any day.
    chance = (weekly_zeros + (zeros + 0.5) / (days + 1)) / (weeks + 1)
    chance = np.maximum(chance, 0.5 / (days + 1))
    busy = zero & ~may_close & (chance < _OFTEN_ZERO) & (days >= _LEAST_HISTORY)
    surprise = np.cumsum(np.where(busy, -np.log(chance), 0), axis=1)
    in_run = surprise - np.maximum.accumulate(np.where(zero, 0, surprise), axis=1)
    return np.asarray(busy & (in_run > -np.log(_ZERO_CHANCE)))


@kernel
def _slot_counts(flags: Floats, previous: Ints, cycles: int) -> tuple[Floats, Floats]:
    """For each zero, count its slot's known periods before the run began, and the zeros in them."""
    known, zeros = np.zeros((2, *flags.shape))
    for row in range(flags.shape[0]):
        began = 0
        for t in range(flags.shape[1]):
            if flags[row, t] == 0:
                began = t + 1
                continue
            u = t
            for _ in range(cycles):
                u = previous[u]
                if u < 0:
                    break
                if u < began and not np.isnan(flags[row, u]):
                    known[row, t] += 1
                    zeros[row, t] += flags[row, u]
    return known, zeros


def _begins(state: Bools) -> Bools:
    return np.asarray(run_lengths(state) == 1)


def _describe(phrases: dict[str, Phrase], lengths: Ints, subject: Subject) -> tuple[str, Stake]:
    (value,) = subject.latest("value")
    count = lengths[subject.row, subject.period]
    summary = subject.say(phrases[subject.monitor.grain], value=number(value, 6), count=count)
    return summary, Stake()
