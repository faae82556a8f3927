"""The detector families. Each is one task group of a monitor's DAG."""

from typing import Literal, get_args

from pydantic import Field

from mihari.config.section import Section

Family = Literal["statistical", "forecast", "ewm", "neighbours", "boundary", "isolation", "neural"]
FAMILIES: tuple[Family, ...] = get_args(Family)
# These score with models that are fitted at boundaries.
LEARNED_FAMILIES: tuple[Family, ...] = ("neighbours", "boundary", "isolation", "neural")


class Learning(Section):
    """What a monitor fits, and how often."""

    every_days: int = Field(default=28, ge=7, le=364)
    networks_every_days: int = Field(default=112, ge=7, le=728)
    # Without the combiner, the verdict is the general surprise score alone.
    combiner: bool = True
