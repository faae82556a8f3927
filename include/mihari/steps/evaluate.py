"""Evaluate: lay a monitor's stored scores and verdicts beside its labels."""

import logging
from datetime import date

import numpy as np
import pandas as pd
from sqlalchemy import func, select

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.connections import Connections
from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.evaluation.comparison import Comparison, Evaluation, Judged, compare
from mihari.scoring.decision import threshold
from mihari.steps.labels import labels_of
from mihari.store.models import DatabaseModelStore
from mihari.store.objects import open_objects
from mihari.store.results import Results, open_results
from mihari.store.schema import verdicts as verdict_table
from mihari.training.label_grid import LabelGrid

log = logging.getLogger(__name__)

MOST_VERDICTS = 1_000_000
# Each verdict has a score from every detector, so scores are read in parts.
_VERDICTS_AT_ONCE = 20_000


def evaluate(
    monitor: Monitor,
    settings: Settings,
    connections: Connections,
    first: date | None = None,
    last: date | None = None,
) -> Evaluation:
    """Evaluate on today's labels, by default from the first labelled day to the last."""
    results = open_results(settings)
    labels = labels_of(monitor, settings, connections)
    days, count = _judged(results, monitor.name, DayRange(first or date.min, last or date.max))
    earlier = labels[(labels["first"] < days.first) & (labels["last"] >= (first or date.min))]
    since = max(earlier["first"].min(), first or date.min) if len(earlier) else days.first
    unjudged_from = since if since < days.first else None
    labels = labels[(labels["first"] <= days.last) & (labels["last"] >= days.first)]
    comparison = None
    unscored = 0
    if len(labels):
        asked = DayRange(first or labels["first"].min(), last or labels["last"].max())
        days, count = _judged(results, monitor.name, asked)
        verdicts = _verdicts(results, monitor.name, days, count)
        unscored = int((verdicts["alert"] & verdicts["score"].isna()).sum())
        comparison = _compare(results, monitor.name, labels, days, verdicts)
    records = DatabaseModelStore(
        results, open_objects(settings.objects_url), monitor.name
    ).records()
    limit = float(threshold(monitor.false_alarms_per_100))
    return Evaluation(monitor.name, days, comparison, records, limit, unjudged_from, unscored)


def _judged(results: Results, monitor: str, asked: DayRange) -> tuple[DayRange, int]:
    """Return the part of `asked` that has verdicts, and their number."""
    day = verdict_table.c.day
    query = select(func.min(day), func.max(day), func.count()).where(
        verdict_table.c.monitor == monitor, day.between(asked.first, asked.last)
    )
    with results.database.reading() as connection:
        first, last, count = connection.execute(query).one()
    if not count:
        since = "DAY" if asked.first == date.min else asked.first
        until = "" if asked.last == date.max else f" --to {asked.last}"
        raise MihariError(
            f"{monitor}: there are no verdicts to evaluate; "
            f"judge the days first with 'mihari run {monitor} --from {since}{until}'"
        )
    return DayRange(first, last), count


def _verdicts(results: Results, monitor: str, days: DayRange, count: int) -> pd.DataFrame:
    if count > MOST_VERDICTS:
        raise MihariError(
            f"{monitor}: {days} has {count:,} verdicts, and the limit is {MOST_VERDICTS:,}; "
            "choose fewer days with --from and --to"
        )
    return results.verdicts(monitor, days)


def _compare(
    results: Results, monitor: str, labels: pd.DataFrame, days: DayRange, verdicts: pd.DataFrame
) -> Comparison | None:
    """Compare on the periods that have a score, so that all are asked about the same ones."""
    count = len(verdicts)
    grid = _Grid(sorted(verdicts["series"].unique()), days)
    has_finding = verdicts["alert"] | (verdicts["status"] == "ongoing")
    is_judged = (has_finding | (verdicts["status"] == "ok")) & verdicts["score"].notna()
    verdicts = verdicts.assign(flag=has_finding)[is_judged]
    judged = np.zeros(grid.shape, bool)
    judged[grid.cells(verdicts)] = True
    verdict = grid.fill(grid.blank(""), verdicts)
    detectors: dict[str, Judged] = {}
    for part in days.split(max(1, len(days) * _VERDICTS_AT_ONCE // count)):
        for name, own in results.scores(monitor, part).groupby("detector"):
            known = detectors.get(str(name)) or grid.blank(own["family"].iloc[0])
            detectors[str(name)] = grid.fill(known, own)
    log.info("Read %d verdicts and the scores of %d detectors", count, len(detectors))
    return compare(LabelGrid.from_labels(labels, grid.series, days), judged, verdict, detectors)


class _Grid:
    """A grid of series by days. Labels are given by the day, so a day takes its highest hour."""

    def __init__(self, series: list[str], days: DayRange) -> None:
        self.series = series
        self.shape = (len(series), len(days))
        self._axes: dict[str, pd.Index] = {"series": pd.Index(series), "day": pd.Index(list(days))}

    def cells(self, frame: pd.DataFrame) -> tuple[np.ndarray, ...]:
        return tuple(axis.get_indexer(pd.Index(frame[name])) for name, axis in self._axes.items())

    def blank(self, family: str) -> Judged:
        return Judged(family, np.full(self.shape, -np.inf), np.zeros(self.shape, bool))

    def fill(self, judged: Judged, frame: pd.DataFrame) -> Judged:
        cells = self.cells(frame)
        np.fmax.at(judged.score, cells, frame["score"].to_numpy(float))
        np.logical_or.at(judged.flag, cells, frame["flag"].to_numpy(bool))
        return judged
