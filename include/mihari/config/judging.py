"""Defines how a monitor judges: detector families, training, rules and holidays."""

from typing import Annotated, Literal, Self, get_args

from pydantic import BeforeValidator, Field, model_validator

from mihari.config.channels import Severity
from mihari.config.kinds import Layout
from mihari.config.section import Section, one_or_many, suggestion

Family = Literal[
    "statistical", "forecast", "ewm", "neighbours", "boundary", "isolation", "neural", "pretrained"
]
FAMILIES: tuple[Family, ...] = get_args(Family)
# These score with models that are fitted at boundaries. They have no say in the verdict.
LEARNED_FAMILIES: tuple[Family, ...] = ("neighbours", "boundary", "isolation", "neural")
# These have a training task: the learned families, and the one whose halflife is tuned.
TRAINED_FAMILIES: tuple[Family, ...] = ("ewm", *LEARNED_FAMILIES)


class Learning(Section):
    """Says what a monitor fits, and how often. Each block of 28 days is judged by one model."""

    every_days: int = Field(default=28, gt=0, le=364, multiple_of=28)
    networks_every_days: int = Field(default=112, gt=0, le=364, multiple_of=28)
    # Without it, the verdict learns nothing from the monitor's own history and labels.
    combiner: bool = True


class Rule(Section):
    name: str | None = Field(default=None, pattern=r"^[a-z][a-z0-9_]{0,39}$")
    signal: str | None = None
    above: float | None = None
    below: float | None = None
    days_without_use: int | None = Field(default=None, ge=1, le=180)
    # The limit is on the figure of this many days together.
    days: int = Field(default=1, ge=1, le=56)
    # The rule holds only where each of these quantities reaches its value, over the same days.
    at_least: dict[str, float] = Field(default_factory=dict)
    severity: Severity = "critical"
    # Whether it holds for the totals of the account and its groups, instead of for each series.
    totals: bool = False
    # Patterns such as "Brand*". Without any, the rule holds for every series.
    series: Annotated[list[str], BeforeValidator(one_or_many)] = Field(default_factory=list)

    @model_validator(mode="after")
    def _one_condition(self) -> Self:
        conditions = (self.above, self.below, self.days_without_use)
        if sum(limit is not None for limit in conditions) != 1:
            raise ValueError("give exactly one of 'above', 'below' and 'days_without_use'")
        if (self.signal is None) == (self.days_without_use is None):
            raise ValueError("'above' and 'below' need a 'signal'; 'days_without_use' takes none")
        if self.days_without_use and (self.days > 1 or self.at_least):
            raise ValueError("'days' and 'at_least' go with 'above' or 'below'")
        return self

    @property
    def reason(self) -> str:
        """Name the reason code that its alerts carry."""
        if self.name:
            return self.name
        if self.days_without_use:
            return "days_without_use"
        span = f"_{self.days}_days" if self.days > 1 else ""
        return f"{self.signal}_{'below' if self.above is None else 'above'}{span}"

    def check_fits(self, layout: Layout) -> None:
        """Raise if the kind has no such quantity."""
        if self.days_without_use and "use" not in layout.quantities:
            raise ValueError("rules: 'days_without_use' is only for mats")
        for name in filter(None, (self.signal, *self.at_least)):
            if name not in layout.quantities:
                fix = suggestion(name, layout.quantities)
                raise ValueError(f"rules: {layout.kind} have no signal {name!r}; {fix}")


# Such as JP, or DE-BY with a subdivision. YAML reads Norway's code as false.
Country = Annotated[str, BeforeValidator(lambda code: "NO" if code is False else code)]
