"""A monitor's plain rules, as conditions that always alert."""

from fnmatch import fnmatchcase

import numpy as np

from mihari.arrays import Bools, Floats, run_lengths
from mihari.config.rules import Rule
from mihari.judging.block import Block
from mihari.kinds.kind import Condition
from mihari.kinds.words import counted

_NAMES = {"cpa": "CPA", "cpc": "CPC", "ctr": "CTR", "conversion_rate": "conversion rate"}


def rule_conditions(block: Block) -> list[Condition]:
    return [
        _idle(block, rule, rule.days_without_use) if rule.days_without_use else _limit(block, rule)
        for rule in block.monitor.rules
    ]


def _limit(block: Block, rule: Rule) -> Condition:
    name = str(rule.signal)
    values = block.kind.quantity(block.panel, name)
    side, limit = ("below", rule.below or 0.0) if rule.above is None else ("above", rule.above)
    broken = (values > limit if side == "above" else values < limit) & _applies(block, rule)

    def summary(row: int, period: int) -> str:
        seen, allowed = (
            block.kind.written(name, x, block.monitor, block.panel.series[row])
            for x in (values[row, period], limit)
        )
        return f"{_NAMES.get(name, name)} {seen} is {side} the limit of {allowed}"

    return Condition(rule.reason, "alert", broken, broken, summary, name)


def _idle(block: Block, rule: Rule, days: int) -> Condition:
    use = block.kind.quantity(block.panel, "use")
    idle = _days_without(use)
    broken = (use == 0) & (idle >= days) & _applies(block, rule)

    def summary(row: int, period: int) -> str:
        return f"nothing used for {counted(idle[row, period], 'day')}; the limit is {days}"

    return Condition(rule.reason, "alert", broken, broken, summary, "use")


def _days_without(use: Floats) -> Floats:
    """Measured days since the last use. An offline day neither counts nor resets the count."""
    idle = np.cumsum(use == 0, axis=1)
    since = np.arange(use.shape[1]) - run_lengths(~(use > 0))
    before = np.where(since >= 0, np.take_along_axis(idle, np.maximum(since, 0), axis=1), 0)
    return np.asarray(idle - before, dtype=float)


def _applies(block: Block, rule: Rule) -> Bools:
    patterns = rule.series or ["*"]
    matches = [
        any(name == p or fnmatchcase(name, p) for p in patterns) for name in block.panel.series
    ]
    return np.array(matches, dtype=bool)[:, None]
