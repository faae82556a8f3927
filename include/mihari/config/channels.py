"""Where a monitor's messages go."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, field_validator

from mihari.config.section import Section

ChannelName = Literal["slack", "email"]
CHANNELS: tuple[ChannelName, ...] = ("slack", "email")

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(\.[\w-]+)*", re.ASCII)


def _address(text: str) -> str:
    if not _ADDRESS.fullmatch(text):
        raise ValueError(f"{text!r} is not one address like ops@example.com; put several in a list")
    return text


def _connection_id(text: str) -> str:
    # A webhook's URL pasted here would be quoted by every later error.
    if "/" in text or not text:
        raise ValueError("give the id of an Airflow connection; a URL belongs in that connection")
    return text


Address = Annotated[str, AfterValidator(_address)]
ConnectionId = Annotated[str, AfterValidator(_connection_id)]


class SlackChannel(Section):
    connection: ConnectionId


class EmailChannel(Section):
    connection: ConnectionId = "smtp_default"
    to: list[Address] = Field(min_length=1)
    # Without one, the connection's `from_email`.
    sender: Address | None = None

    @field_validator("to", mode="before")
    @classmethod
    def _one_or_many(cls, to: Any) -> Any:
        return [to] if isinstance(to, str) else to
