"""Adding a silence from what a person typed."""

from datetime import datetime

from sqlalchemy import func, select

from mihari.config.monitor import Monitor
from mihari.days import DayRange
from mihari.incidents.silence import Silence, matches
from mihari.store.results import Results
from mihari.store.tables import verdicts


def add_silence(
    monitor: Monitor,
    results: Results,
    series: str,
    days: DayRange,
    *,
    reason: str,
    author: str,
    now: datetime,
    exact: bool = False,
) -> tuple[Silence, list[str]]:
    """Returns the silence and the current series that it covers.

    A series' own name stays text even if it holds * or ?; anything else is a pattern.
    """
    names = _current_series(monitor, results)
    exact = exact or series in names
    store = results.silences(monitor.name)
    number = store.add(series, days, reason, author, now, exact=exact)
    covered = [
        key
        for key, name in names.items()
        if (key == series if exact else matches([series], key, name))
    ]
    return next(one for one in store.all() if one.id == number), sorted(covered)


def _current_series(monitor: Monitor, results: Results) -> dict[str, str | None]:
    own = verdicts.c.monitor == monitor.name
    latest = select(func.max(verdicts.c.day)).where(own).scalar_subquery()
    query = select(verdicts.c.series, verdicts.c.name).where(own, verdicts.c.day == latest)
    with results.database.reading() as connection:
        return {row.series: row.name for row in connection.execute(query)}
