"""Drills on public data, beside the usual recipes. Prints the tables of docs/benchmarks.md."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import methodcaller
from pathlib import Path

from benchmarks import recipes
from benchmarks.contest import Contest, young_accounts
from benchmarks.public_data import ADS, BAKERY, RESTAURANT, Data, public_data
from mihari.core.arrays import Bools
from mihari.errors import MihariError
from mihari.evaluation.drill_figures import summarise
from mihari.kinds.faults import FaultSpec
from mihari.scoring.blend import WEIGHTS

Row = list[str]
_TABLES = ("defaults", "peers", "prophet", "parts", "young", "unseen")
_PARTS = (*WEIGHTS, "general", "statistical", "forecast", "ewm")
_FEW_FAULTS = 60
# Faults of kinds that neither the simulator nor a drill plants: a column, and the factor on it.
_UNSEEN = {
    "Conversions × 100": ("conversions", 100),
    "Cost × 1,000": ("cost", 1000),
    "Clicks ÷ 10": ("clicks", 0.1),
    "Impressions ÷ 10": ("impressions", 0.1),
}


def defaults(contests: list[Contest]) -> Iterator[Row]:
    yield [
        *("Data", "Days", "Series-days", "Faults", "Caught", "At once", "False alarms"),
        *("Delivered", "False deliveries", "Alerts on all real days"),
    ]
    for contest in contests:
        found = summarise(contest.outcome)
        alerts = found.alerts
        yield [
            *(contest.name, str(contest.backtest.days)),
            *(f"{found.series_days:,}", f"{alerts.planted:,}"),
            *(f"{alerts.share:.0%}", f"{alerts.at_once / alerts.planted:.0%}"),
            f"{found.false_alarms_per_100:.2f}",
            *(f"{found.delivered.share:.0%}", f"{found.false_deliveries_per_100:.2f}"),
            f"{contest.alerts_per_100:.2f}",
        ]


def peers(contests: list[Contest]) -> Iterator[Row]:
    yield ["Caught at 1 false alarm per 100", *(c.name for c in contests)]
    yield ["**Mihari**", *(_share(c.caught(c.outcome.verdict.score)) for c in contests)]
    for name, recipe in recipes.PEERS.items():
        yield [name, *(_share(c.caught(recipe(c.panel))) for c in contests)]
    yield ["z-score on CPA alone"] + [
        _share(c.caught(recipes.cpa_z_score(c.panel))) if "cost" in c.panel.values else ""
        for c in contests
    ]


def prophet(contests: list[Contest], series: int) -> Iterator[Row]:
    yield ["Sample of", "Series", "Faults", "Mihari", "Prophet, refitted weekly"]
    for contest in contests:
        sample = contest.sample(series)
        panel = contest.panel
        scores = recipes.prophet(panel, panel.periods.first_of(contest.backtest.days.first), sample)
        own, theirs = (contest.caught(s, sample) for s in (contest.outcome.verdict.score, scores))
        yield [contest.name, str(len(sample)), str(len(own)), _share(own), _share(theirs)]


def parts(contests: list[Contest]) -> Iterator[Row]:
    yield ["Points lost without", *(c.name for c in contests)]
    whole = [c.caught(c.without(None)).mean() for c in contests]
    for part in _PARTS:
        lost = (
            _points(share - c.caught(c.without(part)).mean()) if c.has(part) else ""
            for c, share in zip(contests, whole, strict=True)
        )
        yield [f"`{part}`", *lost]


def young(accounts: list[Data], seed: int) -> Iterator[Row]:
    yield ["Data", "Accounts", "Series-days", "Faults", "Caught", "False alarms"]
    for data in (one for one in accounts if one.kind == "ads"):
        found = []
        for small in young_accounts(data):
            # Some have no campaign that is busy enough for a fault to show.
            with suppress(MihariError):
                found.append(summarise(Contest.on(small, _FEW_FAULTS, seed, whole=True).outcome))
        days = sum(one.series_days for one in found)
        planted = sum(one.alerts.planted for one in found)
        caught = sum(one.alerts.share * one.alerts.planted for one in found)
        false = sum(one.false_alarms_per_100 * one.series_days for one in found)
        counts = (f"{count:,}" for count in (len(found), days, planted))
        yield [data.name, *counts, f"{caught / planted:.0%}", f"{false / days:.2f}"]


def unseen(contests: list[Contest]) -> Iterator[Row]:
    yield ["Never simulated", "Planted", "Caught", "Without `general`"]
    faults = [
        FaultSpec(name, methodcaller("scale", column, factor), (1, 1), (1, 3), matters=_is_busy)
        for name, (column, factor) in _UNSEEN.items()
    ]
    for contest in (c.with_faults(faults, 600) for c in contests if "cost" in c.panel.values):
        caught = [contest.caught(contest.without(part)) for part in (None, "general")]
        for name in _UNSEEN:
            own = (contest.backtest.drill.faults["kind"] == name).to_numpy()
            yield [name, str(own.sum()), *(_share(one[own]) for one in caught)]


def _is_busy(usual: dict[str, float], days: int) -> bool:
    return usual["clicks"] >= 10 and usual["conversions"] >= 1


def _share(caught: Bools) -> str:
    return f"{caught.mean():.0%}" if len(caught) else "–"


def _points(gain: float) -> str:
    return f"{100 * gain:+z.1f}"


def _print(rows: Iterable[Row]) -> None:
    for number, row in enumerate(rows):
        print("|", " | ".join(row), "|", flush=True)
        if number == 0:
            print("|---" * len(row) + "|")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"holds any of {ADS}, {BAKERY}, {RESTAURANT}")
    parser.add_argument("--tables", nargs="+", choices=_TABLES, default=_TABLES)
    parser.add_argument("--faults", type=int, default=1500, help="to plant, if there is room")
    parser.add_argument("--prophet-series", type=int, default=7)
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    accounts = list(public_data(given.folder))
    contests = [Contest.on(data, given.faults, given.seed) for data in accounts]
    if not contests:
        parser.error(f"{given.folder} holds none of {ADS}, {BAKERY} and {RESTAURANT}")
    tables: dict[str, Callable[[list[Contest]], Iterator[Row]]] = {
        "defaults": defaults,
        "peers": peers,
        "prophet": lambda contests: prophet(contests, given.prophet_series),
        "parts": parts,
        "young": lambda contests: young(accounts, given.seed),
        "unseen": unseen,
    }
    for name in given.tables:
        _print(tables[name](contests))
        print(f"{sum(os.times()[:4]):.0f} s of CPU so far\n", file=sys.stderr)


if __name__ == "__main__":
    main()
