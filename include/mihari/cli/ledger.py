"""What the commands for labels, feedback, incidents and silences share."""

import getpass
from collections.abc import Sequence
from typing import Annotated, Any

import typer

Author = Annotated[
    str,
    typer.Option("--author", metavar="NAME", default_factory=getpass.getuser, show_default="you"),
]


def retraction(entry: dict[Any, Any]) -> str:
    day = entry["retracted_from"]
    return f"from {day} by {entry['retracted_by']}" if day else ""


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Leaves out columns that are empty. Users' text is shown as text, on one line."""
    from rich.cells import cell_len, set_cell_size

    columns = []
    for name, *cells in zip(header, *rows, strict=True):
        texts = ["".join(c if c.isprintable() else " " for c in str(cell or "")) for cell in cells]
        if any(texts):
            width = max(map(cell_len, [name, *texts]))
            columns.append([set_cell_size(text, width) for text in (name, *texts)])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())
