"""The page's addresses."""

import base64
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from mihari.alerts.links import PAGE, dag_path, incident_path, run_path


@dataclass(frozen=True)
class Paths:
    # Empty, unless Airflow is served under a path.
    airflow: str

    @property
    def home(self) -> str:
        return f"{self.airflow}/{PAGE}/"

    def monitor(self, monitor: str, part: str = "", **query: object) -> str:
        path = f"{self.home}monitors/{quote(monitor, safe='')}"
        return with_query(f"{path}/{part}" if part else path, **query)

    def incident(self, monitor: str, number: int) -> str:
        return self.airflow + incident_path(monitor, number)

    def series(self, monitor: str, series: str, part: str = "", **query: object) -> str:
        return self.monitor(monitor, f"series/{key_of(series)}/{part}".rstrip("/"), **query)

    def undo(self, monitor: str, kind: str, number: int, by: str | None = None) -> str:
        """Return the address that takes back an action, provided that it is still that of `by`."""
        return self.monitor(monitor, f"undo/{kind}/{number}", by=by)

    def dag(self, monitor: str) -> str:
        return self.airflow + dag_path(monitor)

    def run(self, monitor: str, run: str) -> str:
        return self.airflow + run_path(monitor, run)

    def framed(self, path: str) -> str:
        """Return the address of the same page inside Airflow's navigation."""
        return f"{self.airflow}/plugin/{PAGE}{path}"

    def login(self, then: str) -> str:
        return with_query(f"{self.airflow}/api/v2/auth/login", next=then)


def with_query(path: str, **query: object) -> str:
    """Add the parameters that have a value to a path.

    >>> with_query("/a", q="x & y", day=None), with_query("/a", q="")
    ('/a?q=x+%26+y', '/a')
    """
    given = {name: value for name, value in query.items() if value}
    return f"{path}?{urlencode(given)}" if given else path


def key_of(series: str) -> str:
    """Encode a name as one path segment. Servers and routers would each undo percent signs once.

    >>> key_of("a/../b"), series_of(key_of("広告 100%"))
    ('YS8uLi9i', '広告 100%')
    """
    return base64.urlsafe_b64encode(series.encode()).decode().rstrip("=")


def series_of(key: str) -> str | None:
    """Decode a series' name, or return None for text that `key_of` never gives."""
    try:
        series = base64.urlsafe_b64decode(key + "==").decode()
    except ValueError:
        return None
    return series if key_of(series) == key and "\0" not in series else None
