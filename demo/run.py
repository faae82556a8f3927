"""`make demo`: the demo's monitors judge simulated data, run by Airflow's own scheduler."""

import shutil
from collections.abc import Sequence
from datetime import UTC, date, datetime

from demo.history import build_history, judged_days
from demo.home import FINISHED, HOME, MONITORS, PROJECT, environment, settings_of
from demo.outbox import DEFAULT_PORT, relink
from demo.program import run_program
from demo.services import Airflow, free_port, migrate, starting
from mihari.config.loading import load_monitor, monitor_files
from mihari.config.monitor import Monitor
from mihari.core.days import DayRange, last_complete_day
from mihari.errors import MihariError
from mihari.simulation.faults import Fault
from mihari.store.results import open_results

_SETTINGS = settings_of(HOME)


def main() -> None:
    shutil.rmtree(HOME, ignore_errors=True)
    monitors = [load_monitor(path) for path in monitor_files(MONITORS)]
    day = min(last_complete_day(datetime.now(UTC), monitor.timezone) for monitor in monitors)
    planted = _run_monitors(monitors, day)
    relink(_SETTINGS.outbox, DEFAULT_PORT)
    found = [_report(m, day, faults) for m, faults in zip(monitors, planted, strict=True)]
    print(f"\nFound {sum(found)} of {sum(map(len, planted))} planted faults.")
    print(f"The Slack messages and emails are in {_SETTINGS.outbox.relative_to(PROJECT)}.")
    print("'make up' shows these runs in Airflow's UI, and serves the messages' links.")
    if not all(found):
        raise MihariError("a monitor found none of its planted faults")
    FINISHED.touch()


def _run_monitors(monitors: list[Monitor], day: date) -> list[list[Fault]]:
    """Build each monitor's history, then run its DAG for a day. Return that day's faults."""
    print("Starting Airflow ...", flush=True)
    variables = environment(HOME, PROJECT) | {
        "MIHARI_MONITORS": str(MONITORS),
        "AIRFLOW__SCHEDULER__USE_JOB_SCHEDULE": "false",
    }
    migrate(variables)
    planted = []
    with starting(variables, free_port()) as airflow:
        for monitor in monitors:
            print(f"{monitor.name}: judging simulated history, {judged_days(day)}", flush=True)
            faults = build_history(monitor, _SETTINGS, day)
            planted.append([fault for fault in faults if fault.covers(day)])
            _trigger(airflow, f"{monitor.name}_daily", day)
        shown: set[str] = set()
        airflow.wait_until(lambda: _show_progress(airflow, shown), "the runs", seconds=900)
        for monitor in monitors:
            airflow.call("PATCH", f"dags/{monitor.name}_daily", is_paused=True)
    return planted


def _trigger(airflow: Airflow, dag_id: str, day: date) -> None:
    airflow.wait_until(airflow.log_in, "Airflow to start")
    airflow.wait_for_dags([dag_id])
    print(f"Running {dag_id} for {day}", flush=True)
    airflow.call("PATCH", f"dags/{dag_id}", is_paused=False)
    airflow.call("POST", f"dags/{dag_id}/dagRuns", logical_date=f"{day}T00:00Z")


def _show_progress(airflow: Airflow, shown: set[str]) -> bool:
    """Print the tasks that have finished since the last look. True once every run has."""
    runs = airflow.call("GET", "dags/~/dagRuns")["dag_runs"]
    finished = "state=success&state=failed&state=up_for_retry&order_by=end_date&limit=100"
    for task in airflow.call("GET", f"dags/~/dagRuns/~/taskInstances?{finished}")["task_instances"]:
        if task["state"] != "success":
            logs = HOME / "logs" / f"dag_id={task['dag_id']}"
            raise MihariError(f"the task {task['task_id']} failed; its log is under {logs}")
        if task["id"] not in shown:
            shown.add(task["id"])
            print(
                f"  {task['dag_id']:<11} {task['task_id']:<20} {task['duration']:4.1f} s",
                flush=True,
            )
    return all(run["state"] == "success" for run in runs)


def _report(monitor: Monitor, day: date, faults: Sequence[Fault]) -> int:
    """Print the published alerts beside the planted faults, and count those found."""
    verdicts = open_results(_SETTINGS).verdicts(monitor.name, DayRange(day, day))
    alerts = verdicts[verdicts["alert"]].sort_values("score", ascending=False)
    summaries = dict(zip(alerts["series"], alerts["summary"], strict=True))
    print(f"\n{monitor.name}, {day}: alerts for {len(alerts)} of {len(verdicts)} series")
    for alert in alerts.itertuples():
        print(f"  {alert.series}: {alert.summary}")
        if alert.segment:
            print("   ", alert.segment)
    print("  Planted faults:")
    for fault in faults:
        outcome = "found" if fault.series in summaries else "MISSED"
        print(f"    {outcome:<7} {fault.kind} in {fault.series}, {fault.days}")
    planted = {fault.series for fault in faults}
    print(f"  False alarms: {', '.join(sorted(summaries.keys() - planted)) or 'none'}")
    return len(planted & summaries.keys())


if __name__ == "__main__":
    run_program(main)
