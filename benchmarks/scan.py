"""`mihari scan --last 1` on many campaigns, beside peers that forecast or fit each series."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.campaigns import write_campaigns
from benchmarks.measuring import (
    CORES,
    Measured,
    measure,
    meets,
    peer_seconds,
    report,
    report_reading,
    scales,
)

_DAYS = 180
_LEAST_SPEEDUPS = {"PyOD": 15, "Prophet": 150, "Chronos-Bolt": 1}


def scanned(folder: Path, campaigns: int) -> tuple[Path, Measured]:
    file = write_campaigns(folder / f"{campaigns}.parquet", campaigns, _DAYS)
    found = measure("mihari", "scan", file, "--kind", "ads", "--last", 1, "--out", folder)
    report(f"Last day of {campaigns:,} campaigns x {_DAYS} days", found)
    verdicts = pd.read_csv(folder / "verdicts.csv")
    if verdicts["score"].count() < 0.9 * campaigns or not verdicts["alert"].any():
        sys.exit("The scan scored too few campaigns, or found none of the planted faults")
    report_reading(file)
    return file, found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=100_000)
    campaigns = parser.parse_args().campaigns
    print(f"Scan of simulated campaigns, on {CORES} cores")
    with TemporaryDirectory(prefix="mihari-bench-") as folder:
        _, tenth = scanned(Path(folder), campaigns // 10)
        file, whole = scanned(Path(folder), campaigns)
        peers = {name: peer_seconds(name, file, campaigns) for name in _LEAST_SPEEDUPS}
    met = [
        *(
            meets(f"Times as fast as {name}, by CPU", peers[name] / whole.cpu_seconds, least)
            for name, least in _LEAST_SPEEDUPS.items()
        ),
        meets("Peak memory in GiB", whole.peak_gib, most=4),
        scales("Scan", tenth, whole),
    ]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
