"""Scores the log odds of a fault by a network that has seen only simulated accounts or shops.

It needs no training on a monitor's own history, so it serves from a series' third week on.
It can miss a fault unlike any that was simulated, however large.
"""

from functools import cache
from pathlib import Path

import numpy as np

from mihari.baseline.baselines import Baselines
from mihari.detectors.pretrained.inputs import LOOK_BACK, Witnesses, network_inputs, windows
from mihari.detectors.pretrained.network import Weights, fault_log_odds
from mihari.detectors.series.inputs import Scores

# The score is in tail log-odds, and 1 in 100 simulated healthy days is above this one.
RARE = float(np.log(99))
_CELLS_AT_ONCE = 4000


def weights_file(kind: str) -> Path:
    return Path(__file__).with_name(f"{kind}.npz")


def detect(baselines: Baselines) -> Scores:
    """Score the judged cells. It knows no calendar, so it abstains on special days."""
    score = np.full(baselines.judged.shape, np.nan)
    if not baselines.judged.any():
        return Scores.above(score, RARE)
    peers = baselines.peers
    age = baselines.panel.age
    first = max(baselines.start - LOOK_BACK, 0)
    special = np.any([baseline.special for baseline in baselines.by_signal], axis=0)
    inputs = network_inputs(
        signals=[baseline.signal for baseline in baselines.by_signal],
        age=age,
        special=special,
        witnesses=Witnesses(np.zeros(len(age), int), peers.reference_size, peers.itself),
        first=first,
    )
    weights = _weights(baselines.monitor.kind)
    cells = np.argwhere(baselines.judged & ~special[:, baselines.start :])
    for begin in range(0, len(cells), _CELLS_AT_ONCE):
        row, period = cells[begin : begin + _CELLS_AT_ONCE].T
        seen = windows(inputs, row, period + baselines.start - first)
        score[row, period] = fault_log_odds(weights, seen)
    return Scores.above(score, RARE)


@cache
def _weights(kind: str) -> Weights:
    with np.load(weights_file(kind)) as stored:
        return dict(stored)
