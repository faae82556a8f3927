"""A monitor's quality for the Models view: its last drill, and its precision on labels."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any, NamedTuple

from mihari.core.days import DayRange
from mihari.evaluation.drill_summary import Catches
from mihari.store.drills import DrillRecord
from mihari.store.triage import Judgement
from mihari.training.model_store import ModelRecord

_BARS = 12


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
    # The share that each score catches with as many false alarms as the verdict raises.
    at_equal_cost: dict[str, float | None]
    caveats: list[str]

    @property
    def detectors(self) -> dict[str, float | None]:
        """The same shares, with that of the verdict's actual alerts as "verdict"."""
        return self.at_equal_cost | {"verdict": self.all.share}


def last_drill(commanded: DrillRecord | None, records: Sequence[ModelRecord]) -> LastDrill | None:
    """Summarise the last `mihari drill`, whose faults no model had seen, or else training's."""
    if commanded:
        return _of_command(commanded)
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
        detectors,
        summary.caveats,
    )


def _of_combiner(record: ModelRecord) -> LastDrill:
    def caught(name: str, found: dict[str, Any]) -> Caught:
        return Caught(name, found["faults"], found["caught"], found["delay"])

    assert record.fitted_at is not None
    drill = record.metrics["drill"]
    return LastDrill(
        record.fitted_at,
        "This one was part of training; “mihari drill” tests on days that no model has seen.",
        caught("", drill),
        [caught(name, found) for name, found in drill["by_kind"].items()],
        "day",
        drill["false_alarms_per_100"],
        drill["by_detector"],
        [],
    )


class Share(NamedTuple):
    """The counts of real and false incidents among those labelled, from a day on."""

    start: date
    real: int
    false_alarms: int

    @property
    def labelled(self) -> int:
        return self.real + self.false_alarms

    @property
    def precision(self) -> float | None:
        return self.real / self.labelled if self.labelled else None


class Precision(NamedTuple):
    unit: str
    # Oldest first.
    bars: list[Share]
    total: Share


def over_time(judgements: Sequence[Judgement], last: date) -> Precision:
    """Count the last twelve weeks, or twelve months once there are labels from before those."""
    monday = last - timedelta(last.weekday())
    unit = "week"
    starts = [monday - timedelta(weeks=n) for n in reversed(range(_BARS))]
    if any(one.day < starts[0] for one in judgements):
        months = (12 * last.year + last.month - 1 - n for n in reversed(range(_BARS)))
        unit = "month"
        starts = [date(month // 12, month % 12 + 1, 1) for month in months]
    ends = [*starts[1:], date.max]
    bars = [_share(judgements, start, end) for start, end in zip(starts, ends, strict=True)]
    return Precision(unit, bars, _share(judgements, starts[0]))


def by_detector(judgements: Iterable[Judgement], start: date) -> dict[str, Share]:
    """Count the incidents whose last alert each detector flagged. "verdict" has them all."""
    flagged = defaultdict(list)
    for one in judgements:
        for name in filter(None, ["verdict", *(one.detectors or "").split(",")]):
            flagged[name].append(one)
    return {name: _share(own, start) for name, own in flagged.items()}


def _share(judgements: Iterable[Judgement], start: date, end: date = date.max) -> Share:
    real = [one.real for one in judgements if start <= one.day < end]
    return Share(start, sum(real), len(real) - sum(real))
