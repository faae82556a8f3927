"""Registers the kinds, and what a monitor file must know of each.

A kind is a folder under `kinds/`. Its `__init__.py` holds its `LAYOUT` and imports no numeric
library, since parsing a DAG reads it. Its `spec.py` holds the rest.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Literal, get_args

from mihari.core.days import Grain

KindName = Literal["ads", "mats", "metrics"]
KIND_NAMES: tuple[KindName, ...] = get_args(KindName)
# What raw rows may say of themselves: that they are bad, and which of their numbers were blank.
ROW_NOTES = ("set_aside", "blanks")


@dataclass(frozen=True)
class Layout:
    """Lists the columns that a kind reads, by plain name, and the monitor keys that it takes."""

    kind: KindName
    time: str
    series: str
    numbers: tuple[str, ...]
    # What a rule may put a limit on.
    quantities: tuple[str, ...] = ()
    # Rows carry a local day, not an instant.
    dated: bool = False
    # The name of the only series of a source that has no series column, where that is allowed.
    lone_series: str | None = None
    # Whether such a source may have unused columns, one of which could have been its series.
    lone_with_other_columns: bool = False
    # A column that tells series apart better than their names do.
    series_id: str | None = None
    numbers_optional: tuple[str, ...] = ()
    # Columns that are kept as text where the source has them, since they help to judge the others.
    context: tuple[str, ...] = ()
    # The monitor keys that other kinds may refuse.
    keys: tuple[str, ...] = ()
    grains: tuple[Grain, ...] = ("day",)
    # Whether weights for the sequence detector ship with it.
    pretrained: bool = False
    # Whether that detector does so well that only labels are worth training a combiner on.
    pretrained_suffices: bool = False
    # The source's own columns that put series into groups. A monitor fills these in.
    groups: tuple[str, ...] = ()
    # The columns that split a series into segments, if they are read. None takes all known ones.
    dimensions: tuple[str, ...] | None = ()

    @property
    def columns(self) -> tuple[str, ...]:
        """List every plain name that a monitor may map."""
        ids = (self.series_id,) if self.series_id else ()
        return (self.time, self.series, *ids, *self.numbers)

    @property
    def attributes(self) -> tuple[str, ...]:
        """List the text columns, besides `series`, with which raw rows may describe a series."""
        ids = ("series_id", "name") if self.series_id else ()
        return (*ids, *self.context, *map(group_column, self.groups))

    @property
    def segmented(self) -> bool:
        """Tell whether its rows may be finer than a series, and its findings are explained."""
        return "dimensions" in self.keys

    @property
    def intraday(self) -> bool:
        """Tell whether its rows are readings that can be judged before their day has ended."""
        return "intraday" in self.keys


def group_column(name: str) -> str:
    """Name the column of raw rows that holds one of the monitor's `group_by` columns."""
    return f"group:{name}"


def dimension_column(name: str) -> str:
    """Name the column of raw rows that holds a dimension, such as the device."""
    return f"dimension:{name}"


def dimensions_among(columns: Iterable[str]) -> list[str]:
    """List the dimensions that some columns of raw rows hold.

    >>> dimensions_among(["cost", dimension_column("device")])
    ['device']
    """
    prefix = dimension_column("")
    return [name.removeprefix(prefix) for name in columns if name.startswith(prefix)]


def layout_of(kind: KindName) -> Layout:
    """Return the layout of the named kind."""
    layout: Layout = import_module(f"mihari.kinds.{kind}").LAYOUT
    return layout
