"""`python -m mihari.cli.warm`: compile the numeric code once, by judging a little of each kind.

Otherwise the first run's tasks all compile the same code at the same time.
"""

from datetime import date

from mihari.config.judging import FAMILIES, LEARNED_FAMILIES
from mihari.config.kinds import KindName
from mihari.config.monitor import Monitor
from mihari.core.days import DayRange, Grain

# Just enough history for a combiner to be fitted.
_DAYS = DayRange(date(2025, 8, 18), date(2026, 2, 24))


def main() -> None:
    import pandas as pd

    from mihari.intraday.judge import compile_kernels
    from mihari.simulation.ads import simulate_ads
    from mihari.simulation.mats import simulate_mats
    from mihari.steps.scan import Scan

    ads = simulate_ads(_DAYS, 5).rows
    # A jump, so that a finding is put into words.
    ads.loc[ads.nlargest(1, "time").index, "cost"] *= 100
    mats = simulate_mats(_DAYS, 5, readings_per_day=4).rows
    metrics = mats.rename(columns={"weight_g": "value"})
    cases: list[tuple[KindName, Grain, pd.DataFrame]] = [
        ("ads", "day", ads),
        ("mats", "day", mats),
        ("metrics", "hour", metrics),
    ]
    for kind, grain, rows in cases:
        print(f"Compiling for {kind} ...", flush=True)
        keys = {"name": kind, "kind": kind, "grain": grain, "source": {"table": kind}}
        # Learned detectors are slow to fit, and have no kernels of their own.
        families = [family for family in FAMILIES if family not in LEARNED_FAMILIES]
        scan = Scan(Monitor.model_validate(keys | {"families": families}), [rows], last=2)
        scan.verdicts()
        scan.bands(list(rows["series"][:1]))
    compile_kernels()


if __name__ == "__main__":
    main()
