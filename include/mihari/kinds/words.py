"""Numbers as people write them."""

import math


def number(value: float, digits: int = 3) -> str:
    """Whole units are never rounded away; fractions are kept to `digits` significant digits.

    >>> [number(x) for x in (41234.6, 12.0, 4.193582, 0.00123, 0)]
    ['41,235', '12', '4.19', '0.00123', '0']
    """
    if not 1e-9 < abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def roughly(value: float) -> float:
    """An expectation, without digits that it cannot vouch for.

    >>> roughly(12.37), roughly(41234.6)
    (12.0, 41000.0)
    """
    return float(f"{value:.2g}")


def counted(value: float, noun: str) -> str:
    """
    >>> counted(1, "click"), counted(412, "click")
    ('1 click', '412 clicks')
    """
    text = number(value)
    return f"{text} {noun}" if text == "1" else f"{text} {noun}s"


def over(periods: int, grain: str = "day") -> str:
    """The span of a finding, which goes without saying for a single period."""
    return f" over {periods} {grain}s" if periods > 1 else ""
