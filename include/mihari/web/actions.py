"""Routes that change something. Each is a POST, is recorded with its author, and can be undone."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Form, HTTPException
from fastapi.responses import RedirectResponse

from mihari.alerts.message import one_line
from mihari.core.days import DayRange
from mihari.errors import MihariError, UnavailableError
from mihari.sources.labels import tidy
from mihari.steps import labels
from mihari.store.activity import Entry, Kind, find_entry
from mihari.web.content.preview import Direction, Sensitivity
from mihari.web.content.series_history import SeriesHistory
from mihari.web.context import NOTICE_COOKIE, MonitorContext, MonitorReader
from mihari.web.filters import Day, Text
from mihari.web.signing import NOTICE_SECONDS, Notice
from mihari.web.templating import paths_of

Undoable = Kind | Literal["closure"]

_NAME_LENGTH = 40
_UNDONE = {
    "label": "The label is taken back.",
    "feedback": "That step is taken back.",
    "silence": "The silence has ended.",
    "acknowledgement": "The acknowledgement is taken back.",
    "closure": "The incident is open again.",
}


@dataclass(frozen=True)
class Action:
    """A form that passed the checks, and the redirect with a notice that answers it."""

    context: MonitorContext
    # The page that the form was on.
    back: str
    author: str
    now: datetime

    def done(self, text: str, undo: tuple[Undoable, int] | None = None) -> RedirectResponse:
        if undo is None:
            return self.answer(Notice(text))
        kind, number = undo
        paths = paths_of(self.context.request)
        undo_path = paths.undo(self.context.monitor.name, kind, number, self.author)
        return self.answer(Notice(text, undo_path))

    def done_already(self, text: str, author: str | None) -> RedirectResponse:
        """Say that there was nothing left to do. The action is another's, so there is no Undo."""
        return self.done(f"{text} already, by {_short(author)}. Nothing has changed.")

    def refused(self, text: str) -> RedirectResponse:
        return self.answer(Notice(text, failed=True))

    def answer(self, notice: Notice) -> RedirectResponse:
        request = self.context.request
        response = RedirectResponse(self.back, 303)
        response.set_cookie(
            NOTICE_COOKIE,
            self.context.signer.sealed(notice),
            NOTICE_SECONDS,
            path=paths_of(request).home,
            secure=request.url.scheme == "https",
            httponly=True,
        )
        return response


def _acting(
    context: MonitorReader, token: Annotated[str, Form()] = "", back: Annotated[str, Form()] = ""
) -> Action:
    monitor = context.monitor.name
    if not context.may_write:
        raise HTTPException(403, f"This takes the right to edit the DAG {monitor}_daily.")
    site = context.request.headers.get("sec-fetch-site", "same-origin")
    if site != "same-origin" or not context.signer.accepts(token):
        raise HTTPException(
            403, "The form has expired, or came from elsewhere. Reload the page and try again."
        )
    back = context.own(back, paths_of(context.request).monitor(monitor))
    return Action(context, back, context.visitor.name, context.host.clock())


Acting = Annotated[Action, Depends(_acting)]
# A dependency of the router too, so that no action can be added without the checks.
router = APIRouter(prefix="/monitors/{monitor}", dependencies=[Depends(_acting)])


@router.post("/incidents/{number}/label")
def label(
    action: Acting, number: int, label: Annotated[Literal["real", "false_alarm"], Form()]
) -> RedirectResponse:
    context = action.context
    with context.results.database.reading() as connection:
        reviewed = context.incident(connection, number)
    found = reviewed.incident
    text = f"{_named(found.name)} is marked as {_meaning(label)}"
    if reviewed.label == label and reviewed.labelled_by != action.author:
        return action.done_already(text, reviewed.labelled_by)
    entry = reviewed.label_id
    if entry is None or reviewed.label != label:
        entry = _label(action, found.series, DayRange(found.first_day, found.last_day), label)
    if reviewed.label and reviewed.label != label:
        text += f", no longer as {_meaning(reviewed.label)}"
    return action.done(f"{text}.", ("label", entry))


@router.post("/incidents/{number}/acknowledge")
def acknowledge(action: Acting, number: int) -> RedirectResponse:
    context = action.context
    incidents = context.results.incidents(context.monitor.name)
    with context.results.database.reading() as connection:
        number = context.incident(connection, number).incident.id
    incidents.acknowledge(number, action.author, action.now)
    # Read afterwards, since two people may press at once.
    found = incidents.get(number)
    text = f"{_named(found.name)} is acknowledged"
    if found.acknowledged_by != action.author:
        return action.done_already(text, found.acknowledged_by)
    return action.done(f"{text}, so its reminders stop.", ("acknowledgement", found.id))


@router.post("/incidents/{number}/close")
def close(action: Acting, number: int) -> RedirectResponse:
    context = action.context
    with context.results.database.reading() as connection:
        found = context.incident(connection, number).incident
    if found.ending == "closed":
        return action.done_already(f"Incident {found.id} is closed", found.closed_by)
    if found.state != "open":
        return action.refused(f"Incident {found.id} is no longer open.")
    with _refusing():
        context.results.incidents(context.monitor.name).close(found.id, action.author)
    text = f"The incident of {_named(found.name)} is closed. Nothing more is sent about it."
    return action.done(text, ("closure", found.id))


@router.post("/series/{key}/missed")
def missed(action: Acting, key: str, day: Annotated[Day, Form()]) -> RedirectResponse:
    with action.context.results.database.reading() as connection:
        history = action.context.history(connection, key, day)
        verdicts = [one for one in history.verdicts if one.day == day]
        standing = _standing_label(history.entries, DayRange(day, day))
    if not verdicts:
        return action.refused(f"This series has no verdict on {day}. Choose a day that was run.")
    if any(one.has_finding for one in verdicts):
        return action.refused(f"{day} did alert. Mark its incident as real instead.")
    text = f"{day} is marked as missed for {_named(history.name)}"
    if standing and standing.what == "missed" and standing.author != action.author:
        return action.done_already(text, standing.author)
    entry = _label(action, history.series, DayRange(day, day), "missed")
    return action.done(f"{text}.", ("label", entry))


@router.post("/series/{key}/silence")
def silence(
    action: Acting, key: str, until: Annotated[Day, Form()], reason: Annotated[str, Form()] = ""
) -> RedirectResponse:
    context = action.context
    with context.results.database.reading() as connection:
        history = context.history(connection, key)
        name = history.name
    with _refusing():
        added, _, replaced = context.results.silences(context.monitor.name).add_typed(
            history.series,
            DayRange(context.yesterday, until),
            reason=tidy(reason) or "No reason given",
            author=action.author,
            now=action.now,
            yesterday=context.yesterday,
            exact=True,
        )
    text = f"{_named(name)} is silenced until {until}"
    if replaced and replaced[-1].last != until:
        text += f", no longer until {replaced[-1].last}"
    others = _other_silences(context, history, after=until)
    return action.done(f"{text}.{others}", ("silence", added.id))


@router.post("/series/{key}/alert/{direction}")
def sensitivity(
    action: Acting, key: str, direction: Direction, steps: Annotated[int, Form()]
) -> RedirectResponse:
    """Give feedback. `steps` is what the preview showed, so a double click moves it once."""
    context = action.context
    settings = context.host.settings
    with context.results.database.reading() as connection:
        history = context.history(connection, key)
        name = history.name
    current = Sensitivity.load(context.monitor, settings, history.series)
    if current.steps != steps:
        return action.refused("Its sensitivity has changed since that preview. Look at it again.")
    if (moved := current.moved(direction)) is None:
        return action.refused(f"It cannot alert any {direction}.")
    entry = labels.give_feedback(
        context.monitor, settings, history.series, direction, author=action.author, now=action.now
    )
    text = f"From the next run, {_named(name)} alerts above a score of {moved.threshold:.2f}."
    return action.done(text, ("feedback", entry))


@router.post("/undo/{kind}/{number}")
def undo(action: Acting, kind: Undoable, number: int, by: Text = "") -> RedirectResponse:
    """Undo an action. An acknowledgement or a closure goes by its incident's id, and its author."""
    with _refusing():
        if kind in ("acknowledgement", "closure"):
            return _undo_on_incident(action, kind, number, by)
        return _undo_entry(action, kind, number)


def _undo_on_incident(action: Action, kind: Undoable, number: int, by: str) -> RedirectResponse:
    incidents = action.context.results.incidents(action.context.monitor.name)
    found = incidents.get(number)
    author = found.closed_by if kind == "closure" else found.acknowledged_by
    if author is None:
        return action.done(f"That {kind} was taken back already. Nothing has changed.")
    if by and by != tidy(author):
        return action.refused(f"The {kind} is now that of {_short(author)}, so it stays.")
    if kind == "closure":
        incidents.reopen(number)
    else:
        incidents.unacknowledge(number, action.author, action.now)
    return action.done(_UNDONE[kind])


def _undo_entry(action: Action, kind: Kind, number: int) -> RedirectResponse:
    context = action.context
    monitor = context.monitor
    with context.results.database.reading() as connection:
        entry = find_entry(connection, monitor.name, kind, number)
    if entry is None:
        raise MihariError(f"{monitor.name} has no {kind} {number}")
    if entry.undone_by is not None:
        return action.done_already(f"That {kind} was taken back or replaced", entry.undone_by)
    if kind == "silence":
        context.results.silences(monitor.name).end(number, action.author, action.now)
    else:
        retract = labels.retract_label if kind == "label" else labels.retract_feedback
        retract(monitor, context.host.settings, number, author=action.author, now=action.now)
    return action.done(_UNDONE[kind] + _what_remains(context, entry))


def _what_remains(context: MonitorContext, undone: Entry) -> str:
    """Say what other labels, silences or feedback still do to the series."""
    if undone.kind == "feedback":
        sensitivity = Sensitivity.load(context.monitor, context.host.settings, undone.series)
        return f" From the next run, it alerts above a score of {sensitivity.threshold:.2f}."
    with context.results.database.reading() as connection:
        history = SeriesHistory.load(connection, context.monitor, undone.series)
        if history is None or undone.first is None or undone.last is None:
            return ""
        if undone.kind == "silence":
            return _other_silences(context, history, after=date.min)
        label = _standing_label(history.entries, DayRange(undone.first, undone.last))
    if label is None:
        return ""
    return f" Another, by {_short(label.author)}, marks some of its days as {_meaning(label.what)}."


def _standing_label(entries: list[Entry], days: DayRange) -> Entry | None:
    """Find the latest label that stands on any of the days."""
    for one in entries:
        stands = one.kind == "label" and one.undone_by is None
        if stands and one.first and one.last and one.first <= days.last and days.first <= one.last:
            return one
    return None


def _other_silences(context: MonitorContext, history: SeriesHistory, after: date) -> str:
    """Mention a silence that covers the series on a later day, if there is one."""
    later = [one for one in context.silences(history) if one.last > after]
    if not later:
        return ""
    return f" Another silence covers it from {later[0].first} to {later[0].last}."


def _label(action: Action, series: str, days: DayRange, label: str) -> int:
    settings = action.context.host.settings
    with _refusing():
        return labels.add_label(
            action.context.monitor,
            settings,
            series,
            days,
            label,
            author=action.author,
            now=action.now,
        )


@contextmanager
def _refusing() -> Iterator[None]:
    """Turn bad input into a 400. A store that does not answer is not the sender's to mend."""
    try:
        yield
    except UnavailableError:
        raise
    except MihariError as error:
        raise HTTPException(400, f"{error}.") from None


def _meaning(label: str) -> str:
    return "a false alarm" if label == "false_alarm" else label


def _named(name: str) -> str:
    return f"“{_short(name)}”"


def _short(text: str | None) -> str:
    return one_line(text or "", _NAME_LENGTH)
