"""Defines a signal: one thing to judge about each series, with what is known of its noise."""

import math
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from mihari.core.arrays import Floats


class CalendarBounds(NamedTuple):
    """Gives the least and the most that each entry of the calendar may multiply a signal by."""

    busier: tuple[float, float] = (1.0, 5.0)
    quieter: tuple[float, float] = (0.1, 1.0)
    closed: tuple[float, float] = (0.0, 1.0)
    anything: tuple[float, float] = (0.0, math.inf)
    # Until the series has seen some holidays.
    holiday: tuple[float, float] = (0.0, 1.0)


@dataclass(frozen=True)
class SignalSpec:
    """Says how a signal behaves, the same for every series."""

    name: str
    # A count's noise grows with its size and its patterns multiply. Otherwise they add.
    is_count: bool = True
    # A shift that lasts this many periods is the new level.
    patience: int = 7
    # The scan statistic sums over at most this many periods. A run of zeros may be longer.
    longest: int = 14
    # Whether the level is apt to move from one period to the next, as a budget does.
    wanders: bool = True
    # Dropping to zero is a pause: news once, then expected until the series resumes.
    pauses: bool = False
    # The smallest and largest factor that the common factor may explain.
    common_range: tuple[float, float] = (1.0, 1.0)
    # Whether peers fall into groups that move apart, as the mats of different shops do. The two
    # most alike then explain a move too, and a day on which peers disagree has a wider band.
    nearest_peers: bool = False
    # How much a fall and a rise of the amount matter, from 0 to 1.
    concern: tuple[float, float] = (1.0, 1.0)
    # Where the ending of an incident is concerned, a lasting zero is a fault and never a new level.
    never_zero: bool = False
    # Its part in likelihood ratios. The traffic signals move together and none follows from the
    # others. The scarce ones are one small count, given different exposures.
    role: Literal["traffic", "scarce"] | None = None
    bounds: CalendarBounds = field(default_factory=CalendarBounds)


@dataclass(frozen=True)
class Signal:
    """Holds an amount given its exposure, such as conversions given clicks: (series, periods)."""

    spec: SignalSpec
    amount: Floats
    exposure: Floats
    # The size of one counted thing, such as a click's cost. For other amounts, the least noise.
    unit: Floats
    # The usual number of periods between non-zero amounts, where a kind has such a rhythm.
    rhythm: Floats | None = None
    # The share of the exposure that belongs to the days before, as after a silence.
    carried: Floats | None = None

    def net_of(self, offset: Floats) -> Floats:
        """Take a baseline's offset off the amount. A count has none."""
        return self.amount if self.spec.is_count else self.amount - offset
