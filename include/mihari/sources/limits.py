"""The most that is read. Each limit is far above real use and refuses before memory is spent."""

from datetime import date

from mihari.errors import MihariError

FILE_BYTES = 4 * 2**30
WORKBOOK_BYTES = 2**30
FILES = 20_000
ROWS = 100_000_000
SERIES = 500_000
NAME_LENGTH = 500
EARLIEST = date(1990, 1, 1)
LATEST = date(2099, 12, 31)
SPAN_DAYS = 7_305
SERIES_DAYS = 200_000_000


def check(place: object, count: int, limit: int, things: str, fix: str) -> None:
    if count > limit:
        raise MihariError(f"{place}: more than {limit:,} {things}, which is the limit; {fix}")
