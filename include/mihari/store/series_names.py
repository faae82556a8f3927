"""Go from a series' key to the name that people know it by, and back."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from sqlalchemy import Connection, func, null, select

from mihari.store.schema import incidents, totals, verdicts


@dataclass(frozen=True)
class SeriesNames:
    """The series and totals that are current, or that have had an incident."""

    # Each one's latest name, by key.
    names: Mapping[str, str]
    # The keys that go by a name or an id: now, and in the messages of earlier days.
    current: Mapping[str, Collection[str]]
    earlier: Mapping[str, Collection[str]]

    def name_of(self, series: str) -> str:
        return self.names.get(series, series)

    def keys_of(self, text: str) -> list[str]:
        """List the series that a key, a name or an id may mean. A key means only itself."""
        if text in self.names:
            return [text]
        return sorted(self.current.get(text) or self.earlier.get(text, ()))


def read_series_names(
    connection: Connection, monitor: str, only: Collection[str] | None = None
) -> SeriesNames:
    """Read the names of a monitor's series, or `only` those of a few keys."""
    latest = select(func.max(verdicts.c.day)).filter_by(monitor=monitor).scalar_subquery()
    names = {}
    current: dict[str, set[str]] = defaultdict(set)
    earlier: dict[str, set[str]] = defaultdict(set)
    for table in (incidents, verdicts, totals):
        column = table.c
        query = select(column.series, column.name, column.get("series_id", null()))
        query = query.where(column.monitor == monitor)
        if only is not None:
            query = query.where(column.series.in_(only))
        is_past = table is incidents
        query = query.order_by(column.last_day) if is_past else query.where(column.day == latest)
        for key, name, series_id in connection.execute(query):
            names[key] = name or key
            for alias in filter(None, (name, series_id)):
                (earlier if is_past else current)[alias].add(key)
    return SeriesNames(names, current, earlier)
