"""An Airflow project with one monitor of simulated campaigns, which can be run on any morning."""

import json
import os
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import psutil

from benchmarks.campaigns import write_campaigns
from benchmarks.measuring import CORES, MAXRSS_GIB, Measured, measure
from demo.home import environment
from demo.services import Airflow, free_port, migrate, running
from mihari.cli.init import STARTER

_HOOKS = Path(__file__).with_name("hooks")
_DAG = "ads_daily"


class Deployment:
    def __init__(
        self, folder: Path, campaigns: int, days: int, last: date, shards: int = 1
    ) -> None:
        """Set it up for a source that will have `days` days by the end of `last`."""
        self._size = campaigns, days, last
        self._home = folder / "home"
        self.source = folder / "monitors" / "ads.parquet"
        self.source.parent.mkdir(parents=True)
        monitor = f"kind: ads\nsource: {{file: ads.parquet}}\nshards: {shards}\n"
        self.source.with_suffix(".yaml").write_text(monitor)
        shutil.copytree(STARTER / "dags", folder / "dags")
        for file in (folder / "dags").iterdir():
            # By the shifted clock it would be newer than any parse, and so be parsed without end.
            os.utime(file, (0, 0))
        self.variables = environment(self._home, folder) | {
            "MIHARI_MONITORS": str(self.source.parent),
            "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false",
        }
        migrate(self.variables)

    def wake_after(self, day: date) -> None:
        """Set the clock to the morning after a day, and the source to what has arrived by then."""
        today = day + timedelta(1)
        write_campaigns(self.source, *self._size, extracted=today)
        morning = datetime(today.year, today.month, today.day, 6, tzinfo=UTC)
        shift = morning.timestamp() - time.time()
        path = os.pathsep.join([str(_HOOKS), *filter(None, [os.environ.get("PYTHONPATH")])])
        self.variables |= {"PYTHONPATH": path, "BENCH_CLOCK_SHIFT": str(shift)}

    def mihari_run(self, *options: object) -> Measured:
        return measure("mihari", "--verbose", "run", "ads", *options, variables=self.variables)

    def dags_test(self, *options: object) -> Measured:
        """Run the DAG with all its tasks in one process."""
        return measure("airflow", "dags", "test", _DAG, *options, variables=self.variables)

    def scheduled(self) -> Measured:
        """Run the DAG by the scheduler, which starts a process for each task."""
        variables = self.variables | {
            "AIRFLOW__CORE__PLUGINS_FOLDER": str(_HOOKS / "plugins"),
            "AIRFLOW__CORE__PARALLELISM": str(CORES),
        }
        with running(variables, free_port()) as airflow:
            airflow.wait_for_dags([_DAG])
            airflow.call("PATCH", f"dags/{_DAG}", is_paused=False)
            before = _cpu_seconds(airflow)
            began = time.perf_counter()
            airflow.call("POST", f"dags/{_DAG}/dagRuns", logical_date=None)
            airflow.wait_until(lambda: _has_succeeded(airflow), "the run", seconds=6 * 3600)
            run = Measured(seconds=time.perf_counter() - began)
            everything = _cpu_seconds(airflow) - before
        usage = self._home / "task-usage.jsonl"
        for task_id, seconds, cpu, peak in map(json.loads, usage.read_text().splitlines()):
            run.add(0, cpu, peak * MAXRSS_GIB)
            run.steps.setdefault(task_id, Measured()).add(seconds, cpu, peak * MAXRSS_GIB)
        usage.unlink()
        print(f"Beside the tasks, Airflow's services took {everything - run.cpu_seconds:.1f} CPU s")
        return run

    def stored_bytes(self) -> dict[str, float]:
        """Measure the tables that have a row for each series-day, in bytes a row with indexes."""
        pages = "select sum(pgsize) from dbstat join sqlite_schema using (name) where tbl_name = ?"
        with closing(sqlite3.connect(self._home / "mihari" / "results.db")) as database:
            found = {}
            for table in ("mihari_verdicts", "mihari_packed_scores", "mihari_bands"):
                [(found[table],)] = database.execute(
                    f"select ({pages}) / count(*) from {table}", [table]
                )
        return found


def _has_succeeded(airflow: Airflow) -> bool:
    run = airflow.call("GET", "dags/~/dagRuns?order_by=-id&limit=1")["dag_runs"][0]
    if run["state"] == "failed":
        raise SystemExit(f"The run failed; see the logs in {airflow.home}")
    return run["state"] == "success"


def _cpu_seconds(airflow: Airflow) -> float:
    """Sum the CPU of Airflow's processes, and of the children that they have waited for."""
    services = airflow.processes.values()
    processes: list[psutil.Process] = [x for one in services for x in (one, *one.children(True))]
    return sum(sum(one.cpu_times()[:4]) for one in processes)
