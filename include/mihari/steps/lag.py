"""The part of extract that learns conversion lag and allows for it."""

import logging
from collections.abc import Callable
from functools import partial

import pandas as pd

from mihari.kinds.ads.lag import learn_lag, sighting
from mihari.kinds.panel import Panel
from mihari.steps.run import Run
from mihari.store.objects import open_objects
from mihari.store.sightings import Sightings

log = logging.getLogger(__name__)


def lag_allowance(run: Run, rows: pd.DataFrame) -> Callable[[Panel], Panel]:
    """Records this extract, and gives what to do to each of its panels.

    Only extracts of earlier dates teach, so all runs on one date agree, in any order.
    """
    if run.monitor.kind != "ads" or run.extracted is None:
        return lambda panel: panel
    sightings = Sightings(open_objects(run.settings.objects_url), run.monitor.name)
    # A backfill has not read the latest days, and must not replace the record of a run that has.
    if (run.extracted - run.days.last).days <= 1:
        sightings.record(run.extracted, sighting(rows, run.extracted))
    lag = learn_lag(sightings.before(run.extracted))
    if lag is None:
        log.info("%s: too few earlier extracts to allow for late conversions", run.monitor.name)
        return lambda panel: panel
    log.info(
        "%s: conversions are %.0f%% complete after a day, %.0f%% after 3 and %.0f%% after 7",
        *(run.monitor.name, *(100 * lag.complete[[0, 2, 6]])),
    )
    return partial(lag.allowed_for, extracted=run.extracted)
