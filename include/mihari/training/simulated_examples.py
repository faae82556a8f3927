"""Make the sequence detector's examples: simulated series, with faults planted in them."""

from datetime import date
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np

from mihari.config.kinds import KindName
from mihari.core.arrays import Floats, Ints
from mihari.core.days import DayRange
from mihari.core.panel import Panel
from mihari.core.periods import Periods
from mihari.detectors.pretrained.inputs import Singles, Witnesses, network_inputs, windows
from mihari.kinds.spec import kind_of
from mihari.simulation.accounts import simulate_accounts
from mihari.simulation.draws import Simulated
from mihari.simulation.shops import simulate_shops
from mihari.training.planting import PlantedFaults, plant_faults

SIMULATORS = {"ads": simulate_accounts, "mats": simulate_shops}

_DAYS = DayRange(date(2026, 1, 1), date(2026, 4, 22))
_LEAST_AGE = 14
# That takes about two copies of each series.
_DAYS_PER_FAULT = 14
# Healthy days abound, so this share of them stands for all.
_HEALTHY_KEPT = 0.3
# Catching a fault on its first day is worth more than catching it later.
_FIRST_DAY = 2.0


class Examples(NamedTuple):
    """Holds arrays with one entry for each series-day."""

    windows: Singles
    # 0 for health, and from 1 for the kinds of fault.
    label: Ints
    weight: Singles


def simulate_examples(kind: KindName, accounts: int, rng: np.random.Generator) -> Examples:
    """Simulate accounts or shops, plant faults in copies of their series, and take those days."""
    spec = kind_of(kind)
    simulated = SIMULATORS[kind](accounts, len(_DAYS), rng)
    panel = _as_panel(simulated)
    eligible = (panel.age >= _LEAST_AGE) & panel.reported
    wanted = int(eligible.sum() / _DAYS_PER_FAULT)
    drill = plant_faults(panel, eligible, spec.faults, wanted, int(rng.integers(2**32)))
    whole = drill.panel
    origin = np.asarray(whole.origin)
    witnesses = Witnesses(simulated.account[origin], len(panel.series), origin)
    ordinary = np.zeros_like(whole.reported)
    inputs = network_inputs(spec.signals(whole), whole.age, ordinary, witnesses, 0)
    label, weight = _labels(drill, [fault.name for fault in spec.faults])

    kept = np.where(label > 0, 1, _HEALTHY_KEPT)
    cells = eligible[origin] & whole.copied[:, None] & (rng.random(label.shape) < kept)
    row, day = np.nonzero(cells)
    weight = (weight / kept)[cells]
    return Examples(windows(inputs, row, day), label[cells], weight.astype(np.float32))


def _as_panel(simulated: Simulated) -> Panel:
    series = np.arange(len(simulated.account)).astype(object)
    panel = Panel(series, Periods(_DAYS, ZoneInfo("UTC")), simulated.reported, {})
    for name, values in simulated.values.items():
        panel.values[name] = np.where(panel.age >= 0, values, np.nan)
    return panel


def _labels(drill: PlantedFaults, names: list[str]) -> tuple[Ints, Floats]:
    """Give each cell's class and weight. The days of a long fault weigh less."""
    faults = drill.faults
    # The last entry of each is for the cells without a fault.
    label = np.append(faults["kind"].map(names.index) + 1, 0)[drill.planted]
    first = np.append(faults["first"], -1)[drill.planted]
    length = np.append(faults["periods"], 1)[drill.planted]
    return label, np.where(first == np.arange(len(_DAYS)), _FIRST_DAY, 1) / np.sqrt(length)
