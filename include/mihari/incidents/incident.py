"""An incident: one series' alerts, with no healthy period between them."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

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
    # The rest is from its last alert.
    name: str
    reason: str | None
    signal: str | None
    score: float | None
    summary: str | None
    stake: float | None
    at_stake: str | None
    detectors: str | None
    cause: str | None
    acknowledged_by: str | None = None

    @property
    def lapsed(self) -> bool:
        """Whether it was resolved only because its series is no longer judged."""
        return self.state == "resolved" and self.ended is None

    @property
    def status(self) -> str:
        """opened, continuing, worsened, acknowledged, resolved or withdrawn."""
        if self.state != "open":
            return self.state
        if self.acknowledged_by:
            return "acknowledged"
        if self.worsened:
            return "worsened"
        return "continuing" if self.alerts > 1 else "opened"
