"""Reads a monitor's monthly budgets from a file, a table or a query."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from mihari.config.kinds import Layout, group_column
from mihari.config.monitor import Monitor
from mihari.config.planning import Budget, BudgetList, budgets_in, parse_month
from mihari.config.settings import Settings
from mihari.config.source import Reading, Source
from mihari.core.connections import Connections
from mihari.core.days import DayRange
from mihari.core.groups import WHOLE, decode_groups, total_key
from mihari.core.spreadsheet import restored
from mihari.errors import MihariError
from mihari.sources import limits
from mihari.sources.columns import MissingColumnError
from mihari.sources.files import open_file
from mihari.sources.labels import Found, tidy
from mihari.sources.numbers import NumberReader
from mihari.sources.rows import SeriesLabels
from mihari.sources.sheet import AmbiguousError, Sheet, as_array, as_text
from mihari.sources.sql import open_sql

log = logging.getLogger(__name__)

MOST_BUDGETS = 500_000

_LAYOUT = Layout(
    "metrics", "month", "campaign", ("amount",), lone_series="account", lone_with_other_columns=True
)
_COLUMNS = (
    "budgets have the columns month and amount, and campaign or those of 'group_by' to say whose "
    "they are. Rename them, or map them under budgets_from.columns"
)


@dataclass(frozen=True)
class ReadBudgets:
    budgets: list[Budget]
    # The place that they were read from, with what is wrong with the other rows.
    found: Found

    def refuse_problems(self) -> list[Budget]:
        """Return the budgets, or raise if any row is unsound, naming the first few."""
        if self.found.problems:
            raise MihariError(f"{self.found.sheet.name}: mend these rows:\n{self.found.describe()}")
        return self.budgets


def budgets_of(monitor: Monitor, settings: Settings, connections: Connections) -> list[Budget]:
    """List the budgets of a monitor's list, then its own, which win. A bad row is left out."""
    if monitor.budgets_from is None:
        return monitor.budgets
    read = read_budgets(monitor.budgets_from, monitor.group_by, settings, connections)
    if read.found.problems:
        log.warning("Left out these rows of %s:\n%s", read.found.sheet.name, read.found.describe())
    return [*read.budgets, *monitor.budgets]


def check_budgets(
    monitor: Monitor,
    today: date,
    seen: Collection[SeriesLabels],
    settings: Settings,
    connections: Connections,
) -> str:
    """Count this month's budgets. Raise if a row is unsound, or an owner is not among `seen`."""
    budgets = monitor.budgets
    if place := monitor.budgets_from:
        listed = read_budgets(place, monitor.group_by, settings, connections).refuse_problems()
        budgets = [*listed, *budgets]
    owners = budgets_in(today.replace(day=1), budgets)
    known = {WHOLE}
    for one in seen:
        groups = decode_groups(one.groups).items()
        known |= {one.series, one.name, one.id, *(total_key(*group) for group in groups)}
    found = f"{len(owners):,} for {today:%Y-%m}"
    if seen and (unknown := sorted(owners.keys() - known)):
        name = unknown[0].removeprefix(WHOLE)
        raise MihariError(
            f"{found}, but {len(unknown):,} of them fit nothing that had rows in the last weeks, "
            f"such as {name!r}; check the spelling, unless it is yet to start"
        )
    return found


def read_budgets(
    place: BudgetList, groups: Sequence[str], settings: Settings, connections: Connections
) -> ReadBudgets:
    """Read every row of a list of budgets. Each of `groups` may be a column of it."""
    if place.file:
        return read_budget_file(place, groups)
    ever = DayRange(limits.EARLIEST, limits.LATEST)
    try:
        with open_sql(Source(**place.model_dump()), _LAYOUT, ever, settings, connections) as reader:
            return _read(reader.sheet, place, groups)
    except MissingColumnError as error:
        raise _lacking(error) from None


def read_budget_file(place: BudgetList, groups: Sequence[str]) -> ReadBudgets:
    """Read the file that `place` names."""
    assert place.file is not None
    try:
        sheet = open_file(place.file, str(place.file), _LAYOUT, Reading(columns=place.columns))
    except MissingColumnError as error:
        raise _lacking(error) from None
    return _read(sheet, place, groups)


def _lacking(error: MissingColumnError) -> MihariError:
    return MihariError(f"{str(error).rpartition('; ')[0] or error}; {_COLUMNS}")


def _read(sheet: Sheet, place: BudgetList, groups: Sequence[str]) -> ReadBudgets:
    found = Found(sheet)
    budgets: dict[str, Budget] = {}
    for number, cells, amount in _rows(sheet, place, groups, found.problems):
        try:
            budget = _budget(cells, amount, groups)
        except ValueError as error:
            found.problems[number] = str(error)
            continue
        if budgets.setdefault(str(budget), budget) is not budget:
            found.problems[number] = f"{budget} is given twice; remove one row"
    return ReadBudgets(list(budgets.values()), found)


def _rows(
    sheet: Sheet, place: BudgetList, groups: Sequence[str], problems: dict[int, str]
) -> Iterator[tuple[int, dict[str, str], float]]:
    """Yield the number, the text by column, and the amount of each row that is not blank."""
    taken = _positions(sheet, place, groups)
    reader = NumberReader(("",), place.decimal, sheet.semicolons)
    count = 0
    for chunk in sheet.chunks(sorted(set(taken.values())), None):
        numbers = chunk.rows if sheet.place else chunk.rows + count + 1
        count += len(numbers)
        limits.check(sheet.name, count, MOST_BUDGETS, "budgets", "leave out those of past years")
        reader.learn([chunk.cells[taken["amount"]]], [])
        try:
            amounts, _ = reader.read(chunk.cells[taken["amount"]])
        except AmbiguousError:
            fix = "write it without a separator, or give budgets_from.decimal: point or comma"
            raise MihariError(
                f"{sheet.name}: an amount's mark may be a decimal one; {fix}"
            ) from None
        columns = [as_array(chunk.cells[at]).to_pylist() for at in taken.values()]
        for number, amount, *cells in zip(numbers.tolist(), amounts, *columns, strict=True):
            texts = [tidy(restored(as_text(cell))) for cell in cells]
            if any(texts) and chunk.ragged:
                problems[number] = "its cells do not line up with the header; check the commas"
            elif any(texts):
                yield number, dict(zip(taken, texts, strict=True)), amount


def _positions(sheet: Sheet, place: BudgetList, groups: Sequence[str]) -> dict[str, int]:
    """Find the columns. Where none names an owner, one that is unknown might have."""
    taken = {name: at for name, (at, *_) in sheet.columns.taken.items() if name in _LAYOUT.columns}
    header = [name.casefold() for name in sheet.columns.header]
    taken |= {group_column(g): header.index(g.casefold()) for g in groups if g.casefold() in header}
    if taken.keys() == {"month", "amount"} and "campaign" not in place.columns:
        for unknown in sheet.columns.unused[:1]:
            raise MihariError(
                f"{sheet.name}: is {unknown!r} whose budget it is? Map it to campaign under "
                "budgets_from.columns or add it to 'group_by'. If all are the account's, map "
                "campaign to []"
            )
    return taken


def _budget(cells: dict[str, str], amount: float, groups: Sequence[str]) -> Budget:
    """Build a row's budget. Groups beside a campaign only say where that belongs."""
    if not 0 <= amount < 1e15:
        raise ValueError(f"its amount is {cells['amount'][:40]!r}; write a number, 0 or more")
    campaign = cells.get("campaign") or None
    group = {name: value for name in groups if (value := cells.get(group_column(name)))}
    if len(group) > 1 and not campaign:
        raise ValueError(f"it names both {' and '.join(group)}; a budget is for one group")
    month = parse_month(cells["month"]) if cells["month"] else None
    return Budget(amount=amount, campaign=campaign, group={} if campaign else group, month=month)
