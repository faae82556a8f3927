"""Defines one monitor: what it reads, how it judges and whom it tells."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from mihari.config.channels import Alerts, Channels
from mihari.config.events import Event, EventList
from mihari.config.judging import FAMILIES, LEARNED_FAMILIES, Country, Family, Learning, Rule
from mihari.config.kinds import KIND_NAMES, KindName, Layout, layout_of
from mihari.config.labels import LabelTable
from mihari.config.mats import Intraday, Mats
from mihari.config.planning import Budget, BudgetList, WeeklySummary
from mihari.config.section import one_or_many, suggestion
from mihari.config.source import Destination, Source, Wait
from mihari.core.days import Grain
from mihari.core.text import Language

GroupColumn = Annotated[str, Field(pattern=r"^[^=]{1,64}$")]
Dimensions = Annotated[list[Annotated[str, Field(pattern=r"^.{1,60}$")]], Field(max_length=6)]
Aggregate = Literal["mean", "sum"]


class Monitor(Channels):
    """Holds the contents of a monitor file."""

    name: str
    kind: KindName
    source: Source
    description: str = ""
    timezone: ZoneInfo = ZoneInfo("UTC")
    language: Language = "en"
    schedule: str = "0 8 * * *"
    wait: Wait = Wait()
    rejudge_days: int = Field(default=7, ge=0, le=90)
    keep_scores_days: int = Field(default=400, gt=90, le=36500)
    grain: Grain = "day"
    aggregate: Aggregate = "mean"
    currency: str = Field(default="", max_length=8)
    group_by: Annotated[list[GroupColumn], BeforeValidator(one_or_many)] = Field([], max_length=4)
    dimensions: Annotated[Dimensions | None, BeforeValidator(one_or_many)] = None
    lookup_seconds: float = Field(default=30, gt=0, le=600)
    mats: Mats = Mats()
    intraday: Intraday = Intraday()
    holidays: Country | None = None
    events: list[Event] = Field(default_factory=list)
    events_from: EventList | None = None
    false_alarms_per_100: float = Field(default=1, ge=0.01, le=10)
    false_discovery_rate: float = Field(default=0.1, gt=0, le=1)
    families: tuple[Family, ...] = Field(default=FAMILIES, min_length=1, validate_default=True)
    learning: Learning = Learning()
    shards: int = Field(default=1, ge=1, le=256)
    rules: list[Rule] = Field(default_factory=list)
    destination: Destination | None = None
    labels: LabelTable | None = None
    alerts: Alerts = Alerts()
    budgets: list[Budget] = Field(default_factory=list)
    budgets_from: BudgetList | None = None
    summaries: list[WeeklySummary] = Field(default_factory=list)

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        layout = self.layout
        for other in map(layout_of, KIND_NAMES):
            for key in self.model_fields_set.intersection(other.keys).difference(layout.keys):
                raise ValueError(f"{key!r} is only for the kind {other.kind}; remove it")
            if self.grain in other.grains and self.grain not in layout.grains:
                raise ValueError(
                    f"{self.kind} are judged by the day; only {other.kind} take grain 'hour'"
                )
        for rule in self.rules:
            rule.check_fits(layout)
        for route in self.alerts.routes:
            for column in route.group.keys() - set(self.group_columns):
                raise ValueError(f"route {route.name!r}: group: add {column!r} to 'group_by' first")
        for plain in self.source.columns:
            if plain not in layout.columns:
                fix = suggestion(plain, layout.columns)
                raise ValueError(f"source.columns: {self.kind} have no column {plain!r}; {fix}")
        return self

    @model_validator(mode="after")
    def _budgets_and_summaries_are_distinct(self) -> Self:
        for budget in self.budgets:
            budget.check_group("budgets", self.group_columns)
        for summary in self.summaries:
            summary.check_group("summaries", self.group_columns)
        # A budget is written as its owner and month.
        for written in _repeated(map(str, self.budgets)):
            raise ValueError(f"budgets: {written} is given twice; remove one")
        for name in _repeated(one.name for one in self.summaries):
            raise ValueError(f"summaries: the name {name!r} is taken; give each summary its own")
        return self

    @field_validator("families")
    @classmethod
    def _each_once(cls, named: tuple[Family, ...], info: ValidationInfo) -> tuple[Family, ...]:
        """Put them in order, without `pretrained` where the kind has no weights for it."""
        kind = info.data.get("kind")
        lacking = {"pretrained"} if kind and not layout_of(kind).pretrained else set()
        if not (usable := set(named) - lacking):
            raise ValueError(f"{kind} have no pretrained detector; name another family")
        return tuple(family for family in FAMILIES if family in usable)

    @property
    def layout(self) -> Layout:
        return replace(layout_of(self.kind), groups=tuple(self.group_by))

    @property
    def segment_layout(self) -> Layout:
        """Its layout with the dimensions, which only look-ups and loads read."""
        if not self.layout.segmented:
            return self.layout
        named = None if self.dimensions is None else tuple(self.dimensions)
        return replace(self.layout, dimensions=named)

    @property
    def learns_from_labels_only(self) -> bool:
        """Whether a combiner is trained only once there are labels."""
        return self.layout.pretrained_suffices and "pretrained" in self.families

    @property
    def deciding_families(self) -> tuple[Family, ...]:
        """The families that have a say in the verdict."""
        if self.learns_from_labels_only:
            return ("pretrained",)
        return tuple(family for family in self.families if family not in LEARNED_FAMILIES)

    @property
    def other_families(self) -> tuple[Family, ...]:
        """The families whose scores are only stored. No alert waits for them."""
        return tuple(family for family in self.families if family not in self.deciding_families)

    @property
    def group_columns(self) -> list[str]:
        """The names by which its series are grouped."""
        return ["site"] if "mats" in self.layout.keys else self.group_by

    @property
    def plan(self) -> Literal["pacing", "stock"] | None:
        """What it looks ahead to: the month's spend if it has budgets, or the stock on its mats."""
        if self.budgets or self.budgets_from:
            return "pacing"
        return "stock" if "mats" in self.layout.keys else None

    def name_of(self, series: str) -> str:
        """Return what people call a series: a mat's name in the table of mats, or else its key."""
        return self.mats.mat(series).name or series

    def site_of(self, series: str) -> str | None:
        """Return the site that a series belongs to, if it has one."""
        return self.mats.mat(series).site


def _repeated(texts: Iterable[str]) -> list[str]:
    return [text for text, count in Counter(texts).items() if count > 1]
