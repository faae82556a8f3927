"""The columns that each kind reads, by their plain names."""

from dataclasses import dataclass
from typing import Literal

KindName = Literal["ads", "mats", "metrics"]


@dataclass(frozen=True)
class Layout:
    kind: KindName
    time: str
    series: str
    numbers: tuple[str, ...]
    # Rows carry a local day, not an instant.
    dated: bool = False
    series_optional: bool = False
    numbers_optional: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        return (self.time, self.series, *self.numbers)


LAYOUTS: dict[KindName, Layout] = {
    "ads": Layout(
        "ads",
        "date",
        "campaign",
        ("impressions", "clicks", "cost", "conversions"),
        dated=True,
        numbers_optional=("impressions", "conversions"),
    ),
    "mats": Layout("mats", "measured_at", "mat_id", ("weight_g",)),
    "metrics": Layout("metrics", "timestamp", "series", ("value",), series_optional=True),
}
