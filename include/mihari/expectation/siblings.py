"""Which series lend their patterns to which."""

from dataclasses import dataclass

from mihari.arrays import Ints


@dataclass(frozen=True)
class Siblings:
    # The first this many rows are the pool, whose patterns all rows borrow.
    pool: int
    # Each row's own place in the pool, or -1. No series is its own sibling.
    itself: Ints
    # Twins are chosen from the periods before this one.
    settled: int
