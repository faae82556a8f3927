"""Put updates, and trouble with the pipeline, into the words of a message."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from mihari.alerts.grouping import group_stake, group_updates, is_critical
from mihari.alerts.links import incident_path, link, run_path
from mihari.alerts.message import Finding, Item, Link, Listing, Message, one_line, period
from mihari.alerts.phrases import advice, earlier_level, new_level, say, title
from mihari.alerts.updates import FINDING_TOPICS, Update
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.core.groups import is_total
from mihari.core.text import roughly
from mihari.incidents.alert import Alert, is_rule
from mihari.incidents.incident import Incident
from mihari.kinds.spec import kind_of
from mihari.store.deliveries import Notification

_ENDINGS = ("resolved", "returned", "new_level", "threshold", "withdrawn", "corrected")
# How many series are named in a line, and how many get a line of their own in a finding.
_NAMED = 3
_PARTS = 8
# A series is named behind a total if it has this share of the stake.
_LEAST_PART = 0.1


@dataclass(frozen=True)
class MessageWriter:
    monitor: Monitor
    settings: Settings

    def digest(
        self, updates: Sequence[Update], gaps: Sequence[Notification], sees_all: bool = True
    ) -> Message:
        """Write one message. A cause counts all series, so it needs `sees_all`."""
        groups = group_updates(updates, self.monitor)
        findings = [group for group in groups if group[0].topic in FINDING_TOPICS]
        days = sorted(
            {one.alert.day for group in findings for one in group if one.alert}
            | {gap.day for gap in gaps}
        )
        span = self._span(str(days[0]), str(days[-1])) if days else ""
        listings = (
            Listing(self._say(f"{section} heading"), items)
            for section in ("listed", *_ENDINGS)
            if (items := tuple(self._item(group) for group in groups if _section(group) == section))
        )
        return Message(
            monitor=self.monitor.name,
            language=self.monitor.language,
            headline=self._headline(Counter(map(_section, groups)), gaps, span),
            notes=tuple(self._notes(gaps)),
            findings=tuple(self._finding(group, span, sees_all) for group in findings),
            listings=tuple(listings),
        )

    def failure(
        self, problems: Mapping[str, str | None], days: DayRange, run: str | None
    ) -> Message:
        """Report failed tasks. `run` is the id of the DAG run, if they ran in Airflow."""
        items = tuple(
            Item(one_line(task, 120), one_line(text or self._say("see log"), 400))
            for task, text in problems.items()
        )
        name = self.monitor.name
        note = self._say(
            "failure note" if run else "command note", dag=f"{name}_daily", monitor=name
        )
        return self._trouble(
            "failure", days, run, [note], Listing(self._say("failure heading"), items)
        )

    def late(self, why: str, days: DayRange, run: str | None) -> Message:
        return self._trouble("late", days, run, [one_line(why, 1200), self._say("late note")])

    def labels_away(self, problem: str, days: DayRange) -> Message:
        notes = [one_line(problem, 1200), self._say("labels_away note")]
        return self._trouble("labels_away", days, None, notes)

    def given_up(self, lost: Message, recipient: str) -> Message:
        """Report a message that one recipient will not get."""
        note = self._say("undelivered note", recipient=recipient, title=one_line(lost.subject, 400))
        return Message(self.monitor.name, self.monitor.language, self._say("undelivered"), (note,))

    def delayed(self, messages: Sequence[Message]) -> Message:
        """Join notices that had to wait into one message, the latest first."""
        items = []
        for one in reversed(messages):
            lines = [*(str(item) for part in one.listings for item in part.items), *one.notes]
            url = one.link.url if one.link else None
            items.append(Item(one.headline, one_line(" · ".join(lines), 600), url=url))
        return Message(
            monitor=self.monitor.name,
            language=self.monitor.language,
            headline=self._say("delayed", n=len(items)),
            listings=(Listing(self._say("delayed heading"), tuple(items)),),
        )

    def _trouble(
        self, topic: str, days: DayRange, run: str | None, notes: list[str], *listings: Listing
    ) -> Message:
        name = self.monitor.name
        span = self._span(str(days.first), str(days.last))
        url = link(run_path(name, run), self.monitor, self.settings) if run else None
        return Message(
            name,
            self.monitor.language,
            self._say("headline", what=self._say(topic), days=span),
            tuple(filter(None, notes)),
            listings=listings,
            link=Link(self._say("run"), url) if url else None,
        )

    def _notes(self, gaps: Sequence[Notification]) -> Iterator[str]:
        comma = self._say("comma")
        if days := sorted({str(gap.day) for gap in gaps if gap.topic == "data_missing"}):
            yield self._say("data_missing note", days=comma.join(days))
        if families := sorted({gap.subject for gap in gaps if gap.topic == "missing_family"}):
            yield self._say("missing_family note", names=comma.join(families))
        if old := [str(gap.day) for gap in gaps if gap.topic == "given_up"]:
            span = self._span(min(old), max(old))
            yield self._say("given_up note", n=len(old), days=span, monitor=self.monitor.name)

    def _few(self, names: list[str], most: int = _NAMED) -> str:
        shown = self._say("comma").join(names[:most])
        more = len(names) - most
        return self._say("others", names=shown, n=more) if more > 0 else shown

    def _span(self, first: str, last: str) -> str:
        if first == last:
            return period(first)
        return self._say("span", first=period(first), last=period(last))

    def _url(self, incident: Incident) -> str | None:
        return link(incident_path(self.monitor.name, incident.id), self.monitor, self.settings)

    def _say(self, phrase: str, **values: object) -> str:
        return say(self.monitor.language, phrase, **values)

    def _headline(self, counts: Counter[str], gaps: Sequence[Notification], span: str) -> str:
        """Count the findings and gaps, give their days, and then count the endings."""
        comma = self._say("comma")
        news, endings = (
            [self._say(topic, n=counts[topic]) for topic in topics if counts[topic]]
            for topics in (FINDING_TOPICS, _ENDINGS)
        )
        if "data_missing" in {gap.topic for gap in gaps}:
            news.append(self._say("data_missing"))
        if old := sum(gap.topic == "given_up" for gap in gaps):
            news.append(self._say("given_up", n=old))
        what = comma.join(news) or self._say("missing_family")
        dated = [self._say("headline", what=what, days=span)] if span else []
        return comma.join([*dated, *endings])

    def _finding(self, group: list[Update], span: str, sees_all: bool) -> Finding:
        top = group[0]
        alerts = [one.alert for one in group if one.alert]
        alert = alerts[0]
        names = _names(group)
        reason = top.known_as if top.topic == "reminder" and self._is_same(top) else alert.reason
        name = names[0]
        summary = alert.summary or title(reason, self.monitor)
        at_stake = one_line(alert.at_stake or "", 200)
        parts = self._parts(alert, alerts[1:]) if is_total(alert.series) else []
        # A reminder repeats where the trouble is, but not its arithmetic.
        causes = self._causes(alert._replace(why=None) if top.topic == "reminder" else alert)
        stake = self._amount(group_stake(group))
        if len(names) > 1 and not is_total(alert.series):
            [(reason, _)] = Counter(one.reason for one in alerts).most_common(1)
            name = ""
            # A cause counts the series of one period.
            at_once = len({one.time for one in alerts}) == 1
            summary = (sees_all and at_once and alert.cause) or self._say(
                "several",
                series=kind_of(self.monitor.kind).several.say(self.monitor.language, n=len(names)),
            )
            at_stake = stake and self._say("in all", amount=stake)
            parts = self._parts(None, alerts)
            causes = ()
        return Finding(
            title=self._title(group, reason),
            severity="critical" if is_critical(group, self.monitor) else "warning",
            name=name,
            summary=one_line(summary, 300),
            at_stake=at_stake[:1].upper() + at_stake[1:],
            details=tuple(self._details(group, reason, span, sees_all)),
            link=Link(self._say("incident", n=top.incident.id), self._url(top.incident)),
            alert=alert,
            parts=tuple(parts),
            stake=stake and self._say("stake", amount=stake),
            causes=causes,
        )

    def _causes(self, alert: Alert) -> tuple[str, ...]:
        lines = {"where": alert.segment, "why": alert.why}
        return tuple(
            self._say(phrase, text=one_line(text, 300)) for phrase, text in lines.items() if text
        )

    def _part(self, alert: Alert, total: Alert | None) -> str:
        """Write a series' line. It names a segment unless its total's own line does."""
        line = one_line(f"{one_line(alert.name or alert.series, 120)}: {alert.summary}", 300)
        if not alert.segment or (total and total.segment):
            return line
        return self._say("part where", line=line, text=one_line(alert.segment, 200))

    def _is_same(self, one: Update) -> bool:
        theme = kind_of(self.monitor.kind).theme
        return one.alert is not None and theme(one.alert.reason) == theme(one.known_as)

    def _title(self, group: list[Update], reason: str | None) -> str:
        """Title a finding. An incident that goes by another name than before says so."""
        top = group[0]
        fault = title(reason, self.monitor)
        if _section(group) == "opened":
            return fault
        renamed = top.topic != "reminder" and top.known_as not in (None, reason)
        if renamed and (len(group) == 1 or is_total(top.incident.series)):
            fault = self._say("was", title=fault, before=title(top.known_as, self.monitor))
        return self._say(f"{top.topic} title", title=fault)

    def _parts(self, total: Alert | None, alerts: list[Alert]) -> list[str]:
        """Name a total's costliest series, then write a line for each series that is news."""
        drivers = [
            one
            for one in (total.named_drivers if total else [])
            if total and one.stake >= _LEAST_PART * total.full_stake
        ]
        lines = []
        if not {one.series for one in drivers} <= {one.series for one in alerts[:_PARTS]}:
            named = (
                self._say("driver", name=one_line(one.name, 60), amount=self._amount(one.stake))
                for one in drivers
            )
            lines.append(self._say("behind", names=self._say("comma").join(named)))
        lines += [self._part(one, total) for one in alerts[:_PARTS]]
        if rest := [one_line(one.name or one.series, 60) for one in alerts[_PARTS:]]:
            lines.append(self._say("also behind", names=self._few(rest, _PARTS)))
        return lines

    def _amount(self, stake: float) -> str:
        return (
            kind_of(self.monitor.kind).written_stake(roughly(stake), self.monitor) if stake else ""
        )

    def _details(
        self, group: list[Update], reason: str | None, span: str, sees_all: bool
    ) -> Iterator[str]:
        incident = group[0].incident
        alert = cast(Alert, group[0].alert)
        alone = len(_names(group)) == 1
        if where_to_look := advice(reason, self.monitor):
            yield where_to_look
        if alone and sees_all and alert.cause:
            yield one_line(alert.cause, 200)
        # The headline already names a single day.
        if alert.time != span:
            yield period(alert.time)
        # An incident may have begun as other trouble than the finding's.
        since = incident.since if group[0].unbroken else alert.since or alert.time
        if since != alert.time and (alone or is_total(alert.series)):
            yield self._say("since", time=period(since))
        if alone and len(group) > 1:
            yield self._say("again", n=len(group) - 1)
        if all(one.incident.ending == "recovered" for one in group):
            yield self._say("ended", time=period(max(one.incident.ended or "" for one in group)))

    def _item(self, group: list[Update]) -> Item:
        top = group[0]
        incident = top.incident
        name = self._few(_names(group))
        reason = top.alert.reason if top.alert else top.known_as or incident.reason
        fault = title(reason, self.monitor)
        when = self._span(incident.since[: len(incident.last)], incident.last)
        if top.undoes:
            return Item(name, earlier_level(top.undoes, self.monitor), url=self._url(incident))
        if top.alert:
            amount = self._amount(group_stake(group))
            text = top.alert.summary if len(group) == 1 else None
            when = amount and self._say("stake", amount=amount)
            return Item(name, one_line(text or fault, 300), when, self._url(incident))
        if top.topic == "corrected" and top.before:
            before = self._span(top.before.first or "", top.before.last or "")
            when = self._say(
                "corrected span", span=self._span(incident.first, incident.last), before=before
            )
        elif _section(group) == "new_level":
            levels = new_level(incident, self.monitor, self.monitor.language)
            return Item(name, levels, url=self._url(incident))
        elif _section(group) == "resolved":
            phrase = "rule met" if is_rule(reason, self.monitor) else "resolved span"
            when = self._say(phrase, span=when, time=period(incident.ended or ""))
            if top.began_as:
                fault = self._say("then", first=title(top.began_as, self.monitor), title=fault)
        return Item(name, fault, when, self._url(incident))


def _section(group: list[Update]) -> str:
    """Name the part of the message, and of its headline, that a group counts towards."""
    top = group[0]
    if top.topic == "resolved" and top.incident.ending in ("new_level", "threshold"):
        return str(top.incident.ending)
    # Several series under one title are old news only if all of them are.
    mixed = not is_total(top.incident.series) and len({one.topic for one in group}) > 1
    return "opened" if mixed else top.topic


def _names(group: list[Update]) -> list[str]:
    names = {one.incident.series: one.incident.name for one in group}
    return [one_line(name, 120) for name in names.values()]
