"""One monitor: what it reads, how it judges and whom it tells."""

from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import Field, field_validator, model_validator

from mihari.config.calendar import Country, Event
from mihari.config.channels import Alerts, EmailChannel, SlackChannel
from mihari.config.families import FAMILIES, Family, Learning
from mihari.config.intraday import Intraday
from mihari.config.labels import LabelTable
from mihari.config.layouts import LAYOUTS, KindName, Layout
from mihari.config.mats import Mats
from mihari.config.rules import Rule
from mihari.config.section import Section, suggestion
from mihari.config.source import Destination, Source, Wait

Grain = Literal["day", "hour"]
Aggregate = Literal["mean", "sum"]
Language = Literal["en", "ja"]

_ONLY_FOR: dict[str, KindName] = {
    "aggregate": "metrics",
    "mats": "mats",
    "intraday": "mats",
    "currency": "ads",
}


class Monitor(Section):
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
    mats: Mats = Mats()
    intraday: Intraday = Intraday()
    holidays: Country | None = None
    events: list[Event] = Field(default_factory=list)
    false_alarms_per_100: float = Field(default=1, ge=0.01, le=10)
    false_discovery_rate: float = Field(default=0.1, gt=0, le=1)
    families: tuple[Family, ...] = Field(default=FAMILIES, min_length=1)
    learning: Learning = Learning()
    shards: int = Field(default=1, ge=1, le=256)
    rules: list[Rule] = Field(default_factory=list)
    destination: Destination | None = None
    labels: LabelTable | None = None
    slack: SlackChannel | None = None
    email: EmailChannel | None = None
    alerts: Alerts = Alerts()

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for key, kind in _ONLY_FOR.items():
            if key in self.model_fields_set and self.kind != kind:
                raise ValueError(f"{key!r} is only for the kind {kind}; remove it")
        if self.grain == "hour" and self.kind != "metrics":
            raise ValueError(f"{self.kind} are judged by the day; only metrics take grain 'hour'")
        for rule in self.rules:
            rule.check_fits(self.kind)
        for plain in self.source.columns:
            if plain not in self.layout.columns:
                fix = suggestion(plain, self.layout.columns)
                raise ValueError(f"source.columns: {self.kind} have no column {plain!r}; {fix}")
        return self

    @field_validator("families")
    @classmethod
    def _each_once(cls, named: tuple[Family, ...]) -> tuple[Family, ...]:
        return tuple(family for family in FAMILIES if family in named)

    @property
    def layout(self) -> Layout:
        return LAYOUTS[self.kind]
