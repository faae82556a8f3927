"""Excess, under-use and no use, in words."""

import re

from mihari.config.mats import Mat
from mihari.config.monitor import Monitor
from mihari.kinds.kind import Departure, Explanation
from mihari.kinds.words import number, over, roughly


def explain(departures: dict[str, Departure], monitor: Monitor, series: str) -> Explanation:
    use, mat = departures["use"], monitor.mats.mat(series)
    unit = mat.unit_weight_g or 1
    usual = f"about {_stock(roughly(use.expected / unit) * unit, mat)} expected"
    if use.amount == 0:
        return Explanation("no_use", "use", f"nothing used{over(use.periods)}; {usual}")
    reason = "excess" if use.amount > use.expected else "under"
    return Explanation(reason, "use", f"{_stock(use.amount, mat)} used{over(use.periods)}; {usual}")


def written(name: str, value: float, monitor: Monitor, series: str) -> str:
    """A weight includes the container, so only use can be counted in units."""
    return _stock(value, monitor.mats.mat(series)) if name == "use" else grams(value)


def grams(value: float) -> str:
    """
    >>> grams(480.2), grams(4512)
    ('480 g', '4.51 kg')
    """
    return f"{number(value / 1000)} kg" if value >= 1000 else f"{value:.0f} g"


def _stock(weight: float, mat: Mat) -> str:
    if mat.unit_weight_g is None:
        return grams(weight)
    count = number(weight / mat.unit_weight_g, 2)
    one, _, several = (mat.unit_name or "unit").partition("/")
    return f"{count} {one if count == '1' else several or _plural(one)}"


def _plural(noun: str) -> str:
    """
    >>> [_plural(noun) for noun in ("box", "tray", "battery", "boxes", "glass", "箱")]
    ['boxes', 'trays', 'batteries', 'boxes', 'glasses', '箱']
    """
    if re.search("(x|ch|sh|ss)$", noun):
        return f"{noun}es"
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}s" if re.search("[a-rt-z]$", noun) else noun
