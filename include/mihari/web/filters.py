"""Parse the filters of a list of incidents from the query string."""

from dataclasses import replace
from datetime import date
from typing import Annotated, Literal

from fastapi import Depends, Query
from pydantic import AfterValidator, BeforeValidator, Field, TypeAdapter

from mihari.alerts.phrases import title
from mihari.config.monitor import Monitor
from mihari.sources.labels import tidy
from mihari.store.triage import IncidentFilter, Review, States, Triage

Text = Annotated[str, Query(max_length=512), AfterValidator(tidy)]
Day = Annotated[date, Field(ge=date(1970, 1, 1), le=date(2200, 1, 1))]
# An empty field of a form is sent too.
OptionalDay = Annotated[Day | None, BeforeValidator(lambda text: text or None)]


def day_of(time: str) -> date | None:
    return TypeAdapter(Day).validate_python(time[:10]) if time else None


def _period(time: str) -> str:
    try:
        if day_of(time):
            date.fromisoformat(time[:10])
    except ValueError:
        raise ValueError("write it as 2026-03-09") from None
    return time


Time = Annotated[Text, AfterValidator(_period)]


def default_filter(text: str = "", day: date | None = None) -> IncidentFilter:
    """Select the open incidents that matter, or every incident in a search for words or a day."""
    if text or day:
        return IncidentFilter("all", text, day=day)
    return IncidentFilter(minor=False)


def _wanted(
    q: Text = "",
    state: States | Literal[""] = "",
    reason: Text = "",
    review: Review = "",
    day: OptionalDay = None,
    minor: Literal["", "0", "1"] = "",
) -> IncidentFilter:
    usual = default_filter(q, day)
    return replace(
        usual,
        state=state or usual.state,
        reason=reason,
        review=review,
        minor=minor == "1" if minor else usual.minor,
    )


Filters = Annotated[IncidentFilter, Depends(_wanted)]


def with_titles(wanted: IncidentFilter, triage: Triage, monitor: Monitor) -> IncidentFilter:
    """Let a search find the titles of findings, which are stored as reason codes."""
    reasons = triage.reasons() if wanted.text else []
    return replace(wanted, titles={reason: title(reason, monitor) for reason in reasons})


def as_query(wanted: IncidentFilter) -> dict[str, object]:
    """Return the filters as query parameters, empty where they have their defaults."""
    usual = default_filter(wanted.text, wanted.day)
    return {
        "q": wanted.text,
        "state": "" if wanted.state == usual.state else wanted.state,
        "reason": wanted.reason,
        "review": wanted.review,
        "day": wanted.day,
        "minor": "" if wanted.minor == usual.minor else str(int(wanted.minor)),
    }
