"""The options that give a file's monitor its budgets or its table of mats."""

from pathlib import Path
from typing import Annotated

import typer

from mihari.config.mats import Mats
from mihari.config.monitor import Monitor
from mihari.config.planning import Budget, BudgetList
from mihari.errors import MihariError

BudgetOption = Annotated[
    float | None,
    typer.Option("--budget", metavar="AMOUNT", help="Pace the account against so much a month."),
]
BudgetsOption = Annotated[
    Path | None,
    typer.Option("--budgets", metavar="FILE", help="Pace against its monthly budgets."),
]
MatsOption = Annotated[
    Path | None,
    typer.Option(
        "--mats", metavar="FILE", help="A table of mats, with tares, prices and the like."
    ),
]


def with_plan(
    monitor: Monitor, budget: float | None, budgets: Path | None, mats: Path | None
) -> Monitor:
    """Add what the options give to a monitor, or raise if its kind takes no such thing."""
    given = {"budgets": budget is not None or budgets, "mats": mats}
    for key in (key for key, value in given.items() if value and key not in monitor.layout.keys):
        raise MihariError(f"{monitor.kind} have no {key}; remove that option")
    if mats:
        return monitor.model_copy(update={"mats": Mats(file=mats)})
    listed = []
    if budgets:
        from mihari.sources.budgets import read_budget_file

        listed = read_budget_file(BudgetList(file=budgets), monitor.group_by).refuse_problems()
    if budget is not None:
        if not 0 <= budget < 1e15:
            raise MihariError(f"--budget {budget:g}: give a month's spend, 0 or more")
        listed.append(Budget(amount=budget))
    return monitor.model_copy(update={"budgets": listed})
