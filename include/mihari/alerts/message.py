"""What a message says, apart from how a channel shows it."""

import re
from dataclasses import dataclass

# Line breaks, other controls, and the marks that reverse the direction of the text after them.
_BREAKS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]+")


@dataclass(frozen=True)
class Item:
    """One line of a message: a finding, or a task that failed.

    >>> print(Item("Brand search", "no clicks; about 400 expected", "since 2026-03-08"))
    Brand search: no clicks; about 400 expected (since 2026-03-08)
    """

    name: str
    text: str
    when: str = ""

    def __str__(self) -> str:
        return f"{self.name}: {self.text}" + (f" ({self.when})" if self.when else "")


@dataclass(frozen=True)
class Message:
    monitor: str
    headline: str
    # Most important first. A channel shows as many as suit it.
    items: tuple[Item, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.monitor}: {self.headline}"

    def rest(self, shown: int) -> str:
        """The line that stands for the items after the first `shown`, if there are any."""
        more = len(self.items) - shown
        return f"… and {more:,} more, in the verdicts table" if more > 0 else ""

    def as_text(self, shown: int) -> str:
        lines = [f"- {item}" for item in self.items[:shown]]
        parts = [self.title, *self.notes, "\n".join(lines), self.rest(shown)]
        return "\n\n".join(filter(None, parts)) + "\n"


def one_line(text: str, length: int) -> str:
    r"""A user's text, made unable to pose as another line or to crowd the others out.

    >>> one_line("Spring\r\nsale of the year", 12)
    'Spring sale…'
    """
    flat = _BREAKS.sub(" ", text)
    return flat if len(flat) <= length else flat[: length - 1] + "…"
