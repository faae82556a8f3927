"""mihari scan"""

from pathlib import Path
from typing import Annotated

import typer

from mihari.cli import file_options as options
from mihari.cli.progress import progress
from mihari.cli.run import overview
from mihari.config.layouts import KindName
from mihari.config.monitor import Aggregate, Grain, Monitor
from mihari.config.source import Source
from mihari.errors import MihariError

GrainOption = Annotated[Grain, typer.Option("--grain", help="Metrics may be judged by the hour.")]
AggregateOption = Annotated[
    Aggregate, typer.Option("--aggregate", help="What to do with metrics finer than the grain.")
]
HolidaysOption = Annotated[
    str | None,
    typer.Option("--holidays", metavar="COUNTRY", help="Allow for holidays, such as JP or DE-BY."),
]


def scan(
    file: options.File,
    kind: options.Kind,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to write.")],
    last: Annotated[
        int | None, typer.Option("--last", metavar="N", min=1, help="Only the final N periods.")
    ] = None,
    grain: GrainOption = "day",
    aggregate: AggregateOption = "mean",
    timezone: options.Timezone = "UTC",
    holidays: HolidaysOption = None,
    column: options.ColumnOption = None,
    date_order: options.DateOrderOption = None,
    decimal: options.DecimalOption = None,
    unit: options.UnitOption = None,
    written_in: options.WrittenInOption = None,
    header: options.HeaderOption = None,
    sheet: options.SheetOption = None,
) -> None:
    """Replay a file under default settings, and write verdicts.csv and report.html."""
    monitor = file_monitor(file, kind, grain, aggregate, timezone)
    monitor = monitor.model_copy(update={"holidays": holidays})
    reading = options.reading_from(column, date_order, decimal, unit, written_in, header, sheet)

    import pandas as pd

    from mihari.cli.memory import reuse_memory
    from mihari.cli.output import output_folder
    from mihari.reports.scan import render_scan_report
    from mihari.spreadsheet import write_csv
    from mihari.steps.scan import Scan

    reuse_memory()
    job = Scan(monitor, options.chunks_aloud(file, kind, monitor.timezone, reading), last)
    stages = 2 * len(job.parts) + 1
    with output_folder(out) as folder, progress(stages) as begin:
        frames = []
        for days in job.parts:
            begin(f"Fitting for {days}")
            job.fit(days)
            begin(f"Judging {days}")
            frames.append(job.verdicts(days))
        verdicts = pd.concat(frames).sort_values(["series", "day"], kind="stable")
        begin("Writing the report")
        write_csv(verdicts.drop(columns=["day", "missing_families"]), folder / "verdicts.csv")
        report = render_scan_report(file.name, verdicts, job.bands)
        (folder / "report.html").write_text(report, encoding="utf-8")
    print(overview(verdicts))
    print(f"Wrote {out / 'verdicts.csv'} and {out / 'report.html'}")


def file_monitor(
    file: Path, kind: KindName, grain: Grain, aggregate: Aggregate, timezone: str
) -> Monitor:
    """A monitor with default settings, for a file on its own."""
    if kind != "metrics" and (grain, aggregate) != ("day", "mean"):
        raise MihariError(f"--grain and --aggregate are for metrics; {kind} are judged by the day")
    zone = options.zone_named(timezone)
    monitor = Monitor(name="scan", kind=kind, source=Source(file=file), timezone=zone, grain=grain)
    return monitor.model_copy(update={"aggregate": aggregate})
