"""Take from a batch's baselines the figures that explain its findings, while those are at hand."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mihari.baseline.baselines import Baselines
from mihari.causes.factors import FIGURES
from mihari.core.arrays import Floats, divide, first_known
from mihari.core.groups import belongs_to
from mihari.kinds.spec import Departure, Subject, find_quantity
from mihari.scoring.findings import Describer
from mihari.scoring.stakes import usual_levels
from mihari.scoring.totals import TotalMove, expected_over

_EVIDENCE = ["series", "time", "amount", "expected", "product"]
_MEMBERS = ["total", "time", "quantity", "series", *FIGURES]
# A broken rule has a cause only if it is news: broken for at most so many periods, and by a figure
# that is this many deviations from its baseline.
_RULE_PERIODS = 7
_RULE_DEVIATIONS = 2.0


def finding_evidence(baselines: Baselines, draft: pd.DataFrame) -> pd.DataFrame:
    """Total the signal of each finding that is not minor, and give its factors as JSON text."""
    breakdown = baselines.kind.breakdown
    if breakdown is None or baselines.panel.origin is not None:
        return pd.DataFrame(columns=_EVIDENCE)
    wanted = draft["alert"] & draft["severity"].ne("minor") & draft["signal"].isin(baselines.named)
    place = {label: at for at, label in enumerate(baselines.periods.labels)}
    rows = {key: row for row, key in enumerate(baselines.panel.series)}
    describer = Describer(baselines)
    found = []
    one: Any
    for one in draft.loc[wanted, ["series", "time", "since", "signal", "baseline"]].itertuples():
        subject = Subject(baselines.monitor, baselines.panel, rows[one.series], place[one.time])
        periods = place[one.time] - place[one.since] + 1
        departures = describer.departures(subject, periods, alone=True)
        if lead := _as_told(baselines, subject, one.signal, one.baseline, departures):
            product = breakdown.product(one.signal, departures | {one.signal: lead})
            found.append((one.series, one.time, lead.amount, lead.expected, json.dumps(product)))
    return pd.DataFrame(found, columns=_EVIDENCE)


def member_evidence(baselines: Baselines, moves: Sequence[TotalMove]) -> pd.DataFrame:
    """Total the figures of each series behind each total's move, as `series_parts` takes them."""
    breakdown = baselines.kind.breakdown
    panel = baselines.panel
    if breakdown is None or panel.origin is not None:
        return pd.DataFrame(columns=_MEMBERS)
    rows: list[tuple[Any, ...]] = []
    for total in moves:
        quantity = total.move.signal
        rate = breakdown.rates[quantity]
        spend = str(baselines.kind.spend)
        if rate not in baselines.named:
            continue
        inside = [belongs_to(groups or None, total.key) for groups in panel.attributes["groups"]]
        own = np.array(inside) & baselines.listed[:, total.period]
        rates = usual_levels(baselines, rate)
        figures = _member_figures(baselines, total, rate, rates, usual_levels(baselines, spend))
        columns = (column[own].tolist() for column in (panel.series, *figures))
        rows += [(total.key, total.time, quantity, *one) for one in zip(*columns, strict=True)]
    return pd.DataFrame(rows, columns=_MEMBERS)


def _as_told(
    baselines: Baselines,
    subject: Subject,
    signal: str,
    usual_rate: float,
    departures: dict[str, Departure],
) -> Departure | None:
    """Give a signal the expectation that its finding's sentence has. A rule's has none."""
    lead = departures.get(signal)
    if lead and np.isnan(usual_rate):
        is_news = lead.periods <= _RULE_PERIODS and abs(lead.deviation) >= _RULE_DEVIATIONS
        return lead if is_news and lead.expected > 0 else None
    if not (lead and usual_rate > 0):
        return None
    if find_quantity(signal).ratio:
        return replace(lead, expected=usual_rate * lead.exposure)
    baseline = baselines.named[signal]
    run = subject.row, slice(subject.period - lead.periods + 1, subject.period + 1)
    scale = baseline.scale[run] / baseline.common_factor[run] + 0 * baseline.signal.amount[run]
    return replace(lead, expected=usual_rate * float(np.nansum(scale)))


def _member_figures(
    baselines: Baselines, total: TotalMove, rate: str, rates: Floats, spends: Floats
) -> tuple[Floats, ...]:
    """Give each series' `FIGURES` over a move, from the usual levels of its rate and spend."""
    spend = baselines.named[str(baselines.kind.spend)]
    ratio = baselines.named[rate]
    last = baselines.start + total.period
    run = np.s_[:, last - total.periods + 1 : last + 1]
    known = ~np.isnan(spend.signal.amount[run] + ratio.signal.amount[run])

    def summed(values: Floats) -> Floats:
        return np.asarray(np.nansum(np.where(known, values, 0), axis=1))

    exposure = summed(ratio.signal.exposure[run])
    own_rate = divide(summed(ratio.signal.amount[run]), exposure)
    spent = summed(spend.signal.amount[run])
    usual_spend = summed(expected_over(spend, spends, run))
    # A series that has stopped keeps its level. A new one has no other rate than its present one.
    due = np.sum(np.where(known, expected_over(ratio, rates, run), 0), axis=1)
    usual_rate = first_known(np.column_stack([divide(due, exposure), rates[run], own_rate]))
    if total.move.signal == baselines.kind.spend:
        due = np.where(np.isnan(usual_rate), spent, usual_rate * exposure)
        return spent, due, usual_spend, exposure, np.nan_to_num(divide(usual_spend, usual_rate))
    amount, due, expected = np.nan_to_num(
        [own_rate * spent, usual_rate * spent, usual_rate * usual_spend]
    )
    return amount, due, expected, spent, usual_spend
