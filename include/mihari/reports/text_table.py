"""Tables for a terminal."""

from collections.abc import Iterable, Sequence


def aligned(rows: Iterable[Sequence[str]], names: int = 1) -> str:
    """The first `names` columns are set to the left, and the others to the right.

    >>> print(aligned([["Fault", "Caught"], ["theft", "9%"]]))
    Fault  Caught
    theft      9%
    """
    columns = [
        [(str.ljust if place < names else str.rjust)(cell, max(map(len, cells))) for cell in cells]
        for place, cells in enumerate(zip(*rows, strict=True))
    ]
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))
