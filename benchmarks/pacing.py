"""Backtest the month-end projection against the straight-line run rate, on a file of ads.

    python -m benchmarks.pacing FILE

Errors are against the month's real spend. The mean error weighs all months alike, and the
weighted one by their spend. A campaign's month counts if it had spent anything by the day.
Alerts are tried against budgets from 0.6 to 1.5 times what the account went on to spend.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.plans import baselines_by_block, read_index
from mihari.baseline.baselines import Baselines
from mihari.baseline.batches import SeriesIndex
from mihari.config.planning import Budget
from mihari.planning.pacing import PARAMETERS, days_left, pace_budgets
from mihari.reports.render import aligned

DAYS = (10, 20)
BUDGET_SHARES = (0.6, 0.8, 1.0, 1.25, 1.5)


def monthly_spend(index: SeriesIndex) -> pd.Series:
    """Sum the cost of each series in each whole month of the file."""
    rows = index.rows
    month = rows["time"].dt.to_period("M").rename("month")
    whole = (month.dt.start_time.dt.date >= index.span.first) & (
        month.dt.end_time.dt.date <= index.span.last
    )
    return rows[whole].groupby([rows["series"].astype(str), month])["cost"].sum()


def paced(blocks: list[Baselines], budgets: list[Budget]) -> pd.DataFrame:
    paces = pd.concat([pace_budgets(one, budgets) for one in blocks], ignore_index=True)
    days = pd.to_datetime(paces["day"])
    return paces.assign(month=days.dt.to_period("M"), of_month=days.dt.day)


def accuracy(name: str, paces: pd.DataFrame, day: int) -> list[str]:
    """Compare the projections made on one day of each month with the run rate's."""
    made = paces[(paces["of_month"] == day) & (paces["spent"] > 0) & paces["actual"].notna()]
    own = made.dropna(subset="projected")
    run_rate = own["spent"] / day * (day + own["day"].map(days_left))
    errors = [(x.astype(float) - own["actual"]).abs() for x in (own["projected"], run_rate)]
    # Sums of the same cents in another order differ in their last digits.
    inside = own["actual"].between(own["low"] - 1e-6, own["high"] + 1e-6)
    return [
        name,
        str(day),
        f"{len(own)} of {len(made)}",
        *(f"{(error / own['actual']).mean():.1%}" for error in errors),
        *(f"{error.sum() / own['actual'].sum():.1%}" for error in errors),
        f"{(errors[0] < errors[1]).mean():.0%}",
        f"{inside.mean():.0%}",
    ]


def alerts(blocks: list[Baselines], spend: pd.Series, share: float) -> list[str]:
    """Count the months that are told of, if each had a budget of a share of its real spend."""
    budgets = [Budget(amount=share * x, month=str(month)) for month, x in spend.items()]
    paces = paced(blocks, budgets)
    paces = paces[paces["day"].map(days_left) > 0]
    cells = [f"{share:.0%}"]
    for status in ("over", "under"):
        first = paces[paces["status"] == status].drop_duplicates("month")
        ahead = int((first["spent"] < first["budget"]).sum())
        median = f"{np.median(first['of_month']):.0f}" if len(first) else "–"
        cells += [f"{len(first)} of {len(spend)}", *([str(ahead)] * (status == "over")), median]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("file", type=Path)
    index = read_index(parser.parse_args().file, "ads")
    spend = monthly_spend(index)
    account_spend = spend.groupby("month").sum()
    totals = list(baselines_by_block(index, of_totals=True))
    account = paced(totals, [Budget(amount=1)]).join(account_spend.rename("actual"), on="month")
    own = [Budget(amount=1, campaign=name) for name in index.names]
    campaigns = paced(list(baselines_by_block(index)), own)
    campaigns = campaigns.join(spend.rename("actual"), on=["series", "month"])

    header = ["", "From day", "Months", "Mean error", "run rate's", "Weighted", "run rate's"]
    header += ["Closer in", f"In the {PARAMETERS.coverage:.0%} range"]
    levels = {"Account": account, "Campaigns": campaigns}
    print(aligned([header, *(accuracy(*level, day) for level in levels.items() for day in DAYS)]))
    header = ["Budget", "Told over", "before it ran out", "on day", "Told under", "on day"]
    print()
    print(aligned([header, *(alerts(totals, account_spend, share) for share in BUDGET_SHARES)]))


if __name__ == "__main__":
    main()
