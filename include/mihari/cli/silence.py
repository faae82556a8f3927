"""`mihari silence`: add, list and end silences."""

from datetime import UTC, date, datetime
from typing import Annotated

import typer

from mihari.cli.days import MonitorName
from mihari.cli.labels import Author, other_name, print_table
from mihari.config.loading import find_monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange, last_complete_day
from mihari.errors import MihariError

silence = typer.Typer(help="Keep some series' alerts from being sent.", no_args_is_help=True)


@silence.command()
def add(
    monitor: MonitorName,
    series: Annotated[str, typer.Argument(help="A name, an id, or a pattern such as 'Sale*'.")],
    last: Annotated[
        date,
        typer.Option("--to", metavar="DAY", parser=date.fromisoformat, help="Its last day."),
    ],
    reason: Annotated[str, typer.Option(help="Why, for whoever wonders later.")],
    author: Author,
    first: Annotated[
        date | None,
        typer.Option(
            "--from", metavar="DAY", parser=date.fromisoformat, help="By default yesterday."
        ),
    ] = None,
    exact: Annotated[bool, typer.Option("--exact", help="Never read it as a pattern.")] = False,
    group: Annotated[
        str | None,
        typer.Option(metavar="COLUMN=VALUE", help="Only the series of a group, and its total."),
    ] = None,
) -> None:
    """Silence the alerts of these days. Verdicts and incidents are still stored.

    It replaces a silence of the same series that starts on the same day, or that is under way too.
    """
    from mihari.store.results import open_results

    found = find_monitor(monitor)
    now = datetime.now(UTC)
    yesterday = last_complete_day(now, found.timezone)
    days = DayRange(first or yesterday, last)
    if group is not None and (
        "=" not in group or group.partition("=")[0] not in found.group_columns
    ):
        columns = ", ".join(found.group_columns) or "none; see 'group_by'"
        raise MihariError(
            f"--group {group!r}: write COLUMN=VALUE. The monitor's columns are: {columns}"
        )
    results = open_results(Settings.from_environment())
    added, covered, replaced = results.silences(found.name).add_typed(
        series,
        days,
        reason=reason,
        author=author,
        now=now,
        yesterday=yesterday,
        exact=exact,
        group=group,
    )
    print(f"Silence {added.id} covers {DayRange(added.first, added.last)}.")
    for one in replaced:
        print(f"It replaces silence {one.id}, which ran until {one.last}.")
    some = ", ".join(map(repr, covered[:5])) + (", …" if covered[5:] else "")
    print(f"It matches {len(covered):,} of the current series: {some or 'check the spelling'}.")
    print(f"To end it: mihari silence end {found.name} {added.id}")


@silence.command("list")
def list_(
    monitor: MonitorName,
    every: Annotated[bool, typer.Option("--all", help="Expired and ended too.")] = False,
) -> None:
    """List the silences that hold for the next run or later."""
    from mihari.steps.labels import series_names
    from mihari.store.results import open_results

    found = find_monitor(monitor)
    settings = Settings.from_environment()
    names = series_names(found, settings)
    day = last_complete_day(datetime.now(UTC), found.timezone)
    rows = [
        [
            one.id,
            status,
            " in ".join(filter(None, [one.series, one.group])),
            other_name(one.series, names),
            one.first,
            one.last,
            one.reason,
            one.author,
            one.ended_by,
        ]
        for one in open_results(settings).silences(found.name).all()
        if (status := one.status(day)) in ("active", "planned") or every
    ]
    header = ["Id", "Status", "Series", "Name", "From", "To", "Reason", "Author", "Ended by"]
    print_table(header, rows)
    if not rows:
        print("No silences." if every else "No silence holds. --all lists past ones too.")


@silence.command()
def end(
    monitor: MonitorName, number: Annotated[int, typer.Argument(metavar="ID")], author: Author
) -> None:
    """End a silence now. What it has already kept quiet stays so."""
    from mihari.store.results import open_results

    store = open_results(Settings.from_environment()).silences(find_monitor(monitor).name)
    store.end(number, author, datetime.now(UTC))
    print(f"Silence {number} has ended.")
