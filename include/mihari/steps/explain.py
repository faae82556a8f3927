"""Explain: split each finding by factor, and look up the segments behind it."""

import json
import logging
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from mihari.causes.by_factor import explain_by_factor
from mihari.causes.by_segment import days_to_look_up, explain_by_segment, total_segments
from mihari.causes.parts import Diagnosis, Part
from mihari.causes.wording import Wording
from mihari.config.monitor import Monitor
from mihari.config.source import Reading
from mihari.core.days import DayRange
from mihari.core.groups import belongs_to, is_total
from mihari.core.panel import rows_within
from mihari.errors import MihariError, redacted_traceback
from mihari.kinds.spec import Factor, Product
from mihari.sources.rows import file_chunks, file_dimensions
from mihari.steps.job import Job
from mihari.steps.run import Run

log = logging.getLogger(__name__)

# Gives the raw rows of some days with their dimensions. It may leave out all but the given series,
# each of which comes with its id, if it has one.
SegmentReader = Callable[[DayRange, Mapping[str, str | None] | None], Iterable[pd.DataFrame]]
_Key = tuple[str, str]

_SENTENCES = "explain/sentences"
_PARTS = "explain/parts"
_KEYS = ["series", "time"]


class Explained(NamedTuple):
    # By `series` and `time`: `why` and `segment`.
    sentences: pd.DataFrame
    # The rows of `mihari_causes`.
    parts: pd.DataFrame

    def added_to(self, verdicts: pd.DataFrame) -> pd.DataFrame:
        own = self.sentences.set_index(_KEYS).reindex(pd.MultiIndex.from_frame(verdicts[_KEYS]))
        return verdicts.assign(**{str(name): column.to_numpy() for name, column in own.items()})


def explain(run: Run) -> None:
    """Store what explains a run's findings, for `publish` to write with them."""
    job = run.job
    job.workspace.clear("explain/")
    found = explain_findings(job, job.verdicts(), run.source.segments, run.monitor.lookup_seconds)
    job.workspace.put_frame(_PARTS, found.parts)
    job.workspace.put_frame(_SENTENCES, found.sentences)


def file_segments(path: Path, monitor: Monitor, reading: Reading) -> SegmentReader:
    """Return a reader of a file on its own. Raise at once if it lacks a dimension that is named."""
    layout = monitor.segment_layout
    if not file_dimensions(path, layout, reading):
        return lambda days, ids: ()
    return lambda days, ids: (
        rows_within(rows, days, monitor.timezone)
        for rows in file_chunks(path, layout, monitor.timezone, reading, log.debug)
    )


def stored_explanations(job: Job) -> Explained | None:
    """Return what `explain` stored, unless it failed or the monitor has no such task."""
    workspace = job.workspace
    if not workspace.has(_SENTENCES):
        return None
    return Explained(workspace.get_frame(_SENTENCES), workspace.get_frame(_PARTS))


def explain_findings(
    job: Job, verdicts: pd.DataFrame, read: SegmentReader, seconds: float | None
) -> Explained:
    """Explain the findings among a job's verdicts. The look-up is given up after `seconds`."""
    wording = Wording(job.monitor)
    evidence = pd.concat(job.frames("decide", "evidence")).rename(columns={"expected": "due"})
    findings = verdicts[verdicts["status"].isin(["alert", "ongoing"])].astype({"series": object})
    findings = findings.merge(evidence.astype(dict.fromkeys(_KEYS, object)), on=_KEYS)
    series = verdicts.sort_values("time").drop_duplicates("series", keep="last")
    series = series[~series["series"].map(is_total).astype(bool)].set_index("series")
    diagnoses = dict(_by_factor(job, findings, series, wording))
    # Where nothing at all is left, no segment can have more of the blame than another.
    partial = findings[findings["amount"] > 0]
    if len(partial) and job.monitor.dimensions != []:
        for key, found in _within(seconds, partial, _by_segment(partial, series, read, wording)):
            diagnoses[key] = diagnoses.get(key, Diagnosis()).joined(found, wording.full_stop)
    days = findings.set_index(_KEYS)["day"]
    sentences = [(*key, one.why, one.segment) for key, one in diagnoses.items()]
    parts = [
        (*key, days[key], number, *part)
        for key, one in sorted(diagnoses.items())
        for number, part in enumerate(one.parts, 1)
    ]
    return Explained(
        pd.DataFrame(sentences, columns=[*_KEYS, "why", "segment"], dtype=object),
        pd.DataFrame(parts, columns=[*_KEYS, "day", "number", *Part._fields]),
    )


def _by_factor(
    job: Job, findings: pd.DataFrame, series: pd.DataFrame, wording: Wording
) -> Iterator[tuple[_Key, Diagnosis]]:
    every = pd.concat(job.frames("decide", "members")).infer_objects()
    members = dict(iter(every.groupby(["total", "time", "quantity"])))
    names = dict(zip(series.index, series["name"], strict=True))
    one: Any
    for one in findings.itertuples():
        if stored := json.loads(one.product):
            quantity, factors = stored
            product = Product(quantity, tuple(map(Factor._make, factors)))
            own = members.get((one.series, one.time, quantity))
            yield (one.series, one.time), explain_by_factor(one, product, own, names, wording)


def _by_segment(
    findings: pd.DataFrame, series: pd.DataFrame, read: SegmentReader, wording: Wording
) -> Iterator[tuple[_Key, Diagnosis]]:
    """Read the source once, and then yield each finding's diagnosis, the latest first."""

    def behind(key: str) -> list[str]:
        if not is_total(key):
            return [key]
        return [str(name) for name, groups in series["groups"].items() if belongs_to(groups, key)]

    members = {key: behind(key) for key in findings["series"].unique()}
    wanted = series["series_id"][series.index.isin([x for own in members.values() for x in own])]
    ids = {str(name): key if isinstance(key, str) else None for name, key in wanted.items()}
    chunks = read(days_to_look_up(findings), ids if len(ids) < len(series) else None)
    rows = total_segments(chunks, wording.monitor.layout.numbers, ids)
    if rows is None:
        return
    names = dict(zip(series.index, series["name"], strict=True))
    one: Any
    for one in findings.sort_values(["time", "total_stake"], ascending=False).itertuples():
        own = rows[rows["series"].isin(members[one.series])]
        yield (one.series, one.time), explain_by_segment(one, own, names, wording)


def _within(
    seconds: float | None, findings: pd.DataFrame, lookup: Iterator[tuple[_Key, Diagnosis]]
) -> list[tuple[_Key, Diagnosis]]:
    """Take what a look-up yields in time. If it fails or is slow, mark the findings that are left.

    No driver can be told to stop in the same way as another, so it runs in a thread that is
    simply left behind.
    """
    found: list[tuple[_Key, Diagnosis]] = []
    finished = threading.Event()

    def collect() -> None:
        try:
            for one in lookup:
                found.append(one)
            finished.set()
        except MihariError as error:
            log.warning("Going on without segments: %s", error)
        except Exception as error:
            log.warning("Going on without segments\n%s", redacted_traceback(error))

    thread = threading.Thread(target=collect, name="segment look-up", daemon=True)
    thread.start()
    thread.join(seconds)
    if finished.is_set():
        return found
    if thread.is_alive():
        log.warning("Going on without segments after %g s; 'lookup_seconds' allows more", seconds)
    keys = zip(findings["series"], findings["time"], strict=True)
    unavailable = dict.fromkeys(keys, Diagnosis(parts=(Part("unavailable"),)))
    return list((unavailable | dict(found.copy())).items())
