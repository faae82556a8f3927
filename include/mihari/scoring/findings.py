"""Describe one anomalous period of one series, as verdict columns."""

from collections.abc import Sequence
from math import sqrt
from typing import Any, NamedTuple

import numpy as np

from mihari.baseline.baselines import Baselines
from mihari.baseline.holds import HELD, Cause
from mihari.baseline.noise import amount_at, deviation
from mihari.baseline.signal import BAND_DEVIATIONS, Baseline
from mihari.core.arrays import Bools, Floats, Ints
from mihari.core.kernels import kernel
from mihari.core.text import Phrase, roughly
from mihari.detectors.families import FamilyScores
from mihari.kinds.spec import Condition, Departure, Explanation, Subject, find_quantity
from mihari.scoring.bands import BAND_COLUMNS, in_units
from mihari.scoring.stakes import usual_levels

# The status of a period that has a finding but is no alert, as its move has alerted already:
# a few periods before, or in a total that it is part of.
ONGOING = "ongoing"

Values = dict[str, Any]

_PHRASES = {
    "also": Phrase("{first}. Also, {second}", "{first}。また、{second}"),
    "usually": Phrase("{first}; about {usual} expected", "{first}（通常は約{usual}）"),
}
# To take the headline from an explanation that comes before it, one must cost this much more.
_COSTLIER = 1.25
_COSTLIER_THAN_ZERO = 2.0
# However far it went, a count has recovered only within this factor of its baseline.
_RECOVERED = 1.5


class Window(NamedTuple):
    """Some latest periods, judged against their usual level and without the common factor."""

    reason: str
    periods: int
    # Whether it only carries on what has alerted already.
    ongoing: bool = False


class _Candidate(NamedTuple):
    explanation: Explanation
    departures: dict[str, Departure]
    periods: int
    # Whether the expectation differs from the period's own baseline.
    reframed: bool

    @property
    def stake(self) -> float:
        return self.explanation.stake.amount

    @property
    def loss(self) -> float:
        return self.stake / self.periods

    @property
    def is_zero(self) -> bool:
        return self.departures[self.explanation.signal].amount == 0

    def outweighs(self, shorter: "_Candidate", floor: float) -> bool:
        """Tell whether this longer story of the same trouble adds enough to be told instead."""
        hides_zero = shorter.is_zero and not self.is_zero and shorter.stake >= floor
        return self.stake > (_COSTLIER_THAN_ZERO if hides_zero else _COSTLIER) * shorter.stake


class Describer:
    """Writes the findings of one batch. Periods are counted from the first one to be judged."""

    def __init__(self, baselines: Baselines) -> None:
        self._baselines = baselines

    def describe(
        self, row: int, period: int, by_score: bool, windows: Sequence[Window], floor: float = 0
    ) -> Values:
        """Describe what costs most in a cell: its strongest departure, or one of `windows`.

        No story is cut so short that it costs less than `floor`.
        """
        baselines = self._baselines
        subject = Subject(baselines.monitor, baselines.panel, row, baselines.start + period)
        candidates = [self._by_window(subject, window) for window in windows]
        if by_score:
            candidates.insert(0, self._by_score(subject))
        best = candidates[0]
        for other in candidates[1:]:
            themes = {baselines.kind.theme(one.explanation.reason) for one in (best, other)}
            # Between themes, what costs more each period wins.
            if len(themes) > 1:
                wins = other.loss > _COSTLIER * best.loss
            elif other.periods < best.periods:
                wins = other.stake >= floor and not best.outweighs(other, floor)
            else:
                wins = other.outweighs(best, floor)
            best = other if wins else best
        zeros = self._final_zeros(subject, best)
        if zeros and zeros.stake >= floor and not best.outweighs(zeros, floor):
            best = zeros
        return self._columns(subject, best)

    def departures(self, subject: Subject, periods: int, alone: bool) -> dict[str, Departure]:
        """Total every signal over the latest periods, against its level as it stood at their start.

        A series that is judged `alone` gets no allowance for the common factor.
        """
        found = {name: self._over(name, subject, periods, alone) for name in self._baselines.named}
        return {name: departure for name, departure in found.items() if departure}

    def _by_window(self, subject: Subject, window: Window) -> _Candidate:
        departures = self.departures(subject, window.periods, alone=True)
        explanation = self._baselines.kind.explain(departures, subject, window.reason)
        return _Candidate(explanation, departures, window.periods, reframed=True)

    def _final_zeros(self, subject: Subject, found: _Candidate) -> _Candidate | None:
        """Tell only the end of a run, if a count that is never zero has surely stopped there."""
        signal = found.explanation.signal
        if found.is_zero or not self._baselines.named[signal].signal.spec.never_zero:
            return None
        run, amounts = self._known(signal, subject, found.periods)
        periods = int(subject.period - run[amounts != 0].max(initial=run[0]))
        if not periods:
            return None
        zeros = self._by_window(subject, Window(found.explanation.reason, periods))
        lead = zeros.departures[zeros.explanation.signal]
        return zeros if zeros.is_zero and lead.deviation < -BAND_DEVIATIONS else None

    def _by_score(self, subject: Subject) -> _Candidate:
        name, strongest = self._strongest(subject)
        departures = self.departures(subject, strongest.periods, alone=False) | {name: strongest}
        explanation = self._baselines.kind.explain(departures, subject, None)
        return _Candidate(explanation, departures, strongest.periods, strongest.periods > 1)

    def _columns(self, subject: Subject, found: _Candidate) -> Values:
        baselines = self._baselines
        reason, signal, summary, stake = found.explanation
        own = {
            name: self._last_period(name, subject, one) for name, one in found.departures.items()
        }
        direction = np.sign(baselines.kind.stake(signal, found.departures))
        own_stake = direction * baselines.kind.stake(signal, {k: v for k, v in own.items() if v})
        own_stake *= baselines.kind.stake_rate(subject.monitor, subject.series)
        values = {
            "reason": reason,
            "signal": signal,
            "summary": summary,
            "since": baselines.periods.labels[subject.period - found.periods + 1],
            "stake": np.clip(own_stake, 0, stake.amount),
            "total_stake": stake.amount,
            "at_stake": stake.words,
        }
        if found.reframed and (last := own[signal]):
            values |= self._band_around(signal, subject, last)
        return values | self._recovery(signal, subject, found.departures[signal])

    def _strongest(self, subject: Subject) -> tuple[str, Departure]:
        """Find the one signal, direction and run of periods that is of most concern."""
        baselines = self._baselines
        at = subject.row, subject.period - baselines.start
        candidates = [
            (concern * scan.deviation[at], sign, baseline, scan)
            for baseline, scans in zip(baselines.every_signal, baselines.every_scan, strict=True)
            for sign, concern, scan in zip(
                (-1, 1), baseline.signal.spec.concern, scans, strict=True
            )
        ]
        _, sign, baseline, scan = max(candidates, key=lambda c: c[0] if c[0] >= 0 else -1)
        size, periods, amount, expected, exposure = (float(x[at]) for x in scan)
        noise = _noise(baseline, (subject.row, subject.period), expected, periods)
        departure = Departure(int(periods), amount, expected, exposure, sign * size, noise)
        return baseline.signal.spec.name, departure

    def _over(self, name: str, subject: Subject, periods: int, alone: bool) -> Departure | None:
        baseline = self._baselines.named[name]
        signal = baseline.signal
        row = subject.row
        run, amounts = self._known(name, subject, periods)
        cells = row, run
        first, count, amount, expected, exposure = _sum_run(
            amounts=amounts,
            levels=(usual_levels(self._baselines, name) if alone else baseline.expected)[cells],
            scale=baseline.scale[cells],
            common_factor=baseline.common_factor[cells],
            offset=baseline.offset[cells],
            exposure=signal.exposure[cells],
            alone=alone,
        )
        if not count:
            return None
        cell = row, run[first]
        if periods == 1 and not alone:
            expected = float(baseline.expected[cell])
        # Days of one run are not independent, so their dispersion shrinks less than n times.
        dispersion = baseline.dispersion[cell] / sqrt(count)
        size = deviation(amount, expected, signal.unit[cell], dispersion, signal.spec.is_count)
        noise = _noise(baseline, cell, expected, count)
        return Departure(periods, amount, expected, exposure, size, noise)

    def _known(self, name: str, subject: Subject, periods: int) -> tuple[Ints, Floats]:
        """List the latest periods in which a signal is known, and its amounts in them."""
        baseline = self._baselines.named[name]
        run = np.arange(subject.period - periods + 1, subject.period + 1)
        amounts = baseline.signal.amount[subject.row, run]
        if HELD in subject.panel.values and amounts[-1] == 0:
            # A series that might only have been late has turned out to have stopped.
            amounts = np.where(subject.latest(HELD, periods) == Cause.absent, 0.0, amounts)
        known = ~np.isnan(amounts * baseline.scale[subject.row, run])
        return run[known], amounts[known]

    def _last_period(self, name: str, subject: Subject, whole: Departure) -> Departure | None:
        """Take a run's last period alone, with its share of the run's expectation."""
        baseline = self._baselines.named[name]
        run, amounts = self._known(name, subject, whole.periods)
        if not len(run) or run[-1] != subject.period:
            return None
        scale = baseline.scale[subject.row, run]
        offset = baseline.offset[subject.row, run]
        expected = (whole.expected - offset.sum()) * scale[-1] / scale.sum() + offset[-1]
        exposure = baseline.signal.exposure[subject.row, subject.period]
        return Departure(1, amounts[-1], expected, exposure, np.nan)

    def _band_around(self, name: str, subject: Subject, last: Departure) -> Values:
        """Give the period's figures against the level from before the run."""
        baseline = self._baselines.named[name]
        cell = subject.row, subject.period
        low, high = amount_at(
            deviations=np.array([-BAND_DEVIATIONS, BAND_DEVIATIONS]),
            mean=np.array(last.expected),
            unit=baseline.signal.unit[cell],
            dispersion=baseline.dispersion[cell],
            is_count=baseline.signal.spec.is_count,
        )
        amounts = np.array([last.amount, last.expected, low, high])
        band = in_units(self._baselines, name, amounts, np.array(last.exposure))
        return dict(zip(BAND_COLUMNS, band, strict=True))

    def _recovery(self, name: str, subject: Subject, lead: Departure) -> Values:
        """Give the signal's rate before the finding, and the rate at which it has recovered.

        That is halfway back at least. A ratio's is per exposure, and others are deseasonalised.
        """
        baseline = self._baselines.named[name]
        run, _ = self._known(name, subject, lead.periods)
        cells = subject.row, run
        offset = baseline.offset[cells].sum()
        own_scale = baseline.scale[cells] / baseline.common_factor[cells]
        weight = lead.exposure if find_quantity(name).ratio else own_scale.sum()
        before, during = ((x - offset) / weight for x in (lead.expected, lead.amount))
        if baseline.signal.spec.is_count:
            lowest, highest = before * _RECOVERED ** np.array([-1, 1])
        else:
            last = subject.row, subject.period
            noise = max(np.sqrt(baseline.dispersion[last]), baseline.signal.unit[last])
            lowest, highest = before + BAND_DEVIATIONS * noise * np.array([-1, 1])
        return {"baseline": before, "recovery": np.clip((before + during) / 2, lowest, highest)}


def with_condition(
    baselines: Baselines, condition: Condition, cell: tuple[int, int], was: Values
) -> Values:
    """Give the summary, stake and start of a state or broken rule, added to what was there."""
    assert condition.describe is not None
    subject = Subject(baselines.monitor, baselines.panel, cell[0], baselines.start + cell[1])
    summary, stake = condition.describe(subject)
    began = np.flatnonzero(np.append(True, ~condition.holds[cell[0], : subject.period]))[-1]
    since = baselines.periods.labels[max(began - condition.periods + 1, 0)]
    if was["summary"] is not None:
        summary = _joined(baselines, subject, summary, condition, was)
        since = min(since, was["since"])
    # A condition ends when it no longer holds, whatever the baseline.
    values = {"summary": summary, "since": since, "baseline": np.nan, "recovery": np.nan}
    if stake.words is None or was["total_stake"] > stake.amount:
        return values
    own = stake.amount if stake.own is None else stake.own
    return values | {"stake": own, "total_stake": stake.amount, "at_stake": stake.words}


def with_aside(
    baselines: Baselines, condition: Condition, cell: tuple[int, int], was: Values
) -> str:
    """Give the summary that was there, followed by that of a lesser state."""
    assert condition.describe is not None
    subject = Subject(baselines.monitor, baselines.panel, cell[0], baselines.start + cell[1])
    return subject.say(
        _PHRASES["also"], first=was["summary"], second=condition.describe(subject)[0]
    )


def flagging_detectors(scores: dict[str, FamilyScores], cells: Bools) -> list[str | None]:
    """For each of the cells, the detectors whose own flag is up."""
    flags = {name: s.flag[cells] for family in scores.values() for name, s in family.items()}
    if not flags:
        return [None] * int(cells.sum())
    names = np.array(list(flags))
    return [",".join(names[up]) or None for up in np.transpose(list(flags.values()))]


def _joined(
    baselines: Baselines, subject: Subject, summary: str, condition: Condition, was: Values
) -> str:
    """A finding on the rule's own figure only adds what was expected of it."""
    signal = condition.signal
    alone = condition.periods == 1 and was["since"] == baselines.periods.labels[subject.period]
    detected = was["reason"] in baselines.kind.causes
    if signal and signal == was["signal"] and alone and detected and was["expected"] > 0:
        usual = subject.written(signal, roughly(was["expected"]))
        return subject.say(_PHRASES["usually"], first=summary, usual=usual)
    return subject.say(_PHRASES["also"], first=summary, second=was["summary"])


@kernel
def _sum_run(
    amounts: Floats,
    levels: Floats,
    scale: Floats,
    common_factor: Floats,
    offset: Floats,
    exposure: Floats,
    alone: bool,
) -> tuple[int, int, float, float, float]:
    """Total the periods of a run that have a level, against that of the first of them.

    `levels` are usual levels if the series is judged `alone`, and else expected amounts. Return
    the first one's place, their number, and their amount, expectation and exposure.
    """
    first = count = 0
    level = amount = expected = exposed = 0.0
    for t in range(len(amounts)):
        if np.isnan(levels[t]):
            continue
        if not count:
            first = t
            level = levels[t] if alone else (levels[t] - offset[t]) / scale[t]
        count += 1
        amount += amounts[t]
        expected += level * (scale[t] / common_factor[t] if alone else scale[t]) + offset[t]
        exposed += exposure[t]
    return first, count, amount, expected, exposed


def _noise(baseline: Baseline, cell: tuple[int, int], expected: float, periods: float) -> float:
    unit = baseline.signal.unit[cell]
    return float(
        np.sqrt(baseline.dispersion[cell] / np.sqrt(periods) + unit / (abs(expected) + unit))
    )
