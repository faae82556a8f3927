"""Wait: check whether a run's last day has been loaded in full."""

import logging
import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from enum import Enum

import numpy as np
import pandas as pd

from mihari.alerts.health import list_names
from mihari.baseline.batches import stable_hash
from mihari.baseline.completeness import HISTORY_DAYS, Completeness, filled_share
from mihari.baseline.holds import Cause
from mihari.baseline.listed_events import with_events
from mihari.config.monitor import Monitor
from mihari.config.settings import Settings
from mihari.core.arrays import Bools
from mihari.core.connections import Connections
from mihari.core.days import DayRange
from mihari.core.panel import SILENT_DAYS, CellIndex, Panel, concat_rows
from mihari.core.periods import Periods
from mihari.core.text import Language, Phrase
from mihari.sources.events import events_of
from mihari.sources.sql import query_holds
from mihari.steps.notify import notify_late
from mihari.steps.run import Run

log = logging.getLogger(__name__)

_DAY = timedelta(days=1)
_NOTE = "wait_for_data/last-check"
# The least share of a usual day that passes for a whole one. Cost varies more than hours do.
_NEARLY_ALL_COST = 0.7
_NEARLY_ALL_HOURS = 0.9


class State(Enum):
    complete = "complete"
    # It looks complete, but rows may still be coming.
    settling = "settling"
    # The verdicts of such a day tell the team that its data is missing.
    empty = "empty"
    # Empty for so long that no series has a verdict to tell of it.
    dormant = "dormant"
    # Some series have no rows. The others can be judged.
    partial = "partial"
    # No series can be judged yet.
    unfinished = "unfinished"


_COMPLAINTS = {
    State.dormant: Phrase(
        "Nothing can be judged for {day}: {detail}. Check its load. For an old export, give the "
        "days to judge.",
        "{day}は判定できません。{detail}。取り込みを確認してください。"
        "過去のデータなら、判定する期間を指定してください。",
    ),
    State.partial: Phrase(
        "Late data for {day}: {detail}. Either they are not loaded or they stopped. "
        "The other series are judged.",
        "{day}のデータが遅れています。{detail}。未取り込みか、停止しています。ほかの系列は判定します。",
    ),
    State.unfinished: Phrase(
        "Late data for {day}: {detail}. The day is left for the next run.",
        "{day}のデータが遅れています。{detail}。この日は次回の実行で判定します。",
    ),
}
# The health checks will find the same, and need not tell it again.
_CAUSES = {State.partial: Cause.absent, State.unfinished: Cause.incomplete}
_NOT_READY = Phrase("the monitor's wait query does not hold", "待機クエリの条件を満たしていません")
_DORMANT = Phrase(
    "the source has had no rows for over {days} days", "ソースに{days}日を超えて行がありません"
)
_ABSENT = Phrase(
    "{absent} of the usual {due} series have no rows: {names}",
    "通常の{due}系列のうち{absent}系列に行がありません：{names}",
)
_LOW_COST = Phrase(
    "most series have at most {percent}% of their usual cost, so either the load is unfinished "
    "or spending fell: {names}",
    "多くの系列で費用が通常の{percent}%以下です。取り込みが未完了か、支出が減っています：{names}",
)
_FEW_HOURS = Phrase(
    "most series have rows for at most {percent}% of their usual hours: {names}",
    "多くの系列で、行のある時間帯が通常の{percent}%以下です：{names}",
)


@dataclass(frozen=True)
class Arrival:
    day: date
    state: State
    detail: str
    # Whether more waiting would be of no use.
    final: bool = False

    def __str__(self) -> str:
        return f"{self.day} is {self.state.value}: {self.detail}"

    def complaint(self, language: Language) -> str | None:
        """Say what to report if the wait ends now."""
        phrase = _COMPLAINTS.get(self.state)
        return phrase.say(language, day=self.day, detail=self.detail) if phrase else None

    def judged(self, days: DayRange) -> DayRange:
        """Return the days to judge if the wait ends now."""
        if self.state is not State.unfinished:
            return days
        return DayRange(min(days.first, self.day - _DAY), self.day - _DAY)


def check_completeness(run: Run) -> Arrival:
    day = run.days.last
    wait = run.monitor.wait
    if wait.query and not wait_query_holds(run.monitor, day, run.settings, run.connections):
        arrival = Arrival(day, State.unfinished, _NOT_READY.say(run.monitor.language))
    else:
        arrival = _by_rows(run)
        arrival = replace(arrival, final=True) if wait.query else arrival
    log.info("%s: %s", run.monitor.name, arrival)
    return arrival


def end_wait(run: Run, arrival: Arrival, now: datetime) -> DayRange:
    """Stop waiting: tell the team of data that is late, and return the days that can be judged."""
    if complaint := arrival.complaint(run.monitor.language):
        cause = _CAUSES.get(arrival.state)
        notify_late(run, complaint, now, subject=cause.code if cause else None)
    return arrival.judged(run.days)


def wait_query_holds(
    monitor: Monitor, day: date, settings: Settings, connections: Connections
) -> bool:
    wait = monitor.wait
    database = wait if wait.connection or wait.url else monitor.source
    name = f"{monitor.name}: wait.query"
    return query_holds(str(wait.query), name, day, database, settings, connections)


def _by_rows(run: Run) -> Arrival:
    monitor = run.monitor
    day = run.days.last
    panel = _daily_loads(run, DayRange(day - HISTORY_DAYS * _DAY, day + _DAY))
    at = panel.periods.first_of(day)
    rows, amount = (np.nansum(panel.values[name][:, at]) for name in ("rows", "amount"))
    before = _swap_note(run, now := f"{rows:.0f} {amount:.2f}")
    events = events_of(monitor, run.settings, run.connections)
    completeness = Completeness.from_panel(with_events(panel, events), monitor)
    absent = completeness.absent[:, at].sum()
    due = completeness.due[:, at].sum()
    if not panel.loaded[at - SILENT_DAYS : at + 1].any():
        return Arrival(day, State.dormant, _DORMANT.say(monitor.language, days=SILENT_DAYS))
    if not panel.loaded[at]:
        day_off = not due and panel.loaded[: at - 7].any()
        return Arrival(day, State.empty, "it has no rows", final=bool(day_off))
    # A load that has reached the next day in most series is done with this one.
    moved_on = 2 * panel.reported[:, at + 1].sum() > panel.reported[:, at].sum()
    vouched_for = bool(monitor.wait.query or moved_on)
    if not vouched_for and (shortfall := _shortfall(monitor, panel, completeness, at)):
        return Arrival(day, State.unfinished, shortfall)
    if completeness.partial[at]:
        names = _largest(monitor, panel, completeness.absent[:, at], at)
        detail = _ABSENT.say(monitor.language, absent=int(absent), due=int(due), names=names)
        return Arrival(day, State.partial, detail)
    settled = vouched_for or before == now or (before is None and not absent)
    detail = f"{rows:,.0f} rows of {panel.reported[:, at].sum():,} series"
    return Arrival(day, State.complete if settled else State.settling, detail, final=settled)


def _largest(monitor: Monitor, panel: Panel, chosen: Bools, at: int) -> str:
    """Name the chosen series that had the largest amounts in the week before."""
    size = np.nansum(panel.values["amount"][chosen, at - 7 : at], axis=1)
    return list_names(monitor, panel.series[chosen][np.argsort(-size, kind="stable")])


def _shortfall(monitor: Monitor, panel: Panel, completeness: Completeness, at: int) -> str | None:
    before, share = filled_share(panel.values["amount"], completeness.due)[at - 1 : at + 1]
    dated = monitor.layout.dated
    # Rows that say zero are an answer, and so is a second day at the same low level.
    if not 0 < share < (_NEARLY_ALL_COST if dated else _NEARLY_ALL_HOURS) * np.fmin(before, 1):
        return None
    # Sums in another currency say nothing of the load, and the health checks will name that cause.
    changed = np.abs(np.diff(panel.values["unit"])[:, at - 1]) > 0
    if 2 * changed.sum() > panel.reported[:, at].sum():
        return None
    amount = np.nan_to_num(panel.values["amount"])
    fell = completeness.due[:, at] & (amount[:, at] < amount[:, at - 7 : at].max(axis=1))
    names = _largest(monitor, panel, fell, at)
    phrase = _LOW_COST if dated else _FEW_HOURS
    return phrase.say(monitor.language, percent=math.ceil(100 * share), names=names)


def _daily_loads(run: Run, days: DayRange) -> Panel:
    """Read each series' rows a day, and its amount: an ad's cost, or the hours the rows reach.

    Its unit is a number that stands for the currency, if the source names one.
    """
    monitor = run.monitor
    periods = Periods(days, monitor.timezone)
    loads = _read_loads(run, days)
    names = ("rows", "amount", "unit")
    if loads.empty:
        nothing = np.zeros((0, len(periods)))
        return Panel(np.array([], object), periods, nothing > 0, dict.fromkeys(names, nothing))
    cells = CellIndex.from_rows(loads, periods)
    figures = loads.reindex(columns=list(names))
    values = {name: cells.total(figures[name].to_numpy(float)) for name in names}
    return Panel(cells.series, periods, cells.count() > 0, values)


def _read_loads(run: Run, days: DayRange) -> pd.DataFrame:
    """Read all of `days` at a run's first look, and only the last few at its later ones."""
    monitor = run.monitor
    workspace = run.job.workspace
    latest = DayRange(run.days.last - _DAY, days.last)
    kept = f"wait_for_data/before-{latest.first}"
    if workspace.has(kept):
        fresh = _summed(run.source.chunks(latest, glance=True), monitor)
        filled = [part for part in (workspace.get_frame(kept), fresh) if not part.empty]
        return concat_rows(filled, ("series",)) if filled else pd.DataFrame()
    loads = run.source.cached("loads", days, lambda some: _summed(run.source.chunks(some), monitor))
    earlier = loads if loads.empty else loads[loads["time"] < pd.Timestamp(latest.first)]
    workspace.put_frame(kept, earlier)
    return loads


def _summed(chunks: Iterable[pd.DataFrame], monitor: Monitor) -> pd.DataFrame:
    how = {"rows": "sum", "amount": "sum" if monitor.layout.dated else "max", "unit": "max"}

    def by_day(loads: pd.DataFrame) -> pd.DataFrame:
        return loads.groupby(["series", "time"], observed=True, as_index=False).agg(how)

    parts = [by_day(_loads(rows, monitor)) for rows in chunks]
    return by_day(pd.concat(parts)) if parts else pd.DataFrame()


def _loads(rows: pd.DataFrame, monitor: Monitor) -> pd.DataFrame:
    rows = rows.assign(unit=rows["currency"].map(_number_of) if "currency" in rows else np.nan)
    if monitor.layout.dated:
        # For a kind that has no cost, only which series have rows can tell.
        return rows.assign(rows=1, amount=rows.get("cost", 0.0)).astype({"unit": float})
    clock = rows["time"].dt.tz_convert(monitor.timezone).dt.tz_localize(None)
    return rows.assign(rows=1, amount=clock.dt.hour + 1, time=clock.dt.normalize())


def _number_of(currency: str) -> float:
    return float(stable_hash(currency)) if currency else np.nan


def _swap_note(run: Run, note: str) -> str | None:
    """Leave a note for this run's next check, and return the one from its last."""
    before: str | None = run.job.workspace.find_json(_NOTE)
    run.job.workspace.put_json(_NOTE, note)
    return before
