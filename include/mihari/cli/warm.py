"""`python -m mihari.cli.warm`: compile the numeric code once, by judging a little of each kind.

Otherwise the first run's tasks all compile the same code at the same time.
"""

from datetime import date

from mihari.config.layouts import KindName
from mihari.config.monitor import Grain, Monitor
from mihari.days import DayRange

_DAYS = DayRange(date(2026, 1, 19), date(2026, 3, 15))


def main() -> None:
    import pandas as pd

    from mihari.intraday.compiling import compile_kernels
    from mihari.simulation.ads import simulate_ads
    from mihari.simulation.mats import simulate_mats
    from mihari.steps.scan import Scan

    mats = simulate_mats(_DAYS, 2).rows
    metrics = mats.rename(columns={"weight_g": "value"})
    cases: list[tuple[KindName, Grain, pd.DataFrame]] = [
        ("ads", "day", simulate_ads(_DAYS, 2).rows),
        ("mats", "day", mats),
        ("metrics", "hour", metrics),
    ]
    for kind, grain, rows in cases:
        print(f"Compiling for {kind} ...", flush=True)
        keys = {"name": kind, "kind": kind, "grain": grain, "source": {"table": kind}}
        scan = Scan(Monitor.model_validate(keys), rows, last=1)
        scan.verdicts(scan.parts[-1])
    compile_kernels()


if __name__ == "__main__":
    main()
