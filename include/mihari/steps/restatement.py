"""Notice that a source's history has changed, and make the cache, models and verdicts follow."""

import logging
from collections import Counter
from collections.abc import Iterator
from datetime import date, timedelta

from sqlalchemy import func, select

from mihari.baseline.batches import days_needed
from mihari.core.days import BLOCK_DAYS, DayRange, boundary
from mihari.kinds.spec import kind_of
from mihari.steps.catch_up import DAILY_RETRY_DAYS, WEEKLY_RETRY_DAYS
from mihari.steps.run import Run
from mihari.store.models import DatabaseModelStore
from mihari.store.objects import open_objects
from mihari.store.publications import PublicationLog
from mihari.store.results import open_results
from mihari.store.schema import day_counts
from mihari.store.source_state import (
    Checksum,
    SourceState,
    changed_columns,
    compute_checksums,
    filled_columns,
    fingerprint,
    is_doubled,
)
from mihari.training.training_set import training_days

log = logging.getLogger(__name__)

_DAY = timedelta(days=1)
# Each daily run reads one in so many of the older blocks again, so all are read within a week.
_TURNS = 7
# Conversions go on arriving. A smaller growth between two readings is not a restatement.
_LATE_TOLERANCE = 0.1
# A column is lost when it is gone from so many days, most of which had it.
_LOST_DAYS = 7
_NEARLY_ALL = 0.9

Checksums = dict[date, Checksum]


def check_history(run: Run) -> SourceState:
    """Read the run's rows, and compare each day with what earlier runs saw of it.

    If any has changed, the models that learned from it are dropped, and `stale_from` says so.
    """
    state = run.source.load_state()
    incomplete = _incomplete_days(run)
    recent = [day for day in incomplete if (run.days.last - day).days <= DAILY_RETRY_DAYS]
    if run.daily and recent:
        run.source.forget(min(recent))
    readings = list(_read(run, state))
    changed = [day for reading in readings for day in _changed_days(run, state, reading)]
    _note_lost_columns(run, state, readings[-1])
    if changed:
        first = min(changed)
        log.info("%s: the source's rows have changed from %s on", run.monitor.name, first)
        if first <= run.days.last - timedelta(kind_of(run.monitor.kind).settling_days):
            # It may reach further back than was read.
            run.source.forget(date.min)
            run.forget_rows()
            if run.daily:
                readings = [_checksums(run, _history(run))]
                first = min([first, *_changed_days(run, state, readings[0])])
        _note_doubling(run, state, readings[-1])
        _model_store(run).forget(learned_from=first)
        state.stale_from = min(first, state.stale_from or first)
    _note_mended_days(run, state, readings[-1], incomplete)
    for reading in readings:
        # A table that is empty while it is refreshed will come back as it was.
        state.checksums |= {d: x for d, x in reading.items() if x or d not in state.checksums}
        state.checksums |= {day: reading[day] for day in changed if day in reading}
    if run.daily:
        oldest = _history(run).first
        state.checksums = {day: x for day, x in state.checksums.items() if day >= oldest}
    run.source.save_state(state)
    return state


def with_stale_days(run: Run, state: SourceState) -> DayRange:
    """Widen a daily run to the published days that rest on rows which have changed."""
    if not run.daily or state.stale_from is None:
        return run.days
    query = select(func.min(day_counts.c.day)).where(
        day_counts.c.monitor == run.monitor.name,
        day_counts.c.day.between(state.stale_from, run.days.first),
    )
    with open_results(run.settings).database.reading() as connection:
        first = connection.scalar(query) or run.days.first
    if first < run.days.first:
        log.info("Also judging the days from %s: the source's rows have changed", first)
    return DayRange(first, run.days.last)


def mark_judged(run: Run) -> None:
    """Note that the run's days are published from the rows as they now are."""
    state = run.source.load_state()
    if state.stale_from and (run.daily or run.days.first <= state.stale_from):
        later = max(state.stale_from, run.days.last + _DAY)
        state.stale_from = later if later <= max(state.checksums, default=date.min) else None
        run.source.save_state(state)


def _read(run: Run, state: SourceState) -> Iterator[Checksums]:
    """Yield the checksums of each reading: of the older blocks that are due, then of the run's."""
    needed = days_needed(run.monitor, run.days)
    history = _history(run)
    if run.daily and state.turn_day != run.days.last:
        if state.turn_day is None:
            yield _checksums(run, DayRange(history.first, needed.first))
        else:
            for block in history.split(BLOCK_DAYS):
                due = (block.first.toordinal() // BLOCK_DAYS - state.turn) % _TURNS == 0
                if due and (days := run.source.settled_part(block, besides=needed)):
                    yield compute_checksums(run.monitor, run.source.read_again(days), days)
        state.turn += 1
        state.turn_day = run.days.last
    yield compute_checksums(run.monitor, run.job.read_rows(needed).rows, needed)


def _checksums(run: Run, days: DayRange) -> Checksums:
    return compute_checksums(run.monitor, run.source.find_reduced_rows(days), days)


def _history(run: Run) -> DayRange:
    """Return the days that the run's verdicts and models can rest on."""
    first = training_days(run.monitor, boundary(run.days.first, BLOCK_DAYS)).first
    return DayRange(first, run.days.last)


def _changed_days(run: Run, state: SourceState, reading: Checksums) -> Iterator[date]:
    """Yield the days that differ from their last reading.

    Rows that are gone from either end have expired or are being refreshed, which changes nothing.
    """
    kind = kind_of(run.monitor.kind)
    loaded = [day for day, checksum in reading.items() if checksum]
    if not loaded:
        return
    expired = any(state.checksums.get(day) for day in reading if day < loaded[0])
    arriving = max([run.days.last, *state.checksums]) - timedelta(run.monitor.rejudge_days + 1)
    for day in reading.keys() & state.checksums.keys():
        before = state.checksums[day]
        now = reading[day]
        if day > loaded[-1] or (expired and kind.first_day_needed(day) < loaded[0]):
            continue
        columns = set(changed_columns(before, now, kind.restatement_tolerance))
        late = set(changed_columns(before, now, _LATE_TOLERANCE))
        growing = filled_columns(before).intersection(kind.late_columns)
        if columns - growing or (late and day < arriving) or (before and not now):
            yield day


def _incomplete_days(run: Run) -> list[date]:
    """List the recent days that were judged without some of their data."""
    oldest = run.days.last - timedelta(WEEKLY_RETRY_DAYS)
    with open_results(run.settings).database.reading() as connection:
        published = PublicationLog(connection, run.monitor.name).since(oldest)
    return [day for day, one in published.items() if one.incomplete]


def _note_mended_days(
    run: Run, state: SourceState, reading: Checksums, incomplete: list[date]
) -> None:
    """Mark as stale the incomplete days that differ at all from their last reading."""
    late = kind_of(run.monitor.kind).late_columns
    seen = {day: fingerprint(checksum, late) for day, checksum in reading.items()}
    mended = [day for day in incomplete if day in seen and seen[day] != state.fingerprints.get(day)]
    if mended:
        state.stale_from = min(*mended, state.stale_from or date.max)
    known = state.fingerprints | seen
    oldest = max(known) - timedelta(WEEKLY_RETRY_DAYS)
    state.fingerprints = {day: x for day, x in known.items() if day >= oldest}


def _note_lost_columns(run: Run, state: SourceState, reading: Checksums) -> None:
    """Keep track of the columns that earlier runs saw values in, on days that now have none."""
    loaded = [day for day, checksum in reading.items() if checksum]
    shared = [day for day in loaded if state.checksums.get(day)][-_LOST_DAYS:]
    earlier = Counter(name for day in shared for name in filled_columns(state.checksums[day]))
    filled = {name for day in shared for name in filled_columns(reading[day])}
    for name in set(run.monitor.layout.numbers) - filled:
        if earlier[name] > len(shared) / 2:
            state.lost_columns.setdefault(name, run.days.last)
    for name in filled_columns(reading[loaded[-1]]) if loaded else ():
        state.lost_columns.pop(name, None)


def _note_doubling(run: Run, state: SourceState, reading: Checksums) -> None:
    """Note a second load of the whole history. No day stands out then, so none can be held."""
    shared = [day for day, checksum in reading.items() if checksum and state.checksums.get(day)]
    doubled = sum(is_doubled(state.checksums[day], reading[day]) for day in shared)
    if kind_of(run.monitor.kind).adds_rows(run.monitor) and doubled > _NEARLY_ALL * len(shared):
        state.doubled_on = run.days.last


def _model_store(run: Run) -> DatabaseModelStore:
    objects = open_objects(run.settings.objects_url)
    return DatabaseModelStore(open_results(run.settings), objects, run.monitor.name)
