"""Defines what a monitor knows about its mats."""

import csv
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from mihari.config.section import LocalPath, Section, suggestion
from mihari.errors import MihariError

Words = Annotated[str, Field(min_length=1, max_length=200)]
# Left out of the dump that versions a model, so that a new price causes no training.
Unlearned = Annotated[float | None, Field(ge=0, lt=1e12, exclude=True)]


class Mat(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Words | None = None
    site: Words | None = None
    size: str | None = None
    error_g: NonNegativeFloat | None = None
    unit_weight_g: PositiveFloat | None = None
    # Such as "box", or "loaf/loaves" where the plural is irregular.
    unit_name: Words | None = None
    # The empty container. Zero for stock that lies on the mat without one.
    tare_g: Unlearned = None
    price_per_kg: Unlearned = None
    unit_price: Unlearned = None
    # From ordering to delivery.
    lead_days: Annotated[Unlearned, Field(le=180)] = None
    # Of stock, without the container.
    reorder_point_g: Unlearned = None

    @field_validator("unit_price")
    @classmethod
    def _has_a_unit(cls, price: float | None, info: ValidationInfo) -> float | None:
        if price is not None and not info.data.get("unit_weight_g"):
            raise ValueError("give 'unit_weight_g' with it, or 'price_per_kg' instead")
        return price

    @property
    def price_per_g(self) -> float | None:
        if self.unit_price is not None and self.unit_weight_g:
            return self.unit_price / self.unit_weight_g
        return None if self.price_per_kg is None else self.price_per_kg / 1000


_UNLISTED = Mat()


class Mats(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    error_g: NonNegativeFloat = 10
    error_g_by_size: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    by_id: dict[str, Mat] = Field(default_factory=dict)
    # A CSV table of mats. It is read on first use, so never while a DAG file is parsed.
    file: LocalPath | None = None
    # For the mats that have no lead time of their own.
    lead_days: Annotated[Unlearned, Field(le=180)] = None
    # How many days of stock should be left when an order arrives.
    safety_days: float = Field(default=2, ge=0, le=60, exclude=True)
    # Stock has stopped moving after so many days without use.
    idle_days: int = Field(default=28, ge=2, le=150, exclude=True)

    @model_validator(mode="after")
    def _sizes_are_known(self) -> Self:
        for mat_id, mat in self.by_id.items():
            if problem := self._unknown_size(mat_id, mat):
                raise ValueError(problem)
        return self

    @cached_property
    def table(self) -> dict[str, Mat]:
        """Merge the file's mats and those of `by_id`, whose keys win where both have a mat."""
        mats: dict[str, Mat] = {}
        for place, mat_id, mat in _read_table(self.file) if self.file else ():
            if mat_id in mats:
                raise MihariError(f"{place}: mat {mat_id!r} is listed twice; remove one row")
            if problem := self._unknown_size(mat_id, mat):
                raise MihariError(f"{place}: {problem}")
            mats[mat_id] = mat
        for mat_id, mat in self.by_id.items():
            given = {key: getattr(mat, key) for key in mat.model_fields_set}
            mats[mat_id] = mats.get(mat_id, _UNLISTED).model_copy(update=given)
        return mats

    def mat(self, mat_id: str) -> Mat:
        return self.table.get(mat_id, _UNLISTED)

    def error_of(self, mat_id: str) -> float:
        """Return a reading's largest error in grams: the mat's, its size's, or the default."""
        mat = self.mat(mat_id)
        if mat.error_g is not None:
            return mat.error_g
        return self.error_g_by_size.get(mat.size or "", self.error_g)

    def lead_days_of(self, mat_id: str) -> float | None:
        own = self.mat(mat_id).lead_days
        return self.lead_days if own is None else own

    @cached_property
    def are_priced(self) -> bool:
        """Whether any mat has a price, so that stakes are in money."""
        return any(mat.price_per_g is not None for mat in self.table.values())

    def _unknown_size(self, mat_id: str, mat: Mat) -> str | None:
        if not self.error_g_by_size or not mat.size or mat.size in self.error_g_by_size:
            return None
        fix = suggestion(mat.size, self.error_g_by_size)
        return f"mat {mat_id!r} has the unknown size {mat.size!r}; {fix}"


def _read_table(path: Path) -> Iterator[tuple[str, str, Mat]]:
    """Yield each row's place, id and mat."""
    try:
        with path.open(encoding="utf-8-sig", newline="") as text:
            rows = csv.reader(text, strict=True)
            header = _checked_header(path, next(rows, []))
            for cells in filter(any, rows):
                place = f"{path}, line {rows.line_num}"
                yield place, *_parse_row(place, header, cells)
    except OSError as error:
        raise MihariError(f"{path}: {error.strerror}; check the monitor's 'mats.file'") from None
    except (UnicodeError, csv.Error):
        raise MihariError(f"{path}: not readable; save it as CSV in UTF-8") from None


def _checked_header(path: Path, cells: list[str]) -> list[str]:
    header = [cell.strip().lower() for cell in cells]
    known = ("mat_id", *Mat.model_fields)
    for column in header:
        if column not in known:
            raise MihariError(f"{path}: unknown column {column!r}; {suggestion(column, known)}")
        if header.count(column) > 1:
            raise MihariError(f"{path}: the column {column!r} is given twice; remove one")
    if "mat_id" not in header:
        raise MihariError(f"{path}: add the column 'mat_id' to the first line")
    return header


def _parse_row(place: str, header: list[str], cells: list[str]) -> tuple[str, Mat]:
    if len(cells) > len(header):
        raise MihariError(f"{place}: more cells than columns; quote text that has a comma")
    keys = {key: cell.strip() for key, cell in zip(header, cells, strict=False) if cell.strip()}
    if "mat_id" not in keys:
        raise MihariError(f"{place}: fill in the 'mat_id'")
    try:
        return keys.pop("mat_id"), Mat.model_validate(keys)
    except ValidationError as error:
        first = error.errors()[0]
        problem = f"{first['msg'].removeprefix('Value error, ')} (got {first['input'][:50]!r})"
        raise MihariError(f"{place}, column {first['loc'][0]!r}: {problem}") from None


class Intraday(Section):
    # A cron expression. With one, the monitor gets a second DAG that looks at the source.
    schedule: str | None = None
    # How long a box may be off its mat.
    grace_minutes: float = Field(default=30, ge=1, le=1440)
    # How long a drop must last, on a mat that is read often enough to tell.
    settle_minutes: float = Field(default=0, ge=0, le=15)
