"""The words and figures for one anomalous period."""

from typing import Any

import numpy as np

from mihari.expectation.expect import BAND_DEVIATIONS, Expectation
from mihari.expectation.noise import amount_at
from mihari.judging.bands import BAND_COLUMNS, in_units
from mihari.judging.block import Block
from mihari.kinds.kind import Departure


def finding(block: Block, row: int, period: int) -> dict[str, Any]:
    """Verdict columns for a series at a period, counted from the first one to be judged."""
    departures = _departures(block, row, period)
    reason, signal, summary = block.kind.explain(departures, block.monitor, block.panel.series[row])
    lead, at = departures[signal], block.start + period
    since = block.panel.periods.labels[at - lead.periods + 1]
    found = {"reason": reason, "signal": signal, "summary": summary, "since": since}
    expectation = next(e for e in block.evidence.expectations if e.signal.traits.name == signal)
    if lead.periods > 1 and abs(expectation.residual[row, at]) < BAND_DEVIATIONS:
        found |= _mean_band(block, expectation, lead, (row, at))
    return found


def _departures(block: Block, row: int, period: int) -> dict[str, Departure]:
    departures = {}
    evidence = block.evidence
    for expectation, pair in zip(evidence.expectations, evidence.stretches, strict=True):
        traits = expectation.signal.traits
        fall, rise = (
            c * s.deviation[row, period] for c, s in zip(traits.concern, pair, strict=True)
        )
        if not np.isnan(fall):
            _, periods, *totals = (float(x[row, period]) for x in pair[int(rise > fall)])
            amount, expected, exposure = totals
            deviation = rise if rise > fall else -fall
            departures[traits.name] = Departure(int(periods), amount, expected, exposure, deviation)
    return departures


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
