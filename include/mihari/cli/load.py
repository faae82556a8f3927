"""`mihari load`: put a file into a monitor's source table."""

from pathlib import Path
from typing import Annotated

import typer

from mihari.cli import file_options as options
from mihari.config.kinds import KindName
from mihari.config.loading import find_monitor, load_monitor, monitor_files, monitors_folder
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.config.source import Reading
from mihari.errors import MihariError


def load(
    file: options.File,
    monitor: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Whose table to fill, if several monitors fit the file."),
    ] = None,
    kind: Annotated[KindName | None, typer.Option(help="What the file holds.")] = None,
    column: options.ColumnOption = None,
    date_order: options.DateOrderOption = None,
    decimal: options.DecimalOption = None,
    unit: options.UnitOption = None,
    written_in: options.WrittenInOption = None,
    header: options.HeaderOption = None,
    sheet: options.SheetOption = None,
) -> None:
    """Put a file into a monitor's source table. Loading it again changes nothing."""
    from rich.console import Console
    from rich.progress import Progress

    from mihari.orchestration.connections import AirflowConnections
    from mihari.store.source_table import load_rows

    reading = options.reading_from(column, date_order, decimal, unit, written_in, header, sheet)
    chosen = find_monitor(monitor) if monitor else _only_fit(file, kind, reading)
    if kind and kind != chosen.kind:
        raise MihariError(f"{chosen.name} is a monitor of {chosen.kind}, not {kind}; drop --kind")
    rows = options.read_with_status(file, chosen.segment_layout, chosen.timezone, reading)
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Loading", total=1)
        replaced = load_rows(
            chosen,
            rows,
            Settings.from_environment(),
            AirflowConnections(),
            lambda share: progress.update(task, completed=share),
        )
    print(
        f"{chosen.name}: loaded {rows['series'].nunique():,} series into table "
        f"{chosen.source.table!r} (rows: {len(rows):,} written, {replaced:,} replaced)"
    )


def _only_fit(file: Path, kind: KindName | None, reading: Reading) -> Monitor:
    from mihari.sources.columns import MissingColumnError
    from mihari.sources.rows import check_columns

    folder = monitors_folder()
    monitors = map(load_monitor, monitor_files(folder))
    fitting = []
    misfits = []
    for monitor in (m for m in monitors if m.source.table and kind in (None, m.kind)):
        try:
            check_columns(file, monitor.layout, reading)
            fitting.append(monitor)
        except MissingColumnError as error:
            misfits.append(f"\n  for {monitor.name}: {error}")
    if len(fitting) > 1:
        names = ", ".join(monitor.name for monitor in fitting)
        raise MihariError(f"{file} fits several monitors ({names}); choose with --monitor NAME")
    if misfits and not fitting:
        raise MihariError(f"{file} fits no monitor{''.join(misfits)}")
    if not fitting:
        raise MihariError(f"{folder}: no monitor of {kind or 'any kind'} reads a 'table'; add one")
    return fitting[0]
