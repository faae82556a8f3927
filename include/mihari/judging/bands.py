"""Observed and expected values with their band, in the user's units."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mihari.arrays import Bools, Floats
from mihari.detectors.series.registry import Inputs
from mihari.detectors.series.regression_band import trailing_lines
from mihari.detectors.series.traces import amounts_of, traces_of
from mihari.expectation.expect import Expectation
from mihari.judging.block import Block

BAND_COLUMNS = ("observed", "expected", "low", "high")


def shown_band(block: Block, expectation: Expectation, chosen: Bools) -> Floats:
    """BAND_COLUMNS by the chosen cells of the periods to be judged. Only warm ones have a band."""
    rows, periods = np.nonzero(chosen)
    cells, signal = (rows, block.start + periods), expectation.signal
    amounts = signal.amount[cells], expectation.expected[cells], *expectation.band(cells)
    band = in_units(block, signal.traits.name, np.stack(amounts), signal.exposure[cells])
    band[1:, ~block.evidence.warm[chosen]] = np.nan
    return band


def in_units(block: Block, signal: str, amounts: Floats, exposure: Floats) -> Floats:
    """Amounts in the order of BAND_COLUMNS. More conversions mean a lower CPA, so it flips."""
    band = np.array(block.kind.shown(signal, amounts, exposure))
    less, more = block.kind.shown(signal, np.array([1.0, 2.0]), np.ones(2))
    return band[[0, 1, 3, 2]] if less > more else band


def bands(block: Block, series: list[str]) -> pd.DataFrame:
    """Every signal of the given series, for charts, with the regression line as `trend`."""
    listed = block.listed & np.isin(block.panel.series, series)[:, None]
    rows, periods = np.nonzero(listed)
    keys = {
        "series": block.panel.series[rows],
        "time": block.panel.periods.labels[block.start + periods],
    }
    frames = [
        pd.DataFrame(
            {**keys, "signal": signal}
            | dict(zip((*BAND_COLUMNS, "trend"), figures[:-1], strict=True))
        )
        for signal, figures in chart_figures(block, listed)
    ]
    return pd.concat(frames, ignore_index=True)


def chart_figures(block: Block, chosen: Bools) -> Iterator[tuple[str, Floats]]:
    """Each signal's `shown_band`, then its regression line, then 1 where its level shifted."""
    evidence, cells = block.evidence, np.s_[:, block.start :]
    for expectation in evidence.expectations:
        name, exposure = expectation.signal.traits.name, expectation.signal.exposure[cells]
        traces = traces_of(expectation, Inputs(evidence).window, block.start)
        _, line, _ = trailing_lines(traces.values, traces.window, traces.start)
        trend = block.kind.shown(name, amounts_of(line, expectation, block.start), exposure)
        trend = np.where(evidence.warm, trend, np.nan)
        shifted = expectation.levels.changed[cells] & evidence.warm
        band = shown_band(block, expectation, chosen)
        yield name, np.stack([*band, trend[chosen], shifted[chosen]])
