"""A user's plain rules. They always alert, whatever the detectors say."""

from typing import Self

from pydantic import Field, model_validator

from mihari.config.layouts import KindName
from mihari.config.section import Section, suggestion

# What a rule may put a limit on, in the units that messages use.
QUANTITIES: dict[KindName, tuple[str, ...]] = {
    "ads": ("impressions", "clicks", "cost", "conversions", "ctr", "cpc", "conversion_rate", "cpa"),
    "mats": ("use", "weight"),
    "metrics": ("value",),
}


class Rule(Section):
    name: str | None = Field(default=None, pattern=r"^[a-z][a-z0-9_]{0,39}$")
    signal: str | None = None
    above: float | None = None
    below: float | None = None
    days_without_use: int | None = Field(default=None, ge=1, le=180)
    # Shell-style patterns such as "Brand*". Without any, the rule holds for every series.
    series: list[str] = Field(default_factory=list)

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        conditions = (self.above, self.below, self.days_without_use)
        if sum(limit is not None for limit in conditions) != 1:
            raise ValueError("give exactly one of 'above', 'below' and 'days_without_use'")
        if (self.signal is None) == (self.days_without_use is None):
            raise ValueError("'above' and 'below' need a 'signal'; 'days_without_use' takes none")
        return self

    @property
    def reason(self) -> str:
        if self.name:
            return self.name
        if self.days_without_use:
            return "days_without_use"
        return f"{self.signal}_{'below' if self.above is None else 'above'}"

    def check_fits(self, kind: KindName) -> None:
        if self.days_without_use and kind != "mats":
            raise ValueError("rules: 'days_without_use' is only for mats")
        if self.signal and self.signal not in QUANTITIES[kind]:
            fix = suggestion(self.signal, QUANTITIES[kind])
            raise ValueError(f"rules: {kind} have no signal {self.signal!r}; {fix}")
