"""How a mats monitor judges a day that has not ended."""

from pydantic import Field

from mihari.config.section import Section


class Intraday(Section):
    # A cron expression. With one, the monitor gets a second DAG that looks at the source.
    schedule: str | None = None
    # How long a box may be off its mat.
    grace_minutes: float = Field(default=30, ge=1, le=1440)
    # How long a drop must last, on a mat that is read often enough to tell.
    settle_minutes: float = Field(default=0, ge=0, le=15)
