"""One verdict per series and period, as far as a batch alone can tell."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.arrays import Bools, Floats
from mihari.config.display import display
from mihari.judging.bands import BAND_COLUMNS, shown_band
from mihari.judging.block import Block
from mihari.judging.causes import Together, together
from mihari.judging.families import FamilyScores
from mihari.judging.findings import agreeing, finding, with_condition
from mihari.judging.rules import rule_conditions
from mihari.judging.sensitivity import certainty, feedback_steps, threshold
from mihari.kinds.kind import Condition

# Each is series by the periods to be judged.
Columns = dict[str, NDArray[Any]]
# A draft has these columns too, from which `gathered` completes `leads` and `cause`.
NOTES = ("certainty", "steps", "site", "reported", "alerted", "broke")


def draft_verdicts(
    block: Block,
    scores: dict[str, FamilyScores],
    score: Floats,
    feedback: pd.DataFrame | None = None,
) -> pd.DataFrame:
    """`scores` holds the families that did not fail, and `score` combines them."""
    monitor, joint, steps = block.monitor, together(block), feedback_steps(block, feedback)
    score = np.where(joint.closed, np.minimum(score, 0), score)
    columns = _quiet_columns(block, score)
    columns["threshold"] = threshold(monitor.false_alarms_per_100, steps)
    anomalous = score > columns["threshold"]
    columns["leads"], columns["certainty"] = joint.broken, certainty(block, score, anomalous)
    states = block.kind.conditions(block.panel, block.calendar.may_close)
    _mark_states(block, columns, states)
    _add_findings(block, columns, (anomalous | joint.broken) & block.listed, joint)
    for state in states:
        _add_condition(block, columns, state)
    columns |= _notes(block, columns, joint, steps)
    for rule in rule_conditions(block):
        _add_condition(block, columns, rule)
    columns["detectors"][columns["alert"]] = agreeing(scores, columns["alert"])
    columns["status"][columns["alert"]] = "alert"
    listed = block.listed
    frame = pd.DataFrame(keys(block, listed) | {name: x[listed] for name, x in columns.items()})
    missing = [family for family in monitor.families if family not in scores]
    return frame.assign(missing_families=",".join(missing) or None)


def keys(block: Block, cells: Bools) -> Columns:
    rows, periods = np.nonzero(cells)
    axis = block.panel.periods
    return {
        "series": block.panel.series[rows],
        "time": axis.labels[block.start + periods],
        "day": axis.dates[block.start + periods],
    }


def _notes(block: Block, columns: Columns, joint: Together, steps: Floats) -> Columns:
    """Taken before rules are applied, since a rule shows nothing of a shared cause."""
    sites = [display(block.monitor, series).site or "" for series in block.panel.series]
    broke = np.full(steps.shape, None)
    for cell, found in joint.breaks.items():
        broke[cell] = found.cause
    return {
        "steps": steps,
        "site": np.broadcast_to(np.array(sites, dtype=object)[:, None], steps.shape),
        "reported": block.panel.reported[:, block.start :],
        "alerted": np.where(columns["alert"], columns["reason"], np.array(None)),
        "broke": broke,
    }


def _quiet_columns(block: Block, score: Floats) -> Columns:
    """The verdicts as if nothing alerted, each showing the signal that is furthest out."""
    evidence, cells = block.evidence, np.s_[:, block.start :]
    reported, missing = block.panel.reported[cells], ~block.panel.loaded[block.start :]
    status = np.select(
        [evidence.judged, reported & ~evidence.warm], ["ok", "warming_up"], "no_data"
    ).astype(object)
    furthest = np.nan_to_num(np.abs(evidence.residuals[:, :, block.start :]), nan=-1).argmax(axis=0)
    names = np.array([e.signal.traits.name for e in evidence.expectations], dtype=object)
    columns: Columns = {
        "score": score,
        "alert": np.zeros(score.shape, bool),
        "status": status,
        "reason": np.full(score.shape, None),
        "signal": names[furthest],
        **{name: np.full(score.shape, np.nan) for name in BAND_COLUMNS},
        "since": np.full(score.shape, None),
        "summary": np.full(score.shape, None),
        "stake": np.full(score.shape, np.nan),
        **{name: np.full(score.shape, None) for name in ("at_stake", "detectors", "cause", "name")},
    }
    columns["name"].T[:] = [display(block.monitor, series).name for series in block.panel.series]
    columns["reason"][:, missing] = "data_missing"
    _show_signals(block, columns, np.ones(score.shape, bool))
    return columns


def _show_signals(block: Block, columns: Columns, cells: Bools) -> None:
    """Fill in the evidence for the signal that each of the cells names."""
    for name in BAND_COLUMNS:
        columns[name][cells] = np.nan
    for expectation in block.evidence.expectations:
        own = cells & (columns["signal"] == expectation.signal.traits.name)
        if own.any():
            for name, values in zip(BAND_COLUMNS, shown_band(block, expectation, own), strict=True):
                columns[name][own] = values


def _mark_states(block: Block, columns: Columns, states: list[Condition]) -> None:
    for state in reversed(states):
        holds = state.holds[:, block.start :]
        columns["status"][holds], columns["reason"][holds] = state.status, state.reason


def _add_findings(block: Block, columns: Columns, anomalous: Bools, joint: Together) -> None:
    cells = [(row, t) for row, t in np.argwhere(anomalous).tolist()]
    found = {cell: finding(block, *cell, joint.breaks.get(cell)) for cell in cells}
    for cell, values in found.items():
        columns["signal"][cell] = values["signal"]
    _show_signals(block, columns, anomalous)
    for cell, values in found.items():
        for name, value in values.items():
            columns[name][cell] = value
    columns["alert"] |= anomalous


def _add_condition(block: Block, columns: Columns, condition: Condition) -> None:
    """A condition alerts under its own reason, and keeps the words of whatever alerted before."""
    if condition.alerts is None:
        return
    cells = np.s_[:, block.start :]
    alerts = condition.alerts[cells]
    for row, t in np.argwhere(alerts).tolist():
        was = {name: column[row, t] for name, column in columns.items()}
        for name, value in with_condition(block, condition, (row, t), was).items():
            columns[name][row, t] = value
    columns["reason"][alerts] = condition.reason
    columns["alert"] |= alerts
    columns["leads"] |= alerts
    if condition.signal:
        columns["signal"][alerts] = condition.signal
        _show_signals(block, columns, alerts)
        observed = block.kind.quantity(block.panel, condition.signal)[cells]
        columns["observed"][alerts] = observed[alerts]
