"""Explain a finding by the finer rows of its series, or of its total's series."""

import json
from collections.abc import Collection, Iterable, Mapping
from datetime import date, timedelta
from typing import Any

import numpy as np
import pandas as pd

from mihari.causes.parts import Diagnosis, Part, Split
from mihari.causes.segments import Cause, localise
from mihari.causes.wording import Wording
from mihari.config.kinds import dimension_column, dimensions_among
from mihari.core.days import DayRange
from mihari.core.panel import concat_rows
from mihari.kinds.spec import find_quantity

_EARLIER_DAYS = 28
_LEAST_EARLIER_DAYS = 3
# The finer rows must add up to the finding's amount within this share.
_TOLERANCE = 0.02


def days_to_look_up(findings: pd.DataFrame) -> DayRange:
    """Span the findings' evidence and the days that it is compared with."""
    first = date.fromisoformat(findings["since"].min()) - timedelta(_EARLIER_DAYS)
    return DayRange(first, date.fromisoformat(findings["time"].max()))


def total_segments(
    chunks: Iterable[pd.DataFrame], numbers: Collection[str], series: Collection[str]
) -> pd.DataFrame | None:
    """Total some series' raw rows by day and segment. None if they have no dimensions."""
    parts = []
    for rows in chunks:
        keys = ["series", "time", *map(dimension_column, dimensions_among(rows.columns))]
        own = rows[rows["series"].isin(series)]
        grouped = own.groupby(keys, observed=True, dropna=False, sort=False)
        parts.append(grouped[list(numbers)].sum(min_count=1).reset_index())
    names = dict.fromkeys(name for rows in parts for name in dimensions_among(rows.columns))
    if not names:
        return None
    columns = list(map(dimension_column, names))
    # Files of one folder may differ in their columns.
    filled = [rows.assign(**{x: _as_text(rows[x]) for x in columns if x in rows}) for rows in parts]
    return concat_rows(filled, ["series", *columns])


def explain_by_segment(
    finding: Any, rows: pd.DataFrame, names: Mapping[str, str], wording: Wording
) -> Diagnosis:
    """Locate a verdict's change in `rows`. It has the `amount` and `due` of its evidence."""
    amount, exposure = find_quantity(finding.signal).amount_and_exposure
    amount = amount or finding.signal
    since = pd.Timestamp(finding.since)
    last = pd.Timestamp(finding.time)
    rows = rows[rows["time"].between(since - pd.Timedelta(days=_EARLIER_DAYS), last)]
    rows = rows.assign(time=rows["time"].mask(rows["time"] >= since, last))
    rows, dimensions = _comparable(rows, last)
    if not dimensions:
        return Diagnosis()
    adds_up = np.isclose(rows.loc[rows["time"] == last, amount].sum(), finding.amount, _TOLERANCE)
    if not adds_up or rows["time"].nunique() <= _LEAST_EARLIER_DAYS:
        return Diagnosis(parts=(Part("unclear"),))
    found = localise(
        rows,
        time="time",
        dimensions=[*dimensions, "series"],
        amount=amount,
        exposure=exposure,
        expected=finding.due,
    )
    if found and found.even:
        plain = [*dimensions_among(found.dimensions), *({"series"} & set(found.dimensions))]
        return Diagnosis(wording.even(plain), parts=(Part("even", json.dumps(plain)),))
    if not (found and found.causes):
        return Diagnosis(parts=(Part("unclear"),))

    def part(split: Split, cause: Cause) -> Part:
        segment = {(dimensions_among([x]) or [x])[0]: value for x, value in cause.segment.items()}
        return Part(
            split=split,
            name=json.dumps(segment, ensure_ascii=False) if segment else None,
            label=wording.segment(segment, names) if segment else None,
            quantity=amount,
            observed=cause.amount,
            expected=cause.expected,
            effect=cause.amount - cause.expected,
        )

    parts = [part("segment", cause) for cause in found.causes]
    # A total's message names its series already.
    is_finer = any(cause.segment.keys() != {"series"} for cause in found.causes)
    labels = [str(one.label) for one in parts]
    sentence = wording.located(finding, found, labels) if is_finer else None
    return Diagnosis(None, sentence, (*parts, part("rest", found.rest)))


def _as_text(values: "pd.Series[Any]") -> "pd.Series[str]":
    return values.astype(object).fillna("").astype(str)


def _comparable(rows: pd.DataFrame, last: pd.Timestamp) -> tuple[pd.DataFrame, list[str]]:
    """Keep the dimensions that the last period has, and the days that have them too."""
    columns = list(map(dimension_column, dimensions_among(rows.columns)))
    filled = rows[columns].ne("").groupby(rows["time"]).any()
    usable = [
        name
        for name in columns
        if last in filled.index and filled.at[last, name] and rows[name].nunique() > 1
    ]
    return rows[rows["time"].isin(filled.index[filled[usable].all(axis=1)])], usable
