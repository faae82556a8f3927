"""The series behind a total's alert: which of them cost the most, and whether most took part."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from mihari.baseline.baselines import Baselines
from mihari.baseline.scan_statistic import LONGEST_ZEROS
from mihari.baseline.signal import Baseline
from mihari.config.monitor import Monitor
from mihari.core.arrays import Bools, Floats, divide, first_known
from mihari.core.groups import belongs_to
from mihari.kinds.spec import CostlyMove, Subject
from mihari.scoring.findings import ONGOING, Describer, Window
from mihari.scoring.stakes import LARGE, NOTABLE, Thresholds, usual_levels

LEAST_SERIES = 3
# A move is widespread if most series take part, and the total is this many deviations out.
_FAR_OUT = 5.0
# A series that is due fewer counts than this shows nothing either way.
_LEAST_COUNTS = 2.0
_NAMED_DRIVERS = 5


class TotalMove(NamedTuple):
    """An alert of a total. The period is counted from the first one to be judged."""

    key: str
    time: str
    period: int
    move: CostlyMove
    periods: int
    # The total's amount over its expectation, and how many deviations out that is.
    factor: float
    deviation: float
    ongoing: bool
    # Whether it is costly enough to lead, whatever its score.
    certain: bool


def total_moves(baselines: Baselines, draft: pd.DataFrame) -> list[TotalMove]:
    """List the totals' alerts that are one of the kind's costly moves."""
    kind = baselines.kind
    by_theme = {kind.theme(move.reason): move for move in kind.costly_moves}
    place = {label: at for at, label in enumerate(baselines.periods.labels)}
    rows = {key: row for row, key in enumerate(baselines.panel.series)}
    describer = Describer(baselines)
    moves = []
    for key, time, since, reason, status, leads in draft.loc[
        draft["alert"], ["series", "time", "since", "reason", "status", "leads"]
    ].to_numpy():
        if move := by_theme.get(kind.theme(reason)):
            # Only a rule can have been broken for longer.
            periods = min(place[time] - place[since] + 1, LONGEST_ZEROS)
            subject = Subject(baselines.monitor, baselines.panel, rows[key], place[time])
            lead = describer.departures(subject, periods, alone=True).get(move.signal)
            if lead and lead.expected > 0 and move.sign * (lead.amount - lead.expected) > 0:
                period = place[time] - baselines.start
                factor = lead.amount / lead.expected
                moves.append(
                    TotalMove(
                        key,
                        time,
                        period,
                        move,
                        periods,
                        factor,
                        abs(lead.deviation),
                        status == ONGOING,
                        leads,
                    )
                )
    return moves


def attribute(
    baselines: Baselines, moves: Sequence[TotalMove], thresholds: Thresholds
) -> tuple[dict[tuple[int, int], Window], pd.DataFrame]:
    """Lay the totals' moves over a batch's series.

    Return the cells that take part in a move, and for each move the batch's costliest series, as
    rows of `total`, `time`, `series`, `groups` and `stake`.
    """
    panel = baselines.panel
    taking_part: dict[tuple[int, int], Window] = {}
    drivers = []
    for total in (one for one in moves if one.move.signal in baselines.named):
        sign = total.move.sign
        groups = panel.attributes["groups"]
        members = np.array([belongs_to(own or None, total.key) for own in groups]) & ~panel.copied
        levels = usual_levels(baselines, total.move.signal)
        amount, mean, stake, counts, goes_on = _sums(baselines, total, levels)
        own = np.flatnonzero(members & baselines.listed[:, total.period] & (stake > 0))
        costliest = own[np.argsort(-stake[own], kind="stable")[:_NAMED_DRIVERS]]
        drivers += [
            (total.key, total.time, panel.series[row], groups[row], stake[row]) for row in costliest
        ]

        due = members & baselines.judged[:, total.period] & (counts >= _LEAST_COUNTS)
        moved = due & (sign * (amount - _halfway(total.factor) * mean) > 0)
        # Every batch holds the reference sample, so all of them find the same.
        witnesses = slice(baselines.peers.reference_size)
        most = moved[witnesses].sum() >= max(LEAST_SERIES, due[witnesses].sum() // 2 + 1)
        widespread = most and total.deviation >= _FAR_OUT
        least = thresholds.floor if widespread else NOTABLE / LARGE * thresholds.large
        if total.certain or widespread:
            # The total raises the alert. Its series raise their own only if nothing is left.
            window = Window(total.move.reason, total.periods, total.ongoing or total.factor > 0)
            # A series whose part is over would be told again, on a day that is back to normal.
            behind = np.flatnonzero(moved & goes_on & (stake >= least[:, total.period]))
            taking_part |= {(int(row), total.period): window for row in behind}
    return taking_part, pd.DataFrame(
        drivers, columns=["total", "time", "series", "groups", "stake"]
    )


def name_drivers(
    monitor: Monitor, verdicts: pd.DataFrame, drivers: pd.DataFrame
) -> list[str | None]:
    """List the costliest series behind each verdict, as JSON text."""
    named: dict[tuple[str, str], list[dict[str, object]]] = defaultdict(list)
    ranked = drivers.sort_values(["stake", "series"], ascending=[False, True])
    for total, time, series, groups, stake in ranked.to_numpy():
        named[total, time].append(
            {
                "series": series,
                "name": monitor.name_of(series),
                "groups": groups or None,
                "stake": float(f"{stake:.6g}"),
            }
        )
    found = (named.get(key) for key in zip(verdicts["series"], verdicts["time"], strict=True))
    return [json.dumps(own[:_NAMED_DRIVERS], ensure_ascii=False) if own else None for own in found]


def expected_over(baseline: Baseline, levels: Floats, run: tuple[slice, slice]) -> Floats:
    """Give what each series' level at the start of a run expects in each period of it."""
    # A series that began within the run has the level of its first period.
    level = first_known(levels[run])[:, None]
    return np.asarray(level * baseline.scale[run] / baseline.common_factor[run])


def _halfway(factor: Floats | float) -> Floats:
    """Go halfway on the scale of roots, but a rise by half is a rise however far the rest went."""
    return np.asarray(np.fmin(((1 + np.sqrt(factor)) / 2) ** 2, 1.5))


def _sums(
    baselines: Baselines, total: TotalMove, levels: Floats
) -> tuple[Floats, Floats, Floats, Floats, Bools]:
    """Give each series' amount, expectation, stake and expected count over the move's periods.

    The last array marks the series whose latest period still shows their move.
    """
    baseline = baselines.named[total.move.signal]
    signal = baseline.signal
    last = baselines.start + total.period
    run = np.s_[:, last - total.periods + 1 : last + 1]
    means = expected_over(baseline, levels, run)
    known = ~np.isnan(signal.amount[run] * means)
    amount, mean, spent = (
        np.where(known, x, 0).sum(axis=1) for x in (signal.amount[run], means, signal.exposure[run])
    )
    is_spend = total.move.signal == baselines.kind.spend
    stake = amount - mean if is_spend else spent * np.nan_to_num(divide(amount, mean) - 1)
    counts = np.where(known[:, -1], mean / signal.unit[:, last], 0)
    latest = signal.amount[:, last] - _halfway(divide(amount, mean)) * means[:, -1]
    return amount, mean, total.move.sign * stake, counts, total.move.sign * latest >= 0
