"""A very large monitor's first morning, run by Airflow's scheduler with its tasks in shards."""

import argparse
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.daily import DAYS, ORDINARY
from benchmarks.deployment import Deployment
from benchmarks.measuring import CORES, report, report_reading


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=250_000)
    parser.add_argument("--shards", type=int, default=10)
    asked = parser.parse_args()
    with TemporaryDirectory(prefix="mihari-bench-") as folder:
        deployment = Deployment(Path(folder), asked.campaigns, DAYS, ORDINARY, asked.shards)
        deployment.wake_after(ORDINARY)
        name = f"{asked.campaigns:,} simulated campaigns in {asked.shards} shards"
        report(name, deployment.scheduled(at_once=CORES))
        report_reading(deployment.source)


if __name__ == "__main__":
    main()
