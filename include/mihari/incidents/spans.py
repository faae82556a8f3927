"""Cut one series' verdicts into spans of trouble, and tell how each ended.

A baseline follows its series, so a fault that lasts stops alerting. An ending is therefore judged
against the baseline from before the span, which its alerts carry.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from itertools import pairwise
from math import log
from typing import Any, Literal, NamedTuple

from mihari.incidents.alert import Alert, instant
from mihari.kinds.spec import find_quantity, find_signal

Ending = Literal["recovered", "new_level", "threshold", "closed"]

# Campaigns end and mats are retired. Their incidents must not stay open for ever.
_LAPSES_AFTER = timedelta(days=28)
# So long after its last alert, a series that has not come back is at a new level.
_SETTLES_AFTER = timedelta(days=7)
# Scarce counts are back once this many have come within at most so many periods, and the old rate
# makes them this many times as likely as the fault's does.
_LEAST_COUNTS = 3
_LONGEST_PROOF = 28
_LIKELIER = 10
# A fault is taken to leave at least this share of the counts, or a stray one would disprove it.
_DEEPEST_FAULT = 0.25
# A count that is this many times off its baseline, on the far side, is not back to normal either.
_OVERSHOOT = 2.0


class Quiet(NamedTuple):
    """A period that was judged and did not alert."""

    time: str
    day: date
    # Its verdict's columns.
    verdict: Mapping[str, Any]


@dataclass
class Span:
    alerts: list[Alert]
    # The periods since its last alert that could be set against its baseline.
    quiet: list[Quiet] = field(default_factory=list)
    # A span that has lapsed has the day alone, since no period ended it.
    ended: str | None = None
    ended_day: date | None = None
    ending: Ending | None = None
    # Where the baseline has followed the fault: the signal, with its level before and after in the
    # user's units.
    levels: tuple[str, float, float] | None = None

    @property
    def last_day(self) -> date:
        return (self.quiet or self.alerts)[-1].day

    @property
    def stake(self) -> float | None:
        """What it has cost, counting each period once, though the evidence of alerts overlaps."""
        if all(alert.stake is None for alert in self.alerts):
            return None
        total = self.alerts[0].full_stake
        for before, alert in pairwise(self.alerts):
            apart = instant(alert.since or alert.time) > instant(before.time)
            total += alert.full_stake if apart else alert.stake or 0
        return max(total, *(alert.full_stake for alert in self.alerts))

    def overlaps(self, first: str, last: str) -> bool:
        own_first = instant(self.alerts[0].time)
        return own_first <= instant(last) and instant(first) <= instant(self.alerts[-1].time)

    def follow(self, period: Quiet) -> None:
        """Take in a quiet period, which may end the span."""
        faults = [one for one in self.alerts if not _opposes(one, self.alerts[0])]
        leading = [alert for alert in faults if alert.leads] or faults
        costliest_first = sorted(leading, key=lambda alert: -alert.full_stake)
        signals = dict.fromkeys(
            alert.signal for alert in costliest_first if alert.baseline is not None
        )
        # The first alert on a signal has the baseline from before it all began.
        starts = [
            next(a for a in self.alerts if a.signal == name and a.baseline is not None)
            for name in signals
        ]
        known = [alert for alert in starts if _reading(str(alert.signal), period.verdict)]
        if starts and not known:
            return
        self.quiet.append(period)
        away = [alert for alert in known if not _is_back(alert, self.quiet)]
        if not away:
            self._end(period, "recovered")
        elif _threshold_was_raised(self.alerts[-1], period.verdict):
            self._end(period, "threshold")
        elif period.day - self.alerts[-1].day >= _SETTLES_AFTER:
            self._settle(period, away)

    def with_opposite(self, alert: Alert, verdict: Mapping[str, Any]) -> "Span":
        """Take in an alert that goes the other way. If it is only the way back, the span ends."""
        start = self.alerts[0]
        trial = replace(self, quiet=list(self.quiet))
        trial.follow(Quiet(alert.time, alert.day, {**verdict, "score": None}))
        signal = str(start.signal)
        amount, exposure = _reading(signal, verdict) or (0, 0)
        before = start.baseline or 0
        if trial.ending != "recovered" or not 0 < amount <= _OVERSHOOT * before * exposure:
            return Span([*self.alerts, alert], [] if trial.ended else trial.quiet)
        own = _reading(str(alert.signal), verdict)
        followed = (alert.baseline or 0) * own[1] / own[0] if own and own[0] else 0
        # Not quite zero, at which a CPA would have no figure.
        after = max(followed * amount / exposure, before / 100)
        trial.levels = signal, _shown(signal, before), _shown(signal, after)
        return trial

    def _settle(self, period: Quiet, away: list[Alert]) -> None:
        recent = [one for one in self.quiet if period.day - one.day < _SETTLES_AFTER]
        rates = [(alert, _pooled_rate(str(alert.signal), recent)) for alert in away]
        if any(rate == 0 and _never_zero(str(alert.signal)) for alert, rate in rates):
            return
        # The latest period may be off by chance, while the week as a whole is back.
        moved = [(alert, rate) for alert, rate in rates if not _has_recovered(alert, rate)]
        if moved:
            alert, rate = moved[0]
            signal = str(alert.signal)
            self.levels = signal, _shown(signal, alert.baseline or 0), _shown(signal, rate)
            self._end(period, "new_level")

    def _end(self, period: Quiet, ending: Ending) -> None:
        self.ended = period.time
        self.ended_day = period.day
        self.ending = ending


def spans(
    judged: Iterable[Alert | Quiet], latest: date, verdict_of: Callable[[Alert], Mapping[str, Any]]
) -> Iterator[Span]:
    """Cut a series' periods into spans. One that was not judged is simply absent.

    `latest` is the last day that the monitor has published. `verdict_of` gives an alert's figures.
    """
    span = None
    for period in sorted(judged, key=lambda period: instant(period.time)):
        if span and (lapsed := _lapse(span, period.day)):
            yield replace(span, ended_day=lapsed)
            span = None
        # An alert raised today must not hide in an incident that yesterday's verdict may yet end.
        if span and (before := period.day - timedelta(1)) > max(latest, span.last_day):
            yield replace(span, ended_day=before)
            span = None
        if isinstance(period, Alert) and span and _opposes(period, span.alerts[0]):
            span = span.with_opposite(period, verdict_of(period))
            if span.ended:
                yield span
                span = Span([period])
        elif isinstance(period, Alert):
            span = Span([*span.alerts, period] if span else [period])
        elif span:
            span.follow(period)
            if span.ended:
                yield span
                span = None
    if span:
        yield replace(span, ended_day=_lapse(span, latest))


def figure_in(signal: str, verdict: Mapping[str, Any]) -> float | None:
    """Read a signal's figure from a verdict, in the units of a span's `levels`."""
    amount, exposure = _reading(signal, verdict) or (0, 0)
    return _shown(signal, amount / exposure) if exposure else None


def move_together(signal: str, other: str) -> bool:
    """Tell whether two signals are of one amount, or are both plain volumes."""
    quantities = {name: find_quantity(name) for name in (signal, other)}
    amounts = {one.amount_and_exposure[0] or name for name, one in quantities.items()}
    return len(amounts) == 1 or not any(one.ratio for one in quantities.values())


def rise_of(alert: Alert) -> float:
    """Give a number that is positive if an alert's amount rose. It is 0 for a rule or a state."""
    if alert.baseline is None or alert.recovery is None:
        return 0.0
    # From no counts at all, the only way is up.
    return alert.recovery - alert.baseline or float(alert.baseline == 0)


def _opposes(alert: Alert, start: Alert) -> bool:
    opposite = rise_of(alert) * rise_of(start) < 0
    return opposite and move_together(str(alert.signal), str(start.signal))


def _lapse(span: Span, by: date) -> date | None:
    day = span.last_day + _LAPSES_AFTER
    return day if day < by else None


def _reading(signal: str, verdict: Mapping[str, Any]) -> tuple[float, float] | None:
    """Read a signal's amount and exposure from a verdict, in the units of `Alert.baseline`."""
    quantity = find_quantity(signal)
    value = verdict.get(
        signal, verdict.get("observed") if verdict.get("signal") == signal else None
    )
    if quantity.ratio:
        amount, exposure = (
            verdict.get(name) for name in quantity.ratio[:: -1 if quantity.inverse else 1]
        )
        if amount is None or not exposure:
            return None
        # The ratio allows for conversions that are still to come, and the plain amount does not.
        return (exposure * _shown(signal, value) if value else amount), exposure
    spec = find_signal(signal)
    season = verdict.get("season")
    if value is None or season is None:
        return None
    return (value, season) if spec is None or spec.is_count else (value - season, 1.0)


def _pooled_rate(signal: str, periods: Sequence[Quiet]) -> float:
    readings = list(filter(None, (_reading(signal, period.verdict) for period in periods)))
    return sum(amount for amount, _ in readings) / sum(exposure for _, exposure in readings)


def _is_back(start: Alert, quiet: Sequence[Quiet]) -> bool:
    """Tell whether the latest period is near the old baseline, and for scarce counts surely so."""
    signal = str(start.signal)
    if not _has_recovered(start, _pooled_rate(signal, quiet[-1:])):
        return False
    if not _never_zero(signal):
        return True
    readable = [period for period in quiet if _reading(signal, period.verdict)]
    return any(
        _shows_recovery(start, readable[:first], readable[first:])
        for first in reversed(range(max(len(readable) - _LONGEST_PROOF, 0), len(readable)))
    )


def _shows_recovery(start: Alert, earlier: Sequence[Quiet], latest: Sequence[Quiet]) -> bool:
    """Test the latest periods for the old rate against the fault's, by a Poisson likelihood ratio.

    Only counts that have really come are evidence, not revenue or an allowance for late ones.
    """
    signal = str(start.signal)
    before = start.baseline or 0
    rate = _pooled_rate(signal, latest)
    if not (rate > 0 and before > 0 and _has_recovered(start, rate)):
        return False
    counts = [period.verdict.get(find_quantity(signal).counted_in or "") for period in latest]
    if None in counts:
        return len(latest) >= _LEAST_COUNTS
    count = sum(filter(None, counts))
    due = count * before / rate
    if (start.recovery or 0) > before:
        # After a surge, it is the lack of counts that tells.
        return bool(due >= _LEAST_COUNTS)
    lately = _pooled_rate(signal, earlier) / before if earlier else 0
    fault = min(max(lately, _DEEPEST_FAULT), (start.recovery or 0) / before or _DEEPEST_FAULT)
    ratio = -count * log(fault) - due * (1 - fault)
    return bool(count >= _LEAST_COUNTS and ratio >= log(_LIKELIER))


def _has_recovered(start: Alert, rate: float) -> bool:
    """Tell whether a rate is past `recovery`, without having gone as far wrong the other way."""
    before = start.baseline or 0
    recovery = before if start.recovery is None else start.recovery
    if (rate - recovery) * (before - recovery) < 0:
        return False
    signal = str(start.signal)
    spec = find_signal(signal)
    if spec is None or not spec.is_count or spec.never_zero:
        return True
    return bool(before / _OVERSHOOT <= rate <= before * _OVERSHOOT)


def _threshold_was_raised(last: Alert, verdict: Mapping[str, Any]) -> bool:
    score = verdict.get("score")
    return last.threshold is not None and score is not None and score > last.threshold


def _never_zero(signal: str) -> bool:
    spec = find_signal(signal)
    return bool(spec and spec.never_zero)


def _shown(signal: str, rate: float) -> float:
    """Convert between a signal's rate and the figure that people know, such as a CPA."""
    return 1 / rate if find_quantity(signal).inverse and rate else rate
