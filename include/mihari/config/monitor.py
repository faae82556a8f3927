"""One monitor: what it reads, how it judges and whom it tells."""

from typing import Literal
from zoneinfo import ZoneInfo



from mihari.config.channels import EmailChannel, SlackChannel
from mihari.config.layouts import LAYOUTS, KindName, Layout
from mihari.config.section import Section
from mihari.config.source import Destination, Source


class Monitor(Section):
    name: str
    kind: KindName
    source: Source
    description: str = ""
    timezone: ZoneInfo = ZoneInfo("UTC")
    schedule: str = "0 8 * * *"
    grain: Literal["day", "hour"] = "day"
    destination: Destination | None = None
    slack: SlackChannel | None = None
    email: EmailChannel | None = None

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.kind]
