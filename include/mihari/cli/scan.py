"""mihari scan"""

from pathlib import Path
from typing import Annotated

import typer

from mihari.cli import file_options as options
from mihari.cli.overview import overview
from mihari.cli.progress import progress


def scan(
    file: options.File,
    kind: options.Kind,
    out: Annotated[Path, typer.Option("--out", metavar="DIR", help="Where to write.")],
    last: Annotated[
        int | None, typer.Option("--last", metavar="N", min=1, help="Only the final N periods.")
    ] = None,
    grain: options.GrainOption = "day",
    aggregate: options.AggregateOption = "mean",
    timezone: options.Timezone = "UTC",
    holidays: options.HolidaysOption = None,
    column: options.ColumnOption = None,
    date_order: options.DateOrderOption = None,
    decimal: options.DecimalOption = None,
    unit: options.UnitOption = None,
    written_in: options.WrittenInOption = None,
    header: options.HeaderOption = None,
    sheet: options.SheetOption = None,
) -> None:
    """Replay a file under default settings, and write verdicts.csv and report.html."""
    monitor = options.file_monitor(file, kind, grain, aggregate, timezone)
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
