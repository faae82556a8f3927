"""A very large monitor's first morning, with the DAG's tasks in shards."""

import argparse
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.daily import BOUNDARY, DAYS
from benchmarks.deployment import Deployment
from benchmarks.measuring import report, report_reading

# Halfway through a block, so that the history is of average length.
_DAY = BOUNDARY + timedelta(14)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=250_000)
    parser.add_argument("--shards", type=int, default=10)
    asked = parser.parse_args()
    with TemporaryDirectory(prefix="mihari-bench-") as folder:
        deployment = Deployment(Path(folder), asked.campaigns, DAYS, _DAY, asked.shards)
        deployment.wake_after(_DAY)
        name = f"{asked.campaigns:,} simulated campaigns in {asked.shards} shards"
        report(name, deployment.dags_test())
        report_reading(deployment.source)


if __name__ == "__main__":
    main()
