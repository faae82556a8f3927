"""`mihari scan`: replay a file, and write its verdicts and a report."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated

import typer

from mihari.cli import file_options as options
from mihari.cli import plan_options
from mihari.cli.output import output_folder, overview, progress
from mihari.config.events import EventList
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.groups import WHOLE
from mihari.core.text import Language
from mihari.errors import MihariError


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
    events: Annotated[
        Path | None,
        typer.Option("--events", metavar="FILE", help="Allow for its events, such as promotions."),
    ] = None,
    currency: Annotated[
        str, typer.Option(metavar="SIGN", help="To write money with, such as $.")
    ] = "",
    language: Annotated[Language, typer.Option(help="To write the findings in.")] = "en",
    group_by: Annotated[
        list[str] | None,
        typer.Option(
            "--group-by", metavar="COLUMN", help="Also judge the total of each of its values."
        ),
    ] = None,
    budget: plan_options.BudgetOption = None,
    budgets: plan_options.BudgetsOption = None,
    mats: plan_options.MatsOption = None,
    dimension: Annotated[
        list[str] | None,
        typer.Option(
            "--dimension",
            metavar="COLUMN",
            help="Look for causes in its values. By default, in ad groups, devices and the like.",
        ),
    ] = None,
    scores: Annotated[
        bool, typer.Option("--scores", help="Run every family, and write scores.csv. Slower.")
    ] = False,
    column: options.ColumnOption = None,
    date_order: options.DateOrderOption = None,
    decimal: options.DecimalOption = None,
    unit: options.UnitOption = None,
    written_in: options.WrittenInOption = None,
    header: options.HeaderOption = None,
    sheet: options.SheetOption = None,
) -> None:
    """Replay a file under default settings, and write its verdicts, findings and report."""
    monitor = options.file_monitor(file, kind, grain, aggregate, timezone)
    monitor = monitor.model_copy(
        update={
            "holidays": holidays,
            "currency": currency,
            "language": language,
            "group_by": group_by or [],
        }
    )
    for key, value in {"currency": currency, "group_by": group_by}.items():
        if value and key not in monitor.layout.keys:
            raise MihariError(f"--{key.replace('_', '-')} is not for {kind}; remove it")
    monitor = plan_options.with_plan(monitor, budget, budgets, mats)
    if dimension and not monitor.layout.segmented:
        raise MihariError(f"--dimension is not for {kind}; remove it")
    monitor = monitor.model_copy(update={"dimensions": dimension or None})
    if not scores:
        monitor = monitor.model_copy(update={"families": monitor.deciding_families})
    reading = options.reading_from(column, date_order, decimal, unit, written_in, header, sheet)

    from mihari.alerts.channels.email import MAX_SHOWN
    from mihari.alerts.plan_replay import replay_plan
    from mihari.alerts.replay import findings_table, replay_mornings, transcript
    from mihari.baseline.listed_events import find_series
    from mihari.core.spreadsheet import write_csv
    from mihari.reports.scan import render_scan_report
    from mihari.sources.events import read_event_file
    from mihari.steps.explain import explain_findings, file_segments
    from mihari.steps.scan import Scan

    segments = file_segments(file, monitor, reading) if monitor.layout.segmented else None
    listed = read_event_file(events, EventList(file=events)).refuse_problems() if events else None
    chunks = options.chunks_with_status(file, monitor.layout, monitor.timezone, reading)
    scanner = Scan(
        monitor,
        chunks,
        last,
        events=listed.events if listed else None,
        extracted=_saved_on(file, monitor),
        charted=True,
    )
    if listed:
        names = listed.events["series"]
        unknown = names[~names.isin(find_series(names, scanner.index.names)["series"])]
        print(f"Read {listed}")
        if len(unknown):
            print(f"{len(unknown):,} of them fit no series, such as {unknown.iloc[0]!r}")
    with output_folder(out) as folder, progress(2 * len(scanner.job.blocks) + 1) as begin:
        judged = scanner.verdicts(begin)
        begin("Writing the report")
        if segments:
            explained = explain_findings(scanner.job, judged, segments, seconds=None)
            judged = explained.added_to(judged)
            write_csv(explained.parts.drop(columns="day"), folder / "causes.csv")
        mornings = replay_mornings(monitor, Settings.at(out), judged)
        write_csv(findings_table(mornings), folder / "findings.csv")
        dated = [(trouble.day, trouble.message(monitor)) for trouble in scanner.troubles]
        dated += [(morning.day, morning.message) for morning in mornings]
        if (plan := scanner.plan()) is not None:
            dated += replay_plan(monitor, Settings.at(out), plan)
            write_csv(plan, folder / f"{monitor.plan}.csv")
        (folder / "messages.txt").write_text(transcript(dated, MAX_SHOWN), encoding="utf-8")
        of_totals = judged["series"].astype(str).str.startswith(WHOLE)
        verdicts = judged[~of_totals]
        unused = ["day", "missing_families", "drivers"]
        write_csv(verdicts.drop(columns=unused, errors="ignore"), folder / "verdicts.csv")
        if of_totals.any():
            write_csv(judged[of_totals].drop(columns=unused[:2]), folder / "totals.csv")
        if scores:
            write_csv(scanner.scores(), folder / "scores.csv")
        report = render_scan_report(file.name, monitor, judged, mornings, scanner.bands, plan)
        (folder / "report.html").write_text(report, encoding="utf-8")
    print(overview(judged))
    if held := verdicts["held"].count():
        print(f"Data was held back in {held:,} of the verdicts; {out / 'messages.txt'} says why")
    print(f"Wrote {out / 'verdicts.csv'}, {out / 'findings.csv'} and {out / 'report.html'}")


def _saved_on(file: Path, monitor: Monitor) -> date | None:
    """Take a file's modification date for the day on which it was downloaded."""
    if not file.exists():
        # The reader has the words for that.
        return None
    return datetime.fromtimestamp(file.stat().st_mtime, monitor.timezone).date()
