"""Incidents: spans of trouble with ids, which they keep when days are judged again."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

from mihari.incidents.alert import is_worse
from mihari.incidents.spans import Ending, Span

State = Literal["open", "resolved", "withdrawn", "merged"]


@dataclass(frozen=True)
class Incident:
    # Counted within the monitor.
    id: int
    series: str
    state: State
    merged_into: int | None
    # Its first and last alert, and the healthy period that ended it.
    first: str
    last: str
    ended: str | None
    first_day: date
    last_day: date
    ended_day: date | None
    # Where the evidence starts, which may be before the first alert.
    since: str
    alerts: int
    leads: bool
    worsened: bool
    # The next are from its costliest alert, but `stake` is the total of all.
    name: str
    reason: str | None
    signal: str | None
    score: float | None
    summary: str | None
    stake: float | None
    at_stake: str | None
    detectors: str | None
    cause: str | None
    severity: str | None = None
    groups: str | None = None
    # How it ended. Where the baseline had followed it, the signal's level before and after.
    ending: Ending | None = None
    level_signal: str | None = None
    level_before: float | None = None
    level_after: float | None = None
    closed_by: str | None = None
    acknowledged_by: str | None = None

    @property
    def lapsed(self) -> bool:
        """Whether no period resolved it: its series is no longer judged, or it was closed."""
        return self.state == "resolved" and self.ended is None

    def closed(self, author: str | None, day: date) -> "Incident":
        """Return it as closed by a person, if there is one. Further alerts join it silently."""
        if author is None or self.state != "open":
            return replace(self, closed_by=author)
        return replace(self, state="resolved", ended_day=day, ending="closed", closed_by=author)

    @property
    def status(self) -> str:
        """One of opened, continuing, worsened, acknowledged, resolved or withdrawn."""
        if self.state != "open":
            return self.state
        if self.acknowledged_by:
            return "acknowledged"
        if self.worsened:
            return "worsened"
        return "continuing" if self.alerts > 1 else "opened"


def reconciled(
    known: Sequence[Incident],
    found: Sequence[Span],
    announced: Mapping[int, str],
    new_ids: Iterator[int],
) -> Iterator[Incident]:
    """Match the spans to the known incidents, and yield the updated incidents and the new ones.

    `announced` gives the period that an incident's first message was about. When a span splits,
    the id stays with that part. When spans join, the incident that was opened first survives.
    """
    claims: dict[int | None, list[Incident]] = {}
    for incident in sorted(known, key=lambda one: (one.state in ("withdrawn", "merged"), one.id)):
        claims.setdefault(_claim(incident, found, announced.get(incident.id)), []).append(incident)
    for place, span in enumerate(found):
        claimants = claims.get(place, [])
        survivor = claimants[0].id if claimants else next(new_ids)
        incident = _incident(survivor, span)
        yield incident.closed(claimants[0].closed_by, span.last_day) if claimants else incident
        for other in claimants[1:]:
            yield replace(other, state="merged", merged_into=survivor)
    for incident in claims.get(None, []):
        if incident.state != "merged":
            yield replace(incident, state="withdrawn", ended=None, ended_day=None, ending=None)


def _claim(incident: Incident, found: Sequence[Span], announced: str | None) -> int | None:
    parts = [n for n, span in enumerate(found) if span.overlaps(incident.first, incident.last)]
    shown = [n for n in parts if announced and found[n].overlaps(announced, announced)]
    return max(shown or parts, default=None)


def _incident(number: int, span: Span) -> Incident:
    first = span.alerts[0]
    last = span.alerts[-1]
    shown = max(reversed(span.alerts), key=lambda alert: (alert.leads, alert.full_stake))
    signal, before, after = span.levels or (None, None, None)
    grades = {alert.severity for alert in span.alerts}
    return Incident(
        id=number,
        series=last.series,
        state="resolved" if span.ended_day else "open",
        merged_into=None,
        first=first.time,
        last=last.time,
        ended=span.ended,
        first_day=first.day,
        last_day=last.day,
        ended_day=span.ended_day,
        since=first.since or first.time,
        alerts=len(span.alerts),
        leads=any(alert.leads for alert in span.alerts),
        worsened=is_worse(last.reason, last.loss, [first.loss]),
        name=last.name or last.series,
        reason=shown.reason,
        signal=shown.signal,
        score=shown.score,
        summary=shown.summary,
        stake=span.stake,
        at_stake=shown.at_stake,
        detectors=shown.detectors,
        cause=shown.cause,
        severity="critical" if "critical" in grades else shown.severity,
        groups=last.groups,
        ending=span.ending,
        level_signal=signal,
        level_before=before,
        level_after=after,
    )
