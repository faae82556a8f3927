"""Tells a move in spend that follows a change of the daily budget from one that does not.

An export's budget column often holds today's value on every row, and a loader that fetches the
last weeks again puts a step wherever those begin. So a step counts only if it comes with the
move, goes the same way, and is large enough to account for it.
"""

import numpy as np
import pandas as pd

from mihari.core.arrays import Floats
from mihari.core.panel import CellIndex
from mihari.core.text import Phrase, percent_change
from mihari.kinds.spec import Departure, Explanation, Subject
from mihari.sources.numbers import NumberReader

# The name of the rows' column, and of the panel's value.
DAILY_BUDGET = "daily_budget"

# The reasons that a budget can account for, with the way in which it must have gone.
_DIRECTIONS = {"overspend": 1, "traffic_surge": 1, "delivery_drop": -1}
# A platform takes a day or two to spend a new budget.
_DELAY_DAYS = 2
# The budget must have moved this share as far as spend did, on a log scale.
_LEAST_SHARE = 0.5
# The column's unit is not known: it may be cents or millionths. A percentage needs none.
_CHANGED = Phrase(
    "{summary}, after its budget changed by {percent} on {day}",
    "{summary}。{day} に予算が変更されています（{percent}）",
)


def measure_budgets(rows: pd.DataFrame, cells: CellIndex) -> Floats:
    """Give each series' latest known budget, as (series, periods). Other text is no budget."""
    texts = pd.Categorical(rows[DAILY_BUDGET])
    written = texts.categories.astype(str).tolist()
    reader = NumberReader(blanks=("",), mark=None, doubt_points=False)
    reader.learn([written], [])
    reader.mark = reader.mark or "point"
    amounts = np.append(reader.read(written)[0], np.nan)[texts.codes]
    budgets = np.full((len(cells.series), len(cells.periods)), np.nan)
    np.fmax.at(budgets, (cells.row, cells.period), np.where(amounts > 0, amounts, np.nan))
    return pd.DataFrame(budgets).ffill(axis=1).to_numpy(copy=True)


def as_budget_change(
    found: Explanation, departures: dict[str, Departure], subject: Subject
) -> Explanation:
    """Rename a finding that a change of its campaign's budget accounts for."""
    direction = _DIRECTIONS.get(found.reason)
    cost = departures.get("cost")
    if not (direction and cost and cost.amount > 0 and cost.expected > 0):
        return found
    if DAILY_BUDGET not in subject.panel.values:
        return found
    budgets = subject.latest(DAILY_BUDGET, cost.periods + _DELAY_DAYS + 1)
    step = direction * np.log(budgets[-1] / budgets[0])
    if not step >= _LEAST_SHARE * direction * np.log(cost.amount / cost.expected) > 0:
        return found
    days_ago = int(np.argmax(budgets[::-1] != budgets[-1])) - 1
    summary = subject.say(
        _CHANGED,
        summary=found.summary,
        percent=percent_change(budgets[-1], budgets[0]),
        day=subject.panel.periods.labels[subject.period - days_ago],
    )
    reason = "budget_raised" if direction > 0 else "budget_cut"
    return found._replace(reason=reason, summary=summary)
