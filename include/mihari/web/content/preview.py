"""What one more step of feedback would have done to a series' past alerts."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from mihari.config.labels import MOST_STEPS
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.incidents.alert import is_rule
from mihari.kinds.spec import kind_of
from mihari.scoring.decision import threshold
from mihari.steps.labels import feedback_of
from mihari.store.series import Verdict

Direction = Literal["more", "less"]

# A series in one of these states alerts at any threshold.
_STATES = ("offline", "removed", "zeroed", "frozen", "dropout")


@dataclass(frozen=True)
class Sensitivity:
    monitor: Monitor
    steps: int

    @classmethod
    def load(cls, monitor: Monitor, settings: Settings, series: str) -> "Sensitivity":
        """Read the sensitivity that the series' next run will have."""
        steps = feedback_of(monitor, settings, series)["steps"]
        return cls(monitor, int(steps.iloc[-1]) if len(steps) else 0)

    @property
    def threshold(self) -> float:
        return float(threshold(self.monitor.false_alarms_per_100, self.steps))

    @property
    def is_priced(self) -> bool:
        """Whether stakes are money, so that a large one alerts by itself."""
        return kind_of(self.monitor.kind).spend is not None

    def moved(self, direction: Direction) -> "Sensitivity | None":
        """Return the sensitivity one step on, or None at the limit."""
        steps = self.steps + (1 if direction == "more" else -1)
        return Sensitivity(self.monitor, steps) if abs(steps) <= MOST_STEPS else None


class Change(NamedTuple):
    """The periods that scored between two thresholds, and whose verdicts a step would change."""

    # The alerts that it would have removed, or the quiet periods that would have alerted.
    certain: list[Verdict]
    # Alerts that their stake alone may have raised, so that a higher threshold may not stop them.
    costly: list[Verdict]


def changed(verdicts: Iterable[Verdict], now: Sensitivity, then: Sensitivity) -> Change:
    """Find the periods that a step of feedback would have changed.

    They were judged at the thresholds of their own days, so their scores alone do not tell.
    """
    low, high = sorted((now.threshold, then.threshold))
    between = [one for one in verdicts if one.score is not None and low < one.score <= high]
    if then.threshold < now.threshold:
        return Change([one for one in between if not one.has_finding], [])
    change = Change([], [])
    for one in between:
        if one.alert and not _stays(one, now.monitor):
            (change.costly if now.is_priced and _is_costly(one) else change.certain).append(one)
    return change


def _is_costly(verdict: Verdict) -> bool:
    """Tell whether money may have raised an alert. Every alert that it raises leads."""
    return verdict.leads and verdict.total_stake is not None


def _stays(alert: Verdict, monitor: Monitor) -> bool:
    """Tell whether something other than its score raised an alert."""
    under = alert.threshold is not None and (alert.score or 0) <= alert.threshold
    return under or alert.reason in _STATES or is_rule(alert.reason, monitor)
