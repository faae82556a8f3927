"""Defines the calendar's events: those in the monitor file, and the table or file of others."""

from datetime import date
from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from mihari.config.section import Section, one_or_many
from mihari.config.source import DateOrder, RowList

Outlook = Literal["busier", "quieter", "closed", "anything"]
OUTLOOKS: tuple[Outlook, ...] = get_args(Outlook)
# The columns of a list of events. Only `from` is required.
EVENT_COLUMNS = ("from", "to", "series", "expect", "name")


class Event(Section):
    name: str = Field(min_length=1, max_length=200)
    first: date = Field(alias="from")
    last: date = Field(alias="to")
    expect: Outlook
    # Patterns, as in rules. Without any, the event holds for every series.
    series: Annotated[list[str], BeforeValidator(one_or_many)] = Field(default_factory=list)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.last < self.first:
            raise ValueError(f"{self.name!r} ends before it begins; swap 'from' and 'to'")
        return self


class EventList(RowList):
    """Names a table, query or file with one event in each row."""

    plain_columns = EVENT_COLUMNS

    # For the rows that do not say.
    expect: Outlook = "busier"
    date_order: DateOrder | None = None
