"""Puts excess, under-use, no use and the states of a mat into words."""

import re
from datetime import datetime

import numpy as np

from mihari.config.mats import Mat
from mihari.config.monitor import Monitor
from mihari.core.arrays import Floats
from mihari.core.text import Language, Phrase, grams, money, number, over, percent_change, roughly
from mihari.kinds.spec import Departure, Explanation, Stake, Subject

_PHRASES = {
    "used": Phrase(
        "{seen} used{span}; about {usual} expected{change}",
        "{span}使用量が{seen}（通常は約{usual}{change}）",
    ),
    "change": Phrase(" ({percent})", "、{percent}"),
    "unused": Phrase(
        "nothing used{span}; about {usual} expected", "{span}使用なし（通常は約{usual}）"
    ),
    "offline": Phrase(
        "no readings for {days:day}, while other mats report",
        "{days}日間、計測値が届いていません（ほかのマットは受信中）",
    ),
    "removed": Phrase(
        "empty since {time:%H:%M}; it held {held} before",
        "{time:%H:%M}から何も載っていません（直前は{held}）",
    ),
    "zeroed": Phrase(
        "the scale took a load of {held} for zero; use is still measured, but the weight is not",
        "{held}を載せたままゼロ点が設定されました（使用量は計測できますが、重量は不明です）",
    ),
    "more": Phrase("about {stock} more than usual", "消費は通常より約{stock}増"),
    "less": Phrase("about {stock} less than usual", "消費は通常より約{stock}減"),
    "past limit": Phrase("{stock} past the limit", "基準との差は{stock}"),
    "idle": Phrase("{stock} sitting unused", "{stock}が滞留"),
    "unseen": Phrase("about {stock} of use unmeasured", "約{stock}分の使用が未計測"),
    "off": Phrase("{stock} not being weighed", "{stock}が計測されていません"),
    "worth": Phrase("{stake}, worth about {money}", "{stake}（約{money}相当）"),
    "left": Phrase(
        "{stake}; at this rate, at most {days:day} of stock left",
        "{stake}、このペースでは在庫は最長{days}日分",
    ),
    "running out": Phrase(
        "{stake}; at this rate, under a day of stock left",
        "{stake}、このペースでは在庫は1日もちません",
    ),
    "use": Phrase("use", "使用量"),
    "weight": Phrase("weight", "重量"),
    "unit": Phrase("unit", "個"),
    "units": Phrase("{count} {unit}", "{count}{unit}"),
}
_SLOWED = Phrase(
    "{count} of {total} mats{site} were used far less than usual together",
    "{site}マット{total}台中{count}台で、使用量が一斉に落ち込みました",
)
CAUSES = {
    "excess": Phrase(
        "{count} of {total} mats{site} lost far more stock than usual together",
        "{site}マット{total}台中{count}台で、使用量が一斉に増えました",
    ),
    "under": _SLOWED,
    "no_use": _SLOWED,
    "offline": Phrase(
        "{count} of {total} mats{site} went offline together",
        "{site}マット{total}台中{count}台が一斉にオフラインになりました",
    ),
    "removed": Phrase(
        "{count} of {total} mats{site} were emptied together",
        "{site}マット{total}台中{count}台が一斉に空になりました",
    ),
}
# Stock that lasts longer than this is no worry.
_FAR_OFF_DAYS = 60
_USUAL_DAYS = 28


def explain(
    departures: dict[str, Departure], subject: Subject, reason: str | None = None
) -> Explanation:
    use = departures["use"]
    span = over(use.periods, subject.monitor.language)
    seen = subject.written("use", use.amount)
    usual = _about(use.expected, subject)
    from_nothing = usual == subject.written("use", 0)
    percent = "" if from_nothing else percent_change(use.amount, use.expected)
    change = percent and subject.say(_PHRASES["change"], percent=percent)
    summary = subject.say(
        _PHRASES["used" if use.amount else "unused"],
        seen=seen,
        usual=usual,
        span=span,
        change=change,
    )
    gap = abs(use.amount - use.expected)
    if use.amount > use.expected:
        stake = _stake("more", _about(gap, subject), gap, subject)
        stake = _with_days_left(stake, use.amount / use.periods, subject)
        return Explanation("excess", "use", summary, stake)
    stake = _stake("less", _about(gap, subject), gap, subject)
    return Explanation("under" if use.amount else "no_use", "use", summary, stake)


def past_limit(name: str, value: float, limit: float, subject: Subject) -> tuple[str, Stake]:
    gap = abs(value - limit)
    stake = _stake("past limit", subject.written(name, gap), gap, subject)
    # Much use and little weight both mean that stock may run out.
    if (value > limit) == (name == "use"):
        stake = _with_days_left(stake, value if name == "use" else _usual_use(subject), subject)
    return subject.say(_PHRASES[name]), stake


def idle_stake(subject: Subject) -> Stake:
    stock = _stock(subject)
    if not stock > 0:
        return Stake()
    return _stake("idle", grams(stock), stock, subject)._replace(own=0.0)


def describe_offline(lengths: Floats, subject: Subject) -> tuple[str, Stake]:
    days = lengths[subject.row, subject.period]
    summary = subject.say(_PHRASES["offline"], days=days)
    unseen = days * _usual_use(subject)
    if not unseen > 0:
        return summary, Stake()
    return summary, _stake("unseen", _about(unseen, subject), unseen, subject)


def describe_removed(subject: Subject) -> tuple[str, Stake]:
    (since,) = subject.latest("off_since")
    (held,) = subject.latest("held")
    lifted = datetime.fromtimestamp(since, subject.monitor.timezone)
    summary = subject.say(_PHRASES["removed"], time=lifted, held=grams(held))
    stock = max(held - _tare(subject), 0)
    return summary, _stake("off", grams(stock), stock, subject)


def describe_zeroed(subject: Subject) -> tuple[str, Stake]:
    (held,) = subject.latest("held")
    return subject.say(_PHRASES["zeroed"], held=grams(held)), Stake()


def _usual_use(subject: Subject) -> float:
    use = subject.latest("use", _USUAL_DAYS)
    return float(np.nansum(use) / max(np.nansum(subject.latest("coverage", _USUAL_DAYS)), 1))


def _tare(subject: Subject) -> float:
    return subject.monitor.mats.mat(subject.series).tare_g or 0.0


def _stock(subject: Subject) -> float:
    (weight,) = subject.latest("weight")
    return float(weight - _tare(subject))


def _stake(phrase: str, stock: str, weight: float, subject: Subject) -> Stake:
    """Put some grams at stake, and say what they are worth if the mat has a price."""
    monitor = subject.monitor
    words = subject.say(_PHRASES[phrase], stock=stock)
    amount = weight * stake_rate(monitor, subject.series)
    if monitor.mats.are_priced and amount > 0:
        worth = written_stake(roughly(amount), monitor)
        words = subject.say(_PHRASES["worth"], stake=words, money=worth)
    return Stake(amount, words)


def _with_days_left(stake: Stake, daily: float, subject: Subject) -> Stake:
    """Add the days of stock left: an upper bound, as the container's weight may be unknown."""
    stock = _stock(subject)
    if not 0 < stock < _FAR_OFF_DAYS * daily:
        return stake
    phrase = _PHRASES["running out" if stock < daily else "left"]
    return stake._replace(words=subject.say(phrase, stake=stake.words, days=np.ceil(stock / daily)))


def stake_rate(monitor: Monitor, series: str) -> float:
    """Return the stake of one gram: its price if mats have prices, and NaN if this one has none."""
    if not monitor.mats.are_priced:
        return 1.0
    price = monitor.mats.mat(series).price_per_g
    return np.nan if price is None else price


def written_stake(stake: float, monitor: Monitor) -> str:
    """Write a stake as money if mats have prices, and else as a weight."""
    if monitor.mats.are_priced:
        return money(stake, monitor.currency, monitor.language)
    return grams(stake)


def written(name: str, value: float, monitor: Monitor, series: str) -> str:
    """Write grams, or units for use alone, since a weight includes the container."""
    mat = monitor.mats.mat(series)
    return (
        _units(value, mat, monitor.language)
        if name == "use" and mat.unit_weight_g
        else grams(value)
    )


def _about(weight: float, subject: Subject) -> str:
    unit = subject.monitor.mats.mat(subject.series).unit_weight_g or 1
    return subject.written("use", roughly(round(weight) / unit) * unit)


def _units(weight: float, mat: Mat, language: Language) -> str:
    count = number(weight / (mat.unit_weight_g or 1), 2)
    one, _, several = (mat.unit_name or _PHRASES["unit"].say(language)).partition("/")
    unit = one if count == "1" else several or _plural(one)
    return _PHRASES["units"].say(language, count=count, unit=unit)


def _plural(noun: str) -> str:
    """Form an English noun's plural.

    >>> [_plural(noun) for noun in ("box", "tray", "battery", "boxes", "glass", "箱")]
    ['boxes', 'trays', 'batteries', 'boxes', 'glasses', '箱']
    """
    if re.search("(x|ch|sh|ss)$", noun):
        return f"{noun}es"
    if re.search("[^aeiou]y$", noun):
        return f"{noun[:-1]}ies"
    return f"{noun}s" if re.search("[a-rt-z]$", noun) else noun
