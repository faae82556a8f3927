"""Replay verdicts morning by morning, to see what would have been sent. Nothing is stored."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from datetime import date, timedelta
from itertools import count
from operator import itemgetter
from typing import Any, NamedTuple, cast

import pandas as pd

from mihari.alerts.digest import MessageWriter
from mihari.alerts.grouping import group_updates
from mihari.alerts.message import Message
from mihari.alerts.pending import FOLLOWED_DAYS
from mihari.alerts.updates import FINDING_TOPICS, Situation, Update
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.arrays import Ints
from mihari.core.groups import WHOLE
from mihari.incidents.alert import Alert, instant
from mihari.incidents.incident import Incident, reconciled
from mihari.incidents.returns import LEVEL_MEMORY_DAYS, find_returns
from mihari.incidents.spans import Quiet, spans
from mihari.store.deliveries import DeliveryRecord

FINDINGS_COLUMNS = [
    "time",
    "series",
    "reason",
    "stake",
    "cause",
    "name",
    "topic",
    "severity",
    "summary",
    "at_stake",
    "why",
    "segment",
]


class Morning(NamedTuple):
    """The message about one day, and its updates as it groups them."""

    day: date
    message: Message
    groups: list[list[Update]]


def replay_mornings(monitor: Monitor, settings: Settings, verdicts: pd.DataFrame) -> list[Morning]:
    """Write the message of each day that has one, for a receiver that takes everything."""
    has_finding = verdicts["status"].isin(["alert", "ongoing"])
    troubled = verdicts["series"].isin(verdicts.loc[has_finding, "series"].unique())
    judged = verdicts[troubled & (has_finding | (verdicts["status"] == "ok"))]
    figures: dict[Alert, dict[str, Any]] = {}
    tracker = _IncidentTracker(figures.__getitem__)
    history: dict[int, list[DeliveryRecord]] = defaultdict(list)
    mornings = []
    series = judged["series"].to_numpy(object)
    is_quiet = (judged["status"] == "ok").to_numpy()
    for day, own in sorted(cast(dict[date, Ints], judged.groupby("day").indices).items()):
        # A quiet period matters only to a series that has an incident.
        followed = {*tracker.open_series, *series[own[~is_quiet[own]]]}
        rows = _as_dicts(judged.take([at for at in own if series[at] in followed]))
        periods = list(map(_period, rows))
        found = zip((period for _, period in periods), rows, strict=True)
        today = {period: row for period, row in found if isinstance(period, Alert)}
        figures.update(today)
        alerts = list(today)
        incidents = tracker.advance(day, periods)
        situation = Situation(
            monitor=monitor,
            incidents=incidents,
            alerts=alerts,
            pending=[alert for alert in alerts if alert.leads],
            history=history,
            returns=find_returns(alerts, tracker.settled.values(), figures.__getitem__),
        )
        updates = [one for one, _ in situation.updates()]
        if any(one.alert for one in updates):
            updates += situation.lesser(day, {one.incident.id for one in updates})
        if updates:
            message = MessageWriter(monitor, settings).digest(updates, [])
            mornings.append(Morning(day, message, group_updates(updates, monitor)))
        for one in updates:
            history[one.incident.id] += one.records(monitor)
    return mornings


def transcript(messages: Iterable[tuple[date, Message]], shown: int) -> str:
    """Write messages about some days in order, each under the date of the morning after its day."""
    return "\n\n".join(
        f"===== {day + timedelta(1)} =====\n\n{message.as_text(shown)}"
        for day, message in sorted(messages, key=itemgetter(0))
    )


def findings_table(mornings: Iterable[Morning]) -> pd.DataFrame:
    """List each series that a message announces or escalates. The whole account has no series."""
    rows = []
    for morning in mornings:
        for group, finding in zip(
            (g for g in morning.groups if g[0].topic in FINDING_TOPICS),
            morning.message.findings,
            strict=True,
        ):
            cause = (
                ": ".join(filter(None, [finding.title, finding.name or group[0].incident.name]))
                if group[1:]
                else None
            )
            rows += [
                alert._asdict()
                | {
                    "series": _shown_key(alert),
                    "stake": alert.full_stake,
                    "cause": cause,
                    "topic": one.topic,
                }
                for one in group
                if (alert := one.alert) and one.topic != "reminder"
            ]
    return pd.DataFrame(rows, columns=FINDINGS_COLUMNS)


class _IncidentTracker:
    """Follows incidents in memory, as `sync_incidents` does in the results store."""

    def __init__(self, verdict_of: Callable[[Alert], Mapping[str, Any]]) -> None:
        self._verdict_of = verdict_of
        self._incidents: dict[int, Incident] = {}
        self._ids = count(1)
        # Those that the baseline had followed, for as long as their earlier level is remembered.
        self.settled: dict[int, Incident] = {}
        # By series: its open incident, and its periods since that began.
        self._open: dict[str, tuple[list[Incident], list[Alert | Quiet]]] = {}

    @property
    def open_series(self) -> list[str]:
        return list(self._open)

    def advance(self, day: date, periods: list[tuple[str, Alert | Quiet]]) -> list[Incident]:
        """Take in a day's periods, and return the incidents that a receiver may still hear of."""
        for series, period in periods:
            if isinstance(period, Alert) or series in self._open:
                self._open.setdefault(series, ([], []))[1].append(period)
        for series, (known, own) in list(self._open.items()):
            current = list(
                reconciled(known, list(spans(own, day, self._verdict_of)), {}, self._ids)
            )
            self._incidents |= {one.id: one for one in current}
            del self._open[series]
            for one in current:
                if one.state == "open":
                    self._open[series] = (
                        [one],
                        [p for p in own if instant(p.time) >= instant(one.first)],
                    )
        self.settled = {
            number: one
            for number, one in (self.settled | self._incidents).items()
            if one.level_signal and (day - (one.ended_day or day)).days <= LEVEL_MEMORY_DAYS
        }
        self._incidents = {
            number: one
            for number, one in self._incidents.items()
            if (day - (one.ended_day or day)).days <= FOLLOWED_DAYS
        }
        return list(self._incidents.values())


def _as_dicts(frame: pd.DataFrame) -> list[dict[str, Any]]:
    columns = list(frame.columns)
    rows = frame.to_numpy(object, na_value=None).tolist()  # type: ignore[arg-type]
    return [dict(zip(columns, cells, strict=True)) for cells in rows]


def _period(row: dict[str, Any]) -> tuple[str, Alert | Quiet]:
    if row["status"] != "ok":
        return row["series"], Alert._make(map(row.get, Alert._fields))
    return row["series"], Quiet(row["time"], row["day"], row)


def _shown_key(alert: Alert) -> str:
    return "" if alert.series == WHOLE else alert.series
