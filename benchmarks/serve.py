"""Latency and throughput of `mihari serve` on loopback, with simulated mats read every minute.

    python -m benchmarks.serve [--mats 1000]

The server is the real command, with baselines and its journal on disk. It is first sent the two
and a half days before, so it holds as much as it usually would. Times are the client's.
"""

import argparse
import http.client
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import psutil

from benchmarks.mats import SIMULATED, copied
from mihari.config.loading import load_monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange
from mihari.orchestration.connections import AirflowConnections
from mihari.simulation.mats import simulate_mats
from mihari.steps.extract import extract
from mihari.steps.hourly_baselines import publish_hourly_baselines
from mihari.steps.run import Run

MOST_MILLISECONDS = 25
LEAST_PER_SECOND = 10_000
SINGLES = 3000
MINUTES = 60
# A zone in which it is now between 16:00 and 17:00, so that most of a day's use has to be weighed.
ZONE = ZoneInfo(f"Etc/GMT{(datetime.now(UTC).hour - 16 + 12) % 24 - 12:+d}")


def readings(mats: int, first: int, last: int, per_day: int) -> pd.DataFrame:
    """Of the days from `first` to `last` days ago. Tomorrow is the day on which the site rests."""
    today = datetime.now(ZONE).date()
    days = DayRange(today - timedelta(first), today - timedelta(last))
    rows = simulate_mats(
        days, SIMULATED, 0, ZONE, per_day, closed_on=(today.weekday() + 1) % 7
    ).rows
    rows = rows[rows["time"] <= datetime.now(UTC)].astype({"series": "category"})
    return copied(rows.sort_values("time"), mats)


def prepare(home: Path, mats: int) -> None:
    readings(mats, 42, 1, 24).to_parquet(home / "history.parquet", index=False)
    keys = f"kind: mats\ntimezone: {ZONE}\nsource: {{file: history.parquet}}"
    (home / "mats.yaml").write_text(keys)
    yesterday = datetime.now(ZONE).date() - timedelta(1)
    monitor = load_monitor(home / "mats.yaml")
    days = DayRange(yesterday, yesterday)
    run = Run(monitor, days, "benchmark", Settings.at(home), AirflowConnections(), in_process=True)
    extract(run)
    publish_hourly_baselines(run)


@contextmanager
def server(home: Path) -> Iterator[tuple[http.client.HTTPConnection, psutil.Process]]:
    variables = {name: value for name, value in os.environ.items() if "MIHARI_" not in name}
    command = [
        Path(sys.executable).with_name("mihari"),
        "serve",
        str(home / "mats.yaml"),
        "--port",
        "0",
    ]
    options = {"stdout": subprocess.PIPE, "env": variables | {"MIHARI_HOME": str(home)}}
    with (home / "log").open("a") as log, subprocess.Popen(command, stderr=log, **options) as child:
        try:
            if not (line := child.stdout.readline()):
                sys.exit((home / "log").read_text())
            with closing(http.client.HTTPConnection("127.0.0.1", int(line.split()[-1]))) as client:
                yield client, psutil.Process(child.pid)
        finally:
            child.terminate()


def bodies(rows: pd.DataFrame, size: int, form: str) -> Iterator[bytes]:
    for start in range(0, len(rows), size):
        part = rows.iloc[start : start + size]
        text = (
            part.to_csv(index=False)
            if form == "csv"
            else part.to_json(orient="records", date_format="iso")
        )
        yield text.encode()


def post(client: http.client.HTTPConnection, body: bytes, form: str) -> tuple[float, bytes]:
    sent = "text/csv" if form == "csv" else "application/json"
    began = time.perf_counter()
    client.request(
        "POST", "/invocations", body, {"Content-Type": sent, "Accept": "application/json"}
    )
    response = client.getresponse()
    content = response.read()
    if response.status != 200:
        sys.exit(content.decode())
    return time.perf_counter() - began, content


def measure(served: tuple, name: str, rows: pd.DataFrame, size: int, form: str) -> dict:
    (client, process) = served
    ready = list(bodies(rows, size, form))
    client.close()
    before = sum(process.cpu_times()[:2])
    seconds, answers = zip(*(post(client, body, form) for body in ready), strict=True)
    cpu = sum(process.cpu_times()[:2]) - before
    verdicts = [one for answer in answers for one in json.loads(answer)["verdicts"]]
    statuses = Counter(one["status"] for one in verdicts)
    if sum(one["taken"] for one in verdicts) != len(rows) or statuses["ok"] < len(verdicts) / 2:
        sys.exit(f"{name}: not every reading was taken, or few were judged: {statuses}")
    median, slowest = 1000 * np.percentile(seconds, [50, 99])
    return {
        "requests": f"{len(ready):,} of {name}",
        "median ms": round(median, 1),
        "p99 ms": round(slowest, 1),
        "readings/s": round(len(rows) / sum(seconds)),
        "per CPU s": round(len(rows) / cpu),
    }


def timed(mats: int) -> list[dict]:
    print(f"A server for {mats:,} mats")
    with tempfile.TemporaryDirectory() as folder:
        prepare(Path(folder), mats)
        rows = readings(mats, 2, 0, 1440)
        batches = MINUTES * mats
        cuts = len(rows) - SINGLES - batches * np.array([2, 1, 0])
        earlier, as_csv, as_json, singles = map(
            rows.iloc.__getitem__, map(slice, [0, *cuts], [*cuts, None])
        )
        with server(Path(folder)) as served:
            results = [
                measure(served, "50,000 readings, CSV", earlier, 50_000, "csv"),
                measure(served, "a minute of every mat, CSV", as_csv, mats, "csv"),
                measure(served, "a minute of every mat, JSON", as_json, mats, "json"),
                measure(served, "one reading, JSON", singles, 1, "json"),
            ]
            memory = served[1].memory_info().rss / 2**20
        began = time.perf_counter()
        with server(Path(folder)):
            restart = time.perf_counter() - began
    print(pd.DataFrame(results).to_string(index=False))
    print(f"Holding {len(rows):,} readings takes {memory:.0f} MiB, and a restart {restart:.0f} s")
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mats", type=int, default=1000)
    mats = parser.parse_args().mats
    timed(mats // 10)
    results = timed(mats)
    slowest = min(result["readings/s"] for result in results[:-1])
    if results[-1]["p99 ms"] >= MOST_MILLISECONDS or slowest < LEAST_PER_SECOND:
        sys.exit(f"That misses {MOST_MILLISECONDS} ms or {LEAST_PER_SECOND:,} readings a second")


if __name__ == "__main__":
    main()
