"""Addresses in the Airflow UI."""

from urllib.parse import quote

from mihari.config.monitor import Monitor
from mihari.config.settings import Settings


def incident_path(monitor: str, incident: int) -> str:
    """
    >>> incident_path("ads", 12)
    '/plugin/mihari/mihari/monitors/ads/incidents/12'
    """
    return f"/plugin/mihari/mihari/monitors/{quote(monitor, safe='')}/incidents/{incident}"


def run_path(monitor: str, run: str) -> str:
    return f"/dags/{quote(monitor, safe='')}_daily/runs/{quote(run, safe='')}"


def link(path: str, monitor: Monitor, settings: Settings) -> str | None:
    """None where Airflow's address is not known."""
    base = monitor.alerts.airflow_url or settings.airflow_url or ""
    return base.rstrip("/") + path if base.startswith(("http://", "https://")) else None
