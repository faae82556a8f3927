"""Backtest days of cover against trailing means, and count what the stock list tells.

    python -m benchmarks.stock FILE...

Each file holds mat readings, and is judged with no settings. The true cover is the time in which
the use that followed added up to the day's weight, up to four weeks. Unmeasured days are filled
in from the two weeks around them.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.plans import baselines_by_block, read_index
from mihari.alerts.plan_replay import replay_plan
from mihari.baseline.batches import measure_panel
from mihari.config.settings import Settings
from mihari.core.arrays import Floats, divide
from mihari.planning.forecast import days_to_reach
from mihari.planning.stock import cover_stock
from mihari.reports.render import aligned

HORIZON = 28
WINDOWS = (7, 14, 28)
# The first weeks have too little history for the longest mean.
WARM_UP = 28


def true_cover(stock: Floats, use: pd.DataFrame) -> Floats:
    """Count the days that each day's stock would have lasted, as (mats, days)."""
    filled = use.fillna(use.rolling(15, center=True, min_periods=1).mean()).to_numpy().T
    cover = np.full(stock.shape, np.nan)
    for day in range(WARM_UP, stock.shape[1] - HORIZON):
        cover[:, day] = days_to_reach(stock[:, day], filled[:, day + 1 : day + 1 + HORIZON])
    return cover


def backtest(file: Path) -> tuple[list[str], list[str]]:
    """Give a file's line of each table."""
    index = read_index(file, "mats")
    plan = pd.concat(map(cover_stock, baselines_by_block(index)), ignore_index=True)
    panel = measure_panel(index.monitor, index.rows, index.span)

    def laid_out(cells: pd.Series) -> Floats:
        table = cells.astype(float).set_axis(pd.MultiIndex.from_frame(plan[["series", "day"]]))
        return table.unstack().reindex(index=panel.series, columns=list(index.span)).to_numpy()

    stock = laid_out(plan["stock"])
    use = pd.DataFrame(divide(panel.values["use"], panel.values["coverage"]).T)
    means = [divide(stock, use.rolling(n, min_periods=1).mean().to_numpy().T) for n in WINDOWS]
    covers = np.minimum([laid_out(plan["cover_days"]), *means], HORIZON)
    errors = np.abs(covers - np.minimum(true_cover(stock, use), HORIZON))
    known = ~np.isnan(errors).any(axis=0)
    name = file.parent.name
    accuracy = [name, f"{known.sum():,}", *(f"{x:.2f}" for x in errors[:, known].mean(axis=1))]

    listed = laid_out(plan["status"].isin(["out", "low"])) == 1
    refilled_next = np.roll(panel.values["refill"] > 0, -1, axis=1)
    short = [means[-1] < 2, means[-1] < 1, (means[-1] < 2) & ~refilled_next]
    messages = [one for _, one in replay_plan(index.monitor, Settings.at(Path()), plan)]
    lines = sum(len(listing.items) for one in messages for listing in one.listings)
    weeks = len(index.span) / 7
    told = [f"{(listed & days).sum():,} of {days.sum():,}" for days in short]
    rates = [f"{count / weeks:.1f}" for count in (lines, len(messages))]
    return accuracy, [name, str(len(panel.series)), *told, *rates]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("files", type=Path, nargs="+")
    accuracy, told = zip(*map(backtest, parser.parse_args().files), strict=True)
    print("Mean absolute error of cover, in days")
    print(aligned([["", "Mat-days", "Mihari", *(f"{n}-day mean" for n in WINDOWS)], *accuracy]))
    print("\nMat-days on the list, of those that end with little stock by the 28-day mean")
    header = ["", "Mats", "Under 2 days", "Under 1 day", "Under 2, no refill next day"]
    print(aligned([[*header, "Lines a week", "Lists a week"], *told]))


if __name__ == "__main__":
    main()
