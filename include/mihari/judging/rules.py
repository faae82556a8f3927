"""A monitor's plain rules, as conditions that always alert."""

import numpy as np

from mihari.arrays import Bools, Floats, run_lengths
from mihari.config.rules import Rule
from mihari.judging.block import Block
from mihari.kinds.kind import Condition, Stake, Subject
from mihari.kinds.mats.wording import idle_stake
from mihari.kinds.panel import matching
from mihari.kinds.words import Phrase

_PHRASES = {
    "above": Phrase(
        "{name} {seen} is above the limit of {limit}",
        "{name}が{seen}で、上限の{limit}を超えています",
    ),
    "below": Phrase(
        "{name} {seen} is below the limit of {limit}",
        "{name}が{seen}で、下限の{limit}を下回っています",
    ),
    "idle": Phrase(
        "nothing used for {days:day}; the limit is {limit}",
        "{days}日間使用されていません（上限は{limit}日）",
    ),
}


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

    def describe(subject: Subject) -> tuple[str, Stake]:
        value = float(values[subject.row, subject.period])
        seen, allowed = (block.kind.written(name, x, subject) for x in (value, limit))
        called, stake = block.kind.past_limit(name, value, limit, subject)
        return subject.say(_PHRASES[side], name=called, seen=seen, limit=allowed), stake

    return Condition(rule.reason, "alert", broken, broken, describe, name)


def _idle(block: Block, rule: Rule, days: int) -> Condition:
    use = block.kind.quantity(block.panel, "use")
    idle = _days_without(use)
    broken = (use == 0) & (idle >= days) & _applies(block, rule)

    def describe(subject: Subject) -> tuple[str, Stake]:
        so_far = idle[subject.row, subject.period]
        return subject.say(_PHRASES["idle"], days=so_far, limit=days), idle_stake(subject)

    return Condition(rule.reason, "alert", idle > 0, broken, describe, "use")


def _days_without(use: Floats) -> Floats:
    """Measured days since the last use. An offline day neither counts nor resets the count."""
    idle = np.cumsum(use == 0, axis=1)
    since = np.arange(use.shape[1]) - run_lengths(~(use > 0))
    before = np.where(since >= 0, np.take_along_axis(idle, np.maximum(since, 0), axis=1), 0)
    return np.asarray(idle - before, dtype=float)


def _applies(block: Block, rule: Rule) -> Bools:
    return matching(block.panel.series, rule.series)[:, None]
