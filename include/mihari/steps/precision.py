"""How often alerts were right, by the labels on their incidents."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from typing import NamedTuple

from mihari.store.triage import Judgement

_BARS = 12


class Share(NamedTuple):
    name: str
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
    first: date
    # Oldest first, each named by its first day.
    bars: list[Share]
    total: Share


def over_time(judgements: Sequence[Judgement], last: date) -> Precision:
    """The last twelve weeks, or twelve months once there are labels from before those."""
    monday = last - timedelta(last.weekday())
    unit, starts = "week", [monday - timedelta(weeks=n) for n in reversed(range(_BARS))]
    if any(one.day < starts[0] for one in judgements):
        months = (12 * last.year + last.month - 1 - n for n in reversed(range(_BARS)))
        unit, starts = "month", [date(month // 12, month % 12 + 1, 1) for month in months]
    bars = [
        _share(str(start), (one for one in judgements if start <= one.day < end))
        for start, end in zip(starts, [*starts[1:], date.max], strict=True)
    ]
    total = _share("", (one for one in judgements if one.day >= starts[0]))
    return Precision(unit, starts[0], bars, total)


def by_detector(judgements: Iterable[Judgement]) -> list[Share]:
    """The labelled incidents whose last alert each detector flagged. The most precise first."""
    flags = Counter(
        (name, one.real) for one in judgements for name in (one.detectors or "").split(",") if name
    )
    shares = {Share(name, flags[name, True], flags[name, False]) for name, _ in flags}
    return sorted(shares, key=lambda one: (-(one.precision or 0), -one.real, one.name))


def _share(name: str, judgements: Iterable[Judgement]) -> Share:
    counts = Counter(one.real for one in judgements)
    return Share(name, counts[True], counts[False])
