"""From the stores to the messages that one way is owed. Use within that way's turn."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import cached_property

from sqlalchemy import Connection

from mihari.alerts.news import FOLLOWED_DAYS, OWED_DAYS, news, news_of, with_causes_leading
from mihari.alerts.routes import Way
from mihari.alerts.updates import Update, update
from mihari.config.labels import FAULTS
from mihari.config.monitor import Monitor
from mihari.days import DayRange
from mihari.incidents.alert import Alert, instant
from mihari.incidents.incident import Incident
from mihari.incidents.silence import Silence
from mihari.store import ledger
from mihari.store.deliveries import Told
from mihari.store.news import News, NewsBook, Standing, alerts_on, gaps_on
from mihari.store.results import Results


@dataclass
class Draft:
    """The contents of one message."""

    thread: str | None
    updates: list[Update] = field(default_factory=list)
    gaps: list[News] = field(default_factory=list)
    settles: list[News] = field(default_factory=list)

    def told(self, monitor: Monitor) -> list[Told]:
        # In order of time: if two of these are later joined, the later one has the last say.
        updates = sorted(self.updates, key=lambda one: instant(one.incident.first))
        gaps = [Told(gap.day, gap.topic, gap.subject) for gap in self.gaps]
        return [*(told for one in updates for told in one.told(monitor)), *gaps]


@dataclass(frozen=True)
class Owed:
    results: Results
    connection: Connection
    way: Way
    # The run's days that are recent.
    days: DayRange

    def note(self, backfill: bool, announce: bool) -> dict[News, Standing]:
        """Enter the run's news, and return how each item stands."""
        alerts, gaps = self._current(self.days)
        known = self._book.standings()
        wanted = gaps | {news_of(a) for a in alerts if a.leads and not self._is_silenced(a)}
        quiet = {news_of(alert) for alert in alerts if alert.leads} - wanted
        standings: dict[News, Standing] = {one: known.get(one, "passed") for one in wanted | quiet}
        if not backfill:
            # Earlier days are only being judged again, so what was passed over stays so.
            for one in wanted:
                again = announce or one.day == self.days.last
                if one not in known or (known[one] == "passed" and again):
                    standings[one] = "owed"
            self._book.forget([one for one in known.keys() - standings if self._is_stale(one)])
        self._book.put({one: state for one, state in standings.items() if known.get(one) != state})
        return standings

    def drafts(self) -> list[Draft]:
        """The channel's own message first, then one for each thread."""
        alerts, gaps = self._current(self._reach)
        owed = [a for a in alerts if a.leads and news_of(a) in self._owed]
        drafts: dict[str | None, Draft] = {None: Draft(None)}
        for found, settles in self._updates(owed):
            thread = found.thread if self.way.has_threads else None
            draft = drafts.setdefault(thread, Draft(thread))
            draft.updates.append(found)
            draft.settles += settles
        main = drafts[None]
        main.gaps = sorted(gaps & self._owed)
        main.settles += main.gaps
        if any(one.alert for one in main.updates):
            covered = {one.incident.id for draft in drafts.values() for one in draft.updates}
            main.updates += self._listed(alerts, covered)
        return [draft for draft in drafts.values() if draft.updates or draft.gaps]

    def settle(self, items: list[News] | None = None) -> None:
        """Without items, all that is owed."""
        self._book.put(dict.fromkeys(self._owed if items is None else items, "settled"))

    def _updates(self, owed: list[Alert]) -> Iterator[tuple[Update, list[News]]]:
        by_incident = self._by_incident(owed)
        for incident in self._incidents:
            own, history = by_incident[incident.id], self._history.get(incident.id, [])
            found = update(incident, own, history, self.way.monitor, self._is_seen(incident))
            if found and (found.alert or not self._is_held_back(found)):
                yield found, [news_of(alert) for alert in own]

    def _listed(self, alerts: list[Alert], covered: set[int]) -> Iterator[Update]:
        lesser = self._by_incident([a for a in alerts if not a.leads and a.day == self.days.last])
        for one in self._incidents:
            if lesser[one.id] and one.id not in covered and one.id not in self._history:
                yield Update("listed", one, max(lesser[one.id], key=lambda a: a.score or 0))

    def _by_incident(self, alerts: list[Alert]) -> dict[int, list[Alert]]:
        """Leaves out silenced alerts."""
        by_series, found = defaultdict(list), defaultdict(list)
        for alert in alerts:
            if not self._is_silenced(alert):
                by_series[alert.series].append(alert)
        for one in self._incidents:
            if one.state != "withdrawn":
                first, last = instant(one.first), instant(one.last)
                found[one.id] = [
                    a for a in by_series[one.series] if first <= instant(a.time) <= last
                ]
        return found

    def _current(self, days: DayRange) -> tuple[list[Alert], set[News]]:
        alerts = with_causes_leading(alerts_on(self.connection, self._monitor, days))
        gaps = (
            news(gaps_on(self.connection, self._monitor, days)) if self.way.hears_pipeline else ()
        )
        return [alert for alert in alerts if self.way.takes(alert)], set(gaps)

    def _is_stale(self, gone: News) -> bool:
        return self.days.first <= gone.day <= self.days.last or gone.day < self._since(OWED_DAYS)

    def _is_silenced(self, alert: Alert) -> bool:
        return any(one.covers(alert.series, alert.day, alert.name) for one in self._silences)

    def _is_seen(self, incident: Incident) -> bool:
        first, last = incident.first_day, incident.last_day
        labels = [name for a, b, name in self._labels[incident.series] if a <= last and first <= b]
        return bool(incident.acknowledged_by or (labels and labels[-1] not in FAULTS))

    def _is_held_back(self, ending: Update) -> bool:
        """A run that lacked a family or its data may lose alerts that the next run finds again."""
        if ending.topic != "resolved" and self._is_incomplete:
            return True
        incident = ending.incident
        day = incident.ended_day or incident.last_day
        return any(one.covers(incident.series, day, incident.name) for one in self._silences)

    def _since(self, days: int) -> date:
        return self.days.last - timedelta(days=days)

    @property
    def _monitor(self) -> str:
        return self.way.monitor.name

    @property
    def _book(self) -> NewsBook:
        return NewsBook(self.connection, self._monitor, self.way.name)

    @property
    def _reach(self) -> DayRange:
        days = [self.days.last, *(one.day for one in self._owed)]
        return DayRange(min(days), max(days))

    @cached_property
    def _owed(self) -> set[News]:
        return {one for one, state in self._book.standings().items() if state == "owed"}

    @cached_property
    def _is_incomplete(self) -> bool:
        last = DayRange(self.days.last, self.days.last)
        return bool(news(gaps_on(self.connection, self._monitor, last)))

    @cached_property
    def _silences(self) -> list[Silence]:
        since = self._since(FOLLOWED_DAYS)
        return [one for one in self.results.silences(self._monitor).all() if one.last >= since]

    @cached_property
    def _labels(self) -> dict[str, list[tuple[date, date, str]]]:
        """Each series' stored labels that stand, oldest first."""
        entries = ledger.Ledger(self.results.database, ledger.labels, self._monitor).entries()
        found = defaultdict(list)
        for one in ledger.in_effect(entries, None).to_dict("records"):
            found[one["series"]].append((one["first"], one["last"], one["label"]))
        return found

    @cached_property
    def _incidents(self) -> list[Incident]:
        return self.results.incidents(self._monitor).find(since=self._since(FOLLOWED_DAYS))

    @cached_property
    def _history(self) -> dict[int, list[Told]]:
        log = self.results.deliveries(self._monitor, self.way.name)
        return log.by_incident(self.connection, self._since(FOLLOWED_DAYS))
