"""Export: copy to the monitor's destination every day that it lacks, or has in an older version."""

import hashlib
import logging

from mihari.config.source import Destination
from mihari.core.days import BLOCK_DAYS, DayRange
from mihari.errors import redact
from mihari.steps.run import Run
from mihari.store.destination import VerdictCopy, open_destination
from mihari.store.publications import Cursor, PublicationLog, leading_run
from mihari.store.results import Results, open_results

log = logging.getLogger(__name__)


def export(run: Run) -> None:
    """Bring the destination into line with the results store, whichever runs published to that."""
    place = run.monitor.destination
    destination = open_destination(run.monitor, run.settings, run.connections)
    if place is None or destination is None:
        return
    results = open_results(run.settings)
    reader = _reader_name(place)
    _start_again_if_lost(results, run.monitor.name, destination, reader)
    while _copy_some(results, run.monitor.name, destination, reader):
        pass


def _start_again_if_lost(
    results: Results, monitor: str, destination: VerdictCopy, reader: str
) -> None:
    """Put the cursor back if the destination lacks the latest day that it was given.

    So one that was dropped or pointed elsewhere is filled, and old days that expired stay away.
    """
    database = results.database
    with database.holding(f"export of {monitor}"):
        with database.reading() as connection:
            serial = Cursor(connection, monitor, reader).get() or 0
            day = PublicationLog(connection, monitor).last_day_with_verdicts(serial)
        if day and not destination.has(day):
            log.warning("Copying every day again, since %s has lost %s", destination, day)
            with database.writing(f"cursor of {monitor} for {reader}") as connection:
                Cursor(connection, monitor, reader).put(0)


def _copy_some(results: Results, monitor: str, destination: VerdictCopy, reader: str) -> bool:
    """Copy the next few days, and tell whether there were any. A later failure loses none."""
    database = results.database
    with database.holding(f"export of {monitor}"):
        with database.reading() as connection:
            serial = Cursor(connection, monitor, reader).get() or 0
            pending = PublicationLog(connection, monitor).after(serial)
        if not pending:
            return False
        taken = leading_run(pending, BLOCK_DAYS)
        days = DayRange(taken[0].day, taken[-1].day)
        verdicts = results.verdicts(monitor, days)
        destination.replace(days, verdicts)
        with database.writing(f"cursor of {monitor} for {reader}") as connection:
            Cursor(connection, monitor, reader).put(taken[-1].serial)
    log.info("Wrote %d verdicts for %s to %s", len(verdicts), days, destination)
    return True


def _reader_name(place: Destination) -> str:
    """Name a destination by where it is, so that a new one starts afresh but a new login not."""
    url = redact(place.url.get_secret_value()) if place.url else None
    where = repr([place.connection, url, place.table, str(place.folder)])
    return f"destination:{hashlib.sha256(where.encode()).hexdigest()[:16]}"
