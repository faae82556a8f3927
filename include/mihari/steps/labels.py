"""Add and retract labels and feedback, and read what was in effect on a day.

Whatever is given or retracted at a moment counts from the last complete day at that moment, so
the next run uses it and a replay of earlier days does not.
"""

import difflib
import logging
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import Any, get_args

import pandas as pd
from sqlalchemy import Table, select

from mihari.config.labels import MOST_STEPS, Choice, LabelTable
from mihari.config.monitor import Monitor
from mihari.config.section import suggestion
from mihari.config.settings import Settings
from mihari.config.source import DateOrder
from mihari.core.connections import Connections
from mihari.core.days import DayRange, last_complete_day
from mihari.errors import MihariError
from mihari.sources.labels import COLUMNS, problem_of, read_label_file, read_label_table, tidy
from mihari.store import schema
from mihari.store.ledger import Ledger, in_effect
from mihari.store.results import open_results
from mihari.store.schema import running_alerts, totals, verdicts
from mihari.store.series_names import SeriesNames, read_series_names

log = logging.getLogger(__name__)

_MOVES = {"more": 1, "keep": 0, "less": -1}
# Without the author, who may be whoever imports the file.
_SAME_LABEL = [name for name in COLUMNS if name != "author"]
# Each takes a search through every name.
_MOST_SUGGESTIONS = 20


def labels_of(
    monitor: Monitor, settings: Settings, connections: Connections, by: date | None = None
) -> pd.DataFrame:
    """Read the labels in effect on the day `by`, oldest first. In an overlap, the later wins."""
    return in_effect(every_label(monitor, settings, connections), by)[COLUMNS].reset_index(
        drop=True
    )


def every_label(monitor: Monitor, settings: Settings, connections: Connections) -> pd.DataFrame:
    """Read the warehouse's table of labels, keep a copy, and return all labels, oldest first.

    Through that copy its labels act on reminders and on the page, as stored ones do.
    """
    rows = _table_rows(monitor, monitor.labels, settings, connections) if monitor.labels else []
    known = known_labels(monitor, settings)
    if known.loc[known["id"].isna(), COLUMNS].to_dict("records") == rows:
        return known
    _ledger(schema.labels, monitor, settings).mirror(rows)
    return known_labels(monitor, settings)


def known_labels(monitor: Monitor, settings: Settings) -> pd.DataFrame:
    """Read the stored labels and those last read from the table, which have no id. Oldest first."""
    entries = _ledger(schema.labels, monitor, settings).entries()
    entries.loc[entries["id"] < 0, "id"] = None
    return entries


def label_history(monitor: Monitor, settings: Settings, series: str | None = None) -> pd.DataFrame:
    """Read the stored labels with their ids, retracted ones too."""
    entries = _ledger(schema.labels, monitor, settings).entries(series)
    return entries[entries["id"] > 0].reset_index(drop=True)


def add_label(
    monitor: Monitor,
    settings: Settings,
    series: str,
    days: DayRange,
    label: str,
    *,
    author: str,
    now: datetime,
    note: str = "",
) -> int:
    """Check and store a label, and return its id. It replaces those that lie within its days."""
    latest = last_complete_day(now, monitor.timezone)
    cells = [tidy(series), days.first, days.last, label, tidy(author), tidy(note), latest]
    row: dict[str, Any] = dict(zip(COLUMNS, cells, strict=True))
    # A mat can alert before its day has ended.
    reach = latest + timedelta(monitor.layout.intraday)
    if problem := problem_of(row) or _too_early(row, reach):
        raise MihariError(f"{monitor.name}: {problem}")
    row["series"] = find_series(monitor, settings, series)
    return _ledger(schema.labels, monitor, settings).replace(row, now)


def import_labels(
    monitor: Monitor,
    settings: Settings,
    path: Path,
    *,
    author: str,
    now: datetime,
    order: DateOrder | None = None,
) -> tuple[int, int]:
    """Import all of a file's labels or none. Return how many were new, and how many known."""
    found = read_label_file(path, order)
    labels = _ledger(schema.labels, monitor, settings)
    known = _judged_series(monitor, settings)
    names = series_names(monitor, settings)
    latest = last_complete_day(now, monitor.timezone)
    for number, row in found.labels.items():
        keys = [row["series"]] if row["series"] in known else names.keys_of(row["series"])
        if problem := _too_early(row, latest) or _ambiguous(row["series"], keys):
            found.problems[number] = problem
        elif keys:
            row["series"] = keys[0]
        elif known:
            near = known if len(found.problems) < _MOST_SUGGESTIONS else set()
            found.problems[number] = _no_such(row["series"], near, names.names)
    if found.problems:
        raise MihariError(f"{path}: nothing was imported. Mend these rows:\n{found.describe()}")
    rows = [row | {"author": row["author"] or tidy(author)} for row in found.labels.values()]
    added = len(labels.add(rows, now, unless_same=_SAME_LABEL))
    return added, len(rows) - added


def retract_label(
    monitor: Monitor, settings: Settings, number: int, *, author: str, now: datetime
) -> None:
    if number < 0 and monitor.labels:
        raise MihariError(
            f"{monitor.name}: that label is kept in the table {monitor.labels.table!r}; "
            "remove it there, or give a new label to override it"
        )
    effective = last_complete_day(now, monitor.timezone)
    _ledger(schema.labels, monitor, settings).retract(number, tidy(author), now, effective)


def feedback_of(monitor: Monitor, settings: Settings, series: str | None = None) -> pd.DataFrame:
    """Return each series' net `steps` from each `effective` day on, by series, then day."""
    entries = feedback_history(monitor, settings, series).sort_values("series", kind="stable")
    rows = [
        (series, day, steps)
        for series, own in groupby(entries.itertuples(), lambda entry: entry.series)
        for day, steps in _net_steps(list(own))
    ]
    return pd.DataFrame(rows, columns=["series", "effective", "steps"]).astype({"steps": int})


def feedback_history(
    monitor: Monitor, settings: Settings, series: str | None = None
) -> pd.DataFrame:
    """Read each piece of feedback with its id, retracted ones too."""
    return _ledger(schema.feedback, monitor, settings).entries(series)


def give_feedback(
    monitor: Monitor, settings: Settings, series: str, choice: str, *, author: str, now: datetime
) -> int:
    """Check and store feedback, and return its id."""
    if choice not in _MOVES:
        fix = suggestion(choice, get_args(Choice))
        raise MihariError(f"{monitor.name}: {choice[:40]!r} is no feedback; {fix}")
    feedback = _ledger(schema.feedback, monitor, settings)
    row = {
        "series": find_series(monitor, settings, series),
        "choice": choice,
        "author": tidy(author),
    }
    return feedback.add([row | {"effective": last_complete_day(now, monitor.timezone)}], now)[0]


def retract_feedback(
    monitor: Monitor, settings: Settings, number: int, *, author: str, now: datetime
) -> None:
    effective = last_complete_day(now, monitor.timezone)
    _ledger(schema.feedback, monitor, settings).retract(number, tidy(author), now, effective)


def series_names(monitor: Monitor, settings: Settings) -> SeriesNames:
    with open_results(settings).database.reading() as connection:
        return read_series_names(connection, monitor.name)


def find_series(monitor: Monitor, settings: Settings, text: str) -> str:
    """Return the key of the judged series or total that has this key, name or id."""
    text = tidy(text)
    if _judged_series(monitor, settings, only=text):
        return text
    names = series_names(monitor, settings)
    keys = names.keys_of(text)
    if len(keys) == 1:
        return keys[0]
    if keys:
        problem = _ambiguous(text, keys)
    elif known := _judged_series(monitor, settings):
        problem = _no_such(text, known, names.names)
    else:
        problem = f"nothing has been judged yet; begin with 'mihari run {monitor.name} --from DAY'"
    raise MihariError(f"{monitor.name}: {problem}")


def _table_rows(
    monitor: Monitor, table: LabelTable, settings: Settings, connections: Connections
) -> list[dict[str, Any]]:
    found = read_label_table(table, settings, connections)
    log.info("Read %d labels from %s", len(found.labels), found.sheet.name)
    if found.problems:
        # A slip in one label is no reason to stop judging.
        log.warning("Left out these rows of %s:\n%s", found.sheet.name, found.describe())
    names = series_names(monitor, settings)
    for row in found.labels.values():
        if len(keys := names.keys_of(row["series"])) == 1:
            row["series"] = keys[0]
    # A table has no order of its own.
    order = ["effective", *COLUMNS]
    return sorted(found.labels.values(), key=lambda row: [row[name] for name in order])


def _net_steps(entries: list[Any]) -> Iterator[tuple[date, int]]:
    changes = {day for entry in entries for day in (entry.effective, entry.retracted_from) if day}
    for day in sorted(changes):
        steps = 0
        for entry in entries:
            if entry.effective <= day < (entry.retracted_from or date.max):
                steps = max(-MOST_STEPS, min(MOST_STEPS, steps + _MOVES[entry.choice]))
        yield day, steps


def _ledger(table: Table, monitor: Monitor, settings: Settings) -> Ledger:
    return Ledger(open_results(settings).database, table, monitor.name)


def _too_early(label: dict[str, Any], latest: date) -> str | None:
    if label["last"] > latest:
        return f"{label['last']} has not ended; label days up to {latest}"
    return None


def _judged_series(monitor: Monitor, settings: Settings, only: str | None = None) -> set[str]:
    """Return the series that have a verdict, or an alert from within a day."""
    key = {"monitor": monitor.name} | ({} if only is None else {"series": only})
    queries = (
        select(t.c.series).filter_by(**key).distinct() for t in (verdicts, totals, running_alerts)
    )
    with open_results(settings).database.reading() as connection:
        return {series for query in queries for series in connection.scalars(query)}


def _ambiguous(text: str, keys: list[str]) -> str | None:
    if len(keys) < 2:
        return None
    return f"{len(keys)} series are called {text[:80]!r}; give one of {keys[:10]}"


def _no_such(series: str, known: set[str], names: Mapping[str, str]) -> str:
    choices = sorted(known | {names[key] for key in known if key in names})
    folded = {name.casefold(): name for name in choices}
    close = difflib.get_close_matches(series[:200].casefold(), folded, n=1)
    fix = f"did you mean {folded[close[0]]!r}?" if close else "give its name or its id"
    return f"no series {series[:80]!r} has been judged; {fix}"
