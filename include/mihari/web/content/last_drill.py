"""A monitor's latest drill, in one shape: the last `mihari drill`, or else the combiner's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple

from mihari.days import DayRange
from mihari.learning.drill_summary import Catches
from mihari.learning.records import ModelRecord
from mihari.store.drills import DrillRecord


class Caught(NamedTuple):
    name: str
    planted: int
    caught: int
    delay: float | None

    @property
    def share(self) -> float | None:
        return self.caught / self.planted if self.planted else None


@dataclass(frozen=True)
class LastDrill:
    at: datetime
    origin: str
    all: Caught
    faults: list[Caught]
    delay_unit: str
    false_alarms_per_100: float
    # The share that each catches with as many false alarms as the "verdict".
    detectors: dict[str, float | None]
    caveats: list[str]


def last_drill(asked: DrillRecord | None, records: Sequence[ModelRecord]) -> LastDrill | None:
    """One that was asked for comes first however old, since no model had seen its faults."""
    if asked:
        return _of_command(asked)
    combiners = [one for one in records if one.name == "combiner" and one.status == "fitted"]
    return _of_combiner(combiners[-1]) if combiners else None


def _of_command(record: DrillRecord) -> LastDrill:
    def caught(name: str, found: Catches) -> Caught:
        return Caught(name, found.planted, found.caught, found.delay)

    summary = record.summary
    detectors = {one.detector: one.at_equal_cost.share for one in summary.by_detector}
    return LastDrill(
        record.drilled_at,
        f"It covered {DayRange(summary.first, summary.last)}.",
        caught("", summary.alerts),
        [caught(one.fault, one.alerts) for one in summary.by_fault],
        summary.grain,
        summary.false_alarms_per_100,
        {"verdict": summary.alerts.share, **detectors},
        summary.caveats,
    )


def _of_combiner(record: ModelRecord) -> LastDrill:
    def caught(name: str, found: dict[str, Any]) -> Caught:
        return Caught(name, found["faults"], found["caught"], found["delay"])

    assert record.fitted_at is not None
    drill = record.metrics["drill"]
    return LastDrill(
        record.fitted_at,
        "It was part of fitting the combiner; “mihari drill” tests on days that no model has seen.",
        caught("", drill),
        [caught(*pair) for pair in drill["by_kind"].items()],
        "day",
        drill["false_alarms_per_100"],
        drill["by_detector"],
        [],
    )
