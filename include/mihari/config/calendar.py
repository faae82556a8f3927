"""The days on which a monitor's series are known to be unusual."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from mihari.config.section import Section

Outlook = Literal["busier", "quieter", "closed", "anything"]

# Such as JP, or DE-BY with a subdivision. YAML reads Norway's code as false.
Country = Annotated[str, BeforeValidator(lambda code: "NO" if code is False else code)]


class Event(Section):
    name: str = Field(min_length=1, max_length=200)
    first: date = Field(alias="from")
    last: date = Field(alias="to")
    expect: Outlook
    # Shell-style patterns, as in rules. Without any, the event holds for every series.
    series: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.last < self.first:
            raise ValueError(f"{self.name!r} ends before it begins; swap 'from' and 'to'")
        return self
