"""Where fitted models are kept, and the version under which they are found again."""

import hashlib
import json
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Protocol

import pandas as pd

from mihari.config.monitor import Monitor
from mihari.learning.records import ModelRecord, Stored

# Raise it when features or views change, so that models fitted on the old ones are not used.
_FORMAT = 1
# The keys that change what a model learns from. Channels and sensitivity do not.
_SHAPING = {"kind", "source", "timezone", "grain", "aggregate", "mats", "holidays", "events"}


class Shelf(Protocol):
    def get(self, name: str, boundary: date, version: str) -> Stored | None: ...

    def put(
        self,
        name: str,
        boundary: date,
        version: str,
        content: bytes,
        record: ModelRecord,
        fitted_at: datetime,
        unloadable: Stored | None = None,
    ) -> Stored: ...


@dataclass(frozen=True)
class MemoryShelf:
    """For a scan or a drill, which store nothing."""

    stored: dict[tuple[str, date, str], Stored] = field(default_factory=dict)

    def get(self, name: str, boundary: date, version: str) -> Stored | None:
        return self.stored.get((name, boundary, version))

    def put(
        self,
        name: str,
        boundary: date,
        version: str,
        content: bytes,
        record: ModelRecord,
        fitted_at: datetime,
        unloadable: Stored | None = None,
    ) -> Stored:
        self.stored[name, boundary, version] = Stored(content, record)
        return self.stored[name, boundary, version]


def version_of(monitor: Monitor, labels: pd.DataFrame | None, *others: str) -> str:
    """Workers may hold the monitor's files in different folders, so only a file's name counts."""
    said = [] if labels is None else labels[["series", "first", "last", "label"]].values.tolist()
    text = json.dumps(
        [_FORMAT, monitor.model_dump(include=_SHAPING), monitor.source.hidden_parts, said, others],
        default=lambda value: value.name if isinstance(value, Path) else str(value),
    )
    return hashlib.sha256(text.encode()).hexdigest()[:16]
