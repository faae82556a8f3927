"""Draft the verdicts of one batch: every cell decided and described, as far as a batch can tell."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mihari.baseline.baselines import Baselines
from mihari.baseline.holds import held_codes
from mihari.core.arrays import Bools, Floats
from mihari.detectors.families import FamilyScores
from mihari.kinds.spec import Condition, series_name
from mihari.scoring.bands import BAND_COLUMNS, shown_band
from mihari.scoring.decision import certainty, threshold
from mihari.scoring.findings import (
    ONGOING,
    Describer,
    Window,
    flagging_detectors,
    with_aside,
    with_condition,
)
from mihari.scoring.groups import CLOSURE, OUTAGE, find_closures, find_outages
from mihari.scoring.rules import evaluate_rules
from mihari.scoring.stakes import Thresholds, costly_runs

# Each is series by the periods to be judged.
Columns = dict[str, NDArray[Any]]

# A draft has these columns too, from which `finalize_verdicts` completes the others.
NOTES = ("certainty", "steps", "site", "reported", "alerted", "broke", "floor")
_TEXTS = ("reason", "since", "summary", "at_stake", "detectors", "cause", "severity")
_NUMBERS = ("stake", "total_stake", "baseline", "recovery")
# The columns that only an alert fills in.
FINDING_COLUMNS = (*_TEXTS, *_NUMBERS)


def draft_verdicts(
    baselines: Baselines,
    scores: dict[str, FamilyScores],
    score: Floats,
    steps: Floats,
    thresholds: Thresholds,
    taking_part: Mapping[tuple[int, int], Window],
) -> pd.DataFrame:
    """Decide and describe every cell of a batch.

    `scores` holds the families that did not fail, and `score` combines them. `steps` are those of
    feedback, and `taking_part` has the cells that move with a total.
    """
    panel = baselines.panel
    closed, overdue = find_closures(baselines)
    score = np.where(closed, np.minimum(score, 0), score)
    columns = _quiet_columns(baselines, score)
    columns["threshold"] = threshold(baselines.monitor.false_alarms_per_100, steps)
    anomalous = score > columns["threshold"]
    columns["certainty"] = certainty(baselines, score, anomalous)
    states = (
        [] if panel.of_totals else baselines.kind.conditions(panel, baselines.calendar.may_close)
    )
    _mark_states(baselines, columns, states)
    _mark_held(baselines, columns)

    outages = find_outages(baselines)
    together = {**taking_part, **outages, **overdue}
    ongoing = _add_findings(baselines, columns, anomalous, together, thresholds)
    # A state such as offline is a fact that no drill plants, so a drill must not count it.
    for state in states if panel.origin is None else ():
        _add_condition(baselines, columns, state)
    _grade(baselines, columns, thresholds)

    # Taken before rules are applied, since a rule shows nothing of a shared cause.
    columns |= _notes(baselines, columns, {OUTAGE: outages, CLOSURE: overdue})
    columns |= {"steps": steps, "floor": thresholds.floor}
    for rule in evaluate_rules(baselines):
        _add_condition(baselines, columns, rule)
        ongoing &= ~rule.holds[:, baselines.start :]

    columns["detectors"][columns["alert"]] = flagging_detectors(scores, columns["alert"])
    columns["status"][columns["alert"]] = "alert"
    columns["status"][ongoing] = ONGOING
    listed = baselines.listed
    return pd.DataFrame(cell_keys(baselines) | {name: x[listed] for name, x in columns.items()})


def cell_keys(baselines: Baselines) -> Columns:
    """Name the cells that get a verdict by `series`, `time` and `day`, and in a drill by `copy`."""
    rows, periods = np.nonzero(baselines.listed)
    panel = baselines.panel
    keys = {
        "series": panel.series[rows],
        "time": panel.periods.labels[baselines.start + periods],
        "day": panel.periods.dates[baselines.start + periods],
    }
    return keys if panel.origin is None else keys | {"copy": panel.copy_numbers[rows]}


def _by_series(baselines: Baselines, texts: Iterable[str | None]) -> NDArray[np.object_]:
    column = np.array([text or None for text in texts], dtype=object)[:, None]
    return np.broadcast_to(column, baselines.judged.shape)


def _names(baselines: Baselines) -> NDArray[np.object_]:
    """Give the name that each series went by in each judged period."""
    panel = baselines.panel
    names = _by_series(baselines, (series_name(baselines.monitor, key) for key in panel.series))
    names = names.copy()
    for row, renames in enumerate(panel.attributes.get("renames", ())):
        for period, name in json.loads(renames) if renames else ():
            names[row, max(period - baselines.start, 0) :] = name
    return names


def _quiet_columns(baselines: Baselines, score: Floats) -> Columns:
    """Fill in the verdicts as if nothing alerted, each showing the signal that is furthest out."""
    panel = baselines.panel
    now = np.s_[:, baselines.start :]
    warming_up = panel.reported[now] & ~baselines.warm
    furthest = np.nan_to_num(np.abs(baselines.judged_residuals), nan=-1).argmax(axis=0)
    signals = np.array([one.signal.spec.name for one in baselines.by_signal], dtype=object)
    seasonal = baselines.named[baselines.kind.spend or signals[0]]
    expected = {name: one.expected[now] for name, one in baselines.named.items()}
    columns: Columns = {
        "score": score,
        "alert": np.zeros(score.shape, bool),
        "leads": np.zeros(score.shape, bool),
        "status": np.select([baselines.judged, warming_up], ["ok", "warming_up"], "no_data").astype(
            object
        ),
        "signal": signals[furthest],
        **{name: np.full(score.shape, np.nan) for name in (*BAND_COLUMNS, *_NUMBERS)},
        **{name: np.full(score.shape, None) for name in _TEXTS},
        "name": _names(baselines),
        **{
            name: _by_series(baselines, panel.attributes.get(name, [None] * len(score)))
            for name in ("series_id", "groups")
        },
        "season": (seasonal.own_scale if seasonal.signal.spec.is_count else seasonal.offset)[now],
        **baselines.kind.figures(panel.since(baselines.start), expected),
    }
    columns["reason"][:, ~(panel.loaded | panel.days_off)[baselines.start :]] = "data_missing"
    _show_signals(baselines, columns, np.ones(score.shape, bool))
    return columns


def _show_signals(baselines: Baselines, columns: Columns, cells: Bools) -> None:
    """Fill in the evidence for the signal that each of the cells names."""
    for name in BAND_COLUMNS:
        columns[name][cells] = np.nan
    for baseline in baselines.every_signal:
        own = cells & (columns["signal"] == baseline.signal.spec.name)
        if own.any():
            for name, values in zip(
                BAND_COLUMNS, shown_band(baselines, baseline, own), strict=True
            ):
                columns[name][own] = values


def _mark_states(baselines: Baselines, columns: Columns, states: list[Condition]) -> None:
    for state in reversed(states):
        holds = state.holds[:, baselines.start :]
        columns["status"][holds] = state.status
        columns["reason"][holds] = state.reason


def _mark_held(baselines: Baselines, columns: Columns) -> None:
    """Name the cause of each hold. It is also the reason where nothing is left to judge."""
    columns["held"] = held_codes(baselines.panel, baselines.start)
    wholly = pd.notna(columns["held"]) & (columns["status"] == "no_data")
    columns["reason"][wholly] = columns["held"][wholly]


def _add_findings(
    baselines: Baselines,
    columns: Columns,
    anomalous: Bools,
    together: Mapping[tuple[int, int], Window],
    thresholds: Thresholds,
) -> Bools:
    """Describe the cells that are anomalous, very costly or part of a wider break.

    Return those that only carry on a costly move which has alerted already.
    """
    runs = costly_runs(baselines, thresholds)
    # In an account that has spent nothing, the thresholds are zero too.
    large = [(run.stake >= thresholds.costly) & (run.stake > 0) for run in runs]
    fresh = [
        now & (run.earlier_stake < thresholds.costly) for run, now in zip(runs, large, strict=True)
    ]
    certain = np.any([np.zeros_like(anomalous), *large], axis=0)
    news = np.any([anomalous, *fresh], axis=0)
    for cell, window in together.items():
        certain[cell] = True
        news[cell] |= not window.ongoing
    findings = (anomalous | certain) & baselines.listed
    if baselines.panel.of_totals:
        # The total of one series would only repeat it.
        findings &= baselines.panel.values["members"][:, baselines.start :] > 1

    describer = Describer(baselines)
    found = {}
    for row, t in np.argwhere(findings).tolist():
        cell = row, t
        # A move that has just become large is told, even if one that was told costs more.
        new = [run for run, is_new in zip(runs, fresh, strict=True) if is_new[cell]]
        shared = together.get(cell)
        windows = [shared] if shared and not (new and shared.ongoing) else []
        by_score = bool(anomalous[cell] and not windows)
        windows += [
            Window(run.move.reason, int(run.periods[cell]))
            for run in new or runs
            if run.stake[cell] > 0 and run.stake[cell] >= thresholds.floor[cell]
        ]
        found[cell] = describer.describe(row, t, by_score, windows, thresholds.floor[cell])
        columns["signal"][cell] = found[cell]["signal"]
    _show_signals(baselines, columns, findings)
    for cell, values in found.items():
        for name, value in values.items():
            columns[name][cell] = value
    columns["alert"] |= findings
    columns["leads"] |= findings & (certain | (columns["total_stake"] >= thresholds.large))
    return np.asarray(findings & ~news)


def _grade(baselines: Baselines, columns: Columns, thresholds: Thresholds) -> None:
    """Give each alert its severity: by its stake where that is money, and else by its reason."""
    kind = baselines.kind
    for row, t in np.argwhere(columns["alert"]).tolist():
        reason = kind.reasons[columns["reason"][row, t]]
        stake = columns["total_stake"][row, t]
        critical = stake >= thresholds.critical[row, t] if kind.spend else reason.critical
        severity = "critical" if critical and not reason.good_news else "warning"
        unwanted = reason.good_news and not baselines.monitor.alerts.good_news
        columns["severity"][row, t] = (
            "minor" if unwanted or stake < thresholds.floor[row, t] else severity
        )


def _notes(
    baselines: Baselines, columns: Columns, breaks: Mapping[str, Iterable[tuple[int, int]]]
) -> Columns:
    sites = [baselines.monitor.site_of(series) or "" for series in baselines.panel.series]
    broke = np.full(baselines.judged.shape, None)
    for how, cells in breaks.items():
        for cell in cells:
            broke[cell] = how
    return {
        "site": np.broadcast_to(np.array(sites, dtype=object)[:, None], broke.shape),
        "reported": baselines.panel.reported[:, baselines.start :],
        "alerted": np.where(columns["alert"], columns["reason"], np.array(None)),
        "broke": broke,
    }


def _add_condition(baselines: Baselines, columns: Columns, condition: Condition) -> None:
    """Alert under a condition's own reason, keeping the words of whatever alerted before."""
    if condition.alerts is None:
        return
    now = np.s_[:, baselines.start :]
    alerts = condition.alerts[now] & baselines.listed
    yields = np.zeros_like(alerts) if condition.yields is None else condition.yields[now]
    renamed = alerts.copy()
    for row, t in np.argwhere(alerts).tolist():
        was = {name: column[row, t] for name, column in columns.items()}
        known = baselines.kind.reasons.get(was["reason"]) if was["alert"] else None
        if known and known.critical and yields[row, t]:
            columns["summary"][row, t] = with_aside(baselines, condition, (row, t), was)
            renamed[row, t] = False
            continue
        for name, value in with_condition(baselines, condition, (row, t), was).items():
            columns[name][row, t] = value
    columns["reason"][renamed] = condition.reason
    columns["severity"][alerts & (columns["severity"] != "critical")] = condition.severity
    columns["alert"] |= alerts
    columns["leads"] |= alerts
    if condition.signal:
        columns["signal"][renamed] = condition.signal
        _show_signals(baselines, columns, renamed)
        observed = baselines.kind.quantity(baselines.panel, condition.signal)[now]
        columns["observed"][renamed] = observed[renamed]
