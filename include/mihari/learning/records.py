"""What is remembered about each fit, long after its model has been pruned."""

from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, Literal, NamedTuple

Status = Literal["fitted", "rejected", "abstained"]


@dataclass(frozen=True)
class ModelRecord:
    name: str
    boundary: date
    family: str
    # None where there was nothing to train on.
    trained_from: date | None = None
    trained_to: date | None = None
    rows: int = 0
    parameters: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    status: Status = "fitted"
    note: str = ""

    # The store fills in the rest.
    version: str = ""
    checksum: str = ""
    libraries: dict[str, str] = field(default_factory=dict)
    fitted_at: datetime | None = None


@dataclass(frozen=True)
class Stored:
    content: bytes
    record: ModelRecord


class Fit(NamedTuple):
    """What fitting gives."""

    content: bytes
    rows: int
    parameters: dict[str, Any]
    metrics: dict[str, Any]
    # Why it failed its validation, if it did.
    fault: str | None = None
