"""What a series is called.

A series with an id keeps the name under which that id first appears. If an older id already
has that name, the id is added. So no later row can change what a series is called.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from mihari.sources.sheet import Cells, Mask, as_array, as_text, distinct


def read_key(cells: Cells) -> pd.Categorical:
    """Cells as trimmed text, empty where null."""
    values, codes = distinct(as_array(cells))
    texts = [unicodedata.normalize("NFC", as_text(value).strip()) for value in values.to_pylist()]
    return _spread(texts, codes)


def join_keys(parts: list[pd.Categorical]) -> pd.Categorical:
    """One name from several columns. It is empty only where all of them are."""
    if len(parts) == 1:
        return parts[0]
    return _combine(
        parts, lambda *words: " / ".join(w or "(none)" for w in words) if any(words) else ""
    )


def where(key: pd.Categorical, test: Callable[[str], object]) -> Mask:
    """The rows whose key passes `test`, which is tried once on each different key."""
    return np.array([bool(test(text)) for text in key.categories], dtype=bool)[key.codes]


def starts(key: pd.Categorical, pattern: str) -> Mask:
    return where(key, re.compile(pattern, re.IGNORECASE).match)


def first_names(sightings: Iterable[pd.DataFrame]) -> dict[str, str]:
    """The series of each id, from rows of `time`, `series_id` and `name`."""
    firsts = [
        (day, len(series_id), series_id, name or series_id)
        for rows in sightings
        for series_id, name, day in rows.groupby(["series_id", "name"], observed=True)["time"]
        .min()
        .dropna()
        .reset_index()
        .itertuples(index=False)
        if series_id
    ]
    names: dict[str, str] = {}
    used: set[str] = set()
    for _, _, series_id, name in sorted(firsts):
        if series_id not in names:
            names[series_id] = f"{name} ({series_id})" if name in used else name
            used.add(names[series_id])
    return names


def series_of(ids: pd.Categorical, own: pd.Categorical, names: dict[str, str]) -> pd.Categorical:
    """A row without an id goes by its own name."""
    return _combine([ids, own], lambda series_id, name: names.get(series_id, name or series_id))


def _combine(parts: list[pd.Categorical], name: Callable[..., str]) -> pd.Categorical:
    codes = np.zeros(len(parts[0]), dtype=np.intp)
    for part in parts:
        codes = pd.factorize(codes * len(part.categories) + part.codes)[0]
    first = np.flatnonzero(~pd.Series(codes).duplicated())
    return _spread(list(map(name, *(part[first].tolist() for part in parts))), codes)


def _spread(texts: list[str], codes: np.ndarray) -> pd.Categorical:
    merged, categories = pd.factorize(pd.Index(texts, dtype=str))
    return pd.Categorical.from_codes(merged[codes], categories)
