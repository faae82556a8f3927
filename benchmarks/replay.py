"""A year's replay in one pass, beside a DAG run for each day, as estimated from a few."""

import argparse
import statistics
import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.campaigns import LAST
from benchmarks.deployment import Deployment
from benchmarks.measuring import CORES, meets, report

_DAG_RUNS = 3


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=1000)
    parser.add_argument("--days", type=int, default=365)
    asked = parser.parse_args()
    print(f"Replay of {asked.campaigns:,} simulated campaigns, on {CORES} cores")
    with TemporaryDirectory(prefix="mihari-bench-") as folder:
        deployment = Deployment(Path(folder), asked.campaigns, asked.days, LAST)
        deployment.wake_after(LAST)
        replay = deployment.mihari_run("--from", LAST - timedelta(asked.days - 1))
        report(f"mihari run, {asked.days} days in one pass", replay)
        runs = []
        # These find their models stored. Days are spread out, since early ones have less history.
        for n in range(_DAG_RUNS):
            day = LAST - timedelta(round(asked.days * (n + 0.5) / _DAG_RUNS))
            runs.append(deployment.dags_test(day))
            report(f"airflow dags test, {day}", runs[-1])
    training = replay.steps["fitting"].cpu_seconds
    daily = asked.days * statistics.mean(run.cpu_seconds for run in runs) + training
    print(f"{f'{asked.days} DAG runs, with the same retraining':<66}{daily:8.1f} CPU s")
    sys.exit(not meets("Times as fast as DAG runs", daily / replay.cpu_seconds, least=20))


if __name__ == "__main__":
    main()
