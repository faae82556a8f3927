"""Airflow as three processes on loopback.

`airflow standalone` would do, but its log servers listen on every interface.
"""

import json
import secrets
import socket
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import httpx
import psutil

from mihari.errors import MihariError

USER = "admin"
_SERVICES = {"api-server": [], "dag-processor": [], "scheduler": ["--skip-serve-logs"]}


@dataclass(frozen=True)
class Airflow:
    home: Path
    url: str
    password: str
    processes: dict[str, psutil.Popen]
    http: httpx.Client
    environment: dict[str, str]

    def start(self, name: str, command: list[str], **variables: str) -> None:
        """Start `airflow COMMAND`, in its home. It is stopped with the other processes."""
        environment = self.environment | variables
        with (self.home / f"{name}.log").open("a") as log:
            # A session of its own keeps Ctrl-C from it, so that its children are there to list.
            self.processes[name] = psutil.Popen(
                ["airflow", *command],
                env=environment,
                cwd=environment["AIRFLOW_HOME"],
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def call(self, method: str, path: str, **body: Any) -> Any:
        answer = self.http.request(method, f"/api/v2/{path}", json=body or None)
        return answer.raise_for_status().json()

    def wait_until(self, happened: Callable[[], bool], what: str, seconds: float = 300) -> None:
        deadline = time.monotonic() + seconds
        while not happened():
            for name, process in self.processes.items():
                if process.poll() is not None:
                    raise MihariError(f"Airflow's {name} stopped; see {self.home / name}.log")
            if time.monotonic() > deadline:
                raise MihariError(f"gave up waiting for {what}; see the logs in {self.home}")
            time.sleep(1)

    def wait_for_dags(self, dag_ids: list[str]) -> None:
        def parsed() -> bool:
            return set(dag_ids) <= {dag["dag_id"] for dag in self.call("GET", "dags")["dags"]}

        self.wait_until(parsed, f"Airflow to find {' and '.join(dag_ids)}")

    def log_in(self) -> bool:
        try:
            answer = self.http.post(
                "/auth/token", json={"username": USER, "password": self.password}
            )
        except httpx.TransportError:
            return False
        token = answer.raise_for_status().json()["access_token"]
        self.http.headers["Authorization"] = f"Bearer {token}"
        return True


def free_port(wanted: int = 0) -> int:
    """The port `wanted`, or any free one."""
    try:
        with socket.create_server(("127.0.0.1", wanted)) as probe:
            return int(probe.getsockname()[1])
    except (OSError, OverflowError):
        raise MihariError(f"port {wanted} is not free; try 'make up PORT=8081'") from None


def migrate(environment: dict[str, str]) -> None:
    home = Path(environment["AIRFLOW_HOME"])
    home.mkdir(parents=True, exist_ok=True)
    with (home / "migrate.log").open("w") as log:
        command = ["airflow", "db", "migrate"]
        if subprocess.run(command, env=environment, stdout=log, stderr=log).returncode:
            raise MihariError(f"could not set up Airflow's database; see {log.name}")


@contextmanager
def running(environment: dict[str, str], port: int) -> Iterator[Airflow]:
    """Start Airflow, and log in to it. On leaving, every process of it is stopped."""
    with starting(environment, port) as airflow:
        airflow.wait_until(airflow.log_in, "Airflow to start")
        yield airflow


@contextmanager
def starting(environment: dict[str, str], port: int) -> Iterator[Airflow]:
    """Start Airflow without waiting for it. On leaving, every process of it is stopped."""
    home = Path(environment["AIRFLOW_HOME"])
    url = f"http://127.0.0.1:{port}"
    passwords = home / "passwords.json"
    if not passwords.exists():
        passwords.touch(mode=0o600)
        passwords.write_text(json.dumps({USER: secrets.token_hex(8)}))
    # On a busy machine, a writer can wait for longer than SQLite's default of 5 seconds.
    database = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{home}/airflow.db?timeout=60"}
    environment = database | environment
    environment |= {
        "AIRFLOW__API__HOST": "127.0.0.1",
        "AIRFLOW__API__PORT": str(port),
        "AIRFLOW__API__BASE_URL": url,
        "AIRFLOW__CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(passwords),
    }
    with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
        airflow = Airflow(home, url, json.loads(passwords.read_text())[USER], {}, http, environment)
        try:
            for name, options in _SERVICES.items():
                airflow.start(name, [name, *options])
            yield airflow
        finally:
            _stop(list(airflow.processes.values()))


def _stop(services: list[psutil.Popen]) -> None:
    everything: list[psutil.Process] = list(services)
    try:
        for service in services:
            with suppress(psutil.NoSuchProcess):
                everything += service.children(recursive=True)
                service.terminate()
        psutil.wait_procs(services, timeout=10)
    finally:
        for process in everything:
            with suppress(psutil.NoSuchProcess):
                process.kill()
