"""Find a source's header, and decide which of its columns is taken for what."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mihari.config.kinds import Layout, group_column
from mihari.config.section import suggestion
from mihari.config.source import Reading
from mihari.errors import MihariError
from mihari.sources import spellings
from mihari.sources.dimensions import find_dimensions
from mihari.sources.loaders import Loader, find_loader, snake_case
from mihari.sources.spellings import COLUMNS, UNITS, folded, spelling_key

# Only tables made by `mihari load` have this column.
LOADED = "mihari_format"
# The header is among this many first rows.
TITLE_ROWS = 40


class MissingColumnError(MihariError):
    """The source does not hold this kind of data, or not under names that are known."""


@dataclass(frozen=True)
class Columns:
    """The place of each plain column in a source's header, and how to take its cells."""

    layout: Layout
    header: Sequence[str]
    # Plain name to positions in the header. Only the series and `row_key` can have several.
    taken: dict[str, list[int]]
    # The unit of each column that is not in its plain one.
    units: dict[str, str] = field(default_factory=dict)
    # The columns whose cells must each give their unit, since nothing else does.
    unitless: tuple[str, ...] = ()
    # Later positions that have the very same title as a taken one, and must agree with it.
    repeats: dict[int, int] = field(default_factory=dict)
    loader: Loader | None = None
    # The position of each of the layout's dimensions that the header has.
    dimensions: dict[str, int] = field(default_factory=dict)

    def positions(self, *plain: str | None) -> list[int]:
        return sorted({at for name in plain for at in self.taken.get(name or "", ())})

    @property
    def keys(self) -> list[int]:
        return self.positions("day", self.layout.time, self.layout.series, self.layout.series_id)

    @property
    def unused(self) -> list[str]:
        used = self.positions(*self.taken)
        return [name for at, name in enumerate(self.header) if name and at not in used]

    @property
    def segments(self) -> list[int]:
        """Find the columns that split a campaign's day, such as the device."""
        words = enumerate(map(spelling_key, self.header if self.layout.dated else ()))
        return [at for at, word in words if re.fullmatch(spellings.SEGMENTS, word)]

    def title(self, plain: str) -> str:
        return " + ".join(repr(self.header[at]) for at in self.taken[plain])

    def is_spelled(self, plain: str, among: Sequence[str]) -> bool:
        """Tell whether the column that is taken for `plain` has one of these spellings."""
        words = {spelling_key(self.header[at]) for at in self.taken.get(plain, ())}
        return not words.isdisjoint(map(spelling_key, among))

    def __str__(self) -> str:
        parts = []
        for plain in self.layout.columns:
            unit = f" in {self.units[plain]}" if plain in self.units else ""
            if plain in self.taken:
                parts.append(f"{plain} from {self.title(plain)}{unit}")
            elif plain not in (self.layout.series_id, "conversion_value"):
                parts.append(f"no {plain}")
        return ", ".join(parts)


def option(key: str, value: str) -> str:
    """Say how to set an option of `Reading`, in both places where that can be done."""
    return f"--{key.replace('_', '-')} {value} (in a monitor, source.{key})"


def column_option(plain: str, value: str = "NAME") -> str:
    """Say how to map a column, in both places where that can be done."""
    return f"--column {plain}={value} (in a monitor, source.columns)"


def recognised(cells: Sequence[str], layout: Layout, reading: Reading) -> int:
    """Count the columns that a line would supply, if it were the header."""
    words = set(map(spelling_key, cells))
    return sum(
        any(
            spelling_key(name) in words
            for name in _mapped(reading, plain) or COLUMNS.get(plain, [plain])
        )
        for plain in layout.columns
    )


def find_header(
    name: str, tops: dict[str, list[list[str]]], layout: Layout, reading: Reading
) -> tuple[str, int, list[str]]:
    """Choose the best header in `tops`, which holds the first rows under each way of reading.

    Returns that way, the number of rows before the data, and the header.
    """
    rows = [
        (way, number, cells)
        for way, top in tops.items()
        for number, cells in enumerate(top, 1)
        if any(map(str.strip, cells))
    ]
    if not rows:
        raise MihariError(f"{name}: the file is empty; download it again")
    if reading.header:
        way = max(rows, key=lambda row: len(row[2]) == len(reading.header or ()))[0]
        return way, 0, reading.header
    way, number, cells = max(
        rows, key=lambda row: (recognised(row[2], layout, reading), sum(map(bool, row[2])))
    )
    if not recognised(cells, layout, reading) and any(re.match(r"\s*-?\d", c) for c in cells):
        example = option("header", ",".join((layout.time, *layout.numbers)))
        raise MissingColumnError(f"{name}: no header line; name the columns, as in {example}")
    return way, number, cells


def match_columns(place: str, header: Sequence[str], layout: Layout, reading: Reading) -> Columns:
    """Take the mapped columns, and find the others by their spellings."""
    header = [name.strip() for name in header]
    loader = find_loader(header) if layout.dated else None
    known = COLUMNS | (loader.spellings if loader else {})
    taken = _mapped_columns(place, header, layout, reading)
    # Whoever names the series' columns means those, and not an id that happens to be there.
    settled = {*taken, layout.series_id} if layout.series in taken else set(taken)
    for plain in layout.columns:
        if plain not in settled:
            taken[plain] = _spelled(place, header, plain, known.get(plain, [plain]))
    for name in layout.groups:
        taken[group_column(name)] = _named(place, header, name, "group_by")
    if layout.dated:
        taken |= _ad_context(Columns(layout, header, taken), reading)
    elif any(spelling_key(header[at]) in spellings.CLOCKS for at in taken[layout.time]):
        taken["day"] = _spelled(place, header, "day", COLUMNS["day"])
    columns = Columns(layout, header, {p: at for p, at in taken.items() if at}, loader=loader)
    _require(place, columns, reading)
    repeats = {
        later: at
        for at in columns.positions(*layout.columns)
        for later in range(at + 1, len(header))
        if header[later] == header[at]
    }
    used = columns.positions(*layout.columns, *map(group_column, layout.groups))
    found = find_dimensions(header, layout.dimensions, used)
    # A loaded table could not hold both a group and a dimension of one name.
    dimensions = {x: at for x, at in found.items() if x not in map(folded, layout.groups)}
    return _with_units(place, replace(columns, repeats=repeats, dimensions=dimensions), reading)


def _mapped(reading: Reading, plain: str) -> list[str]:
    names = reading.columns.get(plain, [])
    return [names] if isinstance(names, str) else names


def _mapped_columns(
    place: str, header: list[str], layout: Layout, reading: Reading
) -> dict[str, list[int]]:
    """Find the columns that the user named, or refuse with all that are not there."""
    taken: dict[str, list[int]] = {}
    missing = []
    for plain in reading.columns:
        if plain not in layout.columns:
            fix = suggestion(plain, layout.columns)
            raise MissingColumnError(f"{place}: {layout.kind} have no column {plain!r}; {fix}")
        if len(_mapped(reading, plain)) > 1 and plain != layout.series:
            only = f"only {layout.series} takes several"
            raise MihariError(f"{place}: map {plain} to one column; {only}")
        taken[plain] = []
        for name in _mapped(reading, plain):
            try:
                taken[plain] += _named(place, header, name, plain)
            except MissingColumnError as error:
                missing.append(str(error).removeprefix(f"{place}: "))
    if missing:
        raise MissingColumnError(f"{place}: {'. Also, '.join(missing)}")
    return taken


def _named(place: str, header: list[str], name: str, purpose: str) -> list[int]:
    found = [at for at, own in enumerate(header) if own == name]
    found = found or [at for at, own in enumerate(header) if folded(own) == folded(name)]
    if not found:
        fix = suggestion(name, header)
        raise MissingColumnError(f"{place}: no column {name!r} to take for {purpose}; {fix}")
    return _only(place, header, purpose, found)


def _spelled(place: str, header: Sequence[str], plain: str, among: Sequence[str]) -> list[int]:
    return _only(place, header, plain, _best_spelled(header, among))


def _best_spelled(header: Sequence[str], among: Sequence[str]) -> list[int]:
    """Find the columns that have the earliest of these spellings."""
    words = list(map(spelling_key, header))
    best = next((word for word in map(spelling_key, among) if word in words), None)
    return [at for at, word in enumerate(words) if word == best]


def _only(place: str, header: Sequence[str], plain: str, found: list[int]) -> list[int]:
    titles = list(dict.fromkeys(header[at] for at in found))
    if len(titles) > 1:
        both = f"both {titles[0]!r} and {titles[1]!r} could be {plain}"
        raise MihariError(f"{place}: {both}; choose with {column_option(plain)}")
    return found[:1]


def _ad_context(columns: Columns, reading: Reading) -> dict[str, list[int]]:
    """Find the columns of an ad report that say how to take the others, or stand in for them."""
    header = columns.header
    layout = columns.layout

    def find(plain: str) -> list[int]:
        return _best_spelled(header, COLUMNS[plain])[:1]

    found = {"currency": find("currency"), "deleted": find("deleted")}
    if find("daily_budget") != columns.positions("cost"):
        found["daily_budget"] = find("daily_budget")
    if columns.is_spelled(layout.time, spellings.PERIOD_STARTS):
        found["period_end"] = find("period_end") or _best_spelled(header, ["End date"])[:1]
    if "conversions" not in reading.columns and columns.is_spelled(
        "conversions", spellings.RESULTS
    ):
        found["result_type"] = find("result_type")
    if "impressions" not in reading.columns and find("click_type"):
        # Each type of click repeats the impressions in which it was on offer.
        found["impressions"] = []
    if not columns.positions(layout.series, layout.series_id) and (
        layout.series not in reading.columns
    ):
        found[layout.series] = find("below_campaign")
    if find("loaded_at") and _best_spelled(header, spellings.PLATFORM_DAYS):
        found["loaded_at"] = find("loaded_at")
        found["row_key"] = _row_key(header)
    return found


def _row_key(header: Sequence[str]) -> list[int]:
    """Find a loader's ids and breakdowns, and the names that have no id beside them."""
    names = list(map(snake_case, header))
    renamable = {f"{name.removesuffix('_id')}_name" for name in names if name.endswith("_id")}
    keys = (at for at, name in enumerate(names) if re.fullmatch(spellings.ROW_KEYS, name))
    return [at for at in keys if names[at] not in renamable]


def _require(place: str, columns: Columns, reading: Reading) -> None:
    layout = columns.layout
    spare = {layout.series_id, *layout.numbers_optional}
    alone = layout.lone_with_other_columns or not columns.unused or layout.series in reading.columns
    if (layout.lone_series and alone) or layout.series_id in columns.taken:
        spare.add(layout.series)
    if missing := [p for p in layout.columns if p not in columns.taken and p not in spare]:
        options = " ".join(f"--column {plain}=NAME" for plain in missing)
        fix = (
            f"name {'them' if missing[1:] else 'it'} with {options} (in a monitor, source.columns)"
        )
        if "date" in missing:
            fix = f"download the report split by day, or {fix}"
        lacks = " and ".join(f"no {plain} column" for plain in missing)
        found = ", ".join(repr(name[:40]) for name in columns.header[:20])
        raise MissingColumnError(f"{place}: {lacks} among {found}; {fix}")
    if layout.dated and columns.is_spelled(layout.time, spellings.LONG_PERIODS):
        raise MihariError(
            f"{place}: column {columns.title(layout.time)} holds periods of several days; "
            "download the report split by day"
        )


def _with_units(place: str, columns: Columns, reading: Reading) -> Columns:
    """Settle each column's unit: by the option, else by its title, else by its loader."""
    measured = [plain for plain in columns.layout.numbers if plain in UNITS]
    if reading.unit and reading.unit not in (UNITS[measured[0]] if measured else ()):
        raise MihariError(f"{place}: {reading.unit!r} is no unit of {columns.layout.kind}")
    units = {}
    unitless = []
    for plain in filter(columns.taken.__contains__, measured):
        given = reading.unit if plain == measured[0] else None
        unit = given or _unit_in(columns.header[columns.taken[plain][0]], plain)
        if unit is None and columns.loader and columns.loader.micros:
            unit = "micros"
        if unit is None and plain == "weight_g" and plain not in reading.columns:
            unitless.append(plain)
        if unit and UNITS[plain][unit][0] != 1:
            units[plain] = unit
    return replace(columns, units=units, unitless=tuple(unitless))


def _unit_in(title: str, plain: str) -> str | None:
    """Find the unit that a title announces. "Micro currency" announces the first of its two."""
    for word in re.findall("[a-z]+", folded(re.sub("(?<=[a-z])(?=[A-Z])", " ", title))):
        for unit, (_, signs) in UNITS[plain].items():
            if re.fullmatch(signs, word):
                return unit
    return None
