"""The daily run on ordinary days and on a retraining day, beside the PyOD loop.

Each morning, the source has one more day, and more of the recent days' conversions have arrived.
"""

import argparse
import sys
from datetime import date, timedelta
from functools import partial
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

# Every model is trained again for this day. The days before it have the longest history.
BOUNDARY = date(2026, 2, 23)
DAYS = 200
# Half of what release 0.1.0 stored of the same campaigns.
_MOST_BYTES = 1244


def mornings(deployment: Deployment) -> dict[str, Measured]:
    """Run a monitor on the five mornings up to the boundary's, by each of the ways to run it."""
    runs = {
        "First week, mihari run": partial(
            deployment.mihari_run, "--from", BOUNDARY - timedelta(11)
        ),
        "Ordinary day, airflow dags test": deployment.dags_test,
        "Ordinary day, mihari run": deployment.mihari_run,
        "Ordinary day, scheduler": deployment.scheduled,
        "Retraining day, airflow dags test": deployment.dags_test,
    }
    found = {}
    for later, (name, run) in enumerate(runs.items(), 1 - len(runs)):
        deployment.wake_after(BOUNDARY + timedelta(later))
        found[name] = report(name, run())
    report_reading(deployment.source)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=20_000)
    campaigns = parser.parse_args().campaigns
    with TemporaryDirectory(prefix="mihari-bench-") as folder:
        print(f"Daily runs of {campaigns:,} simulated campaigns, on {CORES} cores")
        large = Deployment(Path(folder, "large"), campaigns, DAYS, BOUNDARY)
        whole = mornings(large)
        stored = large.stored_bytes()
        loop = peer_seconds("PyOD", large.source, campaigns)
        print("And of a tenth as many")
        tenth = mornings(Deployment(Path(folder, "small"), campaigns // 10, DAYS, BOUNDARY))
    for table, size in stored.items():
        print(f"{f'Bytes a row in {table}':<56}{size:8.0f}")
    met = [
        *(
            meets(f"{name}: times as fast as PyOD", loop / run.cpu_seconds, least=7)
            for name, run in whole.items()
            if name.startswith("Ordinary")
        ),
        *(scales(name, tenth[name], whole[name]) for name in whole),
        meets("Bytes stored for a series-day", sum(stored.values()), most=_MOST_BYTES),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
