"""Publish: a run's verdicts and scores to the results store, and its verdicts to the warehouse."""

import logging

from mihari.steps.run import Run
from mihari.steps.workspace import Workspace
from mihari.store.destination import open_destination
from mihari.store.results import open_results

log = logging.getLogger(__name__)


def publish(run: Run) -> None:
    """Replaces whatever an earlier run wrote for the same days, and updates the incidents."""
    workspace = Workspace(run)
    verdicts = workspace.verdicts()
    if destination := open_destination(run.monitor, run.settings, run.connections):
        # Found fit before anything is written anywhere.
        destination.check()
    results = open_results(run.settings)
    scores = results.replace(
        run.monitor.name, run.days, verdicts, workspace.scores(), workspace.bands(), run.id
    )
    log.info(
        "Wrote %d verdicts (%d alerts) and %d scores for %s to %s",
        *(len(verdicts), verdicts["alert"].sum(), scores, run.days, results.database),
    )
    if destination:
        destination.replace(run.days, verdicts)
        log.info("Wrote %d verdicts to %s", len(verdicts), destination)
