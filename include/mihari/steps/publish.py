"""Publish: write a run's verdicts and scores to the results store, and note what is owed."""

import logging
from datetime import datetime

from mihari.core.groups import is_total
from mihari.steps.decide import score_rows
from mihari.steps.explain import stored_explanations
from mihari.steps.notify import notify_labels_away
from mihari.steps.restatement import mark_judged
from mihari.steps.run import LABELS_PROBLEM, Run
from mihari.store.results import open_results

log = logging.getLogger(__name__)


def publish(run: Run, now: datetime) -> None:
    """Replace whatever an earlier run wrote for the same days, and update the incidents."""
    verdicts = run.job.verdicts()
    if explained := stored_explanations(run.job):
        verdicts = explained.added_to(verdicts)
    results = open_results(run.settings)
    scores = results.replace(
        run.monitor.name,
        run.days,
        verdicts,
        score_rows(run.job),
        run.job.frames("baseline", "bands"),
        run.id,
        run.occasion(now),
        explained.parts if explained else None,
    )
    own = verdicts[~verdicts["series"].map(is_total).astype(bool)]
    written = f"{len(own)} verdicts ({own['alert'].sum()} alerts) and {scores} scores"
    log.info("Wrote %s for %s to %s", written, run.days, results.database)
    mark_judged(run)
    if problem := run.job.workspace.find_json(LABELS_PROBLEM):
        notify_labels_away(run, problem, now)
