"""Read Excel workbooks."""

import warnings
import zipfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from mihari.config.kinds import Layout
from mihari.config.section import suggestion
from mihari.config.source import Reading
from mihari.core.days import DayRange
from mihari.errors import MihariError
from mihari.sources import limits
from mihari.sources.columns import TITLE_ROWS, find_header, match_columns, option, recognised
from mihari.sources.sheet import CHUNK_ROWS, Chunk, Sheet, as_text


def open_workbook(path: Path, name: str, layout: Layout, reading: Reading) -> Sheet:
    tops = _tops(path, name, reading.sheet)
    title, skip, header = find_header(name, tops, layout, reading)
    columns = match_columns(name, header, layout, reading)
    best = recognised(header, layout, reading)
    rivals = [
        t for t, top in tops.items() if any(recognised(r, layout, reading) == best for r in top)
    ]
    if len(rivals) > 1:
        fix = option("sheet", "NAME")
        raise MihariError(f"{name}: the sheets {rivals} all hold such data; choose with {fix}")

    def chunks(positions: list[int], days: DayRange | None) -> Iterator[Chunk]:
        with path.open("rb") as raw:
            rows = _rows(_load(raw)[title], skip + 1, len(header))
            start = skip + 1
            while some := list(islice(rows, CHUNK_ROWS)):
                cells = {at: [row[at] for row in some] for at in positions}
                yield Chunk(dict(cells), np.arange(start, start + len(some)))
                start += len(some)

    return Sheet(name, columns, chunks, lambda row: f"sheet {title!r}, row {row}")


def _tops(path: Path, name: str, chosen: str | None) -> dict[str, list[list[str]]]:
    with zipfile.ZipFile(path) as archive:
        size = sum(part.file_size for part in archive.infolist())
        limits.check(name, size, limits.WORKBOOK_BYTES, "bytes unpacked", "save it as CSV")
        if "xl/workbook.xml" not in archive.namelist():
            raise MihariError(f"{name}: a zip archive that is no .xlsx workbook; unpack it first")
    with path.open("rb") as raw:
        sheets = {sheet.title: sheet for sheet in _load(raw).worksheets}
        if chosen and chosen not in sheets:
            raise MihariError(f"{name}: no sheet {chosen!r}; {suggestion(chosen, sheets)}")
        return {
            title: [list(map(as_text, row)) for row in islice(_rows(sheet, 1, None), TITLE_ROWS)]
            for title, sheet in sheets.items()
            if title == chosen or (not chosen and sheet.sheet_state == "visible")
        }


def _load(raw: Any) -> Any:
    import openpyxl  # slow to import

    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return openpyxl.load_workbook(raw, read_only=True, data_only=True)


def _rows(sheet: Any, first: int, width: int | None) -> Iterator[tuple[Any, ...]]:
    # Some writers state a wrong size for the sheet, and openpyxl would stop there.
    sheet.reset_dimensions()
    yield from sheet.iter_rows(min_row=first, max_col=width, values_only=True)
