"""`mihari check`: try every monitor's source, destination and channels, changing nothing."""

from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import typer

from mihari.config.loading import find_monitor, monitor_files, monitors_folder
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.config.source import Destination
from mihari.errors import MihariError

Check = Callable[[], str]


def check(
    monitors: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MONITOR]...", help="Names or files. By default, every monitor."),
    ] = None,
) -> None:
    """Check monitors, their connections, queries and channels. Sends and writes nothing."""
    folder = monitors_folder()
    names = monitors or [str(path) for path in monitor_files(folder)]
    if not names:
        raise MihariError(f"{folder}: no monitor files; 'mihari init .' writes two to start from")
    settings, now = Settings.from_environment(), datetime.now(UTC)
    problems = sum(_check_monitor(name, settings, now) for name in names)
    if problems:
        raise MihariError(f"found {problems} problem{'s' * (problems > 1)}")
    print("No problems found.")


def _check_monitor(name: str, settings: Settings, now: datetime) -> int:
    """Print a line for each part of a monitor, and count the problems."""
    try:
        monitor = find_monitor(name)
    except MihariError as error:
        print(name)
        _say("PROBLEM", "file", error)
        return 1
    print(monitor.name)
    problems = 0
    for part, try_it in _checks(monitor, settings, now):
        try:
            _say("ok", part, try_it())
        except MihariError as error:
            _say("PROBLEM", part, error)
            problems += 1
    return problems


def _say(outcome: str, part: str, detail: object) -> None:
    print(f"  {outcome:<8} {part:<12} {detail}", flush=True)


def _checks(monitor: Monitor, settings: Settings, now: datetime) -> Iterator[tuple[str, Check]]:
    from mihari.alerts.channels import check_channels
    from mihari.expectation.calendar import public_holidays
    from mihari.orchestration.connections import AirflowConnections
    from mihari.orchestration.schedule import checked_schedule
    from mihari.sources.databases import open_engine
    from mihari.sources.labels import check_label_table
    from mihari.sources.rows import check_source
    from mihari.store.destination import DestinationTable

    connections, today = AirflowConnections(), now.astimezone(monitor.timezone).date()

    def check_destination(place: Destination) -> str:
        with open_engine(place, settings, connections) as engine:
            DestinationTable(engine, place.table, monitor.name).check()
        return f"table {place.table!r}"

    def check_holidays() -> str:
        days = public_holidays(monitor, range(today.year, today.year + 1))
        return f"{len(days)} in {monitor.holidays} in {today.year}"

    def check_channel(without: str) -> str:
        return "; ".join(check_channels(monitor.model_copy(update={without: None}), connections))

    yield "schedule", lambda: f"{checked_schedule(monitor)} in {monitor.timezone}"
    if monitor.holidays:
        yield "holidays", check_holidays
    yield "source", partial(check_source, monitor, today, settings, connections)
    if monitor.destination:
        yield "destination", partial(check_destination, monitor.destination)
    if monitor.labels:
        yield "labels", partial(check_label_table, monitor.labels, settings, connections)
    # One at a time, so that a fault in the first does not hide one in the second.
    if monitor.slack or not monitor.email:
        yield "channel", partial(check_channel, without="email")
    if monitor.email:
        yield "channel", partial(check_channel, without="slack")
