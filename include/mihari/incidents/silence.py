"""A silence: days on which some series' alerts are stored but not sent."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime
from fnmatch import fnmatchcase


@dataclass(frozen=True)
class Silence:
    id: int
    series: str
    # Whether `series` is one series' own name, and so never a pattern.
    exact: bool
    # The days judged, not those on which a message would go out. Both are included.
    first: date
    last: date
    reason: str
    author: str
    recorded_at: datetime
    ended_by: str | None
    ended_at: datetime | None

    def covers(self, series: str, day: date, name: str | None = None) -> bool:
        if self.ended_at or not self.first <= day <= self.last:
            return False
        return series == self.series if self.exact else matches([self.series], series, name)

    def status(self, day: date) -> str:
        if self.ended_at:
            return "ended"
        return "planned" if day < self.first else "active" if day <= self.last else "expired"


def matches(patterns: Iterable[str], series: str, name: str | None = None) -> bool:
    """Whether a series' key or name fits a pattern. Only * and ? are special.

    >>> matches(["[JP] *"], "[JP] Brand"), matches(["[JP] Brand"], "J Brand")
    (True, False)
    """
    return any(
        fnmatchcase(text, pattern.replace("[", "[[]"))
        for pattern in patterns
        for text in (series, name or series)
    )
