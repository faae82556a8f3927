"""Observed and expected values with their band, in the user's units."""

import numpy as np
import pandas as pd

from mihari.arrays import Floats
from mihari.detectors.series.registry import Inputs
from mihari.detectors.series.regression_band import trailing_lines
from mihari.detectors.series.traces import amounts_of
from mihari.expectation.expect import Expectation
from mihari.judging.block import Block

BAND_COLUMNS = ("observed", "expected", "low", "high")


def shown_band(block: Block, expectation: Expectation) -> Floats:
    """BAND_COLUMNS by series by the periods to be judged. Only warm series have a band."""
    cells, signal = np.s_[:, block.start :], expectation.signal
    amounts = signal.amount[cells], expectation.expected[cells], *expectation.band(cells)
    band = in_units(block, signal.traits.name, np.stack(amounts), signal.exposure[cells])
    band[1:, ~block.evidence.warm] = np.nan
    return band


def in_units(block: Block, signal: str, amounts: Floats, exposure: Floats) -> Floats:
    """Amounts in the order of BAND_COLUMNS. More conversions mean a lower CPA, so it flips."""
    band = np.array(block.kind.shown(signal, amounts, exposure))
    less, more = block.kind.shown(signal, np.array([1.0, 2.0]), np.ones(2))
    return band[[0, 1, 3, 2]] if less > more else band


def bands(block: Block, series: list[str]) -> pd.DataFrame:
    """Every signal of the given series, for charts, with the regression line as `trend`."""
    listed = (block.panel.age[:, block.start :] >= 0) & np.isin(block.panel.series, series)[:, None]
    rows, periods = np.nonzero(listed)
    keys = {
        "series": block.panel.series[rows],
        "time": block.panel.periods.labels[block.start + periods],
    }
    frames = []
    evidence = block.evidence
    for expectation, traces in zip(evidence.expectations, Inputs(evidence).traces, strict=True):
        name = expectation.signal.traits.name
        _, line, _ = trailing_lines(traces.values, traces.window, traces.start)
        exposure = expectation.signal.exposure[:, block.start :]
        trend = block.kind.shown(name, amounts_of(line, expectation, block.start), exposure)
        band = dict(zip(BAND_COLUMNS, shown_band(block, expectation)[:, listed], strict=True))
        trend = np.where(evidence.warm, trend, np.nan)[listed]
        frames.append(pd.DataFrame({**keys, "signal": name, **band, "trend": trend}))
    return pd.concat(frames, ignore_index=True)
