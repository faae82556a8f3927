"""`mihari read`, `scan` and `drill` on the whole history in a small and a large CSV file."""

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from benchmarks.campaigns import write_campaigns
from benchmarks.measuring import CORES, Measured, measure, report, report_reading, scales

_DAYS = 365


def commands(folder: Path, campaigns: int) -> dict[str, Measured]:
    file = folder / "campaigns.csv"
    rows = pd.read_parquet(write_campaigns(folder / "campaigns.parquet", campaigns, _DAYS))
    rows.to_csv(file, index=False)
    print(f"{campaigns:,} simulated campaigns x {_DAYS} days, {file.stat().st_size / 1e6:.0f} MB")
    report_reading(file)
    options = {"read": [], "scan": ["--out", folder], "drill": []}
    return {
        name: report(
            f"mihari {name}", measure("mihari", "--verbose", name, file, "--kind", "ads", *more)
        )
        for name, more in options.items()
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--campaigns", type=int, default=1000)
    campaigns = parser.parse_args().campaigns
    print(f"Commands, on {CORES} cores")
    report("mihari --help", measure("mihari", "--help"))
    with TemporaryDirectory(prefix="mihari-bench-") as folder:
        tenth = commands(Path(folder), campaigns // 10)
        whole = commands(Path(folder), campaigns)
    met = [scales(f"mihari {name}", tenth[name], whole[name]) for name in whole]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
