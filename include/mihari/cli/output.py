"""What the commands print and write: progress, a summary of verdicts, and the output folder."""

import logging
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from mihari.core.groups import WHOLE, is_total
from mihari.core.text import counted
from mihari.errors import MihariError

if TYPE_CHECKING:
    import pandas as pd

_LISTED = 20
_PROGRESS_LINES = 5


@contextmanager
def output_folder(out: Path) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `out` if nothing goes wrong."""
    try:
        out.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=out, prefix=".writing-") as scratch:
            yield Path(scratch)
            for file in Path(scratch).iterdir():
                file.replace(out / file.name)
    except OSError as error:
        raise MihariError(f"{out}: cannot write there ({error.strerror}); choose another") from None


def overview(verdicts: "pd.DataFrame") -> str:
    """Count the series' verdicts by status, then list the latest alerts that are not minor."""
    of_totals = verdicts["series"].str.startswith(WHOLE)
    own = verdicts.loc[~of_totals, ["series", "status"]]
    counts = ", ".join(f"{n:,} {status}" for status, n in own["status"].value_counts().items())
    lines = [f"{len(own):,} verdicts on {own['series'].nunique():,} series ({counts})"]
    alerts = verdicts[verdicts["alert"]]
    minor = (alerts["severity"] == "minor") & ~alerts["leads"]
    alerts = alerts[~minor].sort_values(["time", "total_stake", "score"], na_position="first")
    if len(alerts) > _LISTED:
        lines.append(f"The latest {_LISTED} alerts:")
    for alert in alerts.tail(_LISTED).to_dict("records"):
        name = alert["name"] if is_total(alert["series"]) else alert["series"]
        printable = "".join(c if c.isprintable() else " " for c in name)
        lines.append(f"  {alert['time']}  {printable}: {alert['summary']}")
    if minor.any():
        lines.append(f"Not listed: {counted(int(minor.sum()), 'minor alert')}.")
    return "\n".join(lines)


@contextmanager
def progress(total: int) -> Iterator[Callable[[str], None]]:
    """Yield a function to call as each of `total` parts begins, with its name.

    Where standard error is not a terminal, a few evenly spaced parts get a line instead, or all
    of them under `--verbose`.
    """
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    verbose = logging.getLogger().isEnabledFor(logging.INFO)
    console = Console(stderr=True)
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("", total=total)
        begun = 0
        printed = {
            1 + (total - 1) * line // (_PROGRESS_LINES - 1) for line in range(_PROGRESS_LINES)
        }

        def begin(name: str) -> None:
            nonlocal begun
            bar.update(task, description=name, completed=begun)
            begun += 1
            if (begun in printed or verbose) and not console.is_terminal:
                console.out(f"[{begun}/{total}] {name}", highlight=False)

        yield begin
