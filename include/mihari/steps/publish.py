"""Publish: a run's verdicts and scores to the results store, and its verdicts to the warehouse."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from mihari.sources.databases import open_engine
from mihari.steps.run import Run
from mihari.steps.workspace import Workspace
from mihari.store.destination import DestinationTable
from mihari.store.results import open_results

log = logging.getLogger(__name__)


def publish(run: Run) -> None:
    """Replaces whatever an earlier run wrote for the same days."""
    workspace = Workspace(run)
    verdicts = workspace.verdicts()
    with _destination(run) as destination:
        results = open_results(run.settings)
        scores = results.replace(run.monitor.name, run.days, verdicts, workspace.scores())
        log.info(
            "Wrote %d verdicts (%d alerts) and %d scores for %s to %s",
            len(verdicts),
            verdicts["alert"].sum(),
            scores,
            run.days,
            results.database,
        )
        if destination:
            destination.replace(run.days, verdicts)
            log.info(
                "Wrote %d verdicts to the destination table %r", len(verdicts), destination.name
            )


@contextmanager
def _destination(run: Run) -> Iterator[DestinationTable | None]:
    """The monitor's destination, found fit before anything is written anywhere."""
    if (place := run.monitor.destination) is None:
        yield None
        return
    with open_engine(place, run.settings, run.connections) as engine:
        table = DestinationTable(engine, place.table, run.monitor.name)
        table.prepare()
        yield table
