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
    # The name of the only series of a source that has no series column, where that is allowed.
    lone_series: str | None = None
    # A column that tells series apart better than their names do.
    series_id: str | None = None
    numbers_optional: tuple[str, ...] = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """Every plain name that a monitor may map."""
        ids = (self.series_id,) if self.series_id else ()
        return (self.time, self.series, *ids, *self.numbers)


LAYOUTS: dict[KindName, Layout] = {
    "ads": Layout(
        "ads",
        "date",
        "campaign",
        ("impressions", "clicks", "cost", "conversions"),
        dated=True,
        series_id="campaign_id",
        numbers_optional=("impressions", "conversions"),
    ),
    "mats": Layout("mats", "measured_at", "mat_id", ("weight_g",), lone_series="mat"),
    "metrics": Layout("metrics", "timestamp", "series", ("value",), lone_series="value"),
}
