"""The parts of a finding's explanation, which are the rows of `mihari_causes`."""

from typing import Literal, NamedTuple

Split = Literal[
    # The quantity that is split, and its factors.
    "whole", "factor",
    # A total's series, and how far its own baseline is from the sum of theirs.
    "volume", "mix", "rate", "remainder",
    # The segments that were found and all the others, or else why none was.
    "segment", "rest", "even", "unclear", "unavailable",
]  # fmt: skip
SERIES_SPLITS: tuple[Split, ...] = ("volume", "mix", "rate")


class Part(NamedTuple):
    split: Split
    # A factor, a series or a segment as JSON text. None stands for all others.
    name: str | None = None
    # The same in words.
    label: str | None = None
    # What the next two are figures of.
    quantity: str | None = None
    observed: float | None = None
    expected: float | None = None
    # What it adds to the change: of the whole's quantity, or for a segment of its own.
    effect: float | None = None


class Diagnosis(NamedTuple):
    """All that is known of why one finding happened."""

    # What its message says, if anything: of factors and mix, and of segments.
    why: str | None = None
    segment: str | None = None
    parts: tuple[Part, ...] = ()
    # The first period of its figures. Only one that was read from the store has it.
    since: str | None = None

    def joined(self, other: "Diagnosis", separator: str) -> "Diagnosis":
        why = separator.join(filter(None, [self.why, other.why])) or None
        return Diagnosis(why, self.segment or other.segment, self.parts + other.parts)
