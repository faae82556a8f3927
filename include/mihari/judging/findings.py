"""The words and figures for one anomalous period, as verdict columns."""

from typing import Any

import numpy as np

from mihari.arrays import Bools
from mihari.expectation.expect import BAND_DEVIATIONS, Expectation
from mihari.expectation.noise import amount_at, deviation
from mihari.judging.bands import BAND_COLUMNS, in_units
from mihari.judging.block import Block
from mihari.judging.causes import Break
from mihari.judging.families import FamilyScores
from mihari.kinds.kind import Condition, Departure, Subject
from mihari.kinds.words import Phrase, roughly

Values = dict[str, Any]

_PHRASES = {
    "also": Phrase("{first}. Also, {second}", "{first}。また、{second}"),
    "usually": Phrase("{first}; about {usual} expected", "{first}（通常は約{usual}）"),
}


def finding(block: Block, row: int, period: int, together: Break | None = None) -> Values:
    """For a series at a period, counted from the first one to be judged.

    A series that broke `together` with its siblings is described without their shared move.
    """
    subject = Subject(block.monitor, block.panel, row, block.start + period)
    expectations = {e.signal.traits.name: e for e in block.evidence.expectations}
    strongest = {} if together else _strongest(block, row, period)
    periods = together.periods if together else next(iter(strongest.values())).periods
    found = {name: _over(e, subject, periods, bool(together)) for name, e in expectations.items()}
    departures = {name: d for name, d in (found | strongest).items() if d}
    reason, signal, summary, stake = block.kind.explain(
        departures, subject, together.reason if together else None
    )
    values: Values = {"reason": reason, "signal": signal, "summary": summary}
    values["since"] = block.panel.periods.labels[subject.period - periods + 1]
    cell = row, subject.period
    inside = not abs(expectations[signal].residual[cell]) >= BAND_DEVIATIONS
    if together or (periods > 1 and inside):
        values |= _mean_band(block, expectations[signal], departures[signal], cell)
    return {**values, "stake": stake.amount, "at_stake": stake.words}


def with_condition(
    block: Block, condition: Condition, cell: tuple[int, int], was: Values
) -> Values:
    """The summary, stake and start of a state or broken rule, added to the verdict as it `was`."""
    assert condition.describe is not None
    subject = Subject(block.monitor, block.panel, cell[0], block.start + cell[1])
    summary, stake = condition.describe(subject)
    began = np.flatnonzero(np.append(True, ~condition.holds[cell[0], : subject.period]))[-1]
    since = block.panel.periods.labels[began]
    if was["summary"] is not None:
        summary = _joined(block, subject, summary, condition.signal, was)
        since = min(since, was["since"])
    values = {"summary": summary, "since": since}
    if stake.words is None or was["stake"] > stake.amount:
        return values
    return {**values, "stake": stake.amount, "at_stake": stake.words}


def agreeing(scores: dict[str, FamilyScores], cells: Bools) -> list[str | None]:
    """For each of the cells, the detectors whose own flag is up."""
    flags = {name: s.flag[cells] for family in scores.values() for name, s in family.items()}
    if not flags:
        return [None] * int(cells.sum())
    names = np.array(list(flags))
    return [",".join(names[up]) or None for up in np.transpose(list(flags.values()))]


def _joined(block: Block, subject: Subject, summary: str, signal: str | None, was: Values) -> str:
    """A finding on the rule's own figure only adds what was expected of it."""
    alone = was["since"] == block.panel.periods.labels[subject.period]
    detected = was["reason"] in block.kind.CAUSES
    if signal and signal == was["signal"] and alone and detected and was["expected"] > 0:
        usual = block.kind.written(signal, roughly(was["expected"]), subject)
        return subject.say(_PHRASES["usually"], first=summary, usual=usual)
    return subject.say(_PHRASES["also"], first=summary, second=was["summary"])


def _strongest(block: Block, row: int, period: int) -> dict[str, Departure]:
    """The one signal, direction and run of periods that is of most concern."""
    evidence = block.evidence
    candidates = [
        (concern * stretch.deviation[row, period], sign, expectation, stretch)
        for expectation, pair in zip(evidence.expectations, evidence.stretches, strict=True)
        for sign, concern, stretch in zip(
            (-1, 1), expectation.signal.traits.concern, pair, strict=True
        )
    ]
    _, sign, expectation, stretch = max(candidates, key=lambda c: c[0] if c[0] >= 0 else -1)
    size, periods, amount, expected, exposure = (float(x[row, period]) for x in stretch[:5])
    noise = _noise(expectation, (row, block.start + period), expected, periods)
    departure = Departure(int(periods), amount, expected, exposure, sign * size, noise)
    return {expectation.signal.traits.name: departure}


def _over(e: Expectation, subject: Subject, periods: int, alone: bool) -> Departure | None:
    """The signal over the latest periods, against its level as it stood when they began."""
    row, run = subject.row, np.arange(subject.period - periods + 1, subject.period + 1)
    run = run[~np.isnan(e.residual[row, run])]
    if not len(run):
        return None
    signal, first, n = e.signal, (row, run[0]), len(run)
    if alone or periods == 1:
        expected = float((e.expected[row, run] / (e.shared[row, run] if alone else 1)).sum())
    else:
        # On the day that a pause ends, the level is still nothing but the former one is expected.
        level = (e.expected[first] - e.offset[first]) / e.scale[first]
        expected = float((level * e.scale[row, run] + e.offset[row, run]).sum())
    amount, exposure = (float(x[row, run].sum()) for x in (signal.amount, signal.exposure))
    # Days of one run are not independent, so their spread shrinks less than n times.
    spread = e.spread[first] / np.sqrt(n)
    size = deviation(amount, expected, signal.unit[first], spread, signal.traits.counted)
    return Departure(periods, amount, expected, exposure, size, _noise(e, first, expected, n))


def _noise(e: Expectation, cell: tuple[int, int], expected: float, periods: float) -> float:
    unit = e.signal.unit[cell]
    return float(np.sqrt(e.spread[cell] / np.sqrt(periods) + unit / (abs(expected) + unit)))


def _mean_band(
    block: Block, expectation: Expectation, lead: Departure, cell: tuple[int, int]
) -> dict[str, float]:
    """Where only a run of periods is out of band, the evidence is the run's mean."""
    signal, n = expectation.signal, lead.periods
    counted = signal.traits.counted
    unit = signal.unit[cell] / (n if counted else np.sqrt(n))
    reach, mean = np.array([-BAND_DEVIATIONS, BAND_DEVIATIONS]), np.array(lead.expected / n)
    low, high = amount_at(reach, mean, unit, expectation.spread[cell] / n, counted)
    amounts = np.array([lead.amount / n, mean, low, high])
    band = in_units(block, signal.traits.name, amounts, np.array(lead.exposure / n))
    return dict(zip(BAND_COLUMNS, band, strict=True))
