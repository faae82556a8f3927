"""A campaign's finding in words, and what it puts at stake.

Stakes are in ad spend, so that all findings rank alike. Lost conversions or revenue are staked at
the spend that it usually takes to get them.
"""

import numpy as np

from mihari.config.monitor import Monitor
from mihari.core.text import Phrase, money, number, over, percent_change, roughly
from mihari.kinds.ads.diagnosis import diagnose, refine
from mihari.kinds.ads.signals import ARRIVED
from mihari.kinds.spec import Departure, Explanation, Stake, Subject

_SUMMARIES = {
    "impressions": Phrase(
        "{seen:impression}{span}; about {usual:impression} expected{change}",
        "{span}表示回数が{seen}回（通常は約{usual}回{change}）",
    ),
    "clicks": Phrase(
        "{seen:click}{span}; about {usual:click} expected{change}",
        "{span}クリックが{seen}回（通常は約{usual}回{change}）",
    ),
    "cost": Phrase(
        "spent {seen}{span}; about {usual} expected{change}",
        "{span}費用が{seen}（通常は約{usual}{change}）",
    ),
    "ctr": Phrase(
        "{seen:click} from {base:impression}{span}; about {usual:click} expected{change}",
        "{span}表示{base}回に対しクリックが{seen}回（通常は約{usual}回{change}）",
    ),
    "cpc": Phrase(
        "CPC {seen} on {base:click}{span}; about {usual} a click expected{change}",
        "{span}クリック{base}回のCPCが{seen}（通常は約{usual}{change}）",
    ),
    "conversion_rate": Phrase(
        "{seen:conversion} from {base:click}{span}; about {usual:conversion} expected{lag}{change}",
        "{span}クリック{base}回に対しコンバージョンが{seen}件（通常は約{usual}件{lag}{change}）",
    ),
    "cpa": Phrase(
        "{seen:conversion} for {base} spent{span}; about {usual:conversion} expected{lag}{change}",
        "{span}費用{base}に対しコンバージョンが{seen}件（通常は約{usual}件{lag}{change}）",
    ),
    "roas": Phrase(
        "{seen} of revenue for {base} spent{span}; about {usual} of revenue expected{lag}{change}",
        "{span}費用{base}に対し売上が{seen}（通常は約{usual}{lag}{change}）",
    ),
}
_PHRASES = {
    "some days": Phrase(" over {known} of {n:day}", "直近{n}日のうち{known}日間で"),
    "change": Phrase(" ({percent})", "、{percent}"),
    "new": Phrase(
        "spent {seen}{span}, and next to nothing before", "{span}費用が{seen}（それまではほぼゼロ）"
    ),
    "unexpected": Phrase(
        "spent {seen}{span}; next to nothing expected", "{span}費用が{seen}（通常はほぼゼロ）"
    ),
    "dearer": Phrase(
        "{summary}, at {seen} a click instead of {usual}", "{summary}。CPCは{seen}（通常は{usual}）"
    ),
    "orders": Phrase("{summary}, from {count:conversion}", "{summary}。コンバージョンは{count}件"),
    "lag": Phrase(" by now, allowing for late conversions", "、計上の遅れを考慮済み"),
    "projected": Phrase("{name} (allowing for late conversions)", "{name}（計上の遅れを考慮）"),
    "extra cost": Phrase("about {money} of extra cost", "追加費用は約{money}"),
    "unspent": Phrase("about {money} less spent than usual", "費用は通常より約{money}減"),
    "forgone": Phrase(
        "{stake}, which usually brings about {count:conversion}",
        "{stake}（通常ならコンバージョン約{count}件分）",
    ),
    "lost": Phrase(
        "about {count:conversion} lost, worth {money} of spend",
        "コンバージョン約{count}件の損失（費用にして約{money}）",
    ),
    "with revenue": Phrase("{stake} and {revenue} of revenue", "{stake}、売上では約{revenue}"),
    "lost revenue": Phrase(
        "about {revenue} of revenue lost, worth {money} of spend",
        "売上約{revenue}の損失（費用にして約{money}）",
    ),
    "gained": Phrase(
        "about {count:conversion} more than usual, worth {money} of spend",
        "コンバージョンは通常より約{count}件増（費用にして約{money}）",
    ),
    "over limit": Phrase("about {money} spent beyond the limit", "上限を超えた費用は約{money}"),
    "spent": Phrase("{money} spent", "費用は{money}"),
    "impressions": Phrase("impression count", "表示回数"),
    "clicks": Phrase("click count", "クリック数"),
    "conversions": Phrase("conversion count", "コンバージョン数"),
    "conversion_value": Phrase("revenue", "売上"),
    "cost": Phrase("cost", "費用"),
    "ctr": Phrase("CTR", "CTR"),
    "cpc": Phrase("CPC", "CPC"),
    "conversion_rate": Phrase("conversion rate", "コンバージョン率"),
    "cpa": Phrase("CPA", "CPA"),
    "roas": Phrase("ROAS", "ROAS"),
    "order_value": Phrase("order value", "注文単価"),
}
_OF = "{total}件中{count}件のキャンペーンで、"
_TOGETHER = {
    ("tracking_break", "conversion_drop", "cpa_high"): Phrase(
        "{count} of {total} campaigns lost conversions together",
        _OF + "コンバージョンが一斉に落ち込みました",
    ),
    ("conversion_surge",): Phrase(
        "{count} of {total} campaigns gained conversions together",
        _OF + "コンバージョンが一斉に増えました",
    ),
    ("overspend", "new_spend"): Phrase(
        "{count} of {total} campaigns overspent together", _OF + "費用が一斉に増えました"
    ),
    ("cpc_spike", "budget_squeeze"): Phrase(
        "{count} of {total} campaigns paid more for clicks together",
        _OF + "CPCが一斉に上がりました",
    ),
    ("cpc_drop",): Phrase(
        "{count} of {total} campaigns paid less for clicks together",
        _OF + "CPCが一斉に下がりました",
    ),
    ("delivery_drop", "stopped"): Phrase(
        "{count} of {total} campaigns lost delivery together", _OF + "配信が一斉に落ち込みました"
    ),
    ("click_flood", "traffic_surge"): Phrase(
        "{count} of {total} campaigns had a surge of traffic together",
        _OF + "トラフィックが一斉に急増しました",
    ),
    ("ctr_drop", "junk_placements"): Phrase(
        "{count} of {total} campaigns had their CTR fall together",
        _OF + "CTRが一斉に下がりました",
    ),
    ("roas_drop",): Phrase(
        "{count} of {total} campaigns lost revenue together", _OF + "売上が一斉に落ち込みました"
    ),
}
CAUSES = {reason: phrase for reasons, phrase in _TOGETHER.items() for reason in reasons}

# The signals whose amount arrives late, each with the source's column that is its exposure.
_OUTCOMES = {"conversion_rate": "clicks", "cpa": "cost", "roas": "cost"}
_MONEY = ("cost", "cpc", "cpa", "conversion_value", "order_value")
# Lag is mentioned where it changes a figure by more than rounding would.
_NEARLY_COMPLETE = 0.97
# Usual spend of no more than this share of the present one is no figure to compare with.
NEXT_TO_NOTHING = 0.02


def explain(
    departures: dict[str, Departure], subject: Subject, reason: str | None = None
) -> Explanation:
    """Name the likely fault behind the departures, and say what they show and cost."""
    reason, signal = refine(reason, departures) if reason else diagnose(departures)
    summary = _summary(signal, departures[signal], subject)
    if reason == "cpc_spike" and signal == "cost":
        cpc = departures["cpc"]
        seen, usual = (subject.written("cpc", x / cpc.exposure) for x in (cpc.amount, cpc.expected))
        summary = subject.say(_PHRASES["dearer"], summary=summary, seen=seen, usual=usual)
    if signal == "roas" and "cpa" in departures:
        summary = subject.say(
            _PHRASES["orders"], summary=summary, count=observed_count(departures["cpa"].amount)
        )
    words = _stake_words(signal, departures, subject)
    return Explanation(reason, signal, summary, Stake(abs(stake(signal, departures)), words))


def stake(signal: str, departures: dict[str, Departure]) -> float:
    """Price a signal's departure in ad spend. It is positive for a rise."""
    cost = departures.get("cost")
    lead = departures.get(signal)
    if not (cost and lead):
        return 0.0
    if signal in _OUTCOMES:
        spent = departures.get("roas" if signal == "roas" else "cpa", cost).exposure
        return spent * (lead.amount / lead.expected - 1) if lead.expected > 0 else 0.0
    priced = lead if signal == "cpc" else cost
    return priced.amount - priced.expected


def _summary(signal: str, lead: Departure, subject: Subject) -> str:
    span = _span(lead.periods, subject)
    if signal == "cost" and not lead.expected > NEXT_TO_NOTHING * lead.amount:
        phrase = _PHRASES["unexpected" if lead.expected > 0 else "new"]
        return subject.say(phrase, seen=subject.written("cost", lead.amount), span=span)
    seen: float | str = observed_count(lead.amount)
    usual: float | str = estimated_count(lead.expected)
    base: float | str = round(lead.exposure)
    if signal in ("cost", "cpc", "roas"):
        clicks = lead.exposure if signal == "cpc" else 1
        seen = subject.written("cost", lead.amount / clicks)
        usual = subject.written("cost", roughly(round(lead.expected, 2) / clicks))
    if signal in _OUTCOMES:
        # The exposure has been scaled for lag. People look for the platform's own figure.
        whole = float(np.nansum(subject.latest(_OUTCOMES[signal], lead.periods)))
        base = whole if signal == "conversion_rate" else subject.written("cost", whole)
    # Less than one count is no base for a comparison.
    is_scant = signal not in ("cost", "cpc", "roas") and lead.expected < min(1, lead.amount)
    percent = "" if is_scant else percent_change(lead.amount, lead.expected)
    return subject.say(
        _SUMMARIES[signal],
        seen=seen,
        usual=usual,
        base=base,
        span=span,
        lag=subject.say(_PHRASES["lag"]) if _is_late(subject) else "",
        change=percent and subject.say(_PHRASES["change"], percent=percent),
    )


def _span(periods: int, subject: Subject) -> str:
    """Write the days that a sentence sums up. Those that are missing or held are not among them."""
    cost = subject.latest("cost", periods)
    began = subject.panel.age[subject.row, subject.period - len(cost) + 1 : subject.period + 1] >= 0
    # The days on which a stopped campaign was absent do count, as nothing spent.
    if cost[-1] != 0 and (unknown := int(np.sum(np.isnan(cost) & began))):
        return subject.say(_PHRASES["some days"], known=periods - unknown, n=periods)
    return over(periods, subject.monitor.language)


def _stake_words(signal: str, departures: dict[str, Departure], subject: Subject) -> str:
    def about(amount: float) -> str:
        return subject.written("cost", roughly(abs(round(amount, 2))))

    lead = departures[signal]
    signed = stake(signal, departures)
    if signal == "roas":
        revenue = about(roughly(lead.expected) - lead.amount)
        return subject.say(_PHRASES["lost revenue"], revenue=revenue, money=about(signed))
    if signal in _OUTCOMES:
        # From the figures as they are shown, so that a reader's subtraction comes out the same.
        count = estimated_count(abs(estimated_count(lead.expected) - lead.amount))
        words = subject.say(
            _PHRASES["gained" if signed > 0 else "lost"], count=count, money=about(signed)
        )
        roas = departures.get("roas")
        if signed < 0 and roas and roas.amount < roas.expected:
            revenue = about(roas.expected - roas.amount)
            return subject.say(_PHRASES["with revenue"], stake=words, revenue=revenue)
        return words
    words = subject.say(_PHRASES["extra cost" if signed > 0 else "unspent"], money=about(signed))
    cpa = departures.get("cpa")
    if signal == "cost" and cpa and (count := -signed * cpa.expected / cpa.exposure) >= 1:
        return subject.say(_PHRASES["forgone"], stake=words, count=estimated_count(count))
    return words


def observed_count(amount: float) -> float:
    """Round a count that may be fractional, without making a little into none."""
    return round(amount, 0 if amount >= 10 else 1) or roughly(amount)


def estimated_count(count: float) -> float:
    """Round an expected count to what an estimate can support."""
    return roughly(round(count, 0 if count >= 2 else 1)) or roughly(count)


def past_limit(name: str, value: float, limit: float, subject: Subject) -> tuple[str, Stake]:
    """Name a rule's quantity, and stake the share of the cost by which its limit was missed."""
    called = subject.say(_PHRASES[name])
    if name in (*_OUTCOMES, "conversions", "conversion_value") and _is_late(subject):
        called = subject.say(_PHRASES["projected"], name=called)
    (cost,) = subject.latest("cost")
    if not cost > 0:
        return called, Stake()
    amount = cost * abs(value - limit) / max(abs(value), abs(limit))
    if name in ("cost", "cpc", "cpa") and value > limit:
        words = subject.say(_PHRASES["over limit"], money=subject.written("cost", roughly(amount)))
    else:
        words = subject.say(_PHRASES["spent"], money=subject.written("cost", cost))
    return called, Stake(amount, words)


def _is_late(subject: Subject) -> bool:
    shares = (subject.latest(name)[0] for name in ARRIVED.values() if name in subject.panel.values)
    return min(shares, default=1) < _NEARLY_COMPLETE


def written(name: str, value: float, monitor: Monitor, series: str) -> str:
    """Write a quantity with its unit."""
    if name in ("ctr", "conversion_rate"):
        return f"{number(100 * value)}%"
    return money(value, monitor.currency, monitor.language) if name in _MONEY else number(value)
