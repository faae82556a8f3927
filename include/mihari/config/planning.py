"""Defines monthly budgets, the table or file of further ones, and weekly summaries."""

import re
from collections.abc import Collection, Iterable
from datetime import date
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict, Field, model_validator

from mihari.config.channels import Channels
from mihari.config.section import Section, suggestion
from mihari.config.source import DecimalMark, RowList
from mihari.core.groups import WHOLE, total_key
from mihari.core.text import Language

Weekday = Literal["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"]
WEEKDAYS: tuple[Weekday, ...] = get_args(Weekday)
# The columns of a list of budgets, besides one for each of the monitor's `group_by`.
BUDGET_COLUMNS = ("month", "campaign", "amount")

_MONTH = re.compile(r"(\d{4})[-/.年](0?[1-9]|1[0-2])(月|([-/.月]0?1日?([ T][0:.+Z ]+)?)?)")


def parse_month(value: Any) -> date:
    """Read a month, or its first day.

    >>> [str(parse_month(one)) for one in ("2026-03", "2026年3月", date(2026, 3, 1))]
    ['2026-03-01', '2026-03-01', '2026-03-01']
    """
    if not (found := _MONTH.fullmatch(str(value))):
        raise ValueError(f"{str(value)[:40]!r} is no month; write one as in 2026-03")
    return date(int(found[1]), int(found[2]), 1)


class Scope(Section):
    """Selects the whole monitor, or one of its groups."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    # One of the `group_by` columns, or a mat's `site`, with its exact value.
    group: dict[str, str] = Field(default_factory=dict, max_length=1)

    @property
    def total(self) -> str:
        """The key of its total."""
        return next((total_key(column, value) for column, value in self.group.items()), WHOLE)

    def check_group(self, place: str, columns: Collection[str]) -> None:
        """Raise unless the monitor's series are grouped by its column."""
        for column in self.group.keys() - set(columns):
            fix = suggestion(column, columns) if columns else "add it to 'group_by' first"
            raise ValueError(f"{place}: the series are not grouped by {column!r}; {fix}")


class Budget(Scope):
    """Holds what an account, a group or a campaign may spend in a calendar month."""

    amount: float = Field(ge=0, lt=1e15)
    # Its key, name or id.
    campaign: str | None = Field(default=None, min_length=1)
    # Without one, it holds in every month that has no budget of its own.
    month: Annotated[date, BeforeValidator(parse_month)] | None = None

    @model_validator(mode="after")
    def _one_owner(self) -> Self:
        if self.campaign and self.group:
            raise ValueError("give either 'campaign' or 'group', not both")
        return self

    @property
    def owner(self) -> str:
        """The campaign, or the key of the total."""
        return self.campaign or self.total

    def __str__(self) -> str:
        owner = self.owner.removeprefix(WHOLE)
        month = f" in {self.month:%Y-%m}" if self.month else ""
        return f"the budget of {owner!r}{month}" if owner else f"the account's budget{month}"


def budgets_in(month: date, budgets: Iterable[Budget]) -> dict[str, float]:
    """Find each owner's budget for a month: its own for that month, or else its standing one."""
    held = (one for one in budgets if one.month in (None, month))
    return {one.owner: one.amount for one in sorted(held, key=lambda one: one.month is not None)}


class BudgetList(RowList):
    """Names a table, query or file with one budget in each row."""

    plain_columns = BUDGET_COLUMNS

    decimal: DecimalMark | None = None


class WeeklySummary(Scope, Channels):
    """Asks for a summary of each week. Without a channel, it goes to the monitor's own."""

    # Names it in the delivery log.
    name: str = Field(default="weekly", pattern=r"^[a-z][a-z0-9_]{0,39}$")
    # Heads the message. By default, the group's value or the monitor's name.
    title: str | None = Field(default=None, min_length=1, max_length=80)
    # The morning on which the seven days before are summed up.
    weekday: Weekday = "monday"
    # By default, the monitor's.
    language: Language | None = None
