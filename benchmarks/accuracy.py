"""Drills on public data, beside the usual recipes. Prints the tables of docs/benchmarks.md."""

import argparse
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from benchmarks import recipes
from benchmarks.contest import Contest
from benchmarks.public_data import ADS, BAKERY, RESTAURANT, public_data
from mihari.config.judging import FAMILIES
from mihari.core.arrays import Bools
from mihari.evaluation.drill_figures import summarise

Row = list[str]
_TABLES = ("defaults", "peers", "prophet", "families", "unseen")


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


def families(contests: list[Contest]) -> Iterator[Row]:
    yield ["Family", *(f"{c.name}: {what}" for c in contests for what in ("alone", "adds"))]
    whole = [c.caught(c.without_family(None)).mean() for c in contests]
    for family in FAMILIES:
        row = [f"`{family}`"]
        for contest, share in zip(contests, whole, strict=True):
            detectors = contest.outcome.families.get(family, {}).values()
            best = max((contest.caught(found.score).mean() for found in detectors), default=0)
            without = contest.caught(contest.without_family(family)).mean()
            row += [f"{best:.0%}", _points(share - without)]
        yield row
    row = ["The combiner over all"]
    for contest, share in zip(contests, whole, strict=True):
        row += [f"{share:.0%}", _points(share - contest.caught(contest.without_combiner()).mean())]
    yield row


def unseen(contests: list[Contest]) -> Iterator[Row]:
    yield ["Data", "Fault", "Planted", "Drilled", "Never drilled", "Robust z-score"]
    for contest in contests:
        kinds = contest.backtest.drill.faults["kind"]
        drilled = contest.caught(contest.without_fault(None))
        robust = contest.caught(recipes.robust_z_score(contest.panel))
        for kind, count in kinds.value_counts().items():
            own = (kinds == kind).to_numpy()
            found = drilled, contest.caught(contest.without_fault(str(kind))), robust
            yield [contest.name, f"`{kind}`", str(count), *(_share(one[own]) for one in found)]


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
    contests = [Contest.on(data, given.faults, given.seed) for data in public_data(given.folder)]
    if not contests:
        parser.error(f"{given.folder} holds none of {ADS}, {BAKERY} and {RESTAURANT}")
    tables: dict[str, Callable[[list[Contest]], Iterator[Row]]] = {
        "defaults": defaults,
        "peers": peers,
        "prophet": lambda contests: prophet(contests, given.prophet_series),
        "families": families,
        "unseen": unseen,
    }
    for name in given.tables:
        _print(tables[name](contests))
        print(f"{sum(os.times()[:4]):.0f} s of CPU so far\n", file=sys.stderr)


if __name__ == "__main__":
    main()
