"""How fast each view of the page answers, through Airflow's API server on loopback.

    python -m benchmarks.pages [--series 10000] [--days 365]

Times are the client's, from the request to the last byte. It fails if a view's median is over
500 ms. The results are made up (see page_results.py), and take about 3 GB at full size.
"""

import argparse
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.page_results import name_of, write_readings, write_results
from demo.home import environment
from demo.services import Airflow, free_port, migrate, running
from mihari.cli.init import STARTER
from mihari.config.loading import load_monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange, last_complete_day
from mihari.reports.render import aligned
from mihari.web.paths import Paths

_LIMIT_MS = 500
_REQUESTS = 20
_PATHS = Paths("")

# From a request's number to its address.
Address = Callable[[int], str]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--series", type=int, default=10_000)
    parser.add_argument("--days", type=int, default=365)
    options = parser.parse_args()
    _time_views(options.series // 10, options.days)
    if slow := _time_views(options.series, options.days):
        sys.exit(f"Over {_LIMIT_MS} ms: {', '.join(slow)}")


def _time_views(series: int, days: int) -> list[str]:
    """Print the times of every view, and return the views that are too slow."""
    with tempfile.TemporaryDirectory(prefix="mihari-pages-") as folder:
        project = Path(folder)
        last = _build(project, series, days)
        variables = environment(project / "airflow", project)
        migrate(variables)
        with running(variables, free_port()) as airflow:
            airflow.wait_for_dags(["ads_daily", "mats_daily"])
            first = _measure(airflow, lambda n: _PATHS.home, 1)
            views = _views(series, days, last)
            timed = {name: _measure(airflow, url, _REQUESTS) for name, url in views.items()}
            others = {n: _measure(airflow, url, 3) for n, url in _others(last).items()}
            memory = sum(one.memory_info().rss for one in _processes(airflow)) / 2**30
    rows = [["The server's first request", *first], *([n, *t] for n, t in (timed | others).items())]
    header = ["In milliseconds", "Median", "Slowest", "Server's CPU"]
    print(aligned([header, *([name, *(f"{ms:,.0f}" for ms in times)] for name, *times in rows)]))
    print(f"Airflow's API server then held {memory:.2f} GiB")
    return [name for name, (median, *_) in timed.items() if median > _LIMIT_MS]


def _build(project: Path, series: int, days: int) -> date:
    shutil.copytree(STARTER, project, dirs_exist_ok=True)
    settings = Settings.at(project / "airflow" / "mihari")
    mats = load_monitor(project / "include" / "monitors" / "mats.yaml")
    last = last_complete_day(datetime.now(UTC), mats.timezone)
    began = time.process_time()
    write_results(settings, "ads", series, DayRange(last - timedelta(days - 1), last))
    write_results(settings, "mats", series, DayRange(last, last))
    write_readings(settings, mats, series, last)
    print(f"{series:,} series, {days} days: built in {time.process_time() - began:.0f} CPU seconds")
    return last


def _views(series: int, days: int, last: date) -> dict[str, Address]:
    """Each request asks about another series, incident, day or page."""

    def listing(**query: object) -> str:
        return _PATHS.monitor("ads", state="all", **query)

    def name(n: int) -> str:
        return name_of(n * series // _REQUESTS)

    incidents = series * days // 100
    return {
        "Overview": lambda n: _PATHS.home,
        "Overview, searched": lambda n: f"{_PATHS.home}?q={n:03}",
        "Open incidents": lambda n: _PATHS.monitor("ads", page=n % 4 + 1),
        "All incidents, any page": lambda n: listing(page=1 + n * incidents // 25 // _REQUESTS),
        "All incidents, searched": lambda n: listing(q=f"{n:03}"),
        "All incidents, by title and accent": lambda n: listing(q=f"overspend été{n}"),
        "All incidents, to review": lambda n: listing(review="pending", page=n + 1),
        "Incidents of a day": lambda n: listing(day=last - timedelta(n * days // _REQUESTS)),
        "Incident": lambda n: _PATHS.incident("ads", max(1, incidents - n * series // 300)),
        "Series list": lambda n: _PATHS.monitor("ads", "series", page=1 + n * 20),
        "Series list, searched": lambda n: _PATHS.monitor("ads", "series", q=f"{n:03}"),
        "Series": lambda n: _PATHS.series("ads", name(n)),
        "Sensitivity preview": lambda n: _PATHS.series("ads", name(n), "alert/more"),
        "Models": lambda n: _PATHS.monitor("ads", "models"),
        "Activity": lambda n: _PATHS.monitor("ads", "activity", page=n + 1),
    }


def _others(last: date) -> dict[str, Address]:
    """No view waits for these."""
    return {
        "A mat's readings": lambda n: _PATHS.series("mats", name_of(n), "weights", last=last),
        "CSV of all incidents": lambda n: _PATHS.monitor("ads", "incidents.csv", state="all"),
        "CSV of a day": lambda n: _PATHS.monitor("ads", "verdicts.csv", first=last, last=last),
    }


def _measure(airflow: Airflow, address: Address, requests: int) -> tuple[float, float, float]:
    times = []
    before = _cpu_seconds(airflow)
    for number in range(requests):
        began = time.perf_counter()
        airflow.http.get(address(number)).raise_for_status()
        times.append(1000 * (time.perf_counter() - began))
    return statistics.median(times), max(times), 1000 * (_cpu_seconds(airflow) - before) / requests


def _cpu_seconds(airflow: Airflow) -> float:
    return sum(sum(one.cpu_times()[:2]) for one in _processes(airflow))


def _processes(airflow: Airflow) -> list[psutil.Process]:
    server = airflow.processes["api-server"]
    return [server, *server.children(recursive=True)]


if __name__ == "__main__":
    main()
