"""How often `locate` names the segment of a simulated fault, and how long it takes.

    python -m benchmarks.causes [SEED]

Each trial is one of five simulated campaigns, split by four ad groups and three devices, with a
fault on its last day. The fault is in an ad group, a device or a pair of them, drawn by its share
of the traffic, or it is spread evenly. Only findings are looked up, so the faults that would be
one are also counted alone: those that put the campaign's figure 3 deviations from its mean.
"""

import sys
import time
import tracemalloc
from concurrent.futures import ProcessPoolExecutor
from datetime import date, timedelta
from functools import partial
from itertools import combinations
from multiprocessing import get_context
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.measuring import Measured, meets, report, scales
from mihari.causes import locate
from mihari.config.kinds import dimension_column
from mihari.core.days import DayRange
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import Simulation
from mihari.simulation.segments import SHARES, SegmentFault, split_ads

ACCOUNTS = 40
DAYS = 29
# The amount and exposure that each kind of fault shows in.
SIGNALS = {
    "tracking_break": ("conversions", "clicks"),
    "conversion_drop": ("conversions", "clicks"),
    "overspend": ("cost", None),
    "cpc_spike": ("cost", "clicks"),
    "delivery_drop": ("cost", None),
    "click_flood": ("clicks", "impressions"),
}
CUBOIDS = [names for depth in (1, 2) for names in combinations(SHARES, depth)]
PLAIN = {dimension_column(name): name for name in SHARES}
NOTICED = 3


class Trial(NamedTuple):
    kind: str
    even: bool
    # How far the campaign's figure is from its earlier ones, in their standard deviations.
    size: float
    named: bool
    right: bool


def trials(accounts: int, seed: int) -> pd.DataFrame:
    rng = np.random.default_rng(seed)
    results = []
    for number in range(accounts):
        last = date(2026, 3, 2) + timedelta(number % 7)
        days = DayRange(last - timedelta(DAYS - 1), last)
        own_seed = int(rng.integers(2**31))
        for _, rows in simulate_ads(days, 5, own_seed).rows.groupby("series"):
            for kind in SIGNALS:
                for segment in (_draw_segment(rng), {}):
                    fault = SegmentFault(
                        rows["series"].iloc[0], kind, DayRange(last, last), segment=segment
                    )
                    results.append(_trial(rows, fault, own_seed))
    return pd.DataFrame(results)


def _draw_segment(rng: np.random.Generator) -> dict[str, str]:
    return {
        name: str(rng.choice(list(SHARES[name]), p=[week for week, _ in SHARES[name].values()]))
        for name in CUBOIDS[rng.integers(len(CUBOIDS))]
    }


def _trial(campaign: pd.DataFrame, fault: SegmentFault, seed: int) -> Trial:
    amount, exposure = SIGNALS[fault.kind]
    rows = split_ads(Simulation(campaign, ()), [fault], seed).rows.rename(columns=PLAIN)
    found = locate(rows, time="time", dimensions=list(SHARES), amount=amount, exposure=exposure)
    days = rows.groupby("time")[list(filter(None, [amount, exposure]))].sum()
    figures = days[amount] / (days[exposure] if exposure else 1)
    earlier = figures.iloc[:-1]
    return Trial(
        kind=fault.kind,
        even=not fault.segment,
        size=abs(figures.iloc[-1] - earlier.mean()) / earlier.std(),
        named=bool(found),
        right=bool(found) and found[0].segment == fault.segment,
    )


def search(segments: int, seed: int) -> Measured:
    """Time a search of four dimensions over 15 days, and check that the fault is found."""
    rng = np.random.default_rng(seed)
    sizes = {"day": 15, "ad_group": segments // 200, "region": 20, "device": 5, "network": 2}
    names = [[f"{name} {n:03}" for n in range(size)] for name, size in sizes.items()]
    rows = pd.MultiIndex.from_product(names, names=list(sizes)).to_frame(index=False)
    rows["clicks"] = rng.poisson(40, len(rows))
    broken = {"region": "region 007", "device": "device 001"}
    hit = rows[["day", *broken]].eq(["day 014", *broken.values()]).all(axis=1)
    rows["conversions"] = rng.binomial(rows["clicks"], np.where(hit, 0.0, 0.03))
    options = {"dimensions": list(sizes)[1:], "amount": "conversions", "exposure": "clicks"}
    began = time.perf_counter()
    used = time.process_time()
    found = locate(rows, time="day", **options)
    measured = Measured(time.perf_counter() - began, time.process_time() - used)
    # Tracing slows it, so memory is measured in a second search.
    tracemalloc.start()
    locate(rows, time="day", **options)
    measured.peak_gib = tracemalloc.get_traced_memory()[1] / 2**30
    tracemalloc.stop()
    if [cause.segment for cause in found] != [broken]:
        sys.exit(f"Named {found} in place of {broken}")
    return report(f"Search of {segments:,} segments", measured)


def main(seed: int) -> bool:
    results = trials(ACCOUNTS, seed)
    planted = results[~results["even"]]
    noticed = planted[planted["size"] >= NOTICED]
    even = results[results["even"]]
    shares = {
        "named first": planted.groupby("kind")["right"].mean(),
        "of findings": noticed.groupby("kind")["right"].mean(),
        "another first": (planted["named"] & ~planted["right"]).groupby(planted["kind"]).mean(),
        "even, yet named": even.groupby("kind")["named"].mean(),
    }
    print(pd.DataFrame(shares).to_string(float_format="{:.0%}".format))
    print(f"{len(planted)} faults in a segment, {len(noticed)} of them findings; {len(even)} even")
    print(f"{'Named first, of all, %':<56}{100 * planted['right'].mean():8.1f}")
    # Each in a new process, as in a task. Here, only the smaller would find its memory ready.
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        tenth, whole = pool.map(partial(search, seed=seed), (10_000, 100_000))
    return all(
        [
            meets("Named first, of findings, %", 100 * noticed["right"].mean(), least=85),
            meets("Even faults with a segment named, %", 100 * even["named"].mean(), most=10),
            meets("Seconds for 100,000 segments", whole.seconds, most=2),
            scales("Search", tenth, whole),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main(int(sys.argv[1]) if sys.argv[1:] else 1))
