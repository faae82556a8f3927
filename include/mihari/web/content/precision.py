"""How often alerts were right, by the labels on their incidents."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from mihari.store.triage import Judgement

_BARS = 12


class Share(NamedTuple):
    """Of the labelled incidents from a day on."""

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
    """The last twelve weeks, or twelve months once there are labels from before those."""
    monday = last - timedelta(last.weekday())
    unit, starts = "week", [monday - timedelta(weeks=n) for n in reversed(range(_BARS))]
    if any(one.day < starts[0] for one in judgements):
        months = (12 * last.year + last.month - 1 - n for n in reversed(range(_BARS)))
        unit, starts = "month", [date(month // 12, month % 12 + 1, 1) for month in months]
    ends = [*starts[1:], date.max]
    bars = [_share(judgements, *days) for days in zip(starts, ends, strict=True)]
    return Precision(unit, bars, _share(judgements, starts[0]))


def by_detector(judgements: Iterable[Judgement], start: date) -> dict[str, Share]:
    """Among the incidents whose last alert each detector flagged. "verdict" has them all."""
    flagged = defaultdict(list)
    for one in judgements:
        for name in filter(None, ["verdict", *(one.detectors or "").split(",")]):
            flagged[name].append(one)
    return {name: _share(own, start) for name, own in flagged.items()}


def _share(judgements: Iterable[Judgement], start: date, end: date = date.max) -> Share:
    real = [one.real for one in judgements if start <= one.day < end]
    return Share(start, sum(real), len(real) - sum(real))
