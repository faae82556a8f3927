"""Show a user the statements that runs send to a table, so that their cost can be judged."""

from collections.abc import Iterator
from datetime import timedelta

from mihari.core.days import DayRange
from mihari.sources.sql import SqlReader
from mihari.sources.survey import Survey


def describe_statements(reader: SqlReader, days: DayRange) -> Iterator[str]:
    """Yield a line for each statement that reads `days` or waits for their last. None is sent."""
    columns = reader.columns
    positions = columns.positions(*columns.taken)
    if columns.loader:
        yield f"It is known as {columns.loader.title}: {columns}"
    around = DayRange(days.last - timedelta(days=1), days.last + timedelta(days=1))
    yield f"Each look while waiting: {reader.as_sql(reader.select_rows(positions, around), around)}"
    for select in [*reader.select_firsts(days), reader.select_rows(positions, days)]:
        yield f"To read {len(days)} days: {reader.as_sql(select, days)}"
    if (undated := reader.select_undated()) is not None:
        yield f"Each day, to count rows without a time: {reader.as_sql(undated, days)}"
    ever = Survey().days_to_search(days)
    for select in reader.select_firsts(ever):
        yield f"Once, to name each id: {reader.as_sql(select, ever)}"
    if reader.scans_whole_table:
        yield (
            f"Its times are not all written in one way that sorts, so these scan every day's rows. "
            f"To pay less, make {columns.title(columns.layout.time)} a date in a view or a query"
        )
