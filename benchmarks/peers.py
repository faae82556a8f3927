"""The usual ways to score the last day of each campaign and metric.

    python -m benchmarks.peers PyOD|Prophet|Chronos-Bolt FILE

Prints the seconds of CPU that one campaign takes, not counting imports, reading or a first fit.
Each peer imports its own library, since Chronos is installed apart from the others.
"""

import logging
import os
import sys
import warnings
from collections.abc import Callable

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

METRICS = ("impressions", "clicks", "cost", "conversions")
_PYOD_DAYS = 90
_LAGS = 3

# From series by day to the score of each one's last day.
Scorer = Callable[[list[pd.Series]], list[float]]


def pyod() -> Scorer:
    """Fit PCA and KNN to each series. A day is a row of its value and those of the days before."""
    from pyod.models.knn import KNN
    from pyod.models.pca import PCA

    def score(days: pd.Series) -> float:
        rows = np.lib.stride_tricks.sliding_window_view(days.to_numpy(), _LAGS + 1)
        train = rows[-_PYOD_DAYS - 1 : -1]
        latest = rows[-1:]
        return sum(model.fit(train).decision_function(latest)[0] for model in (PCA(), KNN()))

    return lambda series: list(map(score, series))


def prophet() -> Scorer:
    """Fit Prophet to each series, with its defaults."""
    from prophet import Prophet

    def score(days: pd.Series) -> float:
        history = pd.DataFrame({"ds": days.index, "y": days.to_numpy()})
        due = Prophet().fit(history[:-1]).predict(history[-1:]).iloc[0]
        return (days.iloc[-1] - due["yhat"]) / (due["yhat_upper"] - due["yhat_lower"])

    return lambda series: list(map(score, series))


def chronos_bolt() -> Scorer:
    """Forecast all the series in one batch, with the pretrained model."""
    import torch
    from chronos import BaseChronosPipeline

    model = BaseChronosPipeline.from_pretrained("amazon/chronos-bolt-small")

    def score(series: list[pd.Series]) -> list[float]:
        histories = [torch.tensor(days.to_numpy()[:-1]) for days in series]
        quantiles, _ = model.predict_quantiles(histories, 1, [0.1, 0.5, 0.9])
        low, middle, high = quantiles[:, 0].numpy().T
        return list(([days.iloc[-1] for days in series] - middle) / (high - low))

    return score


# Each with the number of campaigns that it is timed on.
PEERS = {"PyOD": (pyod, 480), "Prophet": (prophet, 24), "Chronos-Bolt": (chronos_bolt, 64)}


def seconds_each(score: Scorer, rows: pd.DataFrame, sample: int) -> float:
    names = rows["campaign"].unique()[:sample]
    campaigns = [rows[rows["campaign"] == name].set_index("date") for name in names]
    series = [campaign[metric] for campaign in campaigns for metric in METRICS]
    score(series[:1])
    before = _cpu_seconds()
    score(series)
    return (_cpu_seconds() - before) / len(campaigns)


def _cpu_seconds() -> float:
    """Count children too, since Prophet fits in one."""
    return sum(os.times()[:4])


def main(name: str, file: str) -> None:
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore")
    rows = pq.ParquetFile(file).read_row_group(0).to_pandas(date_as_object=False)
    create, sample = PEERS[name]
    print(seconds_each(create(), rows, sample))


if __name__ == "__main__":
    main(*sys.argv[1:])
