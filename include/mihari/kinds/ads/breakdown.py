"""A campaign's cost, CPA and ROAS as products of factors, and the figures of a segment in words.

Cost is clicks × CPC. CPA is CPC / conversion rate. ROAS is conversion rate × order value / CPC.
Each signal has a baseline of its own, and those do not multiply exactly. So where a finding is
about the product, its first factor is expected to be whatever makes the finding's own expectation.
"""

from mihari.config.monitor import Monitor
from mihari.core.text import Phrase, roughly
from mihari.kinds.ads.wording import NEXT_TO_NOTHING, estimated_count, observed_count, written
from mihari.kinds.spec import BreakdownSpec, Departure, Factor, Product

_COUNTS = {
    "impressions": Phrase("{seen:impression}", "表示回数が{seen}回"),
    "clicks": Phrase("{seen:click}", "クリックが{seen}回"),
    "conversions": Phrase("{seen:conversion}", "コンバージョンが{seen}件"),
}
_COUNTED_BY = {"ctr": "clicks", "conversion_rate": "conversions", "cpa": "conversions"}
_REVENUE = Phrase(
    "{seen} of revenue where about {usual} was due", "売上が{seen}（通常は約{usual}）"
)
_MONEY = {
    "cost": Phrase("{seen} spent where about {usual} was due", "費用が{seen}（通常は約{usual}）"),
    "cpc": Phrase("CPC {seen} instead of about {usual}", "CPCが{seen}（通常は約{usual}）"),
    "roas": _REVENUE,
    "order_value": _REVENUE,
}
_DUE = Phrase("{count} where about {usual} {were} due", "{count}（通常は約{usual}）")


def product(signal: str, departures: dict[str, Departure]) -> Product | None:
    """Factor the quantity that a signal bears on. None if a factor is undefined."""
    try:
        if signal in ("roas", "order_value"):
            found = _roas(signal, departures)
        elif signal in ("cpa", "conversion_rate"):
            found = _cpa(signal, departures)
        else:
            found = _cost(signal, departures)
        is_new = found.expected <= NEXT_TO_NOTHING * found.observed and found.quantity == "cost"
    except (KeyError, ZeroDivisionError):
        return None
    is_defined = all(one.expected > 0 and one.observed >= 0 for one in found.factors)
    return found if is_defined and not is_new else None


def _cost(signal: str, departures: dict[str, Departure]) -> Product:
    cost = departures["cost"]
    clicks = departures["clicks"]
    cpc = Factor("cpc", cost.amount / clicks.amount, _usual(departures["cpc"]))
    usual = cost.expected / cpc.expected if signal == "cost" else clicks.expected
    return Product("cost", (Factor("clicks", clicks.amount, usual), cpc))


def _cpa(signal: str, departures: dict[str, Departure]) -> Product:
    cpa = departures["cpa"]
    rate = departures["conversion_rate"]
    cpc = Factor("cpc", cpa.exposure / rate.exposure, _usual(departures["cpc"]))
    usual = _usual(cpa) * cpc.expected if signal == "cpa" else _usual(rate)
    return Product("cpa", (Factor("conversion_rate", cpa.amount / rate.exposure, usual, -1), cpc))


def _roas(signal: str, departures: dict[str, Departure]) -> Product:
    roas = departures["roas"]
    cpa = departures["cpa"]
    rate, cpc = _cpa(signal, departures).factors
    observed = roas.amount / roas.exposure * cpa.exposure / cpa.amount
    order = Factor("order_value", observed, _usual(departures["order_value"]))
    if signal == "roas":
        order = order._replace(expected=_usual(roas) * cpc.expected / rate.expected)
    return Product("roas", (order, rate._replace(power=1), cpc._replace(power=-1)))


def _usual(departure: Departure) -> float:
    return float(departure.expected) / departure.exposure


def shortfall(
    signal: str, amount: float, expected: float, exposure: float | None, monitor: Monitor
) -> str:
    """Say what a segment had of a signal, and what it was due."""
    language = monitor.language
    if signal in _MONEY:
        per = (exposure if signal == "cpc" else 1) or 1
        seen = written("cost", round(amount / per, 2), monitor, "")
        usual = written("cost", roughly(round(expected / per, 2)), monitor, "")
        return _MONEY[signal].say(language, seen=seen, usual=usual)
    count = _COUNTS[_COUNTED_BY.get(signal, signal)].say(language, seen=observed_count(amount))
    due = estimated_count(round(expected, 2))
    return _DUE.say(language, count=count, usual=due, were="was" if due == 1 else "were")


BREAKDOWN = BreakdownSpec(
    product=product,
    rates={"cost": "cpc", "cpa": "cpa", "roas": "roas"},
    implied={
        "delivery_drop": "clicks",
        "budget_cut": "clicks",
        "budget_raised": "clicks",
        "cpc_spike": "cpc",
        "conversion_drop": "conversion_rate",
        "conversion_surge": "conversion_rate",
    },
    shortfall=shortfall,
)
