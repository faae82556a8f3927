"""A copy of the finished demo, served as `make up` serves it, with more users and a monitor."""

import email
import email.policy
import json
import secrets
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import httpx
import pytest
import yaml

from demo.days import days_ending
from demo.home import FINISHED, HOME, settings_of
from demo.services import Airflow, free_port
from demo.up import serving
from mihari.config.loading import load_monitor
from mihari.config.settings import Settings
from mihari.core.days import last_complete_day
from mihari.orchestration.connections import AirflowConnections
from mihari.simulation.ads import simulate_ads
from mihari.simulation.faults import Fault
from mihari.steps.run import Run
from mihari.steps.runner import Runner
from mihari.store.source_table import load_rows
from tests.support.judging import UNLEARNED
from tests.support.runs import replay

# Campaigns of the monitor `sales`. Both have dear clicks on the last two days, and are too small
# to move the account's total. Only the first is touched by the tests.
AWKWARD = '<img src=x onerror="top.document.title=1337"> ÉTÉ 春の/../セール & 100%'
CONTROL = "Store visits"
ROLES = {"admin": "admin", "aiko": "user", "ben": "user", "vera": "viewer"}


@dataclass(frozen=True)
class Site:
    airflow: Airflow
    settings: Settings
    # That of `sales`.
    yesterday: date
    # Every user's.
    password: str

    def outbox(self, monitor):
        """The emails that the demo wrote for a monitor."""
        return [
            email.message_from_bytes(path.read_bytes(), policy=email.policy.default)
            for path in sorted(self.settings.outbox.glob(f"{monitor}_*.eml"))
        ]

    def mails(self, monitor):
        return [mail.get_body(("plain",)).get_content() for mail in self.outbox(monitor)]

    def run(self, day):
        """Run the DAG of `sales` for a day, to its end."""
        self.airflow.wait_for_dags(["sales_daily"])
        runs = "dags/sales_daily/dagRuns"
        run = self.airflow.call("POST", runs, logical_date=f"{day}T00:00Z")["dag_run_id"]

        def state():
            return self.airflow.call("GET", f"{runs}/{run}")["state"]

        self.airflow.wait_until(lambda: state() in ("success", "failed"), "the run", seconds=900)
        assert state() == "success"
        return run

    def serve_with_fab(self):
        """A second API server on the same database, under a path. Returns its address."""
        port = free_port()
        url = f"http://127.0.0.1:{port}/airflow"
        variables = {
            "AIRFLOW__CORE__AUTH_MANAGER": "airflow.providers.fab.auth_manager"
            ".fab_auth_manager.FabAuthManager",
            "AIRFLOW__API__PORT": str(port),
            "AIRFLOW__API__BASE_URL": url,
            "AIRFLOW__FAB__AUTH_RATE_LIMITED": "false",
        }
        subprocess.run(
            [sys.executable, Path(__file__).with_name("fab_users.py")],
            input=self.password.encode(),
            env=self.airflow.environment | variables,
            check=True,
        )
        self.airflow.start("fab", ["api-server", "--apps", "core"], **variables)
        self.airflow.wait_until(lambda: _answers(f"{url}/api/v2/version"), "the FAB server")
        return url


@contextmanager
def running_site(folder, slack):
    """By then `sales` has announced two incidents, on the morning after their first day."""
    if not FINISHED.exists():
        pytest.fail("The demo has not run. Use 'make test-browser'.", pytrace=False)
    home = folder / "airflow"
    # Airflow's own file of settings names the folder that it was written in.
    shutil.copytree(HOME, home, ignore=shutil.ignore_patterns("airflow.cfg", "monitors", "logs"))
    password = secrets.token_hex(8)
    (home / "passwords.json").write_text(json.dumps(dict.fromkeys(ROLES, password)))
    port = free_port()
    settings = replace(settings_of(home), airflow_url=f"http://127.0.0.1:{port}")
    monitor = _write_sales(folder / "monitors", slack)
    yesterday = last_complete_day(datetime.now(UTC), monitor.timezone)
    variables = slack.environment | {
        # Without a file of settings, services that start together would each make up their own.
        "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(64),
        "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false",
        "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "false",
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_USERS": ",".join(map(":".join, ROLES.items())),
    }
    _announce_sales(monitor, settings, yesterday, slack)
    with serving(home, port, folder / "monitors", variables) as airflow:
        yield Site(airflow, settings, yesterday, password)


def _write_sales(folder, slack):
    keys = {
        "kind": "ads",
        "source": {"table": "sales"},
        # Far from midnight, so that yesterday stays yesterday.
        "timezone": "UTC" if datetime.now(UTC).hour < 22 else "America/Los_Angeles",
        "families": ["statistical"],
        "slack": {"connection": slack.connection},
        "alerts": {"repeat_days": 1, "min_stake": 0},
    }
    folder.mkdir()
    (folder / "sales.yaml").write_text(yaml.safe_dump(UNLEARNED | keys))
    return load_monitor(folder / "sales.yaml")


def _announce_sales(monitor, settings, yesterday, slack):
    late = days_ending(yesterday, 2)
    faults = [Fault(name, "cpc_spike", late, 4) for name in ("Video awareness", CONTROL)]
    rows = simulate_ads(days_ending(yesterday, 120), faults=faults).rows
    connections = AirflowConnections()
    load_rows(
        monitor, rows.replace({"series": {"Video awareness": AWKWARD}}), settings, connections
    )
    history = Run(monitor, days_ending(yesterday, 7, ago=2), "history", settings, connections)
    replay(replace(history, backfill=True))
    morning = replace(history, days=days_ending(yesterday, 1, ago=1), in_process=True)
    with pytest.MonkeyPatch.context() as patch:
        for name, value in slack.environment.items():
            patch.setenv(name, value)
        Runner(strict=True).run(morning, datetime.now(UTC) - timedelta(1))


def _answers(url):
    try:
        return httpx.get(url, trust_env=False).is_success
    except httpx.TransportError:
        return False
