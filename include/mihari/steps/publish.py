"""Publish: write a run's verdicts, and later its scores, to the results store."""

import logging
from datetime import date, datetime

from mihari.core.groups import WHOLE
from mihari.steps.detect import has_all_scores, wide_scores
from mihari.steps.explain import stored_explanations
from mihari.steps.notify import notify_labels_away
from mihari.steps.restatement import mark_judged
from mihari.steps.run import FINGERPRINTS, LABELS_PROBLEM, Run
from mihari.store.results import open_results

log = logging.getLogger(__name__)


def publish(run: Run, now: datetime) -> None:
    """Replace whatever an earlier run wrote for the same days, and update the incidents."""
    verdicts = run.job.verdicts()
    if explained := stored_explanations(run.job):
        verdicts = explained.added_to(verdicts)
    results = open_results(run.settings)
    # A day that lacked a family would come out otherwise the next time.
    lacking = set(verdicts.loc[verdicts["missing_families"].notna(), "day"])
    results.replace(
        run.monitor.name,
        run.days,
        verdicts,
        bands=run.job.frames("baseline", "bands"),
        run=run.id,
        occasion=run.occasion(now),
        fingerprints={day: x for day, x in _fingerprints(run).items() if day not in lacking},
        causes=explained.parts if explained else None,
    )
    own = verdicts.loc[~verdicts["series"].str.startswith(WHOLE), "alert"]
    written = f"{len(own)} verdicts ({own.sum()} alerts)"
    log.info("Wrote %s for %s to %s", written, run.days, results.database)
    mark_judged(run)
    if problem := run.job.workspace.find_json(LABELS_PROBLEM):
        notify_labels_away(run, problem, now)


def publish_scores(run: Run) -> None:
    """Replace every family's scores of the run's days. Days that lack any are judged again."""
    results = open_results(run.settings)
    results.replace_scores(run.monitor.name, run.days, wide_scores(run.job))
    log.info("Wrote the scores for %s to %s", run.days, results.database)
    if has_all_scores(run.job):
        results.mark_scored(run.monitor.name, _fingerprints(run))


def _fingerprints(run: Run) -> dict[date, str]:
    """Return each day's fingerprint, which is empty where `extract` noted none."""
    noted = run.job.workspace.find_json(FINGERPRINTS) or {}
    return {day: noted.get(str(day), "") for day in run.days}
