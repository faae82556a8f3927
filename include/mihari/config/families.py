"""The detector families. Each is one task group of a monitor's DAG."""

from typing import Literal, get_args

from pydantic import Field

from mihari.config.section import Section

Family = Literal["statistical", "forecast", "ewm", "neighbours", "boundary", "isolation", "neural"]
FAMILIES: tuple[Family, ...] = get_args(Family)
# These score with models that are fitted at boundaries.
LEARNED_FAMILIES: tuple[Family, ...] = ("neighbours", "boundary", "isolation", "neural")


class Learning(Section):
    """What a monitor fits, and how often. Days are judged in blocks of 28, each by one model."""

    every_days: int = Field(default=28, gt=0, le=364, multiple_of=28)
    networks_every_days: int = Field(default=112, gt=0, le=364, multiple_of=28)
    # Without the combiner, the verdict is surprise, beside untrained odds for ads.
    combiner: bool = True
