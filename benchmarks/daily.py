"""The daily run on a retraining day and on ordinary ones, beside the PyOD loop.

Each morning, the source has one more day, and more of the recent days' conversions have arrived.
"""

import argparse
import sys
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.deployment import Deployment
from benchmarks.measuring import (
    CORES,
    Measured,
    meets,
    peer_seconds,
    report,
    report_reading,
    scales,
)

# Every model is trained again for this day, the networks too.
BOUNDARY = date(2026, 2, 23)
# Halfway to the next one, so that the history is of average length.
ORDINARY = BOUNDARY + timedelta(14)
DAYS = 200
_DAY = timedelta(1)


def mornings(deployment: Deployment) -> dict[str, Measured]:
    """Run a monitor on some mornings in turn, by each of the ways to run it."""
    found = {}

    def note(name: str, measured: Measured) -> None:
        found[name] = report(name, measured)

    deployment.wake_after(BOUNDARY - _DAY)
    note("First week, mihari run", deployment.mihari_run("--from", BOUNDARY - 7 * _DAY))
    deployment.wake_after(BOUNDARY)
    note("Retraining day, airflow dags test", deployment.dags_test())
    deployment.wake_after(ORDINARY - 2 * _DAY)
    note("Catching up on 12 days, mihari run", deployment.mihari_run())
    deployment.wake_after(ORDINARY - _DAY)
    note("Ordinary day, mihari run", deployment.mihari_run())
    deployment.wake_after(ORDINARY)
    note("Ordinary day, airflow dags test", deployment.dags_test())
    deployment.wake_after(ORDINARY + _DAY)
    note("Ordinary day, scheduler", deployment.scheduled(at_once=CORES))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=20_000)
    campaigns = parser.parse_args().campaigns
    runs = []
    with TemporaryDirectory(prefix="mihari-bench-") as folder:
        for size in (campaigns // 10, campaigns):
            print(f"Daily runs of {size:,} simulated campaigns, on {CORES} cores")
            deployment = Deployment(Path(folder, str(size)), size, DAYS, ORDINARY + _DAY)
            runs.append(mornings(deployment))
            report_reading(deployment.source)
        loop = peer_seconds("PyOD", deployment.source, campaigns)
        stored = deployment.stored_bytes()
    tenth, whole = runs
    met = [
        *(
            meets(f"{name}: times as fast as PyOD", loop / run.cpu_seconds, least=7)
            for name, run in whole.items()
            if name.startswith("Ordinary")
        ),
        *(scales(name, tenth[name], whole[name]) for name in whole),
        meets("Bytes stored for a series-day", stored, most=1000),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
