"""Put a budget's pace into words, in English and Japanese."""

from collections import Counter
from collections.abc import Sequence

from mihari.alerts.message import Item, Listing, one_line
from mihari.config.monitor import Monitor
from mihari.core.text import Phrase, money, percent_change
from mihari.planning.pacing import Pace, PaceStatus, days_left

TITLES: dict[PaceStatus, Phrase] = {
    "over": Phrase("Heading over budget", "予算超過の見込み"),
    "under": Phrase("Heading well under budget", "予算を大きく下回る見込み"),
    "leaning_over": Phrase("May go over budget", "予算超過の可能性"),
    "leaning_under": Phrase("May fall short of budget", "予算未達の可能性"),
    "on_track": Phrase("On track", "予算どおり"),
    "unknown": Phrase("No projection", "予測なし"),
}
_EXCEEDED = Phrase("Over budget", "予算超過")
_UNDERSPENT = Phrase("Ended under budget", "予算未達")
_HEADLINES = {
    _EXCEEDED: Phrase("{n:budget} exceeded", "予算超過 {n}件"),
    TITLES["over"]: Phrase("{n:budget} heading over", "予算超過の見込み {n}件"),
    TITLES["under"]: Phrase("{n:budget} heading well under", "予算未達の見込み {n}件"),
    _UNDERSPENT: Phrase("{n:budget} underspent", "予算未達 {n}件"),
}
_PHRASES = {
    "spent": Phrase("{spent} of {budget} spent.", "予算{budget}のうち{spent}を消化。"),
    "heading": Phrase(
        "Heading for about {projected}{change}, likely {low} to {high}.",
        "月末は約{projected}{change}、おおむね{low}〜{high}の見込み。",
    ),
    "heading exactly": Phrase(
        "Heading for about {projected}{change}.", "月末は約{projected}{change}の見込み。"
    ),
    "change": Phrase(" ({percent})", "（予算比{percent}）"),
    "ran out": Phrase("The budget ran out on {day}.", "予算は {day} に使い切りました。"),
    "likely ran out": Phrase(
        "The budget probably ran out around {day}.", "予算は {day} ごろに尽きたとみられます。"
    ),
    "runs out": Phrase("The budget runs out around {day}.", "予算は {day} ごろに尽きます。"),
    "landing": Phrase(
        "To land on it, spend {needed} a day instead of about {expected}.",
        "予算どおりに着地させるには、1日あたり{needed}（現状は約{expected}）。",
    ),
    "estimated": Phrase(
        "{n:day} without data counted at an estimate.", "データのない{n}日分は推計で補っています。"
    ),
    "lacking": Phrase("Data is missing for {n:day}.", "{n}日分のデータがありません。"),
    "as of": Phrase("{what} as of {day}", "{what}（{day} 時点）"),
    "comma": Phrase(", ", "、"),
    "space": Phrase(" ", ""),
}


def title_of(pace: Pace) -> Phrase:
    """Name a pace's status. A budget that is spent, or whose month is over, is heading nowhere."""
    if pace.status in ("under", "leaning_under") and not days_left(pace.day):
        return _UNDERSPENT
    return _EXCEEDED if pace.status == "over" and pace.spent > pace.budget else TITLES[pace.status]


def pacing_headline(paces: Sequence[Pace], monitor: Monitor) -> str:
    """Count the budgets that are over and under, and give their day."""
    language = monitor.language
    counts = Counter(map(title_of, paces))
    parts = (
        phrase.say(language, n=counts[one]) for one, phrase in _HEADLINES.items() if counts[one]
    )
    what = _say("comma", monitor).join(parts)
    return _say("as of", monitor, what=what, day=paces[0].day)


def pacing_listings(paces: Sequence[Pace], monitor: Monitor) -> list[Listing]:
    """List budgets under a heading for each status."""
    return [
        Listing(title.say(monitor.language), items)
        for title in (_EXCEEDED, _UNDERSPENT, *TITLES.values())
        if (items := tuple(_item(one, monitor) for one in paces if title_of(one) == title))
    ]


def describe_pace(pace: Pace, monitor: Monitor) -> str:
    """Say what was spent, where the month is heading, and what would land it on budget."""
    spent = _written(pace.spent, monitor)
    sentences = [_say("spent", monitor, spent=spent, budget=_written(pace.budget, monitor))]
    if pace.projected is not None and days_left(pace.day):
        sentences.append(_heading(pace, pace.projected, monitor))
    if pace.runs_out and pace.status != "on_track":
        estimated = "likely ran out" if pace.runs_out <= pace.day else "runs out"
        phrase = "ran out" if pace.spent >= pace.budget else estimated
        sentences.append(_say(phrase, monitor, day=pace.runs_out))
    if pace.needed_daily and pace.status != "on_track":
        needed = _about(pace.needed_daily, monitor)
        expected = _about(pace.expected_daily, monitor)
        sentences.append(_say("landing", monitor, needed=needed, expected=expected))
    if pace.unknown_days:
        phrase = "lacking" if pace.projected is None else "estimated"
        sentences.append(_say(phrase, monitor, n=pace.unknown_days))
    return _say("space", monitor).join(sentences)


def _item(pace: Pace, monitor: Monitor) -> Item:
    return Item(one_line(pace.name, 120), describe_pace(pace, monitor))


def _heading(pace: Pace, projected: float, monitor: Monitor) -> str:
    percent = percent_change(projected, pace.budget)
    low = _about(pace.low, monitor)
    high = _about(pace.high, monitor)
    return _say(
        "heading exactly" if low == high else "heading",
        monitor,
        projected=_about(projected, monitor),
        change=percent and _say("change", monitor, percent=percent),
        low=low,
        high=high,
    )


def _about(amount: float | None, monitor: Monitor) -> str:
    """Write three digits of an estimate. With two, a few percent over would not show."""
    return _written(float(f"{amount or 0:.3g}"), monitor)


def _written(amount: float, monitor: Monitor) -> str:
    return money(amount, monitor.currency, monitor.language)


def _say(phrase: str, monitor: Monitor, **values: object) -> str:
    return _PHRASES[phrase].say(monitor.language, **values)
