"""Writes numbers as people do, and phrases in each language."""

import math
from typing import Literal, NamedTuple

Language = Literal["en", "ja"]


class Phrase(NamedTuple):
    en: str
    ja: str

    def say(self, language: Language, **values: object) -> str:
        """Fill in the values. A number takes the noun that it counts as its format.

        >>> clicks = Phrase("{n:click}", "クリック{n}回")
        >>> clicks.say("en", n=1), clicks.say("en", n=1412), clicks.say("ja", n=1412)
        ('1 click', '1,412 clicks', 'クリック1,412回')
        """
        filled = {k: _Count(v) if isinstance(v, int | float) else v for k, v in values.items()}
        return str(getattr(self, language)).format(**filled)


class _Count(float):
    def __format__(self, noun: str) -> str:
        return counted(float(self), noun) if noun else number(float(self))


_MONEY = Phrase("{amount} {currency}", "{amount}{currency}")
_SPANS = {
    "day": Phrase(" over {n:day}", "直近{n}日間で"),
    "hour": Phrase(" over {n:hour}", "直近{n}時間で"),
}


def number(value: float, digits: int = 3) -> str:
    """Write a number with all its whole units, and fractions to `digits` significant digits.

    >>> [number(x) for x in (41234.6, 12.0, 4.193582, 0.00123, 0)]
    ['41,235', '12', '4.19', '0.00123', '0']
    """
    if not 1e-9 < abs(value) < 1e15:
        return f"{value:.{digits}g}"
    decimals = max(0, digits - 1 - math.floor(math.log10(abs(value))))
    text = f"{value:,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def roughly(value: float) -> float:
    """Round an estimate to two significant digits, as it can support no more.

    >>> roughly(12.37), roughly(41234.6)
    (12.0, 41000.0)
    """
    return float(f"{value:.2g}")


def percent_change(seen: float, usual: float) -> str:
    """Write a change as a signed percentage, or from tenfold on as a multiple.

    It is empty if there was no usual amount.

    >>> [percent_change(*pair) for pair in [(130, 100), (0, 12), (1, 1000), (5, 0), (87, 7)]]
    ['+30%', '−100%', '−99%', '', '12×']
    """
    if not usual > 0:
        return ""
    if seen >= 10 * usual:
        return f"{number(roughly(seen / usual))}×"
    percent = round(100 * (seen - usual) / usual)
    # Only nothing at all is a fall of 100%.
    return f"{-99 if percent == -100 and seen else percent:+,}%".replace("-", "−")


def money(value: float, currency: str, language: Language) -> str:
    """Write an amount, after a sign such as ¥ or A$, or before a word such as EUR or 円.

    >>> money(41000, "¥", "en"), money(1.5, "EUR", "en"), money(900, "円", "ja")
    ('¥41,000', '1.50 EUR', '900円')
    """
    cents = 0.1 <= value < 100 and value != round(value)
    amount = f"{value:.2f}" if cents else number(value)
    if currency[-1:].isalpha():
        return _MONEY.say(language, amount=amount, currency=currency)
    return f"{currency}{amount}"


def grams(value: float) -> str:
    """Write a weight in grams or kilograms.

    >>> grams(480.2), grams(4512)
    ('480 g', '4.51 kg')
    """
    return f"{number(value / 1000)} kg" if value >= 1000 else f"{value:.0f} g"


def counted(value: float, noun: str) -> str:
    """Write a number with its English noun.

    >>> counted(1, "click"), counted(412, "click")
    ('1 click', '412 clicks')
    """
    text = number(value)
    return f"{text} {noun}" if text == "1" else f"{text} {noun}s"


def over(periods: int, language: Language, grain: str = "day") -> str:
    """Write the span of a finding, which goes without saying for a single period."""
    return _SPANS[grain].say(language, n=periods) if periods > 1 else ""
