"""A verdict that alerts, and how bad it is."""

import json
from collections.abc import Iterable
from datetime import UTC, date, datetime, timedelta
from functools import lru_cache
from typing import NamedTuple, Protocol

from mihari.config.monitor import Monitor
from mihari.kinds.spec import kind_of

_WORSE = 2


class Driver(NamedTuple):
    """A series behind a total's alert, with its part of the stake."""

    series: str
    name: str
    groups: str | None
    stake: float


class Alert(NamedTuple):
    """A verdict that alerts. Each field is the verdict's column of that name."""

    series: str
    time: str
    day: date
    name: str | None
    reason: str | None
    signal: str | None
    score: float | None
    observed: float | None
    expected: float | None
    since: str | None
    summary: str | None
    leads: bool
    stake: float | None
    at_stake: str | None
    detectors: str | None
    cause: str | None
    threshold: float | None = None
    total_stake: float | None = None
    severity: str | None = None
    groups: str | None = None
    baseline: float | None = None
    recovery: float | None = None
    # Only a total has these.
    drivers: str | None = None
    # Only an explained finding has these.
    why: str | None = None
    segment: str | None = None

    @property
    def full_stake(self) -> float:
        """What all of its evidence costs, from `since` on."""
        return abs((self.stake if self.total_stake is None else self.total_stake) or 0)

    @property
    def named_drivers(self) -> list[Driver]:
        """The costliest series behind a total."""
        return read_drivers(self.drivers)

    @property
    def loss(self) -> float:
        """What one period of its evidence costs on average."""
        if self.stake is not None:
            period = timedelta(hours=1) if "T" in self.time else timedelta(days=1)
            evidence = instant(self.time) - instant(self.since or self.time)
            return self.full_stake / (evidence / period + 1)
        return self.gap

    @property
    def gap(self) -> float:
        if self.observed is None or self.expected is None:
            return 0.0
        return abs(self.observed - self.expected)


class Graded(Protocol):
    """An alert, an incident or a verdict."""

    @property
    def reason(self) -> str | None: ...
    @property
    def severity(self) -> str | None: ...


def read_drivers(text: str | None) -> list[Driver]:
    return [Driver(**one) for one in json.loads(text or "[]")]


def is_worse(reason: str | None, loss: float, before: Iterable[float]) -> bool:
    # A stopped campaign loses whatever that weekday would have brought; it gets no worse.
    return reason != "stopped" and loss >= _WORSE * max(before, default=0) > 0


def is_rule(reason: str | None, monitor: Monitor) -> bool:
    return any(rule.reason == reason for rule in monitor.rules)


def severity(finding: Graded, monitor: Monitor) -> str:
    """Return "minor", "warning" or "critical". One that was not graded goes by its reason."""
    if finding.severity:
        return finding.severity
    known = kind_of(monitor.kind).reasons.get(finding.reason or "")
    return (
        "critical" if (known and known.critical) or is_rule(finding.reason, monitor) else "warning"
    )


@lru_cache(maxsize=2**14)
def instant(time: str) -> datetime:
    """Parse a period's time for ordering. As text it sorts wrongly when the clocks go back.

    >>> instant("2026-10-25T02:00:00+02:00") < instant("2026-10-25T02:00:00+01:00")
    True
    """
    moment = datetime.fromisoformat(time)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)
