"""`mihari report`: write the summary of a monitor or a group, for any days."""

import sys
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from mihari.cli import days as options
from mihari.cli.output import output_folder
from mihari.config.loading import find_monitor
from mihari.config.monitor import Monitor
from mihari.config.planning import WeeklySummary
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.core.text import Language
from mihari.errors import MihariError


def report(
    monitor: options.MonitorName,
    first: options.First = None,
    last: options.Last = None,
    group: Annotated[
        str | None, typer.Option(metavar="COLUMN=VALUE", help="Only this group or site.")
    ] = None,
    title: Annotated[str | None, typer.Option(metavar="TEXT", help="To head it with.")] = None,
    language: Annotated[Language | None, typer.Option(help="By default the monitor's.")] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write it as an HTML page.")
    ] = None,
) -> None:
    """Sum up judged days for a client: totals, incidents, and budgets or stock.

    By default it covers the last seven days. It sends nothing.
    """
    found = find_monitor(monitor)
    days = options.complete_days(found, first, last)
    if first is None:
        days = DayRange(days.last - timedelta(6), days.last)
    wanted = _scope(found, group).model_copy(update={"title": title, "language": language})

    from mihari.reports.summary import summarise
    from mihari.store.results import open_results, read_day_counts

    results = open_results(Settings.from_environment())
    summary = summarise(results, found, wanted, days)
    if not summary.totals.figures:
        raise MihariError(
            f"{found.name} has no figures{f' of {group}' if group else ''} for {days}; "
            f"{'check the group, or ' if group else ''}judge those days with "
            f"'mihari run {found.name} --from {days.first} --to {days.last}'"
        )
    message = summary.message()
    print(message.as_text(shown=max(len(one.items) for one in message.listings)), end="")
    both = DayRange(summary.totals.days_before.first, days.last)
    with results.database.reading() as connection:
        unjudged = sorted(set(both) - set(read_day_counts(connection, found.name)))
    if unjudged:
        run = f"mihari run {found.name} --from {unjudged[0]} --to {unjudged[-1]}"
        print(f"\nSome days of {both} have not been judged. Run '{run}'.", file=sys.stderr)
    if out:
        with output_folder(out.parent) as folder:
            (folder / out.name).write_text(summary.page(), encoding="utf-8")
        print(f"\nWrote {out}")


def _scope(monitor: Monitor, group: str | None) -> WeeklySummary:
    if group is None:
        return WeeklySummary()
    column, _, value = group.partition("=")
    if not value:
        raise MihariError(f"--group {group!r}: write COLUMN=VALUE, as in client=Acme")
    wanted = WeeklySummary(group={column: value})
    try:
        wanted.check_group("--group", monitor.group_columns)
    except ValueError as error:
        raise MihariError(str(error)) from None
    return wanted
