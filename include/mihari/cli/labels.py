"""mihari labels"""

import sys
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated

import typer

from mihari.cli import days as options
from mihari.cli.file_options import DateOrderOption
from mihari.cli.ledger import Author, print_table, retraction
from mihari.cli.output import output_folder
from mihari.config.loading import find_monitor
from mihari.config.settings import Settings
from mihari.days import DayRange, last_complete_day

labels = typer.Typer(
    help="Say what really happened, to tune and evaluate on.", no_args_is_help=True
)


@labels.command()
def add(
    monitor: options.MonitorName,
    series: Annotated[str, typer.Argument(metavar="SERIES", help="As the verdicts name it.")],
    label: Annotated[
        str, typer.Argument(metavar="LABEL", help="real, false_alarm, missed or normal.")
    ],
    author: Author,
    first: options.First = None,
    last: options.Until = None,
    note: Annotated[str, typer.Option("--note", metavar="TEXT")] = "",
) -> None:
    """Label a series for a range of days, or for the one day given. By default, yesterday."""
    from mihari.steps.labels import add_label

    found, settings, now = find_monitor(monitor), Settings.from_environment(), datetime.now(UTC)
    day: date = first or last or last_complete_day(now, found.timezone)
    days = DayRange(day, last or day)
    number = add_label(found, settings, series, days, label, author=author, now=now, note=note)
    print(f"Label {number}: {series!r}, {days}, {label}.")
    print(f"To take it back: mihari labels retract {found.name} {number}")


@labels.command("list")
def list_labels(
    monitor: options.MonitorName,
    series: Annotated[str | None, typer.Option("--series", help="Only this one.")] = None,
    retracted: Annotated[bool, typer.Option("--all", help="Retracted labels too.")] = False,
) -> None:
    """List labels, oldest first. Where they overlap, the lower one wins."""
    from mihari.orchestration.connections import AirflowConnections
    from mihari.steps.labels import every_label

    found = find_monitor(monitor)
    entries = every_label(found, Settings.from_environment(), AirflowConnections())
    rows = [
        [
            entry["id"] or "table",
            entry["series"],
            DayRange(entry["first"], entry["last"]),
            *(entry[name] for name in ("label", "effective", "author")),
            retraction(entry),
            entry["note"],
        ]
        for entry in entries.to_dict("records")
        if series in (None, entry["series"]) and (retracted or not entry["retracted_from"])
    ]
    print_table(["Id", "Series", "Days", "Label", "Effective", "Author", "Retracted", "Note"], rows)
    if not rows:
        print(f"No labels. Add one with 'mihari labels add {found.name} SERIES real --from DAY'.")


@labels.command("import")
def import_file(
    monitor: options.MonitorName,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="CSV, TSV, Excel or Parquet.")],
    author: Author,
    date_order: DateOrderOption = None,
) -> None:
    """Add a file's labels, all or none. Importing it again changes nothing.

    It needs the columns series, first and label, and may have last, author, note and effective.
    """
    from mihari.kinds.words import counted
    from mihari.steps.labels import import_labels

    found, settings, now = find_monitor(monitor), Settings.from_environment(), datetime.now(UTC)
    new, known = import_labels(found, settings, file, author=author, now=now, order=date_order)
    print(f"Imported {counted(new, 'label')}" + (f"; {known:,} seen before." if known else "."))


@labels.command()
def export(
    monitor: options.MonitorName,
    file: Annotated[
        Path | None, typer.Argument(metavar="[FILE]", help="By default, the standard output.")
    ] = None,
) -> None:
    """Write the stored labels as CSV that is safe in a spreadsheet, and that import reads."""
    from mihari.kinds.words import counted
    from mihari.sources.labels import COLUMNS
    from mihari.spreadsheet import write_csv
    from mihari.steps.labels import label_history
    from mihari.store.ledger import in_effect

    history = label_history(find_monitor(monitor), Settings.from_environment())
    standing = in_effect(history, None)[COLUMNS]
    if file is None:
        write_csv(standing, sys.stdout)
        return
    # Without the byte order mark, Excel takes UTF-8 for the local encoding.
    with (
        output_folder(file.parent) as folder,
        (folder / file.name).open("w", encoding="utf-8-sig", newline="") as text,
    ):
        write_csv(standing, text)
    print(f"Wrote {counted(len(standing), 'label')} to {file}")


@labels.command()
def retract(
    monitor: options.MonitorName,
    number: Annotated[int, typer.Argument(metavar="ID", help="As 'mihari labels list' shows it.")],
    author: Author,
) -> None:
    """Take a label back, from the next run on. A replay of earlier days still sees it."""
    from mihari.steps.labels import retract_label

    found, settings = find_monitor(monitor), Settings.from_environment()
    retract_label(found, settings, number, author=author, now=datetime.now(UTC))
    print(f"Label {number} is retracted.")
