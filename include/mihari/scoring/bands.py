"""Gives observed and expected values with their band, in the user's units."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from mihari.baseline.baselines import Baselines
from mihari.baseline.signal import Baseline
from mihari.core.arrays import Bools, Floats
from mihari.detectors.series.inputs import SeriesInputs, deseasonalise, reseasonalise
from mihari.detectors.series.regression_band import fit_lines

BAND_COLUMNS = ("observed", "expected", "low", "high")


def shown_band(baselines: Baselines, baseline: Baseline, chosen: Bools) -> Floats:
    """Compute (BAND_COLUMNS, cells) for the chosen judged cells. Only warm ones have a band."""
    rows, periods = np.nonzero(chosen)
    cells = (rows, baselines.start + periods)
    signal = baseline.signal
    amounts = signal.amount[cells], baseline.expected[cells], *baseline.band(cells)
    band = in_units(baselines, signal.spec.name, np.stack(amounts), signal.exposure[cells])
    band[1:, ~baselines.warm[chosen]] = np.nan
    return band


def in_units(baselines: Baselines, signal: str, amounts: Floats, exposure: Floats) -> Floats:
    """Convert BAND_COLUMNS to the user's units. More conversions mean a lower CPA, so it flips."""
    band = np.array(baselines.kind.shown(signal, amounts, exposure))
    less, more = baselines.kind.shown(signal, np.array([1.0, 2.0]), np.ones(2))
    return band[[0, 1, 3, 2]] if less > more else band


def band_frame(baselines: Baselines, series: list[str]) -> pd.DataFrame:
    """Tabulate every signal of the given series for charts, with the regression line as `trend`."""
    listed = baselines.listed & np.isin(baselines.panel.series, series)[:, None]
    rows, periods = np.nonzero(listed)
    signals, figures = zip(*chart_figures(baselines, listed), strict=True)
    # Each cell comes once for each signal.
    cell = np.tile(np.arange(len(rows)), len(signals))
    keys = {
        "series": pd.Index(baselines.panel.series)[rows[cell]],
        "time": pd.Index(baselines.periods.labels)[baselines.start + periods[cell]],
        "signal": pd.Index(signals).repeat(len(rows)),
    }
    lines = dict(zip((*BAND_COLUMNS, "trend"), np.hstack(figures)[:-1], strict=True))
    return pd.DataFrame(keys | lines)


def chart_figures(baselines: Baselines, chosen: Bools) -> Iterator[tuple[str, Floats]]:
    """Yield each signal's `shown_band`, its regression line, and 1 where its level shifted."""
    cells = np.s_[:, baselines.start :]
    for baseline in baselines.every_signal:
        name = baseline.signal.spec.name
        exposure = baseline.signal.exposure[cells]
        adjusted = deseasonalise(baseline, SeriesInputs(baselines).window, baselines.start)
        line = fit_lines(adjusted.values, adjusted.window, adjusted.start).forecast
        trend = baselines.kind.shown(name, reseasonalise(line, baseline, baselines.start), exposure)
        trend = np.where(baselines.warm, trend, np.nan)
        shifted = baseline.levels.changed[cells] & baselines.warm
        band = shown_band(baselines, baseline, chosen)
        yield name, np.stack([*band, trend[chosen], shifted[chosen]])
