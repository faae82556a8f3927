"""Bound a statement by date, in the terms in which its table writes times."""

import re
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from typing import Any, Literal

import sqlalchemy as sa

from mihari.core.days import DayRange
from mihari.sources.limits import EARLIEST
from mihari.sources.times import bounds, with_margin

Filter = sa.ColumnElement[bool]
# BigQuery compares a TIMESTAMP only with its like. Every other date or time compares with a date.
Temporal = Literal["date", "instant"]

# Over these years, no two ways of writing a time as a number overlap.
_PLAUSIBLE = DayRange(date(1980, 1, 1), date(2100, 1, 1))
# Ways of writing a day whose text sorts by time: how to know one, write one, and match it in SQL.
_SORTED_TEXT = (
    (r"\d{4}-\d\d-\d\d", "%Y-%m-%d", "____-__-__%"),
    (r"\d{4}/\d\d/\d\d", "%Y/%m/%d", "____/__/__%"),
    (r"(19|20)\d{6}$", "%Y%m%d", "________"),
)
# The drivers that describe a column by a number, and their numbers for dates and timestamps.
_TEMPORAL_CODES = {
    "postgresql": ("1082", "1114", "1184"),
    "redshift": ("1082", "1114", "1184"),
    "mysql": ("7", "10", "12", "14"),
    "mariadb": ("7", "10", "12", "14"),
    "snowflake": ("3", "4", "6", "7", "8"),
}
_TEMPORAL_NAME = re.compile(r"((nullable|lowcardinality)\()*(date|timestamp)", re.IGNORECASE)


def temporal_type(dialect: str, type_code: str) -> Temporal | None:
    """Classify a column by its driver's type code. Text and numbers give None.

    >>> temporal_type("bigquery", "TIMESTAMP"), temporal_type("trino", "timestamp(3)")
    ('instant', 'date')
    """
    if dialect == "bigquery" and type_code == "TIMESTAMP":
        return "instant"
    known = type_code in _TEMPORAL_CODES.get(dialect, ()) or _TEMPORAL_NAME.match(type_code)
    return "date" if known else None


@dataclass(frozen=True)
class TimeFilter:
    """The conditions on one time column."""

    # Holds for the rows of the wanted days, with a margin for time zones.
    within: Filter
    # Holds for times that are written in another way, and so do not sort with the rest.
    unlike: Filter | None = None

    @property
    def either(self) -> Filter:
        return self.within if self.unlike is None else self.within | self.unlike


def typed_filter(column: sa.ColumnClause[Any], temporal: Temporal, days: DayRange) -> TimeFilter:
    """Bound a column of dates or timestamps."""
    start, end = (_literal(day, temporal) for day in with_margin(days))
    return TimeFilter((column >= start) & (column < end))


def undated_filter(column: sa.ColumnClause[Any], temporal: Temporal | None) -> Filter:
    """Select the rows that no bound on days takes: without a time, or with one like 1970."""
    missing = column.is_(None)
    return missing | (column < _literal(EARLIEST, temporal)) if temporal else missing


def _literal(day: date, temporal: Temporal) -> sa.BindParameter[Any]:
    if temporal == "date":
        return sa.literal(day, sa.Date)
    return sa.literal(datetime.combine(day, time(), UTC), sa.TIMESTAMP(timezone=True))


def sampled_filter(
    column: sa.ColumnClause[Any], sample: str | float, days: DayRange
) -> TimeFilter | None:
    """Bound a column of text or numbers like `sample`, if such values sort by time."""
    if isinstance(sample, str):
        return _text_filter(column, sample, days)
    edges = bounds(sample, days)
    widest = bounds(sample, _PLAUSIBLE)
    if edges is None or widest is None:
        return None
    return TimeFilter((column >= edges[0]) & (column < edges[1]), ~column.between(*widest))


def _text_filter(column: sa.ColumnClause[Any], sample: str, days: DayRange) -> TimeFilter | None:
    """Compare text with text, written the same way, so that a partition or index serves."""
    for pattern, form, shape in _SORTED_TEXT:
        if re.match(pattern, sample, re.ASCII):
            start, end = (day.strftime(form) for day in with_margin(days))
            earliest, latest = (day.strftime(form) for day in with_margin(_PLAUSIBLE))
            # 2/9/2026 has eight characters too.
            marks = (column.not_like(f"%{mark}%") for mark in "-/. " if form == "%Y%m%d")
            alike = sa.and_(column.like(shape), column.between(earliest, latest), *marks)
            return TimeFilter((column >= start) & (column < end), ~alike)
    return None
