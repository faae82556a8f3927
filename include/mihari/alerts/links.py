"""Build links to the Airflow UI."""

from urllib.parse import quote

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings

# Where Airflow's API server mounts the page, and its route in Airflow's navigation.
PAGE = "mihari"


def incident_path(monitor: str, incident: int) -> str:
    """Return an incident's path on the page. That of Airflow's frame varies by version.

    >>> incident_path("ads", 12)
    '/mihari/monitors/ads/incidents/12'
    """
    return f"/{PAGE}/monitors/{quote(monitor, safe='')}/incidents/{incident}"


def plan_path(monitor: str) -> str:
    return f"/{PAGE}/monitors/{quote(monitor, safe='')}/plan"


def dag_path(monitor: str) -> str:
    return f"/dags/{quote(monitor, safe='')}_daily"


def run_path(monitor: str, run: str) -> str:
    return f"{dag_path(monitor)}/runs/{quote(run, safe='')}"


def link(path: str, monitor: Monitor, settings: Settings) -> str | None:
    """Return a path's full URL, or None if Airflow's address is not known."""
    base = monitor.alerts.airflow_url or settings.airflow_url or ""
    return base.rstrip("/") + path if base.startswith(("http://", "https://")) else None
