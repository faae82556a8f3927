"""Where a monitor's messages go."""

from pydantic import Field

from mihari.config.section import Section


class SlackChannel(Section):
    connection: str


class EmailChannel(Section):
    connection: str = "smtp_default"
    to: list[str] = Field(min_length=1)
