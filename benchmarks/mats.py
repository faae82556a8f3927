"""Time and peak memory of `mihari scan` on many simulated mats that are read every minute.

    python -m benchmarks.mats [--mats 1000] [--days 30]

The file is in order of time, as a warehouse's would be, so no mat is complete before its end.
"""

import argparse
import math
import sys
import tempfile
from datetime import date, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from benchmarks.measuring import Measured, measure, meets, report, report_reading, scales
from mihari.core.days import DayRange
from mihari.simulation.mats import simulate_mats

LAST = date(2026, 3, 14)
MOST_GIB = 2
# Only so many are simulated. The others are copies, each with a box of another weight.
SIMULATED = 40


def copied(rows: pd.DataFrame, mats: int) -> pd.DataFrame:
    """In order of time, with the plain column names."""
    place = rows["series"].cat.codes.to_numpy(int)
    copies = math.ceil(mats / SIMULATED)
    source, copy = np.divmod(np.arange(len(rows) * copies), copies)
    number = copy * SIMULATED + place[source]
    weights = rows["weight_g"].to_numpy()[source]
    columns = {
        "mat_id": pd.Categorical.from_codes(number % mats, [f"mat {n}" for n in range(mats)]),
        "measured_at": rows["time"].array[source],
        "weight_g": np.where(weights > 100, weights + copy, weights),
    }
    return pd.DataFrame(columns)[number < mats]


@cache
def simulated(days: DayRange) -> pd.DataFrame:
    rows = simulate_mats(days, SIMULATED, readings_per_day=1440).rows
    return rows.astype({"series": "category"}).sort_values("time", ignore_index=True)


def write_mats(path: Path, mats: int, days: DayRange) -> int:
    rows = simulated(days)
    schema = pa.Schema.from_pandas(copied(rows.head(), mats), preserve_index=False)
    with pq.ParquetWriter(path, schema) as file:
        for start in range(0, len(rows), 20_000):
            part = copied(rows.iloc[start : start + 20_000], mats)
            file.write_table(pa.Table.from_pandas(part, schema, preserve_index=False))
    return pq.read_metadata(path).num_rows


def scanned(folder: Path, mats: int, days: DayRange) -> Measured:
    file = folder / "mats.parquet"
    readings = write_mats(file, mats, days)
    found = measure("mihari", "--verbose", "scan", file, "--kind", "mats", "--out", folder)
    report(f"Scan of {readings:,} readings of {mats:,} mats", found)
    report_reading(file)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--mats", type=int, default=1000)
    parser.add_argument("--days", type=int, default=30)
    size = parser.parse_args()
    days = DayRange(LAST - timedelta(size.days - 1), LAST)
    with tempfile.TemporaryDirectory(prefix="mihari-bench-") as folder:
        tenth = scanned(Path(folder), size.mats // 10, days)
        whole = scanned(Path(folder), size.mats, days)
    met = [meets("Peak memory in GiB", whole.peak_gib, most=MOST_GIB), scales("Scan", tenth, whole)]
    sys.exit(not all(met))


if __name__ == "__main__":
    main()
