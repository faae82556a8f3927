"""Put a mat's stock into words, in English and Japanese."""

import math
from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from mihari.alerts.message import Item, Listing, one_line
from mihari.config.monitor import Monitor
from mihari.core.text import Phrase, grams, money, roughly
from mihari.kinds.spec import kind_of
from mihari.planning.stock import SUMMARISED, Cover, StockStatus

TITLES: dict[StockStatus, Phrase] = {
    "out": Phrase("Out of stock", "在庫切れ"),
    "order": Phrase("To order", "要発注"),
    "low": Phrase("Running low", "残りわずか"),
    "idle": Phrase("Not moving", "滞留在庫"),
    "ok": Phrase("In stock", "在庫あり"),
    "unused": Phrase("Not in use", "未使用"),
    "unknown": Phrase("Not weighed", "未計測"),
}
_HEADLINES = {
    "out": Phrase("{n} out of stock", "在庫切れ {n}件"),
    "order": Phrase("{n} to order", "要発注 {n}件"),
    "low": Phrase("{n} running low", "残りわずか {n}件"),
    "idle": Phrase("{n} not moving", "滞留 {n}件"),
}
_REASONS = {
    "reorder_point": Phrase("the reorder point is {point}", "発注点は{point}"),
    "lead_time": Phrase("delivery takes {lead:day}", "納期は{lead}日"),
    "before_refill": Phrase("its next usual refill is on {due}", "次の通常の補充は {due}"),
    "overdue": Phrase("it is usually refilled at about {trough}", "通常は残り約{trough}で補充"),
    "below_usual": Phrase("it is usually refilled at about {trough}", "通常は残り約{trough}で補充"),
}
_PHRASES = {
    "nothing": Phrase("nothing left", "残りなし"),
    "left": Phrase("{stock} left", "残り{stock}"),
    "weighs": Phrase("{stock} on the mat", "マット上に{stock}"),
    "use": Phrase("about {use} a day is needed", "必要量は1日約{use}"),
    "under a day": Phrase("under a day's use", "1日分未満"),
    "lasts": Phrase("about {n:day} of use", "約{n}日分"),
    "lasts at most": Phrase("about {n:day} of use or less", "約{n}日分以下"),
    "runs out": Phrase("out around {day}", "{day} ごろに切れる見込み"),
    "out by": Phrase("out by about {day}", "{day} ごろまでに切れる見込み"),
    "idle": Phrase("unused for {n:day}", "{n}日間使用なし"),
    "worth": Phrase("worth about {money}", "約{money}相当"),
    "worth at most": Phrase("worth up to {money}", "最大{money}相当"),
    "refill": Phrase("a usual refill is {amount}", "通常の補充量は{amount}"),
    "unknown": Phrase("no weight for this day", "この日の重量は不明"),
    "site": Phrase("{what} at {site}", "{site}：{what}"),
    "as of": Phrase("{what} as of {day}", "{what}（{day} 時点）"),
    "comma": Phrase(", ", "、"),
    "semicolon": Phrase("; ", "、"),
}
# Further off than this, the day on which stock runs out is not worth naming.
_DATED_DAYS = 60


def stock_headline(covers: Sequence[Cover], site: str | None, monitor: Monitor) -> str:
    """Count a list's mats by status, and give their site and day."""
    language = monitor.language
    counts = ((phrase, sum(one.status == s for one in covers)) for s, phrase in _HEADLINES.items())
    what = _say("comma", monitor).join(phrase.say(language, n=n) for phrase, n in counts if n)
    if site:
        what = _say("site", monitor, what=what, site=one_line(site, 60))
    return _say("as of", monitor, what=what, day=covers[0].day)


def stock_listings(covers: Sequence[Cover], monitor: Monitor) -> list[Listing]:
    """List mats under a heading for each status. Among several sites, each names its own."""
    several = len({monitor.site_of(one.series) for one in covers}) > 1

    def item(cover: Cover) -> Item:
        site = monitor.site_of(cover.series) if several else None
        name = one_line(f"{cover.name} ({site})" if site else cover.name, 120)
        return Item(name, describe_cover(cover, monitor), explain_cover(cover, monitor))

    return [
        Listing(TITLES[status].say(monitor.language), items)
        for status in SUMMARISED
        if (items := tuple(item(one) for one in covers if one.status == status))
    ]


def describe_cover(cover: Cover, monitor: Monitor) -> str:
    """Say how much is left, and how long it lasts or has lain unused."""
    return _say("comma", monitor).join(_state(cover, monitor))


def explain_cover(cover: Cover, monitor: Monitor) -> str:
    """Say why a mat is listed, and how much it is usually given."""
    parts = []
    if phrase := _REASONS.get(cover.reason or ""):
        parts.append(
            phrase.say(
                monitor.language,
                point=_amount(monitor.mats.mat(cover.series).reorder_point_g or 0, cover, monitor),
                lead=monitor.mats.lead_days_of(cover.series) or 0,
                due=cover.next_refill,
                trough=_weight(roughly(cover.usual_trough or 0), cover, monitor),
            )
        )
    if cover.usual_refill and cover.status in ("out", "order", "low"):
        amount = _amount(roughly(cover.usual_refill), cover, monitor)
        parts.append(_say("refill", monitor, amount=amount))
    return _say("semicolon", monitor).join(parts)


def _state(cover: Cover, monitor: Monitor) -> Iterator[str]:
    if cover.stock is None:
        yield _say("unknown", monitor)
        return
    if not cover.stock:
        yield _say("nothing", monitor)
        if cover.status == "out" and cover.daily_use:
            yield _say("use", monitor, use=_amount(roughly(cover.daily_use), cover, monitor))
        return
    exact = cover.tare_known
    yield _say("left" if exact else "weighs", monitor, stock=_weight(cover.stock, cover, monitor))
    if cover.status == "idle":
        yield _say("idle", monitor, n=cover.idle_days)
        if cover.value:
            worth = money(roughly(cover.value), monitor.currency, monitor.language)
            yield _say("worth" if exact else "worth at most", monitor, money=worth)
    elif (days := cover.cover_days) is not None:
        if days < 1:
            yield _say("under a day", monitor)
        else:
            yield _say("lasts" if exact else "lasts at most", monitor, n=roughly(days))
        if 1 <= days <= _DATED_DAYS:
            yield _say("runs out" if exact else "out by", monitor, day=_last_day(cover.day, days))


def _last_day(day: date, cover_days: float) -> date:
    return day + timedelta(math.ceil(cover_days))


def _weight(weight: float, cover: Cover, monitor: Monitor) -> str:
    """Write what is on a mat. With a container in it, it is no count of units."""
    return _amount(weight, cover, monitor) if cover.tare_known else grams(weight)


def _amount(weight: float, cover: Cover, monitor: Monitor) -> str:
    return kind_of(monitor.kind).written("use", weight, monitor, cover.series)


def _say(phrase: str, monitor: Monitor, **values: object) -> str:
    return _PHRASES[phrase].say(monitor.language, **values)
