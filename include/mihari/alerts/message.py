"""The content of a message, independent of the channel that shows it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from mihari.alerts.phrases import say
from mihari.config.channels import Severity
from mihari.core.text import Language
from mihari.incidents.alert import Alert

# Line breaks, other controls, and the marks that reverse the direction of the text after them.
_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")


class Link(NamedTuple):
    label: str
    # None where Airflow's address is not known.
    url: str | None


class Chart(NamedTuple):
    caption: str
    png: bytes


@dataclass(frozen=True)
class Item:
    """One line of a list.

    >>> print(Item("Brand search", "no clicks; about 400 expected", "since 2026-03-08"))
    Brand search: no clicks; about 400 expected (since 2026-03-08)
    """

    name: str
    text: str
    when: str = ""
    url: str | None = None

    def __str__(self) -> str:
        line = f"{self.name}: {self.text}" if self.name else self.text
        return line + (f" ({self.when})" if self.when else "")


@dataclass(frozen=True)
class Finding:
    title: str
    severity: Severity
    name: str
    summary: str
    at_stake: str
    # Where to look, and since when.
    details: tuple[str, ...]
    link: Link
    # The alert with the most at stake, which its chart shows.
    alert: Alert
    chart: Chart | None = None
    # A line for each series behind a total, or for each of many that broke together.
    parts: tuple[str, ...] = ()
    # What it costs in all, with its unit.
    stake: str = ""
    # A line on its factors and one on its segments, where they add to the summary.
    causes: tuple[str, ...] = ()

    @property
    def lines(self) -> list[str]:
        first = ": ".join(filter(None, [self.name, self.summary]))
        parts = (f"• {part}" for part in self.parts)
        return list(filter(None, [first, self.at_stake, *self.causes, *parts]))

    @property
    def small_print(self) -> str:
        return " · ".join(self.details)


@dataclass(frozen=True)
class Listing:
    heading: str
    items: tuple[Item, ...]


@dataclass(frozen=True)
class Message:
    """A message, most important part first. A channel shows as many parts as suit it."""

    monitor: str
    language: Language
    headline: str
    notes: tuple[str, ...] = ()
    findings: tuple[Finding, ...] = ()
    listings: tuple[Listing, ...] = ()
    link: Link | None = None
    # Whether its listings are what it is about, so that a channel shows as much of them as it can.
    in_full: bool = False

    @property
    def title(self) -> str:
        return f"{self.monitor}: {self.headline}"

    @property
    def subject(self) -> str:
        """The title, followed by the worst finding and what it costs."""
        worst = [": ".join(filter(None, [one.title, one.stake])) for one in self.findings[:1]]
        return " – ".join([self.title, *worst])

    def rest(self, count: int, shown: int) -> str:
        """Write the "and N more" line for what follows the first `shown`, if anything does."""
        return say(self.language, "more", n=count - shown) if count > shown else ""

    def as_text(self, shown: int) -> str:
        return "\n\n".join(filter(None, self._paragraphs(shown))) + "\n"

    def _paragraphs(self, shown: int) -> Iterator[str]:
        yield from (self.title, *self.notes)
        for one in self.findings[:shown]:
            heading = f"[{say(self.language, one.severity)}] {one.title}"
            lines = [heading, *one.lines, one.small_print, _as_text(one.link)]
            yield "\n".join(filter(None, lines))
        yield self.rest(len(self.findings), shown)
        for listing in self.listings:
            lines = [listing.heading, *(f"- {item}" for item in listing.items[:shown])]
            yield "\n".join([*lines, self.rest(len(listing.items), shown)]).rstrip()
        yield _as_text(self.link) if self.link else ""


def _as_text(link: Link) -> str:
    return f"{link.label}: {link.url}" if link.url else link.label


def one_line(text: str, length: int) -> str:
    r"""Flatten and shorten a user's text, so it cannot pose as a line or crowd others out.

    >>> one_line("Spring\r\nsale of the year", 12)
    'Spring sale…'
    """
    flat = _BREAKS.sub(" ", text)
    return flat if len(flat) <= length else flat[: length - 1] + "…"


def period(time: str) -> str:
    """Format a period's time for display.

    >>> period("2026-03-09T14:00:00+09:00"), period("2026-03-09")
    ('2026-03-09 14:00', '2026-03-09')
    """
    return time[:16].replace("T", " ")
