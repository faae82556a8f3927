"""The parts of docker-compose.yaml as plain processes on loopback.

Each worker has a home, a copy of the project and a temporary folder of its own. They meet only in
PostgreSQL, Redis and S3.
"""

import json
import os
import secrets
import shutil
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from unittest.mock import patch
from zoneinfo import ZoneInfo

import psutil
import sqlalchemy as sa
from cryptography.fernet import Fernet

from demo.home import PROJECT, environment
from demo.services import free_port, migrate, running
from mihari.config.loading import load_monitor
from mihari.config.settings import Settings
from mihari.core.days import DayRange, last_complete_day
from mihari.store.results import open_results
from mihari.store.source_table import load_rows
from tests.services.s3 import S3
from tests.support.servers import PostgreSQL, Redis, sql

WORKERS = ("worker-1", "worker-2")
# It is about noon there, so no day ends during a test.
ZONE = ZoneInfo(f"Etc/GMT{datetime.now(UTC).hour - 12:+}")
YESTERDAY = last_complete_day(datetime.now(UTC), ZONE)

# Only the pauses are shortened. Retries, timeouts and the sensor's mode are the DAG's own.
_POLICY = """
from datetime import timedelta

def task_policy(task):
    task.retry_delay, task.retry_exponential_backoff = timedelta(seconds=10), False
    if task.task_id == "wait_for_data":
        task.poke_interval = 30
"""
_MONITOR = """
kind: {kind}
timezone: {zone}
schedule: {due.minute} {due.hour} * * *
{learning}
source: {{connection: warehouse, table: {name}}}
destination: {{connection: warehouse, table: {name}_verdicts}}
{own_keys}
email: {{connection: test_smtp, to: [team@example.com]}}
"""
_OWN_KEYS = {
    "ads": "slack: {connection: test_slack}",
    "mats": "slack: {connection: test_slack_bot, channel: stock}\nshards: 2",
}


def ago(days):
    return YESTERDAY - timedelta(days)


def final(count):
    return DayRange(ago(count - 1), YESTERDAY)


class Cluster:
    def __init__(self, folder, postgresql, redis, s3):
        self.folder = folder
        self.postgresql = postgresql
        self.s3 = s3
        self.metadata, self.results_url, self.warehouse = (
            postgresql.new_database() for _ in range(3)
        )
        self.shared = {
            "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
            "AIRFLOW__CORE__FERNET_KEY": Fernet.generate_key().decode(),
            "AIRFLOW__API__SECRET_KEY": secrets.token_hex(32),
            "AIRFLOW__API_AUTH__JWT_SECRET": secrets.token_hex(32),
            "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": self.metadata.replace("psycopg", "psycopg2"),
            "AIRFLOW__CELERY__BROKER_URL": redis.url,
            "AIRFLOW__CELERY__WORKER_CONCURRENCY": "2",
            "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "45",
            "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT": "90",
            "AIRFLOW__SCHEDULER__TASK_QUEUED_TIMEOUT_CHECK_INTERVAL": "15",
            "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
            "MIHARI_RESULTS_URL": self.results_url,
            "MIHARI_OBJECTS_URL": f"s3://{s3.bucket}",
            "AWS_ENDPOINT_URL": s3.url,
            "AWS_SECRET_ACCESS_KEY": secrets.token_hex(20),
        }
        self.secrets = [postgresql.password, redis.password]
        self.secrets += [v for k, v in self.shared.items() if k.endswith(("_KEY", "_SECRET"))]

    @classmethod
    @contextmanager
    def running(cls, folder, monitors):
        """`monitors` maps names to a kind and families. Their DAGs are paused, and already due.

        A monitor that names no family has the default settings.
        """
        with ExitStack() as stack:
            servers = [stack.enter_context(kind.running()) for kind in (PostgreSQL, Redis)]
            (s3 := S3()).start()
            stack.callback(s3.stop)
            s3.client.create_bucket(Bucket=s3.bucket)
            cluster = cls(folder, *servers, s3)
            due = datetime.now(ZONE) - timedelta(minutes=1)
            for machine in ("control", *WORKERS):
                cluster._install(folder / machine, monitors, due)
            migrate(cluster._variables("control"))
            cluster.airflow = stack.enter_context(
                running(cluster._variables("control"), free_port())
            )
            for worker in WORKERS:
                cluster._start_worker(worker)
            cluster._connect_warehouse()
            cluster.airflow.wait_for_dags([f"{name}_daily" for name in monitors])
            yield cluster

    @property
    def settings(self):
        return Settings(self.folder, self.results_url, self.shared["MIHARI_OBJECTS_URL"])

    @property
    def results(self):
        return open_results(self.settings)

    def monitor(self, name):
        return load_monitor(self.folder / f"control/include/monitors/{name}.yaml")

    def load(self, name, rows):
        with patch.dict(os.environ, AWS_ENDPOINT_URL=self.s3.url):
            load_rows(self.monitor(name), rows, self.settings, self)

    def engine(self, connection):
        return sa.create_engine(self.warehouse)

    def connect(self, *stand_ins):
        """Stores their connections in Airflow's database, so that workers get them by its API."""
        for variable, text in (pair for one in stand_ins for pair in one.environment.items()):
            name = variable.removeprefix("AIRFLOW_CONN_").lower()
            fields = json.loads(text)
            self._connect(name, fields | {"extra": json.dumps(fields.get("extra", {}))})
            self.secrets.append(fields["password"].rpartition("/")[2])

    def command(self, *arguments):
        options = {"env": self.airflow.environment, "cwd": self.folder, "text": True}
        done = subprocess.run(["airflow", *arguments], capture_output=True, **options)
        assert done.returncode == 0, done.stdout + done.stderr

    def unpause(self, name):
        self.airflow.call("PATCH", f"dags/{name}_daily", is_paused=False)

    def clear(self, name, *task_ids):
        [(run_id,)] = self._query("run_id FROM dag_run", name, "run_type = 'scheduled'")
        asked = {"dag_run_id": run_id, "task_ids": task_ids, "include_downstream": True}
        path = f"dags/{name}_daily/clearTaskInstances"
        self.airflow.call("POST", path, dry_run=False, only_failed=False, **asked)

    def runs(self, name, run_type):
        return [
            row.state for row in self._query("state FROM dag_run", name, f"run_type = '{run_type}'")
        ]

    def tasks(self, name):
        """Those of the monitor's scheduled run."""
        rows = self._query("* FROM task_instance", name, "run_id LIKE 'scheduled%'")
        return {row.task_id: row for row in rows}

    def state(self, name, task_id):
        return getattr(self.tasks(name).get(task_id), "state", None)

    def wait_until(self, happened, what):
        self.airflow.wait_until(happened, what, seconds=900)

    def finished(self, name, run_type="scheduled"):
        def over():
            states = set(self.runs(name, run_type))
            return states and states <= {"success", "failed"}

        self.wait_until(over, f"the {run_type} runs of {name}")
        return self.runs(name, run_type)

    def kill_worker_of(self, name, task_id):
        """As in a power cut: the worker and all its tasks get no chance to tidy up."""
        pid = self.tasks(name)[task_id].pid
        machines = {worker: self.airflow.processes[worker] for worker in WORKERS}
        trees = {worker: [top, *top.children(recursive=True)] for worker, top in machines.items()}
        [worker] = [worker for worker, tree in trees.items() if pid in [p.pid for p in tree]]
        for process in trees[worker]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        machines[worker].wait()
        (self.folder / worker / "home/airflow-worker.pid").unlink(missing_ok=True)
        self._start_worker(worker)

    def restart_stopped_services(self):
        """What Compose's restart policy does."""
        for name, process in list(self.airflow.processes.items()):
            if process.poll() is not None:
                self.airflow.start(name, process.args[1:])

    @contextmanager
    def holding_writes_to(self, table):
        """Gives a function that counts the writers being held. Readers pass."""
        waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = to_regclass(:t)"
        engine = sa.create_engine(self.results_url, poolclass=sa.NullPool)
        with engine.connect() as connection:
            connection.exec_driver_sql(f"LOCK TABLE {table} IN SHARE MODE")
            yield lambda: sql(self.results_url, waiting, t=table)[0][0]
            # Not a rollback: the server may have been restarted meanwhile.
            connection.invalidate()

    def everything_written(self):
        """Each log, table and stored object, by its name."""
        for path in self.folder.rglob("*.log"):
            yield str(path), path.read_text(errors="replace")
        for url in (self.metadata, self.results_url, self.warehouse):
            for (table,) in sql(url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"):
                rows = sql(url, f'SELECT * FROM "{table}"')
                yield table, repr([tuple(row) for row in rows])
        for entry in self.s3.client.list_objects_v2(Bucket=self.s3.bucket)["Contents"]:
            stored = self.s3.client.get_object(Bucket=self.s3.bucket, Key=entry["Key"])
            yield entry["Key"], stored["Body"].read().decode(errors="replace")

    def assert_no_secret_was_written(self):
        written = dict(self.everything_written())
        assert "days" in written["xcom"]
        assert any("task_id=notify_slack" in name for name in written)
        assert [
            name for name, text in written.items() if any(s in text for s in self.secrets)
        ] == []

    def assert_published_once(self, name, count):
        """The results store and the destination hold the same `count` verdicts."""
        stored = self.results.verdicts(name)[["series", "time", "alert"]].to_numpy().tolist()
        copied = sql(self.warehouse, f"SELECT series, time, alert FROM {name}_verdicts")
        assert len(stored) == count
        assert sorted(map(list, copied)) == stored

    def _query(self, what, name, where):
        return sql(self.metadata, f"SELECT {what} WHERE dag_id = '{name}_daily' AND {where}")

    def _install(self, machine, monitors, due):
        shutil.copytree(PROJECT / "dags", machine / "dags")
        for folder in ("include/monitors", "home/config", "tmp"):
            (machine / folder).mkdir(parents=True)
        (machine / "home/config/airflow_local_settings.py").write_text(_POLICY)
        for name, (kind, *families) in monitors.items():
            learning = f"families: {families}\nlearning: {{combiner: false}}" if families else ""
            own = {"name": name, "kind": kind, "learning": learning, "own_keys": _OWN_KEYS[kind]}
            text = _MONITOR.format(zone=ZONE, due=due, **own)
            (machine / f"include/monitors/{name}.yaml").write_text(text)

    def _variables(self, machine):
        machine = self.folder / machine
        return environment(machine / "home", machine) | self.shared | {"TMPDIR": f"{machine}/tmp"}

    def _start_worker(self, name):
        command = ["celery", "worker", "--skip-serve-logs", "-H", f"{name}-{secrets.token_hex(2)}"]
        self.airflow.start(name, command, **self._variables(name))

    def _connect_warehouse(self):
        url = sa.make_url(self.warehouse)
        fields = {"host": url.host, "port": url.port, "schema": url.database}
        login = {"login": url.username, "password": url.password}
        self._connect("warehouse", {"conn_type": "postgres"} | fields | login)

    def _connect(self, name, fields):
        self.airflow.http.delete(f"/api/v2/connections/{name}")
        self.airflow.call("POST", "connections", connection_id=name, **fields)
