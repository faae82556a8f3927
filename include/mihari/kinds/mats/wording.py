"""Excess, under-use and no use, in words."""

from mihari.config.monitor import Monitor
from mihari.kinds.kind import Departure, Explanation
from mihari.kinds.words import number, over, roughly


def explain(departures: dict[str, Departure], monitor: Monitor) -> Explanation:
    use = departures["use"]
    usual = f"about {grams(roughly(use.expected))} expected"
    if use.amount == 0:
        return Explanation("no_use", "use", f"nothing used{over(use.periods)}; {usual}")
    reason = "excess" if use.amount > use.expected else "under"
    return Explanation(reason, "use", f"{grams(use.amount)} used{over(use.periods)}; {usual}")


def written(name: str, value: float, monitor: Monitor) -> str:
    return grams(value)


def grams(value: float) -> str:
    """
    >>> grams(480.2), grams(4512)
    ('480 g', '4.51 kg')
    """
    return f"{number(value / 1000)} kg" if value >= 1000 else f"{value:.0f} g"
