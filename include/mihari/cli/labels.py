"""`mihari labels` and `mihari feedback`: say what really happened, and adjust sensitivity."""

import getpass
import sys
from collections.abc import Sequence
from datetime import UTC, date, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from mihari.cli import days as options
from mihari.cli.days import MonitorName
from mihari.cli.file_options import DateOrderOption
from mihari.cli.output import output_folder
from mihari.config.labels import MOST_STEPS
from mihari.config.loading import find_monitor
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange, last_complete_day
from mihari.errors import MihariError

if TYPE_CHECKING:
    from mihari.store.series_names import SeriesNames

Author = Annotated[
    str,
    typer.Option("--author", metavar="NAME", default_factory=getpass.getuser, show_default="you"),
]

labels = typer.Typer(
    help="Say what really happened, to tune and evaluate on.", no_args_is_help=True
)


def print_table(header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print a table without its empty columns. Users' text is shown as text, on one line."""
    from rich.cells import cell_len, set_cell_size

    columns = []
    for name, *cells in zip(header, *rows, strict=True):
        texts = ["".join(c if c.isprintable() else " " for c in str(cell or "")) for cell in cells]
        if any(texts):
            width = max(map(cell_len, [name, *texts]))
            columns.append([set_cell_size(text, width) for text in (name, *texts)])
    for line in zip(*columns, strict=True):
        print("  ".join(line).rstrip())


def other_name(series: str, names: "SeriesNames") -> str:
    """Return a series' name, or nothing if that is its key."""
    name = names.name_of(series)
    return "" if name == series else name


@labels.command()
def add(
    monitor: MonitorName,
    series: Annotated[str, typer.Argument(metavar="SERIES", help="Its name or its id.")],
    label: Annotated[
        str, typer.Argument(metavar="LABEL", help="real, false_alarm, missed or normal.")
    ],
    author: Author,
    first: options.First = None,
    last: options.Until = None,
    note: Annotated[str, typer.Option("--note", metavar="TEXT")] = "",
) -> None:
    """Label a series for a range of days, or for the one day given. By default, yesterday.

    It replaces the series' earlier labels that lie within those days.
    """
    from mihari.steps.labels import add_label

    found = find_monitor(monitor)
    settings = Settings.from_environment()
    now = datetime.now(UTC)
    day: date = first or last or last_complete_day(now, found.timezone)
    days = DayRange(day, last or day)
    number = add_label(found, settings, series, days, label, author=author, now=now, note=note)
    print(f"Label {number}: {series!r}, {days}, {label}.")
    print(f"To take it back: mihari labels retract {found.name} {number}")


@labels.command("list")
def list_labels(
    monitor: MonitorName,
    series: Annotated[str | None, typer.Option("--series", help="Only this one.")] = None,
    retracted: Annotated[bool, typer.Option("--all", help="Retracted labels too.")] = False,
) -> None:
    """List labels, oldest first. Where they overlap, the lower one wins."""
    from mihari.orchestration.connections import AirflowConnections
    from mihari.steps.labels import every_label, series_names

    found = find_monitor(monitor)
    settings = Settings.from_environment()
    entries = every_label(found, settings, AirflowConnections())
    names = series_names(found, settings)
    rows = [
        [
            entry["id"] or "table",
            entry["series"],
            other_name(entry["series"], names),
            DayRange(entry["first"], entry["last"]),
            *(entry[name] for name in ("label", "effective", "author")),
            _retraction(entry),
            entry["note"],
        ]
        for entry in entries.to_dict("records")
        if _is_meant(entry["series"], series, names) and (retracted or not entry["retracted_from"])
    ]
    header = ["Id", "Series", "Name", "Days", "Label", "Effective", "Author", "Retracted", "Note"]
    print_table(header, rows)
    if not rows:
        print(f"No labels. Add one with 'mihari labels add {found.name} SERIES real --from DAY'.")


@labels.command("import")
def import_file(
    monitor: MonitorName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, Excel or Parquet.")],
    author: Author,
    date_order: DateOrderOption = None,
) -> None:
    """Add a file's labels, all or none. Importing it again changes nothing.

    It needs the columns series, first and label, and may have last, author, note and effective.
    """
    from mihari.core.text import counted
    from mihari.steps.labels import import_labels

    found = find_monitor(monitor)
    settings = Settings.from_environment()
    now = datetime.now(UTC)
    new, known = import_labels(found, settings, file, author=author, now=now, order=date_order)
    print(f"Imported {counted(new, 'label')}" + (f"; {known:,} seen before." if known else "."))


@labels.command()
def export(
    monitor: MonitorName,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default, the standard output.")
    ] = None,
) -> None:
    """Write the stored labels as CSV that is safe in a spreadsheet, and that import reads."""
    from mihari.core.spreadsheet import write_csv
    from mihari.core.text import counted
    from mihari.sources.labels import COLUMNS
    from mihari.steps.labels import label_history
    from mihari.store.ledger import in_effect

    history = label_history(find_monitor(monitor), Settings.from_environment())
    active = in_effect(history, None)[COLUMNS]
    if file is None:
        write_csv(active, sys.stdout)
        return
    # Without the byte order mark, Excel takes UTF-8 for the local encoding.
    with (
        output_folder(file.parent) as folder,
        (folder / file.name).open("w", encoding="utf-8-sig", newline="") as text,
    ):
        write_csv(active, text)
    print(f"Wrote {counted(len(active), 'label')} to {file}")


@labels.command()
def retract(
    monitor: MonitorName,
    number: Annotated[int, typer.Argument(metavar="ID", help="As 'mihari labels list' shows it.")],
    author: Author,
) -> None:
    """Take a label back, from the next run on. A replay of earlier days still sees it."""
    from mihari.steps.labels import retract_label

    found = find_monitor(monitor)
    settings = Settings.from_environment()
    retract_label(found, settings, number, author=author, now=datetime.now(UTC))
    print(f"Label {number} is retracted.")


def feedback(
    monitor: MonitorName,
    author: Author,
    series: Annotated[str | None, typer.Argument(metavar="[SERIES]")] = None,
    choice: Annotated[str | None, typer.Argument(metavar="[more|keep|less]")] = None,
    retract: Annotated[
        int | None, typer.Option("--retract", metavar="ID", help="Take one back.")
    ] = None,
) -> None:
    """Make one series alert more or less, from the next run on. Without a choice, list feedback."""
    from mihari.sources.labels import tidy
    from mihari.steps.labels import find_series, give_feedback, retract_feedback

    found = find_monitor(monitor)
    settings = Settings.from_environment()
    now = datetime.now(UTC)
    series = series and tidy(series)
    if retract is not None and choice:
        raise MihariError("give either a choice or --retract, not both")
    if retract is not None:
        retract_feedback(found, settings, retract, author=author, now=now)
        print(f"Feedback {retract} is retracted.")
    elif series is not None and choice:
        number = give_feedback(found, settings, series, choice, author=author, now=now)
        steps = _steps(found, settings)[find_series(found, settings, series)]
        print(f"From the next run, {series!r} alerts {_in_words(steps)}.")
        print(f"To take it back: mihari feedback {found.name} --retract {number}")
    else:
        _list_feedback(found, settings, series)


def _list_feedback(monitor: Monitor, settings: Settings, series: str | None) -> None:
    from mihari.steps.labels import feedback_history, series_names

    steps = _steps(monitor, settings)
    names = series_names(monitor, settings)
    rows = [
        [
            entry["id"],
            entry["series"],
            other_name(entry["series"], names),
            *(entry[name] for name in ("choice", "effective", "author")),
            _retraction(entry),
            _in_words(steps[entry["series"]]),
        ]
        for entry in feedback_history(monitor, settings).to_dict("records")
        if _is_meant(entry["series"], series, names)
    ]
    header = ["Id", "Series", "Name", "Choice", "Effective", "Author", "Retracted", "Now alerts"]
    print_table(header, rows)
    if not rows:
        print(f"No feedback. Give some with 'mihari feedback {monitor.name} SERIES less'.")


def _steps(monitor: Monitor, settings: Settings) -> dict[str, int]:
    from mihari.steps.labels import feedback_of

    changes = feedback_of(monitor, settings)
    return dict(zip(changes["series"], changes["steps"], strict=True))


def _is_meant(series: str, asked: str | None, names: "SeriesNames") -> bool:
    return asked is None or asked == series or series in names.keys_of(asked)


def _retraction(entry: dict[Any, Any]) -> str:
    day = entry["retracted_from"]
    return f"from {day} by {entry['retracted_by']}" if day else ""


def _in_words(steps: int) -> str:
    """Describe a series' net feedback.

    >>> _in_words(0), _in_words(1), _in_words(-3)
    ('as usual', '1 step more', '3 steps less (the limit)')
    """
    if not steps:
        return "as usual"
    words = f"{abs(steps)} step{'s' * (abs(steps) > 1)} {'more' if steps > 0 else 'less'}"
    return f"{words} (the limit)" if abs(steps) == MOST_STEPS else words
