"""Decide what a receiver is to hear of pacing and stock, given what it has been told.

A budget is told once a month for each way that it goes wrong, and again if its amount is changed.
A site's list is sent whole on any day on which a line of it is news.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

from mihari.alerts.dispatch import Notice
from mihari.alerts.links import link, plan_path
from mihari.alerts.message import Link, Listing, Message
from mihari.alerts.pacing_words import pacing_headline, pacing_listings
from mihari.alerts.stock_words import stock_headline, stock_listings
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.text import Phrase
from mihari.incidents.alert import Alert
from mihari.planning.pacing import Pace, days_left
from mihari.planning.stock import LISTED, Cover
from mihari.store.deliveries import DeliveryRecord

TOLD_PACES = ("over", "under")
TOPICS = (*(f"budget_{one}" for one in TOLD_PACES), *(f"stock_{one}" for one in LISTED))
# How long a receiver is taken to remember stock that has stopped moving.
_IDLE_REMEMBERED_DAYS = 180
# A budget is critical if it runs out within so many days.
_CRITICAL_DAYS = 3
# With news from more sites than this, a receiver gets one list for all.
_MOST_LISTS = 20
_LINKS = {
    "pacing": Phrase("All budgets", "すべての予算"),
    "stock": Phrase("All stock", "すべての在庫"),
}


def as_alert(row: Pace | Cover) -> Alert:
    """Describe a pace or a cover as far as routes and silences look at an alert."""
    if isinstance(row, Pace):
        soon = row.runs_out is not None and (row.runs_out - row.day).days <= _CRITICAL_DAYS
    else:
        soon = row.status == "out"
    return Alert._make([None] * len(Alert._fields))._replace(
        series=row.series,
        time=str(row.day),
        day=row.day,
        name=row.name,
        groups=row.groups,
        severity="critical" if soon else "warning",
    )


@dataclass(frozen=True)
class PlanNotices:
    """Writes the notices of one day's rows, which come with the most pressing first."""

    monitor: Monitor
    settings: Settings

    def remembered_from(self, day: date) -> dict[str, date]:
        """Give for each topic the first day whose records bear on a day's notices."""
        firsts = dict.fromkeys(TOPICS, day - timedelta(self.monitor.alerts.repeat_days - 1))
        firsts |= {f"budget_{one}": day.replace(day=1) for one in TOLD_PACES}
        return firsts | {"stock_idle": day - timedelta(_IDLE_REMEMBERED_DAYS)}

    def pacing(self, paces: Iterable[Pace], told: Iterable[DeliveryRecord]) -> Iterator[Notice]:
        """Write one message on the budgets that have gone over or under, if any are news."""
        known = {(one.topic, one.subject, one.loss) for one in told}
        news = [
            pace
            for pace in paces
            if (f"budget_{pace.status}", pace.series, pace.budget) not in known
            # Once the month is over, nothing can be done about unspent money.
            if pace.status == "over" or (pace.status == "under" and days_left(pace.day))
        ]
        if news:
            headline = pacing_headline(news, self.monitor)
            yield Notice(
                self._message(headline, pacing_listings(news, self.monitor)),
                [
                    DeliveryRecord(p.day, f"budget_{p.status}", p.series, loss=p.budget)
                    for p in news
                ],
            )

    def stock(self, covers: Sequence[Cover], told: Iterable[DeliveryRecord]) -> Iterator[Notice]:
        """Write the list of each site on which a mat is new, worse, or due to be repeated."""
        known = {(one.topic, one.subject, one.first) for one in told}

        def is_news(cover: Cover) -> bool:
            record = _record(cover)
            as_bad = ("idle",) if cover.status == "idle" else _at_least(cover.status)
            return all((f"stock_{one}", cover.series, record.first) not in known for one in as_bad)

        by_site: dict[str | None, list[Cover]] = defaultdict(list)
        for cover in covers:
            by_site[self.monitor.site_of(cover.series)].append(cover)
        lists = {site: own for site, own in by_site.items() if any(map(is_news, own))}
        if len(lists) > _MOST_LISTS:
            lists = {None: [one for one in covers if self.monitor.site_of(one.series) in lists]}
        for site, own in lists.items():
            headline = stock_headline(own, site, self.monitor)
            yield Notice(
                self._message(headline, stock_listings(own, self.monitor)),
                [_record(one) for one in own if one.status != "idle" or is_news(one)],
            )

    def _message(self, headline: str, listings: list[Listing]) -> Message:
        monitor = self.monitor
        url = link(plan_path(monitor.name), monitor, self.settings)
        label = _LINKS[str(monitor.plan)].say(monitor.language)
        return Message(
            monitor=monitor.name,
            language=monitor.language,
            headline=headline,
            listings=tuple(listings),
            link=Link(label, url) if url else None,
            in_full=True,
        )


def _record(cover: Cover) -> DeliveryRecord:
    """Record a line. A refill starts a new shortage, and a use starts a new rest."""
    began = cover.last_used if cover.status == "idle" else cover.last_refill
    return DeliveryRecord(
        day=cover.day,
        topic=f"stock_{cover.status}",
        subject=cover.series,
        reason=cover.reason,
        first=str(began) if began else None,
    )


def _at_least(status: str) -> tuple[str, ...]:
    """List the statuses after which this one is no news."""
    return ("out",) if status == "out" else ("out", "order", "low")
