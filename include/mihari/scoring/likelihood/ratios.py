"""Computes the likelihood ratio of a fault, from a kind's traffic signals and its scarce count."""

import numpy as np

from mihari.baseline.baselines import Baselines, Cells
from mihari.core.arrays import Floats
from mihari.scoring.likelihood.effects import Effects
from mihari.scoring.likelihood.forecast import forecast_errors
from mihari.scoring.likelihood.scarce import one_period_ratios, scarce_ratios
from mihari.scoring.likelihood.traffic import Errors, traffic_ratios

# Forecasts start this many periods before a block, whichever of its days are being judged.
_RUN_UP = 56
_CELLS_AT_ONCE = 1024
# Healthy history imitates a fault in the scarce count less often than one in the traffic.
_SCARCE_WEIGHT = 2.0
# A log ratio below this says nothing more, and a period without signals has this one.
_LEAST = -12.0


def likelihood_ratios(baselines: Baselines, cells: Cells) -> Floats | None:
    """Compute (2, cells) log likelihood ratios: of the kind's faults, and of any other.

    They are on the scale where a fault and health are equally likely beforehand. A kind without
    traffic signals has none.
    """
    if not (traffic := _signal_indices(baselines, "traffic")):
        return None
    first = max(min(baselines.start, baselines.peers.settled - _RUN_UP), 0)
    size = baselines.peers.reference_size
    each = [forecast_errors(baselines.by_signal[index], size, first) for index in traffic]
    errors = Errors._make(np.stack(values, axis=-1) for values in zip(*each, strict=True))
    correlations = errors.correlations((cells[0], cells[1] - first))
    effects = Effects.from_faults(baselines)
    found = np.empty((2, len(cells[0])))
    for begin in range(0, len(cells[0]), _CELLS_AT_ONCE):
        part = slice(begin, begin + _CELLS_AT_ONCE)
        row = cells[0][part]
        period = cells[1][part]
        found[:, part] = _score_cells(
            baselines=baselines,
            cells=(row, period),
            effects=effects,
            today=errors.at((row, period - first)),
            yesterday=errors.at((row, period - first - 1)),
            correlation=correlations[part],
        )
    return np.maximum(found, _LEAST)


def _score_cells(
    baselines: Baselines,
    cells: Cells,
    effects: Effects,
    today: Errors,
    yesterday: Errors,
    correlation: Floats,
) -> Floats:
    traffic = _signal_indices(baselines, "traffic")
    scarce = _signal_indices(baselines, "scarce")
    views = [baselines.by_signal[index] for index in scarce]
    moves_traffic = np.asarray(effects.shifts[:, traffic].any(axis=1))
    in_traffic = effects.keep(moves_traffic)
    scarce_only = effects.keep(~moves_traffic)
    days = (cells[0], cells[1] - 1), cells
    others = [one_period_ratios(views[0], day, in_traffic.shifts[:, scarce[0]]) for day in days]
    each = traffic_ratios(today, yesterday, correlation, in_traffic.shifts[:, traffic], others)
    alone = scarce_ratios(views, cells, scarce_only.shifts[:, scarce[0]], scarce_only.priors)
    together = [_log_of_mean(each, prior) for prior in in_traffic.priors]
    return np.asarray(np.logaddexp(together, alone + np.log(_SCARCE_WEIGHT)))


def _log_of_mean(ratios: Floats, prior: Floats) -> Floats:
    """Weigh the likelihood ratios of (cells, effects), which are given and returned as logs."""
    possible = ratios.T[prior > 0]
    best = possible.max(axis=0)
    possible -= best
    return np.asarray(best + np.log(prior[prior > 0] @ np.exp(possible, out=possible)))


def _signal_indices(baselines: Baselines, role: str) -> list[int]:
    return [
        i for i, baseline in enumerate(baselines.by_signal) if baseline.signal.spec.role == role
    ]
