"""`mihari check`: try the stores and every monitor's source and channels, changing nothing."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from mihari.config.channels import Route
from mihari.config.loading import find_monitor, monitor_files, monitors_folder
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.days import last_complete_day
from mihari.core.patterns import in_group, matches
from mihari.errors import MihariError

if TYPE_CHECKING:
    from mihari.sources.rows import SeriesLabels

Check = Callable[[], str]


def check(
    monitors: Annotated[
        list[str] | None,
        typer.Argument(metavar="[MONITOR]...", help="Names or files. By default, every monitor."),
    ] = None,
) -> None:
    """Check the stores, and monitors' connections, queries and channels. Changes nothing."""
    folder = monitors_folder()
    names = monitors or [str(path) for path in monitor_files(folder)]
    if not names:
        raise MihariError(f"{folder}: no monitor files; 'mihari init .' writes two to start from")
    settings = Settings.from_environment()
    now = datetime.now(UTC)
    problems = _report("stores", _store_checks(settings))
    problems += sum(_check_monitor(name, settings, now) for name in names)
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
    return _report(monitor.name, _checks(monitor, settings, now))


def _report(title: str, checks: Iterable[tuple[str, Check]]) -> int:
    print(title)
    problems = 0
    for part, run_check in checks:
        try:
            _say("ok", part, run_check())
        except MihariError as error:
            _say("PROBLEM", part, error)
            problems += 1
    return problems


def _say(outcome: str, part: str, detail: object) -> None:
    start = f"  {outcome:<8} {part:<12} "
    print(start + str(detail).replace("\n", "\n" + " " * len(start)), flush=True)


def _store_checks(settings: Settings) -> Iterator[tuple[str, Check]]:
    from mihari.store.migrate import check_results
    from mihari.store.objects import open_objects

    def check_objects() -> str:
        open_objects(settings.objects_url).check()
        return settings.objects_url

    yield "results", partial(check_results, settings.results_url)
    yield "objects", check_objects


def _check_route(route: Route, seen: "set[SeriesLabels]") -> str:
    taken = {
        one.series
        for one in seen
        if matches(route.series, one.series, one.name) and in_group(route.group, one.groups)
    }
    if not taken:
        raise MihariError(
            f"{route.name}: it matches no series of the last weeks, such as {min(seen).name!r}, so "
            "it will hear nothing; check its 'series' and 'group'"
        )
    return f"{route.name}: takes {len(taken):,} series"


def _checks(monitor: Monitor, settings: Settings, now: datetime) -> Iterator[tuple[str, Check]]:
    from mihari.alerts.receivers import configured_receivers
    from mihari.baseline.calendar import public_holidays
    from mihari.orchestration.connections import AirflowConnections
    from mihari.orchestration.schedule import checked_schedule
    from mihari.sources.budgets import check_budgets
    from mihari.sources.events import read_events
    from mihari.sources.labels import check_label_table
    from mihari.sources.rows import SeriesLabels, check_source
    from mihari.steps.wait import wait_query_holds
    from mihari.store.destination import open_destination

    connections = AirflowConnections()
    today = now.astimezone(monitor.timezone).date()

    def check_wait() -> str:
        yesterday = last_complete_day(now, monitor.timezone)
        holds = wait_query_holds(monitor, yesterday, settings, connections)
        outcome = f"the query {'holds' if holds else 'does not hold yet'} for {yesterday}"
        return f"{outcome}\nEach look while waiting: {' '.join(str(monitor.wait.query).split())}"

    def check_destination() -> str:
        destination = open_destination(monitor, settings, connections)
        return f"{destination}, written by {destination.check()}" if destination else "none"

    def check_holidays() -> str:
        days = public_holidays(monitor, range(today.year, today.year + 1))
        return f"{len(days)} in {monitor.holidays} in {today.year}"

    yield "schedule", lambda: f"{checked_schedule(monitor)} in {monitor.timezone}"
    if monitor.holidays:
        yield "holidays", check_holidays
    if listed := monitor.events_from:
        yield "events", lambda: str(read_events(listed, settings, connections).refuse_problems())
    seen: set[SeriesLabels] = set()
    yield "source", partial(check_source, monitor, today, settings, connections, seen)
    for route in monitor.alerts.routes if seen else ():
        yield "route", partial(_check_route, route, seen)
    if monitor.plan == "pacing":
        yield "budgets", partial(check_budgets, monitor, today, seen, settings, connections)
    if monitor.wait.query:
        yield "wait", check_wait
    if monitor.mats.file:
        yield "mats", lambda: f"{len(monitor.mats.table):,} listed, in {monitor.mats.file}"
    if monitor.destination:
        yield "destination", check_destination
    if monitor.labels:
        yield "labels", partial(check_label_table, monitor.labels, settings, connections)
    # One at a time, so that a fault in the first does not hide one in the second.
    receivers = configured_receivers(monitor)
    for receiver in receivers:
        yield "channel", partial(receiver.check, connections)
    if not receivers:
        yield "channel", lambda: "no channel: messages go to the outbox"
