"""What every step is given."""

from dataclasses import dataclass
from datetime import date

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.connections import Connections
from mihari.days import DayRange


@dataclass(frozen=True)
class Run:
    monitor: Monitor
    days: DayRange
    # Tells this run's working files from those of another run of the same days.
    id: str
    settings: Settings
    connections: Connections
    # The local date on which the source is read. Without it, conversion lag is not allowed for.
    extracted: date | None = None
    # Only the daily run takes old days from the kept history. Others read them from the source.
    daily: bool = False
    # The one shard that a mapped task works on, or None for all.
    shard: int | None = None
